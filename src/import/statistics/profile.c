/* What share of a profile is in TLB flushes, and who calls them. */
#include "import/statistics/profile.h"

#include <string.h>

#include "import/statistics/statistics.h"

enum { SHOWN_PROFILES = 4, SHOWN_SYMBOLS = 12 };

enum role { ROLE_NONE, ROLE_FLUSH, ROLE_WRAPPER, ROLE_SEND, ROLE_RECEIVE, ROLE_REASON };

static const char *const role_words[] = {
    [ROLE_FLUSH] = "flushes",
    [ROLE_WRAPPER] = "flushes, among other work",
    [ROLE_SEND] = "interrupts other CPUs *",
    [ROLE_RECEIVE] = "takes such an interrupt *",
    [ROLE_REASON] = "tlb_flush events",
};

/* The first that is part of a symbol applies. arm64's TLBI is inlined into the wrappers. */
static const struct {
    const char *part;
    enum role role;
} roles[] = {
    {"reason:", ROLE_REASON},
    {"iommu", ROLE_NONE},
    {"tlb_flush_mmu_free", ROLE_NONE},
    {"tlb_flush_rmap", ROLE_NONE},
    {"tlb_flush_mmu", ROLE_WRAPPER},
    {"tlb_finish_mmu", ROLE_WRAPPER},
    {"ptep_clear_flush", ROLE_WRAPPER},
    {"flush_tlb", ROLE_FLUSH},
    {"tlb_flush", ROLE_FLUSH},
    {"tlbbatch_flush", ROLE_FLUSH},
    {"sfence_vma", ROLE_FLUSH},
    {"sbi_rfence", ROLE_FLUSH},
    {"tlbie", ROLE_FLUSH},
    {"invlpg", ROLE_FLUSH},
    {"invalidate_interrupt", ROLE_RECEIVE},
    {"call_function_queue", ROLE_RECEIVE},
    {"call_function_interrupt", ROLE_RECEIVE},
    {"call_function_single_interrupt", ROLE_RECEIVE},
    {"sysvec_call_function", ROLE_RECEIVE},
    {"smp_call_function", ROLE_SEND},
    {"on_each_cpu", ROLE_SEND},
    {"send_IPI", ROLE_SEND},
    {"send_ipi", ROLE_SEND},
};

enum { MAX_CLUES = 6, NO_CAUSE = -1 };

static const struct {
    const char *name, *parts[MAX_CLUES];
} causes[] = {
    {"madvise", {"madvise"}},
    {"munmap", {"munmap", "unmap_region"}},
    {"mprotect", {"mprotect"}},
    {"mremap", {"mremap", "move_page_tables"}},
    {"fork", {"dup_mm", "copy_process"}},
    {"the exit of a process", {"exit_mmap"}},
    {"copy on write", {"wp_page"}},
    {"reclaim", {"shrink_", "kswapd", "_referenced", "try_to_unmap_one", "lru_gen"}},
    {"migration or compaction",
     {"migrate_pages", "try_to_migrate", "migrate_misplaced", "compact"}},
    {"NUMA balancing", {"task_numa_work", "change_prot_numa"}},
    {"huge pages", {"khugepaged", "collapse_huge", "split_huge"}},
    {"KSM", {"ksm_"}},
    {"writeback", {"_mkclean", "dirty_for_io"}},
    {"truncation", {"unmap_mapping_"}},
    {"the kernel's own mappings", {"vmap_area", "vm_unmap_aliases", "change_page_attr"}},
    {"membarrier, which is no TLB flush", {"membarrier"}},
    {"code patching, mostly no TLB flush", {"text_poke"}},
    {"perf events, which are no TLB flush", {"perf_event_read", "event_function_call"}},
};

struct tally {
    const char *symbol;
    enum role role;
    double self, in_rows, in_graphs;
};

/* What lies between a frame and its row. */
struct path {
    int cause;
    bool sends, receives, was_counted;
};

static enum role role_of(const char *symbol)
{
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        if (strstr(symbol, roles[i].part))
            return roles[i].role;
    return ROLE_NONE;
}

static int cause_of(const char *symbol, int otherwise)
{
    for (int i = 0; i < (int)G_N_ELEMENTS(causes); i++)
        for (int j = 0; j < MAX_CLUES && causes[i].parts[j]; j++)
            if (strstr(symbol, causes[i].parts[j]))
                return i;
    return otherwise;
}

static double with_callees(const struct tally *tally)
{
    return MAX(tally->in_rows, tally->in_graphs);
}

static int compare_most_first(gconstpointer a, gconstpointer b)
{
    const struct tally *first = a, *second = b;
    double lead = first->self != second->self ? first->self - second->self
                                              : with_callees(first) - with_callees(second);

    return lead != 0 ? (lead < 0) - (lead > 0) : strcmp(first->symbol, second->symbol);
}

/* A symbol has a row for each command, and may be in the graph of any row. */
static GHashTable *tally_symbols(const struct profile *profile)
{
    GHashTable *tallies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    for (guint i = 0; i < profile->frames->len; i++) {
        const struct frame *frame = &g_array_index(profile->frames, struct frame, i);
        struct tally *tally = g_hash_table_lookup(tallies, frame->symbol);
        enum role role = role_of(frame->symbol);

        if (role == ROLE_NONE)
            continue;
        if (!tally) {
            tally = g_memdup2(&(struct tally){frame->symbol, .role = role}, sizeof *tally);
            g_hash_table_insert(tallies, frame->symbol, tally);
        }
        tally->self += frame->self;
        tally->in_rows += frame->is_row ? frame->share : 0;
        tally->in_graphs = MAX(tally->in_graphs, frame->share);
    }
    return tallies;
}

static void append_symbols(GString *out, const struct profile *profile, const GList *ranked)
{
    bool has_callees = profile->has_children || !profile->has_rows;
    double self[G_N_ELEMENTS(role_words)] = {0};
    const struct tally *widest = NULL;
    bool has_shared = false;
    int shown = 0;

    g_string_append_printf(out, "\n     Self%s\n", has_callees ? "  Children" : "");
    for (; ranked; ranked = ranked->next) {
        const struct tally *tally = ranked->data;

        self[tally->role] += tally->self;
        if (tally->role == ROLE_FLUSH && (!widest || with_callees(tally) > with_callees(widest)))
            widest = tally;
        if (++shown > SHOWN_SYMBOLS || (!has_callees && tally->in_rows == 0))
            continue;
        has_shared |= tally->role == ROLE_SEND || tally->role == ROLE_RECEIVE;
        g_string_append_printf(out, profile->has_rows ? "%8.2f%%" : "        ?", tally->self);
        if (has_callees)
            g_string_append_printf(out, " %8.2f%%", with_callees(tally));
        g_string_append_printf(out, "  %s: %s\n", tally->symbol, role_words[tally->role]);
    }

    double flushing = self[ROLE_FLUSH] + self[ROLE_WRAPPER];
    double total = flushing + self[ROLE_SEND] + self[ROLE_RECEIVE];

    if (total > 0)
        g_string_append_printf(out, "%8.2f%%  of the samples are in such functions themselves\n",
                               total);
    if (has_shared)
        g_string_append(out, "* These also carry requests other than TLB flushes.\n");
    if (widest && with_callees(widest) > flushing)
        g_string_append_printf(
            out, "With their callees, flushes take at least %.2f%%, the share of %s.\n",
            with_callees(widest), widest->symbol);
}

/*
 * A graph may run from callers to callees or back. Either way a path is counted where it first has
 * both a flush and a cause. An interrupt that came in during a call is not that call's doing.
 */
static void tally_causes(const struct profile *profile, double *shares)
{
    g_autofree struct path *paths = g_new(struct path, profile->frames->len);
    double in_row[G_N_ELEMENTS(causes)] = {0};

    for (guint i = 0; i < profile->frames->len; i++) {
        const struct frame *frame = &g_array_index(profile->frames, struct frame, i);
        struct path *path = &paths[i];
        enum role role = role_of(frame->symbol);

        *path =
            frame->parent == NO_PARENT ? (struct path){.cause = NO_CAUSE} : paths[frame->parent];
        /* With Children, one sample is in the graphs of many rows. */
        if (frame->is_row && profile->has_children)
            memset(in_row, 0, sizeof in_row);
        path->cause = cause_of(frame->symbol, path->cause);
        path->sends |= role == ROLE_FLUSH || role == ROLE_SEND;
        path->receives |= role == ROLE_RECEIVE;
        if (path->sends && path->cause != NO_CAUSE && !path->receives && !path->was_counted) {
            path->was_counted = true;
            in_row[path->cause] += frame->share;
            shares[path->cause] = MAX(shares[path->cause], in_row[path->cause]);
        }
    }
}

static void append_causes(GString *out, const struct profile *profile)
{
    double shares[G_N_ELEMENTS(causes)] = {0};

    tally_causes(profile, shares);
    for (int shown = 0;; shown++) {
        size_t most = 0;

        for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
            most = shares[i] > shares[most] ? i : most;
        if (shown == 0)
            g_string_append(
                out, shares[most] > 0
                         ? "\nCallers, with the least share that the call graphs give them\n"
                         : "No call graph here ('perf record -g') ties them to a known cause.\n");
        if (shares[most] == 0)
            return;
        g_string_append_printf(out, "%8.2f%%  %s\n", shares[most], causes[most].name);
        shares[most] = 0;
    }
}

/* False if it only looked like a piece of a call graph. */
static bool append_profile(GString *out, const struct profile *profile, bool is_first)
{
    g_autoptr(GHashTable) tallies = tally_symbols(profile);
    g_autoptr(GList) ranked = g_list_sort(g_hash_table_get_values(tallies), compare_most_first);

    if (!ranked && !profile->has_rows)
        return false;
    g_string_append(out, is_first ? "This is a profile from perf report or perf top"
                                  : "Another profile follows");
    if (profile->event)
        g_string_append_printf(out, ", of the event '%s'", profile->event);
    g_string_append(out, ".\n");
    if (ranked) {
        append_symbols(out, profile, ranked);
        append_causes(out, profile);
    } else {
        g_string_append(out, "None of its rows names a kernel function that flushes TLBs or "
                             "interrupts other CPUs.\n");
    }
    g_string_append_c(out, '\n');
    return true;
}

void explain_profile(GString *out, const char *text)
{
    g_autoptr(GPtrArray) profiles = profiles_read(text);
    guint next = 0;

    for (int shown = 0; next < profiles->len && shown < SHOWN_PROFILES; next++)
        shown += append_profile(out, profiles->pdata[next], shown == 0);
    if (next < profiles->len)
        g_string_append_printf(out, "Further profiles, left out: %u\n\n", profiles->len - next);
}
