/* What the real kernel counted, and what the log shows of why a replay would differ from that. */
#include <inttypes.h>

#include "import/summary.h"

int64_t import_flushes_at(const struct import *import, enum checked_figure figure,
                          enum flush_site site)
{
    const struct flushes *flushes = &import->program.flushes;

    return (figure == CHECKED_FLUSHES ? flushes->distinct : flushes->sends)[site];
}

struct kernel_count import_kernel_count(const struct import *import, enum checked_figure figure)
{
    const struct program *program = &import->program;
    const int64_t *by_reason = program->flushes.by_reason;
    struct kernel_count count = {0};

    if (figure == CHECKED_FAULTS)
        return program->shows_faults
                   ? (struct kernel_count){true, program->fault_count, program->populated_pages, 0}
                   : program->noted_faults;
    if (figure == CHECKED_PEAK_BYTES) {
        /* It is the largest process's, and the replay's is of all together. */
        count = program->noted_peak;
        count.unseen += (count.value + count.unseen) * MIN(program->process_count - 1, 1 << 16);
        /* How much of a file a fault maps depends on the folios that the host had cached. */
        count.optional = program->evidence.file_bytes + program->evidence.forked_bytes;
        return count;
    }
    count.is_known = program->records_flushes ||
                     (figure == CHECKED_FLUSHES
                          ? by_reason[FLUSH_LOCAL_SHOOTDOWN] + by_reason[FLUSH_LOCAL_MM_SHOOTDOWN]
                          : program->flushes.total) > 0;
    for (int site = 0; site < FLUSH_SITE_COUNT; site++)
        count.value += import_flushes_at(import, figure, site);
    return count;
}

static bool explains(int64_t evidence, int64_t gap)
{
    return evidence >= (gap + 1) / 2;
}

/* What the host did unasked, if it did enough of it; or "". */
static const char *deed_of_host(const struct program *program, int64_t gap)
{
    const int64_t *host = program->evidence.host;

    if (explains(host[HOST_HINTED], gap))
        return ", and the host was balancing NUMA nodes";
    if (host[HOST_MET_LIMIT])
        return ", and the program's cgroup met its limit";
    if (explains(host[HOST_RECLAIMED], gap))
        return ", and the host was reclaiming memory";
    return explains(host[HOST_MIGRATED], gap) ? ", and the host was migrating pages" : "";
}

static char *cause_of_missing_faults(const struct program *program, int64_t gap)
{
    const struct evidence *evidence = &program->evidence;

    if (explains(evidence->refaults, gap))
        return g_strdup_printf("%" PRId64
                               " faults were on pages that no replayed call had released%s",
                               evidence->refaults, deed_of_host(program, gap));
    if (explains(evidence->raced, gap))
        return g_strdup_printf("%" PRId64 " faults met another thread's on the same page, which a "
                               "replay takes once",
                               evidence->raced);
    if (explains(evidence->redirtied, gap))
        return g_strdup_printf("%" PRId64
                               " writes were to pages of a file that no replayed call had "
                               "cleaned, as the kernel's flusher or another process does",
                               evidence->redirtied);
    if (explains(evidence->host[HOST_LACKED_HUGE_PAGES] * 512, gap))
        return g_strdup("the host had no huge page to give for some faults");
    return NULL;
}

static char *cause_of_missing_flushes(const struct import *import, enum checked_figure figure,
                                      int64_t gap)
{
    const struct program *program = &import->program;
    int64_t outside = import_flushes_at(import, figure, IN_NO_CALL);
    g_autofree char *unreplayed = list_unreplayed(program);

    if (unreplayed && explains(import_flushes_at(import, figure, IN_OTHER_CALLS), gap))
        return g_strconcat("the kernel flushed in calls that are not replayed: ", unreplayed, NULL);
    if (explains(outside, gap))
        return g_strdup_printf("%" PRId64 " of the kernel's came in no call or fault of the log%s",
                               outside, deed_of_host(program, gap));
    if (program->evidence.host[HOST_MET_LIMIT])
        return g_strdup("the program's cgroup met its limit, and a replay lacks the accesses by "
                        "which reclaim chooses pages");
    return NULL;
}

static char *cause_of_assumed_touches(const struct program *program)
{
    if (program->assumed_touches && !program->shows_faults)
        return g_strdup(
            "the log has no faults, so the touched pages are assumed; record with perf, "
            "or change --touch");
    if (program->has_sampled_faults)
        return g_strdup(
            "the log has only samples of its faults, so most touched pages are assumed; "
            "record every one (perf record -c 1)");
    return NULL;
}

char *import_cause(const struct import *import, enum checked_figure figure, int64_t excess)
{
    const struct program *program = &import->program;
    char *cause = NULL;

    if (program->lost_events)
        return g_strdup("the recorder lost events");
    if (program->has_32_bit_program)
        return g_strdup(ADVICE_FOR_32_BITS);
    if (excess < 0 && figure == CHECKED_FAULTS)
        cause = cause_of_missing_faults(program, -excess);
    else if (excess < 0 && figure != CHECKED_PEAK_BYTES)
        cause = cause_of_missing_flushes(import, figure, -excess);
    return cause ? cause : cause_of_assumed_touches(program);
}

char *import_cause_in_masks(const struct import *import, int64_t excess)
{
    const struct evidence *evidence = &import->program.evidence;

    if (excess > 0 && explains(evidence->unsent, excess))
        return g_strdup_printf("%" PRId64
                               " of the kernel's flushes stayed local, though their process "
                               "had run on other CPUs",
                               evidence->unsent);
    if (excess < 0 && explains(evidence->lone_sends, -excess))
        return g_strdup_printf("%" PRId64
                               " of the kernel's sends came from processes with one thread",
                               evidence->lone_sends);
    return NULL;
}
