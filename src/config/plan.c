#include "config/plan.h"

#include <string.h>

#include "util/error.h"
#include "util/suggest.h"

static const struct change *change_at(const GPtrArray *changes, size_t index)
{
    return changes->pdata[index];
}

/* Every change of the run in order; within a sweep point, as within a file, bases come first. */
static GPtrArray *gather(const struct experiment *experiment, const struct variant *variant,
                         size_t combination)
{
    GPtrArray *changes = g_ptr_array_new();

    g_ptr_array_extend(changes, experiment->changes, NULL, NULL);
    g_ptr_array_extend(changes, variant->changes, NULL, NULL);
    g_ptr_array_extend(changes, experiment->overrides, NULL, NULL);
    for (int bases = true; bases >= false && combination != NO_COMBINATION; bases--) {
        for (size_t i = 0; i < experiment->axes->len; i++) {
            const struct change *change = axes_change(experiment->axes, combination, i);

            if ((change->kind == CHANGE_BASE) == bases)
                g_ptr_array_add(changes, (void *)change);
        }
    }
    return changes;
}

/* Positions in the list of changes, or -1. */
struct choices {
    int base[PART_COUNT]; /* where each part was last chosen */
    int first_arch;       /* where machine.arch was first overridden */
    int replaced_machine; /* the overrides of machine keys before this describe another machine */
};

static bool sets_param(const struct change *change, enum param param)
{
    return change->kind == CHANGE_PARAM && change->index == (int)param;
}

static struct choices find_choices(const GPtrArray *changes)
{
    struct choices choices = {{-1, -1, -1}, -1, -1};

    for (int i = 0; i < (int)changes->len; i++) {
        const struct change *change = change_at(changes, i);

        if (change->kind == CHANGE_BASE)
            choices.base[change->index] = i;
        if (sets_param(change, P_ARCH) && choices.first_arch < 0)
            choices.first_arch = i;
    }
    if (choices.first_arch >= 0 && choices.first_arch < choices.base[PART_MACHINE])
        choices.replaced_machine = choices.base[PART_MACHINE];
    return choices;
}

/* Overrides outlive a change of base, unless they said which machine or kernel it was. */
static bool survives(const struct change *change, int position, const struct choices *choices)
{
    if (position < choices->replaced_machine && g_str_has_prefix(change->key, "machine."))
        return false;
    return !sets_param(change, P_VERSION) || position > choices->base[PART_KERNEL];
}

static bool apply_cluster(struct settings *settings, const struct change *change, GError **error)
{
    bool appends = change->cluster == settings->cluster_kinds && change->index == FIELD_CPUS;

    if (change->cluster >= settings->cluster_kinds && !appends)
        return fail_input(error,
                          "%s: %s: the machine lists %d kinds of cluster, counted from 0; to add "
                          "one, first set " CLUSTERS_KEY ".%d.cpus",
                          change->place, change->key, settings->cluster_kinds,
                          settings->cluster_kinds);
    settings->cluster_kinds += appends;
    *cluster_field(&settings->clusters[change->cluster], change->index) = change->value;
    return true;
}

static void clear_clusters(struct settings *settings)
{
    struct settings defaults;

    settings_init(&defaults);
    memcpy(settings->clusters, defaults.clusters, sizeof defaults.clusters);
    settings->cluster_kinds = 0;
}

static bool apply(struct plan *plan, const struct change *change, GError **error)
{
    struct settings *settings = &plan->settings;

    switch (change->kind) {
    case CHANGE_PARAM:
        settings->value[change->index] = change->value;
        plan->param_changes[change->index] = change;
        break;
    case CHANGE_COST:
        settings->cost[change->index] = change->cost;
        plan->cost_sources[change->index] = NULL;
        plan->cost_changes[change->index] = change;
        break;
    case CHANGE_COST_ORIGIN:
        settings->cost[change->index].origin = (enum cost_origin)change->value;
        break;
    case CHANGE_COST_SOURCE:
        plan->cost_sources[change->index] = change->text;
        break;
    case CHANGE_CLUSTERS:
        clear_clusters(settings);
        break;
    case CHANGE_CLUSTER:
        return apply_cluster(settings, change, error);
    case CHANGE_BASE:
    case CHANGE_TRACE_PARAM:
        break;
    }
    return true;
}

static bool apply_all(struct plan *plan, const GPtrArray *changes, GError **error)
{
    for (size_t i = 0; i < changes->len; i++)
        if (!apply(plan, change_at(changes, i), error))
            return false;
    return true;
}

static bool apply_bases(struct plan *plan, const struct experiment *experiment,
                        const GPtrArray *changes, const struct choices *choices, GError **error)
{
    /* What a kernel's preset states wins over a trace's defaults. */
    static const enum part order[PART_COUNT] = {PART_MACHINE, PART_WORKLOAD, PART_KERNEL};

    for (int i = 0; i < PART_COUNT; i++) {
        enum part part = order[i];
        int position = choices->base[part];
        const struct base *base =
            position < 0 ? experiment->defaults[part] : change_at(changes, position)->base;

        /* Keys that state an architecture and extend nothing describe a machine of their own. */
        if (part == PART_MACHINE && position < 0 && choices->first_arch >= 0) {
            plan->names[part] = "custom";
            continue;
        }
        if (!base)
            return fail_input(error,
                              "%s%sthere is no workload; name an experiment that has one, or give "
                              "--workload ('mmusim list' shows both)",
                              experiment->path ? experiment->path : "",
                              experiment->path ? ": " : "");
        plan->names[part] = base->name;
        if (part == PART_WORKLOAD)
            plan->workload = base->workload;
        if (!apply_all(plan, base->changes, error))
            return false;
    }
    for (guint i = 0; i < experiment->per_machine->len; i++) {
        const struct base *extra = experiment->per_machine->pdata[i];

        if (g_str_equal(extra->name, plan->names[PART_MACHINE]) &&
            !apply_all(plan, extra->changes, error))
            return false;
    }
    return true;
}

static bool resolve_settings(struct plan *plan, GError **error)
{
    enum param culprit;

    if (settings_resolve(&plan->settings, &culprit, error))
        return true;

    const struct change *change = plan->param_changes[culprit];

    g_prefix_error(error, "%s: ", change ? change->place : plan->names[PART_MACHINE]);
    return false;
}

static void find_missing_guards(struct plan *plan)
{
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        const struct change *change = plan->param_changes[param];

        plan->linux_lacks[param] = param_is_guard(param) && !plan->settings.value[param] &&
                                   !in_this_version(plan->settings.value, param) &&
                                   !(change && change->by_user && change->value != AUTO);
    }
}

static bool select_policy(struct plan *plan, const struct experiment *experiment, GError **error)
{
    if (!plan->settings.value[P_FLUSH_POLICY])
        return true;
    plan->policy = policies_find(experiment, plan->param_changes[P_FLUSH_POLICY], error);
    return plan->policy != NULL;
}

static bool refuse_trace_param(const struct plan *plan, const struct change *change, GError **error)
{
    const struct trace *trace = plan->workload->trace;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) known = g_string_new(trace_param_count(trace) ? "it has" : "it has none");

    for (int param = 0; param < trace_param_count(trace); param++) {
        g_ptr_array_add(keys, g_strdup(trace_param_name(trace, param)));
        g_string_append_printf(known, "%s %s", param ? "," : "", trace_param_name(trace, param));
    }

    g_autofree char *remedy =
        suggest_remedy(change->spelling, (const char *const *)keys->pdata, keys->len, known->str);

    return fail_input(error, "%s: unknown key '%s': it is not a parameter of %s%s", change->place,
                      change->key, plan->workload->file, remedy);
}

static bool match_trace_params(struct plan *plan, const GPtrArray *changes, int chosen_at,
                               GError **error)
{
    int count = trace_param_count(plan->workload->trace);

    plan->trace_params = g_new0(int64_t, count + 1);
    plan->trace_changes = g_new0(const struct change *, count + 1);
    for (int i = 0; i < (int)changes->len; i++) {
        const struct change *change = change_at(changes, i);

        if (change->kind != CHANGE_TRACE_PARAM)
            continue;

        int param = workload_find_param(plan->workload, change->spelling);
        const struct change *first = param >= 0 ? plan->trace_changes[param] : NULL;

        if (first && first->layer == change->layer &&
            !g_str_equal(first->spelling, change->spelling))
            return fail_input(error, "%s: duplicate key '%s', first set at %s; remove one",
                              change->place, change->key, first->place);
        if (param >= 0)
            plan->trace_changes[param] = change;
        else if (i < chosen_at)
            g_ptr_array_add(plan->dropped, (void *)change);
        else
            return refuse_trace_param(plan, change, error);
    }
    return true;
}

struct trace_world plan_world(const struct plan *plan)
{
    const int64_t *value = plan->settings.value;

    return (struct trace_world){value[P_CPUS], value[P_SMT],
                                MIN(value[P_SOCKET_CPUS], value[P_CPUS]), value[P_PAGE_SIZE],
                                value[P_SEED]};
}

static bool bind_trace(struct plan *plan, GError **error)
{
    const struct trace_world world = plan_world(plan);
    int count = trace_param_count(plan->workload->trace), culprit;
    g_autofree const char **texts = g_new0(const char *, count + 1);

    for (int param = 0; param < count; param++)
        texts[param] = plan->trace_changes[param] ? plan->trace_changes[param]->text : NULL;
    if (trace_bind(plan->workload->trace, &world, texts, plan->trace_params, &culprit, error))
        return true;
    if (culprit >= 0)
        g_prefix_error(error, "%s: %s: ", plan->trace_changes[culprit]->place,
                       plan->trace_changes[culprit]->key);
    return false;
}

static struct plan *plan_alloc(void)
{
    struct plan *plan = g_new0(struct plan, 1);

    plan->dropped = g_ptr_array_new();
    plan->overrides = g_ptr_array_new();
    settings_init(&plan->settings);
    return plan;
}

/*
 * A result stores its autos resolved, which hold only while its machine and kernel stay as they
 * are. This makes a plan of what is stored; NULL if they do stay, or it is no result.
 */
static struct plan *stored_plan(const struct experiment *experiment, const struct variant *variant,
                                const GPtrArray *changes)
{
    bool changed = false;

    for (guint i = variant->changes->len; experiment->is_result && i < changes->len; i++)
        changed |= change_is_to_system(change_at(changes, i));
    if (!changed)
        return NULL;

    g_autoptr(plan_t) stored = plan_alloc();
    struct choices choices = find_choices(variant->changes);

    return apply_bases(stored, experiment, variant->changes, &choices, NULL) &&
                   match_trace_params(stored, variant->changes, choices.base[PART_WORKLOAD],
                                      NULL) &&
                   bind_trace(stored, NULL)
               ? g_steal_pointer(&stored)
               : NULL;
}

static void renew_autos(struct plan *plan, const struct plan *stored)
{
    struct settings unresolved = stored->settings;

    settings_unresolve(&unresolved);
    for (int param = 0; param < PARAM_COUNT; param++) {
        const struct change *change = plan->param_changes[param];

        if (change && change == stored->param_changes[param] &&
            (change->was_auto || unresolved.value[param] == AUTO))
            plan->settings.value[param] = AUTO;
    }
    for (int cost = 0; cost < COST_COUNT; cost++) {
        const struct change *change = plan->cost_changes[cost];

        if (change && change == stored->cost_changes[cost] &&
            (change->was_auto || !unresolved.cost[cost].given))
            plan->settings.cost[cost].given = false;
    }
}

/* A default may follow the machine, as "threads = cpus" does. */
static void renew_trace_defaults(struct plan *plan, struct plan *stored)
{
    for (int param = 0;
         plan->workload == stored->workload && param < trace_param_count(plan->workload->trace);
         param++) {
        const struct change *change = g_steal_pointer(&stored->trace_changes[param]);
        int64_t value = stored->trace_params[param];

        if (change && change == plan->trace_changes[param] && change->may_be_default &&
            bind_trace(stored, NULL) && stored->trace_params[param] == value)
            plan->trace_changes[param] = NULL;
        stored->trace_changes[param] = change;
        bind_trace(stored, NULL);
    }
}

struct plan *plan_new(const struct experiment *experiment, const struct variant *variant,
                      size_t combination, GError **error)
{
    g_autoptr(GPtrArray) changes = gather(experiment, variant, combination);
    g_autoptr(plan_t) plan = plan_alloc();
    g_autoptr(plan_t) stored = stored_plan(experiment, variant, changes);
    struct choices choices = find_choices(changes);

    plan->variant = variant->name;
    plan->description = variant->description ? variant->description : experiment->description;
    plan->chose_workload = choices.base[PART_WORKLOAD] >= 0;
    if (!apply_bases(plan, experiment, changes, &choices, error))
        return NULL;
    for (int i = 0; i < (int)changes->len; i++)
        if (survives(change_at(changes, i), i, &choices))
            g_ptr_array_add(plan->overrides, changes->pdata[i]);
    if (!apply_all(plan, plan->overrides, error) ||
        !match_trace_params(plan, changes, choices.base[PART_WORKLOAD], error))
        return NULL;
    if (stored) {
        renew_autos(plan, stored);
        renew_trace_defaults(plan, stored);
    }
    if (!resolve_settings(plan, error) || !select_policy(plan, experiment, error) ||
        !bind_trace(plan, error))
        return NULL;
    find_missing_guards(plan);
    return g_steal_pointer(&plan);
}

void plan_free(struct plan *plan)
{
    g_ptr_array_unref(plan->dropped);
    g_ptr_array_unref(plan->overrides);
    g_free(plan->trace_changes);
    g_free(plan->trace_params);
    g_free(plan);
}

void plan_replace_workload(struct plan *plan, const char *name, const struct workload *workload,
                           const int64_t *params)
{
    int count = trace_param_count(workload->trace);

    g_free(plan->trace_params);
    g_free(plan->trace_changes);
    plan->names[PART_WORKLOAD] = name;
    plan->workload = workload;
    plan->trace_params = g_memdup2(params, count * sizeof(*params));
    plan->trace_changes = g_new0(const struct change *, count + 1);
}

struct sim_input plan_input(const struct plan *plan)
{
    return (struct sim_input){.settings = &plan->settings,
                              .trace = plan->workload->trace,
                              .trace_params = plan->trace_params,
                              .policy = plan->policy ? plan->policy->ops : NULL};
}

char *plan_trace_param_text(const struct plan *plan, int param)
{
    return trace_param_text(plan->workload->trace, param, plan->trace_params[param]);
}
