#include "report/race/coverage.h"

#include <string.h>

#include "report/figure.h"
#include "report/grid.h"

static const char *const causes[CAUSE_COUNT] = {
    [CAUSE_MUNMAP] = "munmap",
    [CAUSE_DONTNEED] = "MADV_DONTNEED",
    [CAUSE_LAZYFREE] = "MADV_FREE",
    [CAUSE_MPROTECT] = "mprotect",
    [CAUSE_MREMAP] = "mremap",
    [CAUSE_FORK] = "fork",
    [CAUSE_EXIT] = "exit",
    [CAUSE_COPY_ON_WRITE] = "copy-on-write",
    [CAUSE_ACCESS_FLAGS] = "added rights",
    [CAUSE_CONTPTE] = "contiguous PTEs",
    [CAUSE_SPLIT] = "split",
    [CAUSE_RECLAIM] = "reclaim",
    [CAUSE_AGING] = "accessed bits",
    [CAUSE_MIGRATION] = "migration",
    [CAUSE_WRITEBACK] = "writeback",
    [CAUSE_TRUNCATE] = "truncation",
    [CAUSE_BATCH_DEBT] = "pending batch",
    [CAUSE_COLLAPSE] = "collapse",
    [CAUSE_NUMA_HINT] = "NUMA balancing",
};

static const char *const circumstances[CIRCUMSTANCE_COUNT] = {
    [MET_ANYTHING] = "all",
    [MET_ONE_PAGE] = "one page",
    [MET_SHORT_RANGE] = "range up to the ceiling",
    [MET_LONG_RANGE] = "range above the ceiling",
    [MET_WHOLE_SPACE] = "whole address space",
    [MET_HUGE_PAGES] = "huge pages",
    [MET_TABLES] = "freed or moved tables",
    [MET_NO_OTHER_CPU] = "no other CPU in the mask",
    [MET_RUNNING] = "victim running",
    [MET_LAZY] = "victim lazy",
    [MET_IDLE] = "victim idle",
    [MET_OTHER_PROCESS] = "victim in another process",
    [MET_KERNEL_THREAD] = "victim in a kernel thread",
    [MET_WALKING] = "victim in a lockless walk",
    [MET_PREEMPTED] = "victim's vCPU preempted",
    [MET_MOVED_AWAY] = "only thread moved away",
    [MET_FOREIGN_SPACE] = "sender in another process",
    [MET_SIBLING] = "victim on the same core",
    [MET_OTHER_CLUSTER] = "victim in another cluster",
    [MET_OTHER_SOCKET] = "victim on another socket",
    [MET_HIGH_CPU] = "victim above CPU 63",
};

static GPtrArray *limits_of(const struct plan *plan)
{
    const int64_t *value = plan->settings.value;
    bool x86 = plan_runs_on(plan, ON_X86);
    bool riscv = plan_runs_on(plan, ON_RISCV);
    const struct {
        bool bears;
        const char *text;
    } limits[] = {
        {true, "Memory is sequentially consistent: a missing barrier between a PTE's store and its "
               "flush, or after a local invalidation, goes unnoticed."},
        {true, "Only an access caches a PTE, and it completes at once: nothing is prefetched or "
               "still in flight."},
        {plan_runs_on(plan, ON_ARM64),
         "Break-before-make is not checked: two entries for one address do not conflict."},
        {riscv && !value[P_SVVPTC],
         "Invalid PTEs are never cached, so a missing fence after a fault goes unnoticed."},
        {plan_runs_on(plan, ON_POWER), "The ERAT and the nest MMU are not modelled."},
        {plan_runs_on(plan, ON_HASH), "The hash table and the SLB are not modelled."},
        {(x86 && !value[P_PCID]) || (riscv && 1 << value[P_ASID_BITS] <= 2 * value[P_CPUS]),
         "This machine flushes at each switch of address space, which hides what tagged entries "
         "would show."},
        {plan_runs_on(plan, ON_ARM64 | ON_RISCV) && value[P_ASID_BITS] > 8,
         "Few runs use up this machine's ASIDs; set machine.asid_bits=8 to search rollovers."},
        {!settings_core_value(&plan->settings, 0, P_WALK_CACHE),
         "This machine has no walk cache, so no walk goes through a freed table."},
        {plan->policy && (plan_runs_on(plan, ON_ARM64 | ON_POWER) || value[P_INVLPGB]),
         "A broadcast reaches every CPU, also one that the policy left out."},
        {plan->policy && plan->policy->ops->accepts_late_revocation,
         "The policy accepts late revocation, so that is no violation."},
    };
    GPtrArray *texts = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (limits[i].bears)
            g_ptr_array_add(texts, (char *)limits[i].text);
    return texts;
}

static struct covered over_all_causes(const struct coverage *coverage, int met)
{
    struct covered sum = {0};

    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        sum.flushes += coverage->cells[cause][met].flushes;
        sum.by_policy += coverage->cells[cause][met].by_policy;
    }
    return sum;
}

/* The list ends with NULL. */
static GPtrArray *never_reached(const struct coverage *coverage)
{
    GPtrArray *names = g_ptr_array_new();

    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        if (!coverage->cells[cause][MET_ANYTHING].flushes)
            g_ptr_array_add(names, (char *)causes[cause]);
    for (int met = MET_ANYTHING + 1; met < CIRCUMSTANCE_COUNT; met++)
        if (!over_all_causes(coverage, met).flushes)
            g_ptr_array_add(names, (char *)circumstances[met]);
    g_ptr_array_add(names, NULL);
    return names;
}

static void add_count(struct grid *grid, int64_t count)
{
    grid_take(grid, figure_text(UNIT_COUNT, (double)count));
}

static void add_cells(struct grid *grid, const char *name, struct covered covered, bool policy)
{
    grid_add(grid, name);
    add_count(grid, covered.flushes);
    if (policy)
        add_count(grid, covered.by_policy);
}

/* The causes on the left, and their sum below them; the sizes and states on the right. */
static void append_table(GString *out, const struct coverage *coverage, bool policy)
{
    static const char *const plain[] = {"Cause", "Flushes", "Size or state", "Flushes", NULL};
    static const char *const with_policy[] = {
        "Cause", "Flushes", "Policy acted", "Size or state", "Flushes", "Policy acted", NULL};
    g_autoptr(grid_t) grid = grid_new(policy ? "lrrlrr" : "lrlr");

    G_STATIC_ASSERT(CAUSE_COUNT + 1 == CIRCUMSTANCE_COUNT - 1);
    grid_headings(grid, policy ? with_policy : plain);
    for (int row = 0; row <= CAUSE_COUNT; row++) {
        grid_row(grid);
        if (row < CAUSE_COUNT)
            add_cells(grid, causes[row], coverage->cells[row][MET_ANYTHING], policy);
        else
            add_cells(grid, circumstances[MET_ANYTHING], over_all_causes(coverage, MET_ANYTHING),
                      policy);
        add_cells(grid, circumstances[row + 1], over_all_causes(coverage, row + 1), policy);
    }
    grid_append(grid, out, 0);
}

void coverage_append_text(GString *out, const struct coverage *coverage, const struct plan *plan)
{
    g_autoptr(GPtrArray) missed = never_reached(coverage);
    g_autoptr(GPtrArray) limits = limits_of(plan);
    g_autofree char *names = g_strjoinv(", ", (char **)missed->pdata);

    g_string_append_c(out, '\n');
    append_table(out, coverage, plan->policy != NULL);
    g_string_append(out, "\nNever reached: ");
    append_wrapped(out, *names ? names : "nothing", strlen("Never reached: "), SCREEN_COLUMNS);
    g_string_append(out, ".\n");
    if (plan->policy && !over_all_causes(coverage, MET_ANYTHING).by_policy)
        g_string_append(
            out, "The policy never deferred, dropped or reshaped a flush, or left a CPU out.\n");
    g_string_append(out, "Limits of the model that bear on this machine:\n");
    for (guint i = 0; i < limits->len; i++) {
        append_wrapped(g_string_append(out, "- "), limits->pdata[i], 2, SCREEN_COLUMNS);
        g_string_append_c(out, '\n');
    }
}

static json_t *texts_to_json(const GPtrArray *texts)
{
    json_t *array = json_array();

    for (guint i = 0; i < texts->len && texts->pdata[i]; i++)
        json_array_append_new(array, json_string(texts->pdata[i]));
    return array;
}

json_t *coverage_to_json(const struct coverage *coverage, const struct plan *plan)
{
    g_autoptr(GPtrArray) missed = never_reached(coverage);
    g_autoptr(GPtrArray) limits = limits_of(plan);
    json_t *reached = json_array();

    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        for (int met = 0; met < CIRCUMSTANCE_COUNT; met++) {
            const struct covered *cell = &coverage->cells[cause][met];

            if (cell->flushes)
                json_array_append_new(reached, json_pack("{ss ss sI sI}", "cause", causes[cause],
                                                         "state", circumstances[met], "flushes",
                                                         (json_int_t)cell->flushes, "policy_acted",
                                                         (json_int_t)cell->by_policy));
        }
    }
    return json_pack("{so so so}", "reached", reached, "never_reached", texts_to_json(missed),
                     "limits", texts_to_json(limits));
}
