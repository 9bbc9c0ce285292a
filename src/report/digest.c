#include "report/digest.h"

enum { SHOWN_ACTIVITIES = 3, SHOWN_FUNCTIONS = 4, RECLAIMERS = 3 };

enum section {
    RUN,
    FLUSHES,
    BATCHES,
    RECLAIM,
    TLB,
    EVENTS,
    CPU_TIME,
    FUNCTIONS,
    LOCKS,
    STALLS,
    MEMORY,
    END
};

static const char *const headings[END] = {"Run",   "Flushes", "Batches",  "Reclaim",
                                          "TLB",   "Events",  "CPU time", "Functions",
                                          "Locks", "Stalls",  "Memory"};

struct digest {
    double largest[METRIC_COUNT]; /* over the runs */
    bool shown[METRIC_COUNT];
    int room; /* for further rows */
};

static bool is_named(int metric, const char *prefix)
{
    return g_str_has_prefix(metric_table[metric].name, prefix);
}

static bool is_headline(int metric)
{
    return metric == M_TIME || metric == M_COUNTER(N_SHOOTDOWNS) || metric == M_COUNTER(N_IPIS) ||
           metric == M_FENCES;
}

/* These change what the other figures mean, so no lack of room hides them. */
static bool is_caveat(int metric)
{
    return metric == M_VIOLATIONS || metric == M_COUNTER(N_LATE_HITS) ||
           metric == M_COUNTER(N_REFUSED) || is_named(metric, "policy.");
}

static enum section counter_section(int metric)
{
    if (metric == M_COUNTER(N_OPS))
        return RUN;
    if (is_headline(metric) || metric == M_COUNTER(N_FLUSH_WAITS) ||
        metric == M_COUNTER(N_LOCAL_FLUSHES) || is_named(metric, "ipi.") ||
        is_named(metric, "host.") || is_named(metric, "policy.") ||
        metric_table[metric].architectures != ON_ALL)
        return FLUSHES;
    if (is_named(metric, "batch."))
        return BATCHES;
    if (is_named(metric, "tlb."))
        return TLB;
    return is_named(metric, "vmstat.vma_lock") ? LOCKS : EVENTS;
}

static enum section section_of(int metric)
{
    if (is_named(metric, "vmstat.pgsteal") || is_named(metric, "vmstat.pswp") ||
        is_named(metric, "vmstat.workingset") || is_named(metric, "flushes.") ||
        metric == M_WAIT(WAIT_RECLAIM) || metric == M_WAIT(WAIT_DISK))
        return RECLAIM;
    if (metric >= M_FIRST_STALL)
        return STALLS;
    if (metric >= M_FIRST_LOCK || metric == M_WAIT(WAIT_LOCK))
        return LOCKS;
    if (metric >= M_FIRST_FUNCTION)
        return FUNCTIONS;
    if (metric >= M_FIRST_ACTIVITY || is_named(metric, "cpu."))
        return CPU_TIME;
    if (metric >= M_FIRST_COUNTER || metric == M_FENCES)
        return counter_section(metric);
    return metric_table[metric].unit == UNIT_BYTES ? MEMORY : RUN;
}

/* Shows a metric if there is one, it is not zero and there is room. */
static void offer(struct digest *digest, int metric)
{
    if (metric >= 0 && digest->room > 0 && digest->largest[metric] > 0 && !digest->shown[metric]) {
        digest->shown[metric] = true;
        digest->room--;
    }
}

/* The largest of every `stride`th metric from `first` that is not zero and not yet shown, or -1. */
static int next_largest(const struct digest *digest, int first, int count, int stride)
{
    int best = -1;

    for (int metric = first; metric < first + count * stride; metric += stride)
        if (!digest->shown[metric] &&
            digest->largest[metric] > (best < 0 ? 0 : digest->largest[best]))
            best = metric;
    return best;
}

static void offer_section(struct digest *digest, enum section section)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (section_of(metric) == section)
            offer(digest, metric);
}

static int most_awaited_lock(struct digest *digest)
{
    /* A lock that nobody waited for is of no interest, however often it was taken. */
    for (int lock = 0; lock < LOCK_CLASS_COUNT; lock++)
        if (digest->largest[M_LOCK(lock, LOCK_CONTENDED)] == 0)
            digest->largest[M_LOCK(lock, LOCK_WAIT_TIME)] = 0;
    return next_largest(digest, M_LOCK(0, LOCK_WAIT_TIME), LOCK_CLASS_COUNT, LOCK_FIGURE_COUNT);
}

/* Under a limit: who reclaimed, how long threads stalled, and what the flushes were for. */
static void offer_pressure(struct digest *digest)
{
    static const int rows[] = {M_COUNTER(N_PGSTEAL_KSWAPD),
                               M_COUNTER(N_PGSTEAL_DIRECT),
                               M_COUNTER(N_PGSTEAL_PROACTIVE),
                               M_WAIT(WAIT_RECLAIM),
                               M_WAIT(WAIT_DISK),
                               M_COUNTER(N_FLUSHES_UNMAP),
                               M_COUNTER(N_FLUSHES_AGING),
                               M_COUNTER(N_FLUSHES_WRITEBACK)};
    bool has_pressure = next_largest(digest, M_COUNTER(N_PGSTEAL_KSWAPD), RECLAIMERS, 1) >= 0;

    for (size_t i = 0; has_pressure && i < G_N_ELEMENTS(rows); i++)
        offer(digest, rows[i]);
}

/* Fills the room, the most useful rows first. */
static void choose_rows(struct digest *digest)
{
    /* User time is mostly spinning, and the two functions repeat rows of the CPU time. */
    digest->largest[M_ACTIVITY(ACTIVITY_USER)] = 0;
    digest->largest[M_FUNCTION(FN_USER)] = digest->largest[M_FUNCTION(FN_TLB_REFILL)] = 0;
    offer(digest, M_OPS_PER_S);
    offer_pressure(digest);
    offer(digest, M_COUNTER(N_NUMA_HINT_FAULTS));
    offer(digest, M_COUNTER(N_NUMA_PAGES_MIGRATED));
    offer(digest, M_COUNTER(N_THP_COLLAPSE_ALLOC));
    for (int i = 0; i < SHOWN_ACTIVITIES; i++)
        offer(digest, next_largest(digest, M_FIRST_ACTIVITY, ACTIVITY_COUNT, 1));
    offer(digest, M_COUNTER(N_TLB_MISSES));
    offer(digest, M_COUNTER(N_PGFAULT));
    offer(digest, most_awaited_lock(digest));
    offer(digest, next_largest(digest, M_STALL(0, STALL_MAXIMUM), STALL_OP, STALL_FIGURE_COUNT));
    offer(digest, M_COUNTER(N_FLUSH_WAITS));
    offer(digest, M_PEAK_RESIDENT);
    offer(digest, M_COUNTER(N_BATCH_FLUSH_DIRTY));
    offer_section(digest, FLUSHES);
    offer(digest, M_STALL(STALL_OP, STALL_P99));
    for (int i = 0; i < SHOWN_FUNCTIONS; i++)
        offer(digest, next_largest(digest, M_FIRST_FUNCTION, FUNCTION_COUNT, 1));
}

static int compare_rows(const void *a, const void *b, void *data)
{
    const struct digest *digest = data;
    int left = ((const struct digest_row *)a)->metric,
        right = ((const struct digest_row *)b)->metric;

    if (section_of(left) != section_of(right))
        return (int)section_of(left) - (int)section_of(right);
    if (section_of(left) == FUNCTIONS && digest->largest[left] != digest->largest[right])
        return digest->largest[left] > digest->largest[right] ? -1 : 1;

    /* The total of fences goes between the portable counts and the instructions that it sums. */
    int after_portable = 2 * M_COUNTER(N_FLUSH_WAITS) + 1;

    return (left == M_FENCES ? after_portable : 2 * left) -
           (right == M_FENCES ? after_portable : 2 * right);
}

int digest_rows(const struct finished_run *runs, size_t count, bool full, int room,
                struct digest_row rows[METRIC_COUNT])
{
    struct digest digest = {.room = room};
    int chosen = 0;

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        for (size_t i = 0; i < count; i++)
            digest.largest[metric] = MAX(digest.largest[metric], runs[i].result->metrics[metric]);
        digest.shown[metric] =
            is_headline(metric) || (digest.largest[metric] > 0 && (full || is_caveat(metric)));
        digest.room -= digest.shown[metric];
    }
    if (!full)
        choose_rows(&digest);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (digest.shown[metric])
            rows[chosen++] = (struct digest_row){headings[section_of(metric)], metric};
    g_qsort_with_data(rows, chosen, sizeof *rows, compare_rows, &digest);
    return chosen;
}
