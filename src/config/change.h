/*
 * One key with its checked value. Every file and option becomes a list of changes, and a run's
 * settings are what remains after the lists are applied in order.
 */
#pragma once

#include "schema/settings.h"
#include "util/pool.h"

/* The three inputs, which are chosen whole. */
enum part { PART_MACHINE, PART_KERNEL, PART_WORKLOAD, PART_COUNT };

enum change_kind {
    CHANGE_BASE,        /* `index` is the part, and `base` what it becomes */
    CHANGE_PARAM,       /* `index` is the parameter */
    CHANGE_COST,        /* `index` is the cost; its origin becomes assumed, with no source */
    CHANGE_COST_ORIGIN, /* the same index */
    CHANGE_COST_SOURCE,
    CHANGE_CLUSTERS, /* starts an empty list of clusters */
    CHANGE_CLUSTER,  /* `index` is a field of cluster kind `cluster` */
    CHANGE_TRACE_PARAM,
};

/* The fields of a cluster are its core parameters, then these. */
enum { FIELD_CPUS = CORE_PARAM_COUNT, FIELD_REPEAT, CLUSTER_FIELD_COUNT };

/* A whole machine, kernel or workload. */
struct base {
    enum part part;
    const char *name, *description;
    GPtrArray *changes;              /* with those that it inherits; of a workload, its defaults */
    const struct workload *workload; /* of a workload */
};

struct change {
    enum change_kind kind;
    const char *key;  /* in full: "machine.tlb.l1_entries" */
    const char *text; /* the value as written */
    const char *place;
    bool by_user;  /* worth a warning if it has no effect */
    bool was_auto; /* a stored value of an older model, whose auto was another */
    int index, cluster;
    union {
        int64_t value;
        struct cost_setting cost;
        const struct base *base;
    };

    /* Of a trace's parameter, whose name may differ from another only in letter case. */
    const char *spelling; /* the name as it was typed */
    bool may_be_default;  /* it is stored in a result, which does not list it as an override */
    const void *layer;    /* the same for keys that were set together */
};

#define COST_PREFIX "machine.cost."
#define CLUSTERS_KEY "machine.clusters"
#define WORKLOAD_PREFIX "workload."

/* "machine", "kernel" and "workload". */
extern const char *const part_keys[PART_COUNT];

/* The part that has this key, or -1. */
int part_find(const char *key);

/* A cluster's field as a parameter. Its key has the prefix "machine.", as those of the table do. */
struct param_info cluster_field_info(int field);
int64_t *cluster_field(struct cluster_kind *cluster, int field);

/* Whether it sets a key of the machine or the kernel, or chooses one of them. */
static inline bool change_is_to_system(const struct change *change)
{
    return g_str_has_prefix(change->key, "machine") || g_str_has_prefix(change->key, "kernel");
}

/* Finds what `change->key` names, and sets the kind and indices. Not for bases. */
bool change_identify(struct change *change);

/* Reads `change->text` as the identified key's value. */
bool change_parse(struct change *change, GError **error);

/* Whether valid keys begin with `key` and a dot. */
bool key_is_group(const char *key);

/* Adds every valid key and group to `keys`, to find the nearest to a mistyped one. */
void keys_list(struct pool *pool, GPtrArray *keys);

/* The values that the identified key takes, if it is a parameter or a cluster's field. */
bool change_info(const struct change *change, struct param_info *info);
