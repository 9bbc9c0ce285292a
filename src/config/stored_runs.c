#include "config/stored_runs.h"

#include "config/experiment_file.h"
#include "config/result_file.h"
#include "schema/costs.h"
#include "util/error.h"

static json_t *part_of(const json_t *run, const char *part)
{
    return json_object_get(json_object_get(run, "config"), part);
}

static bool same_name(const json_t *run, const json_t *other, const char *part)
{
    return json_equal(json_object_get(part_of(run, part), "name"),
                      json_object_get(part_of(other, part), "name"));
}

/* Adds the key of each value in the mapping `own` that `other` does not share. */
static void add_differences(struct pool *pool, GHashTable *keys, const char *group, json_t *own,
                            const json_t *other)
{
    const char *name;
    json_t *value;

    json_object_foreach(own, name, value) {
        if (json_equal(value, json_object_get(other, name)))
            continue;

        const char *key = pool_printf(pool, "%s.%s", group, name);

        g_hash_table_add(keys, (char *)key);
        add_differences(pool, keys, key, value, json_object_get(other, name));
    }
}

/* Results before revision 3 list no overrides. A kernel key in which like runs differ was one. */
static GHashTable *infer_overrides(struct pool *pool, const json_t *runs)
{
    GHashTable *keys = pool_table(pool);
    const json_t *first = json_array_get(runs, 0);

    for (size_t i = 1; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);

        if (same_name(run, first, "machine") && same_name(run, first, "kernel"))
            add_differences(pool, keys, "kernel", part_of(run, "kernel"), part_of(first, "kernel"));
    }
    return keys;
}

static GHashTable *listed_overrides(struct pool *pool, const struct node *list)
{
    GHashTable *keys = pool_table(pool);

    for (size_t i = 0; i < node_count(list); i++)
        if (node_child(list, i)->kind == NODE_SCALAR)
            g_hash_table_add(keys, (char *)node_child(list, i)->text);
    return keys;
}

/* Before revision 3, every machine had no KASLR and flat memory, and INVLPGB had one key. */
static void migrate_machine(json_t *machine)
{
    json_object_update_missing_new(
        machine, json_pack("{sb sb sb}", "kaslr", false, "flat_memory", true, "native_invlpgb",
                           json_is_true(json_object_get(machine, "invlpgb"))));
}

/* The kernel's measured work is derived anew with each revision. A user's own has a source. */
static bool was_derived(const struct change *change, const json_t *run)
{
    const json_t *cost = json_object_get(json_object_get(part_of(run, "machine"), "cost"),
                                         cost_table[change->index].name);

    return cost_is_kernel_work(change->index) && !json_object_get(cost, "source") &&
           g_strcmp0(json_string_value(json_object_get(cost, "origin")), "measured") == 0;
}

/* Before revision 3, auto turned every guard on, and LRU batches off except in Linux 7.3. */
static bool was_auto(const struct change *change, const json_t *run)
{
    if (change->kind == CHANGE_COST)
        return was_derived(change, run);
    if (change->kind != CHANGE_PARAM)
        return false;
    if (change->index != P_LRU_BATCHES)
        return param_is_guard(change->index) && change->value;
    return !change->value &&
           g_strcmp0(json_string_value(json_object_get(part_of(run, "kernel"), "version")),
                     "7.3") != 0;
}

static bool read_run(struct experiment *experiment, const struct file_ref *source,
                     const json_t *run, const char *place, GHashTable *inferred, GError **error)
{
    static const char *const config_keys[] = {"description", "overrides", NULL};
    struct pool *pool = experiment->pool;
    bool is_old = !part_of(run, "overrides");

    if (is_old)
        migrate_machine(part_of(run, "machine"));

    const struct node *config = result_config_node(pool, run, place, error);
    struct variant *variant =
        experiment_add_variant(experiment, pool_text(pool, result_variant(run)));
    struct layer layer = {pool, experiment->files, source, .reserved_keys = config_keys,
                          .changes = variant->changes};

    if (!config || !layer_read(&layer, config, error))
        return false;
    variant->description = node_text(config, "description", NULL);

    GHashTable *overrides =
        is_old ? inferred : listed_overrides(pool, node_find(config, "overrides"));

    for (guint i = 0, own = variant->changes->len; i < own; i++) {
        struct change *part = variant->changes->pdata[i];

        part->may_be_default = !g_hash_table_contains(overrides, part->key);
        /* A workload's changes are the defaults of its trace, which no override set. */
        if (part->kind != CHANGE_BASE || part->base->part == PART_WORKLOAD)
            continue;
        for (guint j = 0; j < part->base->changes->len; j++) {
            struct change *change = part->base->changes->pdata[j];

            change->was_auto = is_old && was_auto(change, run);
            change->by_user = g_hash_table_contains(overrides, change->key);
            if (change->by_user)
                g_ptr_array_add(variant->changes,
                                pool_keep(pool, g_memdup2(change, sizeof(*change)), g_free));
        }
    }
    return true;
}

bool stored_runs_read(struct experiment *experiment, const struct file_ref *source,
                      const char *text, GError **error)
{
    if (source->parent)
        return fail_input(error, "%s: %s is a result and cannot be extended; run it with --set",
                          source->parent->path, source->path);

    g_autoptr(json_t) runs = result_file_parse(source->path, text, error);
    GHashTable *inferred = infer_overrides(experiment->pool, runs);

    experiment->is_result = true;
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (!read_run(experiment, source, json_array_get(runs, i),
                      pool_printf(experiment->pool, "%s: run %zu", source->path, i + 1), inferred,
                      error))
            return false;
    return runs != NULL;
}
