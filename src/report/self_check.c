#include "report/self_check.h"

#include <inttypes.h>

#include "report/figure.h"
#include "report/grid.h"
#include "study/replay.h"

static const struct {
    const char *name;
    enum metric_unit unit;
    int64_t slack; /* what a program's start and end may make of it */
} figures[CHECKED_FIGURE_COUNT] = {
    [CHECKED_FAULTS] = {"page faults", UNIT_COUNT, 200},
    [CHECKED_FLUSHES] = {"flushes", UNIT_COUNT, 20},
    [CHECKED_REMOTE_FLUSHES] = {"remote IPI sends", UNIT_COUNT, 20},
    [CHECKED_PEAK_BYTES] = {"peak memory", UNIT_BYTES, 4 << 20},
};

static const char *const site_names[FLUSH_SITE_COUNT] = {
    [IN_NO_CALL] = "outside calls",
    [IN_FAULTS] = "in page faults",
    [IN_MAPPING] = "in munmap, mremap, mmap and brk",
    [IN_PROTECTING] = "in mprotect",
    [IN_ADVICE] = "in madvise",
    [IN_FILES] = "in syncs and truncations of files",
    [IN_MIGRATION] = "in migrations",
    [IN_FORK] = "in fork",
    [IN_EXEC] = "in exec",
    [IN_EXIT] = "in exit",
    [IN_OTHER_CALLS] = "in other calls",
};

static const enum flush_site sites[ACTION_KIND_COUNT] = {
    [ACTION_TOUCH] = IN_FAULTS,        [ACTION_MMAP] = IN_MAPPING,
    [ACTION_MUNMAP] = IN_MAPPING,      [ACTION_MREMAP] = IN_MAPPING,
    [ACTION_MOVE] = IN_MAPPING,        [ACTION_MPROTECT] = IN_PROTECTING,
    [ACTION_MADVISE] = IN_ADVICE,      [ACTION_DONTNEED] = IN_ADVICE,
    [ACTION_FREE] = IN_ADVICE,         [ACTION_PAGEOUT] = IN_ADVICE,
    [ACTION_BATCH_END] = IN_ADVICE,    [ACTION_WRITEBACK] = IN_FILES,
    [ACTION_TRUNCATE] = IN_FILES,      [ACTION_MIGRATE] = IN_MIGRATION,
    [ACTION_PROCESS] = IN_FORK,        [ACTION_EXEC] = IN_EXEC,
    [ACTION_EXIT] = IN_EXIT,           [ACTION_MLOCK] = IN_OTHER_CALLS,
    [ACTION_MUNLOCK] = IN_OTHER_CALLS,
};

struct check {
    const struct import *import;
    const struct sim_result *result;
};

static bool is_of_flushes(enum checked_figure figure)
{
    return figure == CHECKED_FLUSHES || figure == CHECKED_REMOTE_FLUSHES;
}

/* Newer kernels take perf off a process before its last flush, which then is in no log. */
static int64_t replayed_at(struct check check, enum checked_figure figure, enum flush_site site)
{
    const struct flush_tally *tallies = check.result->flushes_by_action;
    int64_t sum = 0;

    if (site == IN_EXIT && import_flushes_at(check.import, CHECKED_FLUSHES, site) == 0)
        return 0;
    for (int kind = 0; kind < ACTION_KIND_COUNT; kind++)
        if (sites[kind] == site)
            sum += figure == CHECKED_FLUSHES ? tallies[kind].flushes : tallies[kind].sends;
    return sum;
}

static int64_t replayed(struct check check, enum checked_figure figure)
{
    int64_t sum = 0;

    if (!is_of_flushes(figure))
        return (int64_t)check.result
            ->metrics[figure == CHECKED_FAULTS ? M_COUNTER(N_PGFAULT) : M_PEAK_RESIDENT];
    for (int site = 0; site < FLUSH_SITE_COUNT; site++)
        sum += replayed_at(check, figure, site);
    return sum;
}

static char *count_text(struct kernel_count count, enum metric_unit unit)
{
    g_autofree char *least = figure_text(unit, (double)count.value);
    g_autofree char *most = figure_text(unit, (double)(count.value + count.unseen));

    if (count.unseen == 0)
        return g_steal_pointer(&least);
    return count.value ? g_strconcat(least, " to ", most, NULL) : g_strconcat("up to ", most, NULL);
}

/* How much more the replay has of the figure, or 0 if it is near enough. */
static int64_t excess_of(struct check check, enum checked_figure figure)
{
    struct kernel_count count = import_kernel_count(check.import, figure);
    int64_t value = replayed(check, figure);
    int64_t nearest = CLAMP(value, count.value - count.optional, count.value + count.unseen);

    return count.is_known && ABS(value - nearest) > MAX(nearest / 4, figures[figure].slack)
               ? value - nearest
               : 0;
}

/* Those that make up a good part of the excess. */
static void append_sites(GString *out, struct check check, enum checked_figure figure,
                         int64_t excess)
{
    const char *lead = ": it has";

    for (int site = 0; site < FLUSH_SITE_COUNT; site++) {
        int64_t kernel = import_flushes_at(check.import, figure, site);
        int64_t replay = replayed_at(check, figure, site);

        if ((replay - kernel) * FLUSH_SITE_COUNT / excess < 1)
            continue;
        g_string_append_printf(out, "%s %" PRId64 " against %" PRId64 " %s", lead, replay, kernel,
                               site_names[site]);
        lead = ", and";
    }
}

/* The kernel's event also counts a send that spares every CPU, and such sends cost nothing. */
static char *harmless_cause(struct check check, enum checked_figure figure, int64_t excess)
{
    int64_t sends = import_kernel_count(check.import, CHECKED_REMOTE_FLUSHES).value;
    double shootdowns = check.result->metrics[M_COUNTER(N_SHOOTDOWNS)];

    if (figure != CHECKED_REMOTE_FLUSHES || excess_of(check, CHECKED_FLUSHES) != 0 ||
        (excess > 0 && (int64_t)shootdowns - sends > MAX(sends / 4, figures[figure].slack)))
        return NULL;
    return import_cause_in_masks(check.import, excess);
}

static void warn_if_off(GString *out, struct check check, enum checked_figure figure)
{
    int64_t excess = excess_of(check, figure);

    if (excess == 0)
        return;

    g_autofree char *harmless = harmless_cause(check, figure, excess);

    if (harmless) {
        g_string_append_printf(out,
                               "  note: the sends differ by CPUs that a process had left, which "
                               "most flushes spare: %s. How long such a CPU stays in the mask "
                               "depends on what else runs there\n",
                               harmless);
        return;
    }

    g_autofree char *cause = import_cause(check.import, figure, excess);

    if (!cause && figure == CHECKED_REMOTE_FLUSHES && excess > 0)
        cause = import_cause_in_masks(check.import, excess);
    g_string_append_printf(out, "  warning: the replay is more than a quarter %s the kernel in %s",
                           excess < 0 ? "below" : "above", figures[figure].name);
    if (is_of_flushes(figure))
        append_sites(out, check, figure, excess);
    if (cause)
        g_string_append_printf(out, ". Cause: %s", cause);
    g_string_append_c(out, '\n');
}

static bool has_counts(const struct import *import)
{
    for (int figure = 0; figure < CHECKED_FIGURE_COUNT; figure++)
        if (import_kernel_count(import, figure).is_known)
            return true;
    return false;
}

char *self_check(struct import *import)
{
    if (!has_counts(import))
        return g_strdup("");

    struct recorded_host host = import_host(import);
    g_autoptr(GError) error = NULL;
    g_autoptr(sim_result_t) result = replay_import(import, &host, &error);

    if (!result)
        return g_strdup_printf("  warning: the self-check could not replay the trace: %s\n",
                               error->message);

    struct check check = {import, result};
    GString *out = g_string_new(NULL);
    g_autoptr(grid_t) grid = grid_new("lr");
    g_autofree char *title =
        g_strdup_printf("  self-check on %s, %d CPUs", nearest_kernel(host.release), host.cpus);

    grid_headings(grid, (const char *const[]){title, "kernel", "replay", NULL});
    for (int figure = 0; figure < CHECKED_FIGURE_COUNT; figure++) {
        struct kernel_count count = import_kernel_count(import, figure);
        double value = (double)replayed(check, figure);

        grid_row(grid);
        grid_take(grid, g_strconcat("    ", figures[figure].name, NULL));
        grid_take(grid, count.is_known ? count_text(count, figures[figure].unit)
                                       : g_strdup("not recorded"));
        grid_take(grid, figure_text(figures[figure].unit, value));
    }
    grid_append(grid, out, 0);
    for (int figure = 0; figure < CHECKED_FIGURE_COUNT; figure++)
        warn_if_off(out, check, figure);
    return g_string_free(out, false);
}
