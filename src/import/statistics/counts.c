/* Tables of named counts: /proc/vmstat, and the calls of 'strace -c' and 'perf trace -s'. */
#include "import/statistics/statistics.h"

#define VMSTAT_ROW "(?<![\\w-])(?:node_vmstat_)?([a-z][a-z_0-9]++)[:=\\t ]++(\\d++)(?=$| +[^\\d ])"

/* A share, seconds, microseconds, calls, errors and a name; or a name, calls, errors and times. */
#define CALL_ROW                                                                             \
    "(?|^(?=.* ([a-z]\\w+)$)\\s*\\d+[.,]\\d+ +\\d+[.,]\\d+ +\\d+ +(\\d+) +(?:\\d+ +)?\\w+$|" \
    "^ *([a-z]\\w+) +(\\d+) +(?:\\d+ +)?(?:\\d+[.,]\\d+ +){4}\\d+[.,]\\d+%$)"

/* A counter with no meaning only tells the file. */
static const struct {
    const char *pattern, *meaning;
} vmstat[] = {
    {"nr_tlb_remote_flush", "shootdowns sent"},
    {"nr_tlb_remote_flush_received", "shootdowns taken"},
    {"nr_tlb_local_flush_all", "flushes of a CPU's own whole TLB"},
    {"nr_tlb_local_flush_one", "pages flushed from a CPU's own TLB"},
    {"pgsteal_anon", "anonymous pages among those reclaimed"},
    {"pgsteal_file", "file pages among those reclaimed"},
    {"pgsteal_*", "pages reclaimed"},
    {"pswpout", "pages swapped out"},
    {"zswpout", "pages swapped out to zswap"},
    {"pglazyfree", "pages given up with MADV_FREE"},
    {"pgmigrate_success", "pages migrated, for any reason"},
    {"pgdemote_*", "pages migrated to slower memory"},
    {"numa_pages_migrated", "pages migrated by NUMA balancing"},
    {"numa_pte_updates", "pages protected by NUMA balancing"},
    {"compact_stall", "compactions by an allocation, which migrate pages"},
    {"compact_daemon_wake", "compactions by kcompactd, which migrate pages"},
    {"compact_isolated", "pages, free or in use, that compaction isolated"},
    {"thp_collapse_alloc", "huge pages allocated for a collapse"},
    {"thp_split_pmd", "huge mappings split"},
    {"thp_split_page", "huge pages split"},
    {"cow_ksm", "writes to pages that KSM had merged"},
    {"nr_free_pages", NULL},
    {"nr_*_anon", NULL},
    {"pgfault", NULL},
    {"pgpgin", NULL},
    {"pgscan_*", NULL},
    {"numa_hi*", NULL},
    {"thp_fault_*", NULL},
    {"compact_*_scanned", NULL},
};

static GPtrArray *read_vmstat(const char *text)
{
    GPtrArray *counters = counters_new();
    g_autoptr(GMatchInfo) match = find_matches(VMSTAT_ROW, text);

    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) fields = g_match_info_fetch_all(match);

        for (int kind = 0; kind < (int)G_N_ELEMENTS(vmstat); kind++) {
            if (vmstat[kind].pattern[0] == fields[1][0] &&
                g_pattern_match_simple(vmstat[kind].pattern, fields[1])) {
                counters_add(counters, fields[1], kind, fields[2]);
                break;
            }
        }
    }
    return counters;
}

static bool counts_flushes(const struct counter *counter)
{
    return g_str_has_prefix(counter->name, "nr_tlb_");
}

/* Lists the counters of flushes, or those of their causes that are not 0. Returns how many. */
static int append_counters(GString *out, const GPtrArray *counters, bool of_flushes)
{
    g_autofree char *last_period = NULL;
    int shown = 0;

    for (guint i = 0; i < counters->len; i++) {
        const struct counter *counter = counters->pdata[i];
        const char *meaning = vmstat[counter->kind].meaning;

        if (!meaning || counts_flushes(counter) != of_flushes ||
            (!of_flushes && counter_total(counter) == 0))
            continue;

        char *period = counter_period(counter);
        g_autofree char *label = g_strdup_printf("%s: %s", counter->name, meaning);

        if (g_strcmp0(period, last_period) != 0)
            g_string_append_printf(out, "\n%s %s\n",
                                   of_flushes ? "Flushes" : "Work that can flush,", period);
        g_free(last_period);
        last_period = period;
        append_count_line(out, counter_total(counter), label);
        shown++;
    }
    return shown;
}

void explain_vmstat(GString *out, const char *text)
{
    g_autoptr(GPtrArray) counters = read_vmstat(text);

    if (counters->len == 0)
        return;
    g_string_append(out, "These are counters of /proc/vmstat.\n");
    if (!append_counters(out, counters, true))
        g_string_append(out, "\nNone counts shootdowns: nr_tlb_remote_flush needs a kernel with "
                             "CONFIG_DEBUG_TLBFLUSH.\n");
    g_string_append(out, append_counters(out, counters, false)
                             ? "These overlap, and are not shootdowns: one flush can cover many "
                               "pages, and a page that no\nprocess maps needs none.\n"
                             : "No counter here shows reclaim, migration or other work of the "
                               "kernel's that flushes.\n");
    g_string_append(out,
                    "The file does not count a program's munmap, mprotect or MADV_DONTNEED.\n\n");
}

void explain_call_counts(GString *out, const char *text)
{
    static const char *const flushing[] = {"madvise", "munmap", "mprotect", "mremap",
                                           "brk",     "msync",  NULL};
    g_autoptr(GMatchInfo) match = find_matches(CALL_ROW, text);
    double counts[G_N_ELEMENTS(flushing)] = {0}, total = 0;

    if (!g_match_info_matches(match))
        return;
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) fields = g_match_info_fetch_all(match);

        for (size_t i = 0; flushing[i]; i++)
            if (g_str_equal(flushing[i], fields[1]))
                counts[i] += (double)g_ascii_strtoull(fields[2], NULL, 10);
    }
    g_string_append(out, "These are counts of calls, from 'strace -c' or 'perf trace -s'.\n\n"
                         "Calls that can flush, in all its tables\n");
    for (size_t i = 0; flushing[i]; i++) {
        if (counts[i] > 0)
            append_count_line(out, counts[i], flushing[i]);
        total += counts[i];
    }
    append_count_line(out, total, "in all");
    g_string_append(out,
                    "Such a call is a shootdown only if it changes pages that were touched, and "
                    "the process has\nthreads on other CPUs. The counts show neither.\n\n");
}
