#include "study/reach.h"

#include <math.h>
#include <string.h>

#include "config/value.h"

/* A change in time stands if the hidden misses can move it by no more than this share. */
#define NEGLIGIBLE_SHARE 0.1

static const struct reach_key {
    enum param param;
    int sign; /* -1 if more of it makes misses cost more */
    const char *cause;
} reach_keys[REACH_KEY_COUNT] = {
    {P_PAGE_SIZE, 1, "the size of a page"},
    {P_L1_ENTRIES, 1, "the size of the TLB"},
    {P_L2_ENTRIES, 1, "the size of the TLB"},
    {P_L1_WAYS, 1, "the ways of the TLB"},
    {P_L2_WAYS, 1, "the ways of the TLB"},
    {P_WALK_CACHE, 1, "the size of the walk cache"},
    {P_TABLE_LEVELS, -1, "the levels of the page table"},
    {P_GUEST, -1, "nested paging"},
};

static const enum cost reach_costs[REACH_COST_COUNT] = {COST_L2_TLB_HIT, COST_WALK_STEP};

static int64_t key_extent(const struct settings *settings, const struct reach_key *key, int kind)
{
    bool is_per_core =
        key->param >= FIRST_CORE_PARAM && key->param < FIRST_CORE_PARAM + CORE_PARAM_COUNT;
    int64_t value =
        is_per_core ? settings_core_value(settings, kind, key->param) : settings->value[key->param];
    bool is_fully_associative = !value && (key->param == P_L1_WAYS || key->param == P_L2_WAYS);

    return is_fully_associative ? INT64_MAX : key->sign * value;
}

/* The recorded host's value, if the trace gives it, or else the usual one. */
static int64_t recorded_value(const struct trace *trace, enum param param)
{
    int count;
    const struct trace_default *defaults = trace_defaults(trace, &count);
    int64_t value = param_table[param].initial;

    for (int i = 0; i < count; i++) {
        g_autofree char *key = g_strstrip(g_strdup(defaults[i].key));

        if (g_ascii_strcasecmp(key, param_table[param].key) == 0)
            value_parse(&param_table[param], defaults[i].value, &value, NULL);
    }
    return value;
}

static bool is_as_recorded(const struct plan *plan)
{
    const struct trace *trace = plan->workload->trace;
    const int64_t *value = plan->settings.value;

    for (guint i = 0; i < plan->overrides->len; i++) {
        const struct change *change = plan->overrides->pdata[i];

        for (int key = 0; change->by_user && key < REACH_KEY_COUNT; key++)
            if (g_str_has_suffix(change->key,
                                 param_table[reach_keys[key].param].key + strlen("machine")))
                return false;
    }
    return value[P_THP] >= recorded_value(trace, P_THP) &&
           !(recorded_value(trace, P_MTHP) & ~value[P_MTHP]);
}

struct reach reach_of(const struct finished_run *run)
{
    const struct plan *plan = run->plan;
    const struct settings *settings = &plan->settings;
    const int64_t *value = settings->value;
    const struct trace_recording *recording = trace_recording(plan->workload->trace);

    if (!recording)
        return (struct reach){0};

    struct reach reach = {
        .recording = recording,
        .trace_sha256 = plan->workload->sha256,
        .machine = plan->names[PART_MACHINE],
        .hardware = {value[P_ARCH], value[P_CORE], value[P_CLOCK], value[P_CACHE_SIZE]},
        .huge_page_keys = {value[P_THP], value[P_MTHP], value[P_KHUGEPAGED]},
        .large_pages = run->result ? run->result->large_pages : 0,
        .has_run = run->result != NULL,
        .is_as_recorded = is_as_recorded(plan),
        .longest_walk_ns = run->result ? (double)run->result->longest_walk / NS : 0,
        .user_ns = run->result ? run->result->metrics[M_USER_TIME] : 0,
    };

    for (int key = 0; key < REACH_KEY_COUNT; key++)
        for (int kind = 0; kind < MAX_CLUSTER_KINDS; kind++)
            reach.keys[key][kind] = key_extent(settings, &reach_keys[key],
                                               MIN(kind, MAX(settings->cluster_kinds - 1, 0)));
    for (int i = 0; i < REACH_COST_COUNT; i++) {
        const struct cost_setting *cost = &settings->cost[reach_costs[i]];

        reach.costs[i][cost->in_cycles] = -cost->thousandths;
    }
    return reach;
}

static bool is_same_recording(const struct reach *a, const struct reach *b)
{
    return a->recording && b->recording && a->recording->cycles == b->recording->cycles;
}

static bool is_same_machine(const struct reach *a, const struct reach *b)
{
    return g_str_equal(a->machine, b->machine) ||
           memcmp(a->hardware, b->hardware, sizeof(a->hardware)) == 0;
}

static bool asks_for_same_pages(const struct reach *a, const struct reach *b)
{
    return g_str_equal(a->trace_sha256, b->trace_sha256) &&
           memcmp(a->huge_page_keys, b->huge_page_keys, sizeof(a->huge_page_keys)) == 0;
}

/* Each side can be ahead in some respect. */
struct contest {
    const char *cause;
    bool first_leads, other_leads;
};

static void compare_extents(struct contest *contest, const int64_t *first, const int64_t *other,
                            size_t count, const char *cause)
{
    for (size_t i = 0; i < count; i++) {
        contest->first_leads |= first[i] > other[i];
        contest->other_leads |= other[i] > first[i];
        if (first[i] != other[i] && !contest->cause)
            contest->cause = cause;
    }
}

static void compare_hardware(struct contest *contest, const struct reach *first,
                             const struct reach *other)
{
    for (int key = 0; key < REACH_KEY_COUNT; key++)
        compare_extents(contest, first->keys[key], other->keys[key], MAX_CLUSTER_KINDS,
                        reach_keys[key].cause);
    for (int i = 0; i < REACH_COST_COUNT; i++)
        compare_extents(contest, first->costs[i], other->costs[i], G_N_ELEMENTS(first->costs[i]),
                        "the cost of a TLB miss");
}

static bool large_pages_differ(const struct reach *first, const struct reach *other)
{
    if (!first->has_run || !other->has_run)
        return !asks_for_same_pages(first, other);
    /* Another machine may make other pages of the same request. */
    return first->large_pages != other->large_pages &&
           (is_same_machine(first, other) || !asks_for_same_pages(first, other));
}

/* The counted misses bound what more reach can save, but not what less would cost. */
static const struct reach *find_recorded_side(const struct contest *contest,
                                              const struct reach *first, const struct reach *other)
{
    const struct reach *behind = contest->other_leads ? first : other;

    if (contest->first_leads == contest->other_leads || !behind->is_as_recorded ||
        !g_str_equal(behind->trace_sha256, first->trace_sha256))
        return NULL;
    return behind;
}

struct reach_gap reach_compare(const struct reach *first, const struct reach *other)
{
    if (!is_same_recording(first, other))
        return (struct reach_gap){0};

    struct reach_gap gap = {.changes_machine = !is_same_machine(first, other)};
    struct contest contest = {0};

    if (!gap.changes_machine)
        compare_hardware(&contest, first, other);
    if (large_pages_differ(first, other)) {
        contest.cause = contest.cause ? contest.cause : "the use of huge pages";
        contest.first_leads |= first->large_pages != 0;
        contest.other_leads |= other->large_pages != 0;
    }

    const struct reach *recorded = find_recorded_side(&contest, first, other);

    gap.cause = contest.cause;
    gap.is_bounded = recorded && recorded->recording->tlb_misses != MISSES_UNKNOWN;
    if (gap.is_bounded)
        gap.most_ns = fmin((double)recorded->recording->tlb_misses * recorded->longest_walk_ns,
                           recorded->user_ns);
    return gap;
}

struct reach_gap reach_between(const struct finished_run *first, const struct finished_run *other)
{
    const struct reach from = reach_of(first), to = reach_of(other);

    return reach_compare(&from, &to);
}

bool reach_hides(const struct finished_run *first, const struct finished_run *other, int metric)
{
    const struct reach_gap gap = reach_between(first, other);

    if (!gap.cause)
        return false;
    switch (metric) {
    case M_COUNTER(N_L1_HITS):
    case M_COUNTER(N_L2_HITS):
    case M_COUNTER(N_TLB_MISSES):
    case M_COUNTER(N_WALK_CACHE_HITS):
    case M_ACTIVITY(ACTIVITY_REFILL):
    case M_FUNCTION(FN_TLB_REFILL):
        return true;
    case M_OPS_PER_S:
    case M_NS_PER_OP:
        return reach_hides(first, other, M_TIME);
    case M_TIME:
    case M_USER_TIME:
    case M_IDLE_TIME:
    case M_SLEEP_BOUND_TIME:
    case M_ACTIVITY(ACTIVITY_USER):
    case M_FUNCTION(FN_USER):
    case M_STALL(STALL_OP, STALL_MEDIAN):
    case M_STALL(STALL_OP, STALL_P99):
    case M_STALL(STALL_OP, STALL_MAXIMUM):
        return !gap.is_bounded ||
               gap.most_ns > NEGLIGIBLE_SHARE * fabs(other->result->metrics[metric] -
                                                     first->result->metrics[metric]);
    default:
        return false;
    }
}

void reach_survey_add(struct reach_survey *survey, const struct finished_run *run)
{
    const struct reach reach = reach_of(run);
    bool is_new = true;

    if (!reach.recording || survey->has_gap)
        return;
    if (!survey->distinct)
        survey->distinct = g_array_new(FALSE, FALSE, sizeof(struct reach));
    for (guint i = 0; i < survey->distinct->len; i++) {
        const struct reach *earlier = &g_array_index(survey->distinct, struct reach, i);
        const struct reach_gap gap = reach_compare(earlier, &reach);

        survey->has_gap |= gap.cause != NULL;
        survey->changes_machine |= gap.changes_machine;
        is_new &= !is_same_recording(earlier, &reach) || gap.changes_machine ||
                  !asks_for_same_pages(earlier, &reach);
    }
    if (is_new)
        g_array_append_val(survey->distinct, reach);
}

void reach_survey_clear(struct reach_survey *survey)
{
    g_clear_pointer(&survey->distinct, g_array_unref);
    *survey = (struct reach_survey){0};
}
