#include "config/layer.h"

#include <inttypes.h>
#include <string.h>

#include "config/workload.h"
#include "util/error.h"
#include "util/suggest.h"

static const char *const base_keys[] = {"description", "format", "name", NULL};

const char *key_normalise(struct pool *pool, const char *key)
{
    g_autofree char *typed = g_strdelimit(g_strstrip(g_strdup(key)), "-", '_');
    g_autofree char *lower = g_ascii_strdown(typed, -1);

    if (g_str_has_prefix(lower, WORKLOAD_PREFIX) && !g_str_equal(lower, WORKLOAD_PREFIX "extends"))
        return pool_printf(pool, WORKLOAD_PREFIX "%s", typed + strlen(WORKLOAD_PREFIX));
    return pool_text(pool, lower);
}

static bool refuse_key(const struct layer *layer, const char *key, const char *place,
                       GError **error)
{
    const char *prefix = layer->prefix ? layer->prefix : "";
    const char *typed = key + strlen(prefix);
    GPtrArray *all = pool_list(layer->pool), *valid = pool_list(layer->pool);

    keys_list(layer->pool, all);
    for (guint i = 0; i < all->len; i++)
        if (g_str_has_prefix(all->pdata[i], prefix))
            g_ptr_array_add(valid, (char *)all->pdata[i] + strlen(prefix));
    for (const char *const *word = layer->reserved_keys; word && *word; word++)
        g_ptr_array_add(valid, (char *)*word);

    g_autofree char *remedy = suggest_remedy(
        typed, (const char *const *)valid->pdata, valid->len,
        *prefix ? "'mmusim list params' shows the keys, which this file writes without their prefix"
                : "'mmusim list params' shows the keys");

    if (g_str_has_suffix(key, "<<"))
        return fail_input(error, "%s: merge keys are not read; use extends", place);
    return fail_input(error, "%s: unknown key '%s'%s", place, typed, remedy);
}

static bool add_change(struct layer *layer, struct change change, GError **error)
{
    struct change *kept = pool_make(layer->pool, struct change);

    if (change.kind == CHANGE_COST)
        change.key = pool_printf(layer->pool, COST_PREFIX "%s", cost_table[change.index].name);
    if (!layer->places)
        layer->places = pool_table(layer->pool);

    const char *first = g_hash_table_lookup(layer->places, change.key);

    if (first)
        return fail_input(error, "%s: duplicate key '%s', first set at %s; remove one",
                          change.place, change.key, first);
    g_hash_table_insert(layer->places, (char *)change.key, (char *)change.place);
    *kept = change;
    kept->by_user = layer->by_user;
    if (change.kind == CHANGE_TRACE_PARAM) {
        kept->key = pool_keep(layer->pool, g_ascii_strdown(change.key, -1), g_free);
        kept->spelling = change.key + strlen(WORKLOAD_PREFIX);
        kept->layer = layer->places;
    }
    g_ptr_array_add(layer->changes, kept);
    return true;
}

/* The part whose base `key` names, as "machine" and "machine.extends" do; or -1. */
static int part_named(const char *key)
{
    for (int part = 0; part < PART_COUNT; part++) {
        if (g_str_has_prefix(key, part_keys[part])) {
            const char *rest = key + strlen(part_keys[part]);

            if (!*rest || g_str_equal(rest, ".extends"))
                return part;
        }
    }
    return -1;
}

/* A mapping has no order, so its keys are read in turns: what resets, what adds, what refines. */
enum turn { TURN_RESET, TURN_ADD, TURN_REFINE, TURN_COUNT };

static enum turn turn_of(const char *key)
{
    struct change change = {.key = key};

    if (part_named(key) >= 0 || g_str_equal(key, CLUSTERS_KEY))
        return TURN_RESET;
    if (change_identify(&change) && (change.kind == CHANGE_COST ||
                                     (change.kind == CHANGE_CLUSTER && change.index == FIELD_CPUS)))
        return TURN_ADD;
    return TURN_REFINE;
}

static bool is_reserved(const struct node *entry, const char *const *reserved)
{
    for (; reserved && *reserved; reserved++)
        if (node_is(entry, *reserved))
            return true;
    return false;
}

static bool read_entries(struct layer *layer, const char *prefix, const struct node *mapping,
                         const char *const *reserved, GError **error)
{
    size_t count = node_count(mapping);
    g_autofree struct {
        const char *key;
        enum turn turn;
    } *entries = g_malloc_n(count, sizeof(*entries));

    for (size_t i = 0; i < count; i++) {
        const struct node *entry = node_child(mapping, i);
        g_autofree char *typed = g_strconcat(prefix, entry->key, NULL);

        entries[i].key = key_normalise(layer->pool, typed);
        entries[i].turn = is_reserved(entry, reserved) ? TURN_COUNT : turn_of(entries[i].key);
    }
    for (enum turn turn = 0; turn < TURN_COUNT; turn++)
        for (size_t i = 0; i < count; i++)
            if (entries[i].turn == turn &&
                !layer_set(layer, entries[i].key, node_child(mapping, i), error))
                return false;
    return true;
}

bool layer_read(struct layer *layer, const struct node *mapping, GError **error)
{
    return read_entries(layer, layer->prefix ? layer->prefix : "", mapping, layer->reserved_keys,
                        error);
}

/* A machine or kernel from its mapping. `own` is a layer for it alone. */
static const struct base *define_base(struct layer own, enum part part, const char *name,
                                      const struct node *mapping, GError **error)
{
    struct base *base = pool_make(own.pool, struct base);

    own.prefix = pool_printf(own.pool, "%s.", part_keys[part]);
    own.reserved_keys = base_keys;
    own.changes = pool_list(own.pool);
    own.places = NULL;
    if (!layer_read(&own, mapping, error))
        return NULL;
    base->part = part;
    base->name = node_text(mapping, "name", name);
    base->description = node_text(mapping, "description", "");
    base->changes = pool_list(own.pool);
    for (guint i = 0; i < own.changes->len; i++) {
        struct change *change = own.changes->pdata[i];

        if (change->kind == CHANGE_BASE)
            g_ptr_array_extend(base->changes, change->base->changes, NULL, NULL);
        else
            g_ptr_array_add(base->changes, change);
    }
    return base;
}

static bool read_trace_defaults(struct layer *own, const struct workload *workload, GError **error)
{
    int count;
    const struct trace_default *defaults = trace_defaults(workload->trace, &count);

    for (int i = 0; i < count; i++) {
        const char *key = key_normalise(own->pool, defaults[i].key);
        const struct node value = {
            NODE_SCALAR, pool_printf(own->pool, "%s:%" PRId64, workload->file, defaults[i].line),
            .text = defaults[i].value};

        if (part_named(key) >= 0)
            return fail_input(error, "%s: a trace cannot choose the kernel; use --kernel",
                              value.place);
        if (!layer_set(own, key, &value, error))
            return false;
    }
    return true;
}

static const struct base *workload_base(struct pool *pool, const struct workload *workload,
                                        GError **error)
{
    struct layer own = {pool, .changes = pool_list(pool)};

    if (!workload || !read_trace_defaults(&own, workload, error))
        return NULL;

    struct base *base = pool_make(pool, struct base);

    *base = (struct base){PART_WORKLOAD, file_ref_name(pool, workload->file),
                          trace_description(workload->trace), own.changes, workload};
    return base;
}

static const struct base *load_base(const struct layer *layer, enum part part,
                                    const struct file_ref *source, GError **error)
{
    if (part == PART_WORKLOAD)
        return workload_base(layer->pool, workload_load(layer->pool, source, error), error);

    g_autofree char *text = file_ref_read(source, MAX_YAML_BYTES, error);
    const struct node *root = text ? file_ref_parse(layer->pool, source, text, error) : NULL;
    /* A machine file describes all of its hardware, whether or not a run uses it. */
    struct layer own = {layer->pool, layer->files, source,
                        .by_user = part == PART_KERNEL && !source->shipped_text};

    return root ? define_base(own, part, source->name, root, error) : NULL;
}

void files_add(GHashTable *files, struct pool *pool, struct read_file file)
{
    struct read_file *kept = pool_make(pool, struct read_file);

    *kept = file;
    g_hash_table_insert(files, (char *)file.source->identity, kept);
}

static const struct base *find_base(const struct layer *layer, enum part part,
                                    const struct node *reference, GError **error)
{
    const struct file_ref *source =
        file_ref_find(layer->pool, (enum file_kind)part, reference, layer->source, error);

    if (!source)
        return NULL;

    const struct read_file *known = g_hash_table_lookup(layer->files, source->identity);
    const struct base *base = known ? known->base : NULL;

    if ((!base || base->part != part) && (base = load_base(layer, part, source, error)))
        files_add(layer->files, layer->pool, (struct read_file){source, base});
    return base;
}

/*
 * A mapping that only overrides keys, of the base that it extends or of the one chosen elsewhere.
 */
static bool read_overrides(struct layer *layer, const char *key, enum part part,
                           const struct node *mapping, GError **error)
{
    static const char *const ignored[] = {"description", NULL};
    const char *prefix = pool_printf(layer->pool, "%s.", part_keys[part]);
    struct layer inherited = *layer;

    /* What is under "extends" may be overridden beside it. */
    inherited.places = NULL;
    return read_entries(g_str_equal(key, part_keys[part]) ? layer : &inherited, prefix, mapping,
                        part == PART_WORKLOAD ? NULL : ignored, error);
}

static bool read_part(struct layer *layer, const char *key, enum part part,
                      const struct node *value, GError **error)
{
    const struct base *base;

    if (value->kind == NODE_EMPTY && g_str_equal(key, part_keys[part]))
        return true;
    if (value->kind != NODE_MAPPING)
        base = find_base(layer, part, value, error);
    else if (part == PART_WORKLOAD && node_is(value, "extends") && workload_is_stored(value))
        base = workload_base(layer->pool,
                             workload_restore(layer->pool, value, layer->source, error), error);
    else if (part != PART_WORKLOAD && node_find(value, "name"))
        base = define_base(*layer, part, "custom", value, error);
    else
        return read_overrides(layer, key, part, value, error);
    return base && add_change(layer,
                              (struct change){CHANGE_BASE, part_keys[part],
                                              value->text ? value->text : base->name, value->place,
                                              .index = part, .base = base},
                              error);
}

static bool read_clusters(struct layer *layer, const struct node *list, GError **error)
{
    struct change change = {CHANGE_CLUSTERS, CLUSTERS_KEY, "", .place = list->place};

    if (!node_require(list, NODE_LIST, CLUSTERS_KEY, error) || !add_change(layer, change, error))
        return false;
    if (node_count(list) > MAX_CLUSTER_KINDS)
        return fail_input(error, "%s: more than %d kinds of cluster; use repeat for those alike",
                          list->place, MAX_CLUSTER_KINDS);
    for (size_t i = 0; i < node_count(list); i++) {
        const struct node *cluster = node_child(list, i);

        if (!node_require(cluster, NODE_MAPPING, "a cluster", error) ||
            !layer_set(layer, pool_printf(layer->pool, CLUSTERS_KEY ".%zu", i), cluster, error))
            return false;
        if (!node_find(cluster, "cpus"))
            return fail_input(error, "%s: the cluster has no size; add 'cpus: N'", cluster->place);
    }
    return true;
}

static bool is_size_list(const struct change *change, const struct node *value)
{
    struct param_info info;

    return value->kind == NODE_LIST && change_info(change, &info) && info.type == TYPE_SIZES;
}

/* [16KiB, 64KiB] stands for 16KiB+64KiB. */
static bool read_size_list(struct layer *layer, struct change change, const struct node *list,
                           GError **error)
{
    change.text = "none";
    for (size_t i = 0; i < node_count(list); i++) {
        const struct node *size = node_child(list, i);

        if (!node_require(size, NODE_SCALAR, "a size", error))
            return false;
        change.text = i ? pool_printf(layer->pool, "%s+%s", change.text, size->text) : size->text;
    }
    return change_parse(&change, error) && add_change(layer, change, error);
}

bool layer_set(struct layer *layer, const char *key, const struct node *value, GError **error)
{
    struct change change = {.key = key, .text = value->text, .place = value->place};
    int part = part_named(key);

    if (part >= 0)
        return read_part(layer, key, part, value, error);
    if (g_str_equal(key, CLUSTERS_KEY))
        return read_clusters(layer, value, error);

    bool is_leaf = change_identify(&change);

    if (is_leaf && is_size_list(&change, value))
        return read_size_list(layer, change, value, error);
    if (is_leaf && (value->kind != NODE_MAPPING || !key_is_group(key)))
        return node_require(value, NODE_SCALAR, key, error) && change_parse(&change, error) &&
               add_change(layer, change, error);
    if (!key_is_group(key))
        return refuse_key(layer, key, value->place, error);
    return node_require(value, NODE_MAPPING, key, error) &&
           read_entries(layer, pool_printf(layer->pool, "%s.", key), value, NULL, error);
}
