#include "config/change.h"

#include <string.h>

#include "config/value.h"
#include "util/error.h"

const char *const part_keys[PART_COUNT] = {"machine", "kernel", "workload"};

int part_find(const char *key)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (g_str_equal(key, part_keys[part]))
            return part;
    return -1;
}

struct param_info cluster_field_info(int field)
{
    struct param_info info = {
        .type = TYPE_COUNT, .minimum = 1, .maximum = MAX_CPUS, .architectures = ON_ALL};

    if (field == FIELD_CPUS) {
        info.key = "machine.cpus";
        info.help = "CPUs of the cluster";
    } else if (field == FIELD_REPEAT) {
        info.key = "machine.repeat";
        info.help = "How many such clusters there are";
        info.initial = 1;
    } else {
        info = param_table[FIRST_CORE_PARAM + field];
        info.initial = AUTO;
    }
    return info;
}

int64_t *cluster_field(struct cluster_kind *cluster, int field)
{
    if (field == FIELD_CPUS)
        return &cluster->cpus;
    return field == FIELD_REPEAT ? &cluster->repeat : &cluster->core[field];
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool identify_cost(struct change *change, const char *name)
{
    static const struct {
        const char *suffix;
        enum change_kind kind;
    } forms[] = {{"", CHANGE_COST},
                 {".value", CHANGE_COST},
                 {".origin", CHANGE_COST_ORIGIN},
                 {".source", CHANGE_COST_SOURCE}};

    for (int cost = 0; cost < COST_COUNT; cost++) {
        const char *suffix = after(name, cost_table[cost].name);

        for (size_t i = 0; suffix && i < G_N_ELEMENTS(forms); i++) {
            if (g_str_equal(suffix, forms[i].suffix)) {
                change->kind = forms[i].kind;
                change->index = cost;
                return true;
            }
        }
    }
    return false;
}

/* What follows "machine.clusters.N" in `key`, or NULL. */
static const char *after_cluster(const char *key, int *cluster)
{
    const char *number = after(key, CLUSTERS_KEY ".");

    G_STATIC_ASSERT(MAX_CLUSTER_KINDS <= 10);
    if (!number || *number < '0' || *number >= '0' + MAX_CLUSTER_KINDS)
        return NULL;
    *cluster = *number - '0';
    return number + 1;
}

static const char *field_suffix(int field)
{
    return after(cluster_field_info(field).key, "machine");
}

bool change_identify(struct change *change)
{
    const char *key = change->key, *cost = after(key, COST_PREFIX);
    const char *field = after_cluster(key, &change->cluster);

    if (cost)
        return identify_cost(change, cost);
    if (after(key, WORKLOAD_PREFIX)) {
        change->kind = CHANGE_TRACE_PARAM;
        return true;
    }
    change->kind = field ? CHANGE_CLUSTER : CHANGE_PARAM;
    for (int i = 0; i < (field ? CLUSTER_FIELD_COUNT : PARAM_COUNT); i++) {
        if (field ? g_str_equal(field, field_suffix(i)) : g_str_equal(key, param_table[i].key)) {
            change->index = i;
            return true;
        }
    }
    return false;
}

bool change_info(const struct change *change, struct param_info *info)
{
    if (change->kind == CHANGE_PARAM)
        *info = param_table[change->index];
    else if (change->kind == CHANGE_CLUSTER)
        *info = cluster_field_info(change->index);
    else
        return false;
    return true;
}

bool change_parse(struct change *change, GError **error)
{
    struct param_info info;
    bool parsed = true;

    if (change_info(change, &info))
        parsed = value_parse(&info, change->text, &change->value, error);
    else if (change->kind == CHANGE_COST)
        parsed = cost_parse(change->text, &change->cost, error);
    else if (change->kind == CHANGE_COST_ORIGIN)
        parsed = word_parse(ORIGIN_WORDS, change->text, &change->value, error);
    if (!parsed)
        g_prefix_error(error, "%s: %s: ", change->place, change->key);
    return parsed;
}

static bool is_under(const char *key, const char *group)
{
    const char *rest = after(key, group);

    return rest && *rest == '.';
}

bool key_is_group(const char *key)
{
    struct change cost = {.key = key};
    int cluster;
    const char *field = after_cluster(key, &cluster);

    if (after(key, COST_PREFIX))
        return change_identify(&cost) && !strchr(after(key, COST_PREFIX), '.');
    for (int i = 0; i < (field ? CLUSTER_FIELD_COUNT : PARAM_COUNT); i++)
        if (field ? is_under(field_suffix(i), field) : is_under(param_table[i].key, key))
            return true;
    return is_under(COST_PREFIX, key) || g_str_equal(key, CLUSTERS_KEY);
}

/* Adds the key, and the group that holds it. */
static void add_key(struct pool *pool, GPtrArray *keys, const char *key)
{
    const char *dot = strrchr(key, '.');

    g_ptr_array_add(keys, (char *)key);
    if (dot)
        g_ptr_array_add(keys, (char *)pool_printf(pool, "%.*s", (int)(dot - key), key));
}

void keys_list(struct pool *pool, GPtrArray *keys)
{
    static const char *const cost_parts[] = {"", ".value", ".origin", ".source"};

    for (int param = 0; param < PARAM_COUNT; param++)
        add_key(pool, keys, param_table[param].key);
    for (size_t part = 0; part < G_N_ELEMENTS(cost_parts); part++)
        for (int cost = 0; cost < COST_COUNT; cost++)
            add_key(pool, keys,
                    pool_printf(pool, COST_PREFIX "%s%s", cost_table[cost].name, cost_parts[part]));
    g_ptr_array_add(keys, CLUSTERS_KEY);
    for (int cluster = 0; cluster < MAX_CLUSTER_KINDS; cluster++)
        for (int field = 0; field < CLUSTER_FIELD_COUNT; field++)
            add_key(pool, keys,
                    pool_printf(pool, CLUSTERS_KEY ".%d%s", cluster, field_suffix(field)));
    for (int part = 0; part < PART_COUNT; part++)
        add_key(pool, keys, pool_printf(pool, "%s.extends", part_keys[part]));
}
