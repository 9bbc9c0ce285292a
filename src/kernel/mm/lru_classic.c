/*
 * The classic LRU, after mm/vmscan.c and mm/workingset.c: anonymous memory and files each have an
 * inactive list, which is evicted, and an active one, which feeds it.
 */
#include <math.h>

#include "kernel/mm/memcontrol.h"
#include "kernel/mm/page_vma_mapped.h"
#include "kernel/mm/vmscan.h"

enum { INACTIVE, ACTIVE };

#define STATS_FLUSH_PERIOD (2 * SECOND)

/* What the LRU's decisions go by. */
struct lru_stats {
    int64_t pages[LRU_TYPES][2];
    int64_t activations[LRU_TYPES]; /* by refaults */
};

struct classic_lru {
    struct lru_stats stats;
    ps_t stats_taken_at;
    int64_t cost[LRU_TYPES]; /* of reclaiming each type lately */
    int64_t activations[LRU_TYPES], activations_seen[LRU_TYPES]; /* by refaults */
    uint32_t nonresident_age; /* counts evictions and activations */
};

static struct classic_lru *state_of(const struct lruvec *lruvec)
{
    return lruvec->state;
}

static void *new_classic_lru(struct kernel *kernel)
{
    return arena_new(&kernel->machine->arena, struct classic_lru, 1);
}

static bool is_active(const struct folio *folio)
{
    return folio->flags & PG_ACTIVE;
}

static int age_for(const struct kernel *kernel, struct folio *folio, bool reclaiming)
{
    return is_active(folio) ? ACTIVE : INACTIVE;
}

static bool stats_are_stale(const struct context *context, const struct lruvec *lruvec)
{
    return lruvec->memcg->limit &&
           now(context) / STATS_FLUSH_PERIOD ==
               state_of(lruvec)->stats_taken_at / STATS_FLUSH_PERIOD &&
           behaves(kernel_of(context), STALE_MEMCG_STATS);
}

/*
 * A cgroup with a limit has those of the last periodic flush, and so 0 in its first seconds. The
 * machine's reclaim has current ones. `sc` is NULL outside a choice of what to scan.
 */
static const struct lru_stats *lruvec_stats(const struct context *context,
                                            const struct lruvec *lruvec,
                                            const struct scan_control *sc)
{
    struct classic_lru *lru = state_of(lruvec);

    if ((!sc || sc->target) && stats_are_stale(context, lruvec))
        return &lru->stats;
    lru->stats_taken_at = now(context);
    for (enum lru_type type = 0; type < LRU_TYPES; type++) {
        lru->stats.activations[type] = lru->activations[type];
        for (int age = INACTIVE; age <= ACTIVE; age++)
            lru->stats.pages[type][age] = lruvec->pages[lru_list(type, age)];
    }
    return &lru->stats;
}

static int64_t pages_of(const struct lru_stats *stats, enum lru_type type)
{
    return stats->pages[type][INACTIVE] + stats->pages[type][ACTIVE];
}

/* The second use makes a folio active. */
static void folio_mark_accessed(struct context *context, struct folio *folio)
{
    if (!(folio->flags & PG_REFERENCED)) {
        folio->flags |= PG_REFERENCED;
    } else if (!(folio->flags & (PG_ACTIVE | PG_UNEVICTABLE))) {
        folio_activate(context, folio);
        folio->flags =
            (folio->flags & ~PG_REFERENCED) | (folio->flags & PG_BATCHED ? PG_ACTIVE : 0);
        state_of(folio->lruvec)->nonresident_age += folio_nr_pages(folio);
    }
}

static bool clear_referenced(const struct kernel *kernel, struct folio *folio)
{
    folio->flags &= ~PG_REFERENCED;
    return is_active(folio);
}

static bool clear_young(const struct page_vma_mapped_walk *walk, vpn_t count,
                        const struct scan_control *sc)
{
    return clear_flush_young_ptes(walk->context, walk->ref, count);
}

/* A folio that is found in use gets one more trip round the inactive list, then promotion. */
enum folio_verdict folio_check_references(struct context *context, struct folio *folio,
                                          const struct scan_control *sc)
{
    struct references found = folio_referenced(context, folio, sc);
    bool before = folio->flags & PG_REFERENCED;

    folio->flags &= ~PG_REFERENCED;
    if (found.is_contended)
        return KEEP;
    if (!found.places)
        return RECLAIM;
    folio->flags |= PG_REFERENCED;
    return before || found.places > 1 || found.is_code ? ACTIVATE : KEEP;
}

/* A transfer weighs as much as a batch of pages that were scanned in vain. */
static void lru_note_cost(const struct context *context, const struct lruvec *lruvec,
                          enum lru_type type, int64_t transfers, int64_t rotated)
{
    const struct lru_stats *stats = lruvec_stats(context, lruvec, NULL);
    int64_t *cost = state_of(lruvec)->cost;

    cost[type] += transfers * SWAP_CLUSTER_MAX + rotated;
    while (cost[LRU_ANON] + cost[LRU_FILE] >
           (pages_of(stats, LRU_ANON) + pages_of(stats, LRU_FILE)) / 4) {
        cost[LRU_ANON] /= 2;
        cost[LRU_FILE] /= 2;
    }
}

static uint32_t note_eviction(const struct kernel *kernel, const struct folio *folio)
{
    struct classic_lru *lru = state_of(folio->lruvec);

    lru->nonresident_age += folio_nr_pages(folio);
    return lru->nonresident_age - folio_nr_pages(folio);
}

/*
 * A folio comes back active if it would have stayed, had it had the room of those it competes with.
 */
static void note_refault(struct context *context, struct folio *folio, const struct shadow *shadow)
{
    const struct lruvec *left =
        &memcg_with_id(kernel_of(context), shadow->memcg)->lruvecs[shadow_node(shadow)];
    struct classic_lru *lru = state_of(folio->lruvec);
    enum lru_type type = folio_lru_type(folio);
    const struct lru_stats *stats = lruvec_stats(context, left, NULL);
    int64_t workingset = stats->pages[LRU_FILE][ACTIVE];

    if (type == LRU_ANON)
        workingset += stats->pages[LRU_FILE][INACTIVE] + stats->pages[LRU_ANON][ACTIVE];
    else if (setting(context->machine, P_SWAP) != SWAP_NONE)
        workingset += pages_of(stats, LRU_ANON);
    if (state_of(left)->nonresident_age - shadow->token > workingset)
        return;
    folio->flags |= PG_ACTIVE;
    lru->nonresident_age += folio_nr_pages(folio);
    lru->activations[type] += folio_nr_pages(folio);
    if (shadow_is_workingset(shadow)) {
        folio->flags |= PG_WORKINGSET;
        lru_note_cost(context, folio->lruvec, type, folio_nr_pages(folio), 0);
    }
}

static void snapshot_refaults(struct lruvec *lruvec)
{
    for (enum lru_type type = 0; type < LRU_TYPES; type++)
        state_of(lruvec)->activations_seen[type] = state_of(lruvec)->stats.activations[type];
}

/* Takes the oldest folios of a list, until it has `wanted` pages. Returns how many it has. */
static int64_t isolate_lru_folios(struct context *context, struct lruvec *lruvec, int list,
                                  int64_t wanted, struct folio_queue *isolated)
{
    int64_t pages = 0, folios = 0;

    lru_add_drain(context);
    folio_queue_init(isolated);
    for (struct folio *folio; pages < wanted && (folio = oldest_folio(&lruvec->lists[list]));
         folios++) {
        pages += folio_nr_pages(folio);
        folio_isolate_lru(folio, isolated);
    }
    work_on_lru(context, lruvec, folios);
    return pages;
}

/* Only a program's code stays active for having been used. */
static void shrink_active_list(struct context *context, struct lruvec *lruvec, enum lru_type type,
                               int64_t wanted, const struct scan_control *sc)
{
    struct folio_queue isolated;

    isolate_lru_folios(context, lruvec, lru_list(type, ACTIVE), wanted, &isolated);
    for_each_queued(folio, &isolated) {
        bool stays = false;

        if (folio_trylock(folio)) {
            stays = folio_referenced(context, folio, sc).is_code;
            folio_unlock(context, folio);
        }
        if (!stays)
            folio->flags = (folio->flags & ~PG_ACTIVE) | PG_WORKINGSET;
    }

    int64_t rotated = move_folios_to_lru(context, lruvec, &isolated);

    state_of(lruvec)->nonresident_age += rotated;
    lru_note_cost(context, lruvec, type, 0, rotated);
}

static void shrink_inactive_list(struct context *context, struct lruvec *lruvec, enum lru_type type,
                                 int64_t wanted, struct scan_control *sc)
{
    struct folio_queue folios;
    int64_t taken = isolate_lru_folios(context, lruvec, lru_list(type, INACTIVE), wanted, &folios);

    if (!taken)
        return;

    struct reclaim_stat stat = evict_folio_list(context, &folios, taken, sc);
    int64_t activated = move_folios_to_lru(context, lruvec, &folios);

    state_of(lruvec)->nonresident_age += activated;
    lru_note_cost(context, lruvec, type, stat.written, taken - stat.reclaimed);
}

/* The active list may be as long as the inactive, and with G GiB the root of 10 G times that. */
static bool inactive_is_low(const struct kernel *kernel, const struct lru_stats *stats,
                            enum lru_type type)
{
    int64_t gibibytes = pages_of(stats, type) >> (30 - kernel->geometry.page_shift);
    int64_t ratio = gibibytes ? (int64_t)sqrt(10.0 * (double)gibibytes) : 1;

    return stats->pages[type][INACTIVE] * ratio < stats->pages[type][ACTIVE];
}

struct scan_plan {
    bool may_deactivate[LRU_TYPES];
    int64_t pages[LRU_TYPES][2];
};

/* The part of each type that is scanned, of what the priority asks for. */
static void balance_types(const struct kernel *kernel, const struct classic_lru *lru,
                          const struct scan_control *sc, const struct scan_plan *plan,
                          double part[LRU_TYPES])
{
    const struct lru_stats *stats = &lru->stats;
    int64_t swappiness = reclaim_swappiness(kernel),
            total = lru->cost[LRU_ANON] + lru->cost[LRU_FILE];
    bool file_is_tiny = !sc->target && !plan->may_deactivate[LRU_ANON] &&
                        pages_of(stats, LRU_FILE) <= pages_below_high_watermark(kernel) &&
                        stats->pages[LRU_ANON][INACTIVE] >> sc->priority;
    bool trims_cache =
        stats->pages[LRU_FILE][INACTIVE] >> sc->priority && !plan->may_deactivate[LRU_FILE];

    if (setting(kernel->machine, P_SWAP) == SWAP_NONE || (sc->target && !swappiness)) {
        part[LRU_FILE] = 1;
    } else if (!sc->priority && swappiness) {
        part[LRU_ANON] = part[LRU_FILE] = 1;
    } else if (file_is_tiny || trims_cache) {
        part[file_is_tiny ? LRU_ANON : LRU_FILE] = 1;
    } else {
        /*
         * By swappiness, and against what each has cost; but each counts as at least a third of
         * that.
         */
        double anon = (double)swappiness / (double)(total + lru->cost[LRU_ANON] + 1);
        double file =
            (double)(MAX_SWAPPINESS - swappiness) / (double)(total + lru->cost[LRU_FILE] + 1);

        part[LRU_ANON] = anon / (anon + file);
        part[LRU_FILE] = file / (anon + file);
    }
}

static struct scan_plan get_scan_count(const struct context *context, const struct lruvec *lruvec,
                                       const struct scan_control *sc)
{
    const struct kernel *kernel = kernel_of(context);
    const struct classic_lru *lru = state_of(lruvec);
    const struct lru_stats *stats = lruvec_stats(context, lruvec, sc);
    struct scan_plan plan;
    double part[LRU_TYPES] = {0};

    /* The machine's reclaim visits every cgroup at every priority, and most are too small. */
    if (!sc->target &&
        !pages_to_scan(lruvec, pages_of(stats, LRU_ANON) + pages_of(stats, LRU_FILE), sc))
        return (struct scan_plan){0};
    /* Refaults say that the working set is changing, so the old one must make way. */
    for (enum lru_type type = 0; type < LRU_TYPES; type++)
        plan.may_deactivate[type] = sc->force_deactivate ||
                                    stats->activations[type] != lru->activations_seen[type] ||
                                    inactive_is_low(kernel, stats, type);
    balance_types(kernel, lru, sc, &plan, part);
    for (enum lru_type type = 0; type < LRU_TYPES; type++)
        for (int age = INACTIVE; age <= ACTIVE; age++)
            plan.pages[type][age] =
                (int64_t)((double)pages_to_scan(lruvec, lruvec->pages[lru_list(type, age)], sc) *
                          part[type]);
    return plan;
}

static int64_t planned(const struct scan_plan *plan, enum lru_type type)
{
    return plan->pages[type][INACTIVE] + plan->pages[type][ACTIVE];
}

/* Enough is freed. The type with less left stops, and the other goes as far into its plan. */
static void cut_plan_short(struct scan_plan *left, const struct scan_plan *whole)
{
    enum lru_type stops = planned(left, LRU_FILE) > planned(left, LRU_ANON) ? LRU_ANON : LRU_FILE;
    int64_t percent_left = planned(left, stops) * 100 / (planned(whole, stops) + 1);
    bool is_done = !planned(left, stops);

    for (int age = INACTIVE; age <= ACTIVE; age++) {
        int64_t target = whole->pages[!stops][age], scanned = target - left->pages[!stops][age];

        left->pages[stops][age] = 0;
        left->pages[!stops][age] =
            is_done ? 0 : MAX(target * (100 - percent_left) / 100 - scanned, 0);
    }
}

static void shrink_list(struct context *context, struct lruvec *lruvec, enum lru_type type, int age,
                        struct scan_plan *left, struct scan_control *sc)
{
    int64_t pages = MIN(left->pages[type][age], SWAP_CLUSTER_MAX);

    left->pages[type][age] -= pages;
    if (pages && age == INACTIVE)
        shrink_inactive_list(context, lruvec, type, pages, sc);
    else if (pages && left->may_deactivate[type])
        shrink_active_list(context, lruvec, type, pages, sc);
    else if (pages)
        sc->skipped_deactivate = true;
}

static void shrink_lruvec(struct context *context, struct lruvec *lruvec, struct scan_control *sc)
{
    const struct kernel *kernel = kernel_of(context);
    struct scan_plan whole = get_scan_count(context, lruvec, sc), left = whole;
    int64_t enough = sc->nr_reclaimed + sc->nr_to_reclaim;

    while (left.pages[LRU_ANON][INACTIVE] || planned(&left, LRU_FILE)) {
        for (enum lru_type type = 0; type < LRU_TYPES; type++)
            for (int age = INACTIVE; age <= ACTIVE; age++)
                shrink_list(context, lruvec, type, age, &left, sc);
        if (sc->nr_reclaimed >= enough)
            cut_plan_short(&left, &whole);
    }
    if (consult(context->machine, P_SWAP) != SWAP_NONE &&
        inactive_is_low(kernel, lruvec_stats(context, lruvec, sc), LRU_ANON))
        shrink_active_list(context, lruvec, LRU_ANON, SWAP_CLUSTER_MAX, sc);
}

const struct lru_ops classic_lru_ops = {
    .new_state = new_classic_lru,
    .age_for = age_for,
    .is_active = is_active,
    .mark_accessed = folio_mark_accessed,
    .clear_refs = clear_referenced,
    .clear_young = clear_young,
    .check_references = folio_check_references,
    .eviction = note_eviction,
    .refault = note_refault,
    .shrink_lruvec = shrink_lruvec,
    .snapshot_refaults = snapshot_refaults,
};
