/* Turns the CPUs' ledgers into rows of metrics. */
#include <math.h>

#include "sim/run.h"

G_STATIC_ASSERT(FUNCTION_COUNT <= 64);

/* Sums over thousands of CPUs can pass what 64 bits of picoseconds hold. */
__extension__ typedef __int128 total_t;

struct path_summary {
    uint64_t functions;
    enum activity activity;
};

/* Time outside every function is the user's own. */
static struct path_summary *summarise_paths(const struct call_tree *calls)
{
    struct path_summary *paths = g_new0(struct path_summary, calls->count);

    for (path_t path = 1; path < calls->count; path++) {
        const struct path_summary *parent = &paths[calls->parent[path]];
        enum activity own = function_table[calls->function[path]].activity;

        paths[path].functions = parent->functions | UINT64_C(1) << calls->function[path];
        /* Sleeping on a lock and waking its waiters are part of what the lock costs. */
        if (own == ACTIVITY_SCHEDULER && parent->activity == ACTIVITY_LOCK_WAIT)
            own = ACTIVITY_CALLER;
        paths[path].activity = own == ACTIVITY_CALLER ? parent->activity : own;
    }
    paths[0].functions = UINT64_C(1) << FN_USER;
    return paths;
}

static void add_ledger(total_t *values, const struct ledger *ledger, const struct call_tree *calls,
                       const struct path_summary *paths, ps_t measured)
{
    ps_t busy = 0;

    for (path_t path = 0; ledger && path < calls->count; path++)
        busy += ledger->time[path];
    /* Work that overhangs the end of a window can make a CPU busy for longer than the window. */
    values[M_IDLE_TIME] += MAX(measured - busy, 0);
    if (!ledger)
        return;
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        values[M_COUNTER(counter)] += ledger->counts[counter];
        if (metric_table[M_COUNTER(counter)].is_fence)
            values[M_FENCES] += ledger->counts[counter];
    }
    for (path_t path = 0; path < calls->count; path++) {
        ps_t time = ledger->time[path];
        enum activity activity = paths[path].activity;

        values[M_ACTIVITY(activity)] += time;
        if (activity != ACTIVITY_STEAL)
            values[activity <= ACTIVITY_REFILL ? M_USER_TIME : M_SYSTEM_TIME] += time;
        for (uint64_t left = time ? paths[path].functions : 0; left; left &= left - 1)
            values[M_FUNCTION(__builtin_ctzll(left))] += time;
    }
    for (int lock = 0; lock < LOCK_CLASS_COUNT; lock++)
        for (int figure = 0; figure < LOCK_FIGURE_COUNT; figure++)
            values[M_LOCK(lock, figure)] += ledger->locks[lock][figure];
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++)
        values[M_FIRST_WAIT + wait] += ledger->waits[wait];
}

static void set_stall(total_t *values, enum stall kind, const struct histogram *histogram)
{
    if (!histogram || !histogram->count)
        return;
    values[M_STALL(kind, STALL_NUMBER)] = histogram->count;
    values[M_STALL(kind, STALL_MEDIAN)] = histogram_percentile(histogram, 50);
    values[M_STALL(kind, STALL_P99)] = histogram_percentile(histogram, 99);
    values[M_STALL(kind, STALL_MAXIMUM)] = histogram->maximum;
}

static double three_decimals(double value)
{
    return round(value * 1000) / 1000;
}

static void write_row(double *row, total_t *values, ps_t time)
{
    double ops = (double)values[M_COUNTER(N_OPS)];

    values[M_TIME] = time;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        total_t value = values[metric];

        if (value && metric_table[metric].unit == UNIT_NS)
            value = (value + NS / 2) / NS;
        row[metric] = value ? (double)value : 0;
    }
    if (ops > 0 && time > 0) {
        row[M_OPS_PER_S] = three_decimals(ops * (double)SECOND / (double)time);
        row[M_NS_PER_OP] = three_decimals((double)time / (double)NS / ops);
    }
}

static void tally_cpu(const struct machine *machine, int id, const struct path_summary *paths,
                      ps_t time, double *row)
{
    const struct ledger *ledger = machine->cpus[id].ledger;
    total_t values[METRIC_COUNT] = {0};

    add_ledger(values, ledger, machine->calls, paths, time);
    for (enum stall kind = 0; ledger && kind < STALL_KIND_COUNT; kind++)
        set_stall(values, kind, ledger->stalls[kind]);
    write_row(row, values, time);
}

static void tally_stalls(const struct machine *machine, total_t *values)
{
    for (enum stall kind = 0; kind < STALL_KIND_COUNT; kind++) {
        g_autofree struct histogram *all = NULL;

        for (int id = 0; id < machine->cpu_count; id++) {
            const struct ledger *ledger = machine->cpus[id].ledger;
            const struct histogram *own = ledger ? ledger->stalls[kind] : NULL;

            if (own && !all)
                all = g_new0(struct histogram, 1);
            if (own)
                histogram_merge(all, own);
        }
        set_stall(values, kind, all);
    }
}

void tally(const struct run *run, struct sim_result *result)
{
    const struct machine *machine = run->machine;
    const struct kernel *kernel = run->kernel;
    g_autofree struct path_summary *paths = summarise_paths(machine->calls);
    total_t values[METRIC_COUNT] = {0};
    ps_t time = machine->window.offset;
    int page_shift = machine->geometry.page_shift;

    for (int id = 0; id < machine->cpu_count; id++)
        add_ledger(values, machine->cpus[id].ledger, machine->calls, paths, time);
    tally_stalls(machine, values);
    values[M_SLEEP_BOUND_TIME] = run->slept;
    values[M_VIOLATIONS] = machine->checker.violation_count;
    values[M_PEAK_RESIDENT] = kernel->resident.peak << page_shift;
    if (time > 0)
        values[M_MEAN_RESIDENT] =
            (((total_t)kernel->resident.pages * time - kernel->resident.absent_page_time)
             << page_shift) /
            time;
    write_row(result->metrics, values, time);

    result->cpu_count = machine->cpu_count;
    if (run->input->want_cpus) {
        result->cpus = g_malloc_n((size_t)machine->cpu_count, sizeof(*result->cpus));
        for (int id = 0; id < machine->cpu_count; id++)
            tally_cpu(machine, id, paths, time, result->cpus[id]);
    }
}
