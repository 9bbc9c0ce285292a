/*
 * The multi-generational LRU, after mm/vmscan.c. Ageing starts a generation, and moves to it the
 * folios whose PTEs it finds accessed. Eviction takes the oldest. Accessed bits of PTEs are cleared
 * with no flush, so a page that a TLB holds can look idle.
 */
#include "kernel/mm/filemap.h"
#include "kernel/mm/memcontrol.h"
#include "kernel/mm/page_vma_mapped.h"
#include "kernel/mm/pagewalk.h"
#include "kernel/mm/vmscan.h"
#include "kernel/tlb/mmu_context.h"

enum { MIN_NR_GENS = 2, MAX_NR_GENS = LRU_AGES, MIN_LRU_BATCH = 64, MAX_LRU_BATCH = 4096 };

/* A folio's tier follows from its uses, of which `refs` counts so many. */
enum { MAX_NR_TIERS = 4, MAX_REFS = 3, REFS_WIDTH = 2 };

enum { FILTER_SHIFT = 15, PTES_PER_CACHE_LINE = 8 };

/* Pages that came back, of those that were evicted or protected. Each generation halves both. */
struct refault_rate {
    int64_t refaulted, total;
};

struct lru_gen {
    uint32_t max_seq, min_seq[LRU_TYPES];
    struct refault_rate rates[LRU_TYPES][MAX_NR_TIERS];
    uint8_t *filters[2]; /* of the page tables that are worth a walk, for even and odd max_seq */
    bool is_walking;
    int64_t mms_left; /* for that walk */
};

static struct lru_gen *lrugen_of(const struct lruvec *lruvec)
{
    return lruvec->state;
}

static void *new_lru_gen(struct kernel *kernel)
{
    struct lru_gen *lrugen = arena_new(&kernel->machine->arena, struct lru_gen, 1);

    lrugen->max_seq = MIN_NR_GENS + 1;
    return lrugen;
}

static bool counts_refs(const struct kernel *kernel)
{
    return behaves(kernel, LRU_GEN_COUNTS_REFS);
}

static int list_of_seq(enum lru_type type, uint32_t seq)
{
    return lru_list(type, (int)(seq % MAX_NR_GENS));
}

static uint32_t nr_gens(const struct lru_gen *lrugen, enum lru_type type)
{
    return lrugen->max_seq - lrugen->min_seq[type] + 1;
}

/* Whether a folio on the lists is of the generation that lies so far behind the youngest. */
static bool is_behind_by(const struct folio *folio, uint32_t generations)
{
    return folio->list ==
           list_of_seq(folio_lru_type(folio), lrugen_of(folio->lruvec)->max_seq - generations);
}

static bool is_oldest(const struct folio *folio)
{
    return is_behind_by(folio, nr_gens(lrugen_of(folio->lruvec), folio_lru_type(folio)) - 1);
}

static bool lru_gen_is_active(const struct folio *folio)
{
    return is_behind_by(folio, 0) || is_behind_by(folio, 1);
}

static int tier_of(const struct kernel *kernel, int refs, bool referenced, bool workingset)
{
    if (!counts_refs(kernel))
        return refs || workingset ? (int)g_bit_storage(refs + workingset) : 0;
    if (workingset)
        return MAX_NR_TIERS - 1;
    return referenced && refs ? (int)g_bit_storage(refs) : 0;
}

static int folio_tier(const struct kernel *kernel, const struct folio *folio)
{
    return tier_of(kernel, folio->refs, folio->flags & PG_REFERENCED, folio->flags & PG_WORKINGSET);
}

static void set_refs(struct folio *folio, unsigned cleared, unsigned set)
{
    folio->refs = 0;
    folio->flags = (folio->flags & ~cleared) | set;
}

/* What a folio forgets when it changes generation. */
static unsigned refs_flags(const struct kernel *kernel)
{
    return PG_REFERENCED | (counts_refs(kernel) ? 0 : PG_WORKINGSET);
}

static uint32_t lru_gen_folio_seq(const struct kernel *kernel, const struct folio *folio,
                                  bool reclaiming)
{
    const struct lru_gen *lrugen = lrugen_of(folio->lruvec);
    enum lru_type type = folio_lru_type(folio);
    unsigned flags = folio->flags;
    bool needs_writing =
        (type == LRU_ANON && !(flags & PG_SWAPCACHE)) || (flags & PG_RECLAIM && flags & PG_DIRTY);
    uint32_t behind = MAX_NR_GENS - 1;

    if (flags & PG_ACTIVE)
        behind = counts_refs(kernel) && !(flags & PG_WORKINGSET);
    else if (needs_writing && !(reclaiming && counts_refs(kernel)))
        behind = 1;
    else if (!reclaiming && (flags & (PG_WORKINGSET | PG_REFERENCED) || !counts_refs(kernel)))
        behind = 2;
    return MAX(lrugen->max_seq - behind, lrugen->min_seq[type]);
}

static int lru_gen_age_for(const struct kernel *kernel, struct folio *folio, bool reclaiming)
{
    uint32_t seq = lru_gen_folio_seq(kernel, folio, reclaiming);

    if (folio->flags & PG_ACTIVE && !counts_refs(kernel))
        set_refs(folio, PG_REFERENCED, 0);
    folio->flags &= ~PG_ACTIVE;
    return (int)(seq % MAX_NR_GENS);
}

static void lru_gen_inc_refs(const struct kernel *kernel, struct folio *folio)
{
    if (!(folio->flags & PG_REFERENCED)) {
        folio->refs = counts_refs(kernel) ? 0 : folio->refs;
        folio->flags |= PG_REFERENCED;
    } else if (folio->refs < MAX_REFS && (counts_refs(kernel) || folio->flags & PG_WORKINGSET)) {
        folio->refs++;
    } else {
        folio->flags |= PG_WORKINGSET;
    }
}

static void lru_gen_mark_accessed(struct context *context, struct folio *folio)
{
    lru_gen_inc_refs(kernel_of(context), folio);
}

static void lru_gen_mark_faulted(const struct kernel *kernel, struct folio *folio)
{
    if (folio->flags & PG_WORKINGSET || !counts_refs(kernel))
        folio->flags |= PG_ACTIVE;
    else if (!(folio->flags & PG_REFERENCED))
        lru_gen_inc_refs(kernel, folio);
}

static bool lru_gen_clear_refs(const struct kernel *kernel, struct folio *folio)
{
    set_refs(folio, PG_REFERENCED | PG_WORKINGSET, 0);
    return !counts_refs(kernel) || !is_oldest(folio);
}

static bool is_first_use(const struct kernel *kernel, const struct folio *folio, bool is_code)
{
    return counts_refs(kernel) && !(folio->flags & (PG_REFERENCED | PG_WORKINGSET)) && !is_code;
}

/* The reverse map has found the folio in use. Returns whether that earns it a promotion. */
static bool lru_gen_set_refs(const struct kernel *kernel, struct folio *folio, bool is_code)
{
    if (is_first_use(kernel, folio, is_code)) {
        set_refs(folio, 0, PG_REFERENCED);
        return false;
    }
    if (!counts_refs(kernel))
        set_refs(folio, refs_flags(kernel), 0);
    else if (folio->flags & PG_REFERENCED ? folio->refs > 0 : !(folio->flags & PG_WORKINGSET))
        set_refs(folio, PG_REFERENCED, PG_WORKINGSET);
    else
        lru_gen_inc_refs(kernel, folio);
    return true;
}

/* The folio stays on its old list until eviction comes to it. */
static void set_generation(struct folio *folio, uint32_t seq)
{
    folio->lruvec->pages[folio->list] -= folio_nr_pages(folio);
    folio->list = (uint8_t)list_of_seq(folio_lru_type(folio), seq);
    folio->lruvec->pages[folio->list] += folio_nr_pages(folio);
}

/* Clears the accessed bits of a run, and promotes its folio if one was set. Returns whether so. */
static bool walk_update_folio(struct context *context, const struct lruvec *lruvec,
                              struct pte_ref first, vpn_t count, bool in_walk)
{
    const struct kernel *kernel = kernel_of(context);
    struct folio *folio = pte_folio(kernel, *first.pte);
    bool is_code = *first.pte & PTE_EXEC && folio->flags & PG_FILE;

    if (folio->lruvec != lruvec || !(folio->flags & PG_LRU) || folio->list >= LRU_WRITEBACK ||
        !clear_young_dirty_ptes(kernel, first, count, PTE_YOUNG))
        return false;
    if (*first.pte & PTE_DIRTY &&
        (folio->flags & (PG_ANON | PG_LAZYFREE | PG_SWAPCACHE)) != PG_ANON)
        folio_mark_dirty(folio);
    if (!in_walk) {
        if (lru_gen_set_refs(kernel, folio, is_code) && !is_behind_by(folio, 0))
            folio_activate(context, folio);
    } else if (is_first_use(kernel, folio, is_code)) {
        set_refs(folio, 0, PG_REFERENCED);
    } else {
        set_refs(folio, refs_flags(kernel), counts_refs(kernel) ? PG_WORKINGSET : 0);
        set_generation(folio, lrugen_of(lruvec)->max_seq);
    }
    return true;
}

/* A Bloom filter with two bits for each page table. One that was never made has them all. */
static bool filter_table(uint8_t *filter, const struct mm *mm, vpn_t table_start, bool adds)
{
    uint64_t hash = (table_start ^ (uint64_t)mm->space << 40) * UINT64_C(0x9e3779b97f4a7c15);
    bool has = true;

    for (int i = 0; filter && i < 2; i++, hash <<= FILTER_SHIFT) {
        uint64_t bit = hash >> (64 - FILTER_SHIFT);

        filter[bit / 8] |= adds << bit % 8;
        has &= filter[bit / 8] >> bit % 8;
    }
    return has;
}

/* A table is worth a walk if it has an accessed entry in each cache line, on average. */
static void rate_table(const struct kernel *kernel, const struct lruvec *lruvec, uint32_t seq,
                       struct pte_ref first, vpn_t entries, vpn_t young)
{
    if (young * PTES_PER_CACHE_LINE >= entries)
        filter_table(lrugen_of(lruvec)->filters[seq % 2], first.mm,
                     pmd_start(&kernel->geometry, first.page), true);
}

/*
 * Neighbours of a page in use are likely in use too, and here they cost no walk of the reverse map.
 */
static bool lru_gen_look_around(const struct page_vma_mapped_walk *walk, vpn_t count,
                                const struct scan_control *sc)
{
    struct context *context = walk->context;
    const struct kernel *kernel = kernel_of(context);
    const struct lruvec *lruvec = walk->folio->lruvec;
    const struct vma *vma = vma_lookup(walk->ref.mm, walk->ref.page);
    vpn_t page = walk->ref.page, young = count;

    if (!clear_young_dirty_ptes(kernel, walk->ref, count, PTE_YOUNG))
        return false;
    if (!vma || table_lock(walk->table)->first)
        return true;

    vpn_t start = MAX(pmd_start(&kernel->geometry, page), vma->start);
    vpn_t end = pmd_addr_end(&kernel->geometry, page, vma->end);

    if (end - start > MIN_LRU_BATCH) {
        start = MIN(page - MIN(page - start, MIN_LRU_BATCH / 2), end - MIN_LRU_BATCH);
        end = start + MIN_LRU_BATCH;
    }
    for (struct pte_ref ref = {vma->mm, start, walk->ref.pte - (page - start)}; ref.page < end;
         ref = pte_ref_at(ref, count)) {
        count = 1;
        if ((*ref.pte & (PTE_PRESENT | PTE_SPECIAL | PTE_YOUNG)) != (PTE_PRESENT | PTE_YOUNG))
            continue;
        count = folio_pte_batch(kernel, ref.pte, end - ref.page, 0);
        young += walk_update_folio(context, lruvec, ref, count, sc->has_mm_walk) ? count : 0;
    }
    rate_table(kernel, lruvec, lrugen_of(lruvec)->max_seq, walk->ref, end - start, young);
    work_time(context, cost_of(context, COST_PTE_SCAN, end - start) +
                           cost_of(context, COST_PTE_PROTECT, young));
    return true;
}

static enum folio_verdict lru_gen_check_references(struct context *context, struct folio *folio,
                                                   const struct scan_control *sc)
{
    if (!counts_refs(kernel_of(context)))
        return folio_check_references(context, folio, sc);

    struct references found = folio_referenced(context, folio, sc);

    if (!found.places)
        return found.is_contended ? KEEP : RECLAIM;
    return lru_gen_set_refs(kernel_of(context), folio, found.is_code) ? ACTIVATE : KEEP;
}

struct aging_walk {
    struct mm_walk walk;
    const struct lruvec *lruvec;
    vpn_t young;
};

static void age_entry(struct mm_walk *walk)
{
    struct aging_walk *aging = container_of(walk, struct aging_walk, walk);

    if (walk->folio &&
        walk_update_folio(walk->context, aging->lruvec, walk->ref, walk->entries, true))
        aging->young += walk->entries;
}

static bool should_skip_vma(const struct vma *vma, int64_t swappiness)
{
    return !(vma->flags & VM_READ) || !vma_has_recency(vma->flags) ||
           vma->flags & (VM_LOCKED | VM_PFNMAP | VM_HUGETLB) ||
           (!swappiness && !(vma->mapping && vma->mapping->kind == MAPPING_FILE));
}

/* The caller holds mmap_lock. The first walk of an address space takes all its tables. */
static void walk_mm(struct context *context, const struct lruvec *lruvec, struct mm *mm,
                    bool is_first)
{
    static const struct mm_walk_ops ops = {age_entry};
    const struct kernel *kernel = kernel_of(context);
    uint32_t seq = lrugen_of(lruvec)->max_seq;
    uint8_t *filter = is_first ? NULL : lrugen_of(lruvec)->filters[seq % 2];

    for_each_vma_in(vma, mm, 0, USER_ADDRESS_LIMIT) {
        vpn_t page = should_skip_vma(vma, reclaim_swappiness(kernel)) ? vma->end : vma->start;

        for (vpn_t next; (page = next_populated(kernel, mm, page, vma->end)) < vma->end;
             page = next) {
            struct aging_walk aging = {{context, mm, &ops}, lruvec};

            next = pmd_addr_end(&kernel->geometry, page, vma->end);
            if (!is_huge_mapped(kernel, mm, page) &&
                !filter_table(filter, mm, pmd_start(&kernel->geometry, page), false))
                continue;
            walk_page_range(&aging.walk, page, next);
            rate_table(kernel, lruvec, seq + 1, (struct pte_ref){mm, page}, next - page,
                       aging.young);
            work_many(context, COST_PTE_PROTECT, aging.young);
        }
    }
}

static void reset_bloom_filter(struct kernel *kernel, uint8_t **filter)
{
    enum { FILTER_BYTES = (1 << FILTER_SHIFT) / 8 };

    if (!*filter)
        *filter = arena_new(&kernel->machine->arena, uint8_t, FILTER_BYTES);
    memset(*filter, 0, FILTER_BYTES);
}

/*
 * Walks the cgroup's address spaces that a CPU has switched to since their last walk. Reclaimers
 * share the work, and this returns true to the one that finds none left.
 */
static bool iterate_mm_list(struct context *context, const struct lruvec *lruvec)
{
    struct lru_gen *lrugen = lrugen_of(lruvec);
    struct mem_cgroup *memcg = lruvec->memcg;
    uint64_t node = UINT64_C(1) << lruvec->node % 64;
    uint32_t seq = lrugen->max_seq;
    IN_FUNCTION(context, LRU_GEN_WALK);

    if (!lrugen->mms_left)
        lrugen->mms_left = memcg->mm_count;
    while (lrugen->max_seq == seq && lrugen->mms_left && !list_empty(&memcg->mms)) {
        struct mm *mm = container_of(list_pop(&memcg->mms), struct mm, memcg_link);
        bool is_first = !(mm->lru_gen_walked & node), was_used = mm->lru_gen_used & node;

        list_add_before(&memcg->mms, &mm->memcg_link);
        lrugen->mms_left--;
        mm->lru_gen_walked |= node;
        mm->lru_gen_used &= ~node;
        if (!mm->users || (!is_first && !was_used))
            continue;
        if (!lrugen->is_walking)
            reset_bloom_filter(kernel_of(context), &lrugen->filters[(seq + 1) % 2]);
        lrugen->is_walking = true;
        mmgrab(mm);
        if (down_read_trylock(context, &mm->mmap_lock)) {
            walk_mm(context, lruvec, mm, is_first);
            up_read(context, &mm->mmap_lock);
        }
        mmdrop(context, mm);
    }
    return lrugen->max_seq == seq;
}

static void set_min_seq(struct lru_gen *lrugen, enum lru_type type, uint32_t seq)
{
    for (int tier = 0; seq > lrugen->min_seq[type] && tier < MAX_NR_TIERS; tier++) {
        lrugen->rates[type][tier].refaulted /= 2;
        lrugen->rates[type][tier].total /= 2;
    }
    lrugen->min_seq[type] = MAX(lrugen->min_seq[type], seq);
}

/* Moves a folio off the oldest list: to where a walk has promoted it, or else one generation on. */
static void folio_inc_gen(const struct kernel *kernel, struct folio *folio, bool as_oldest)
{
    struct lru_gen *lrugen = lrugen_of(folio->lruvec);
    enum lru_type type = folio_lru_type(folio);

    if (is_oldest(folio)) {
        lrugen->rates[type][folio_tier(kernel, folio)].total += folio_nr_pages(folio);
        set_refs(folio, refs_flags(kernel), 0);
        set_generation(folio, lrugen->min_seq[type] + 1);
    }

    struct list *head = &folio->lruvec->lists[folio->list];

    list_unlink(&folio->lru);
    list_add_before(as_oldest ? head->next : head, &folio->lru);
}

static void try_to_inc_max_seq(struct context *context, struct lruvec *lruvec,
                               struct scan_control *sc)
{
    const struct kernel *kernel = kernel_of(context);
    struct lru_gen *lrugen = lrugen_of(lruvec);
    int64_t moved = 1;

    sc->has_mm_walk |= behaves(kernel, LRU_GEN_WALKS);
    if (behaves(kernel, LRU_GEN_WALKS) && !iterate_mm_list(context, lruvec))
        return;
    for (enum lru_type type = 0; type < LRU_TYPES; type++) {
        const struct list *oldest = &lruvec->lists[list_of_seq(type, lrugen->min_seq[type])];

        if (nr_gens(lrugen, type) < MAX_NR_GENS)
            continue;
        /* What cannot be evicted is not worth moving, and so becomes the youngest. */
        for (; (type == LRU_FILE || reclaim_swappiness(kernel)) && !list_empty(oldest); moved++)
            folio_inc_gen(kernel, oldest_folio(oldest), true);
        set_min_seq(lrugen, type, lrugen->min_seq[type] + 1);
    }
    lrugen->max_seq++;
    lrugen->mms_left = 0;
    lrugen->is_walking = false;
    work_on_lru(context, lruvec, moved);
}

static enum lru_type first_evictable_type(const struct kernel *kernel)
{
    return reclaim_swappiness(kernel) ? LRU_ANON : LRU_FILE;
}

/* Drops empty generations, but keeps the two types in step. */
static void try_to_inc_min_seq(const struct kernel *kernel, const struct lruvec *lruvec)
{
    struct lru_gen *lrugen = lrugen_of(lruvec);
    uint32_t seq[LRU_TYPES] = {lrugen->min_seq[LRU_ANON], lrugen->min_seq[LRU_FILE]};
    uint32_t last = lrugen->max_seq - MIN_NR_GENS;

    for (enum lru_type type = first_evictable_type(kernel); type < LRU_TYPES; type++)
        while (seq[type] <= last && list_empty(&lruvec->lists[list_of_seq(type, seq[type])]))
            seq[type]++;

    uint32_t least = MIN(seq[LRU_ANON], seq[LRU_FILE]), bound = UINT32_MAX;

    /* Older kernels let neither type get ahead. Newer ones keep a third generation of each. */
    if (reclaim_swappiness(kernel) && !counts_refs(kernel))
        bound = least;
    else if (reclaim_swappiness(kernel) && least < last)
        bound = last;
    for (enum lru_type type = 0; type < LRU_TYPES; type++)
        set_min_seq(lrugen, type, MIN(seq[type], bound));
}

/* Whether the pages of `rate` come back no more often than those of `base`, by their weights. */
static bool refaults_no_more(struct refault_rate rate, int64_t weight, struct refault_rate base,
                             int64_t base_weight)
{
    return rate.refaulted < MIN_LRU_BATCH ||
           (double)rate.refaulted * (double)((base.total + MIN_LRU_BATCH) * base_weight) <=
               (double)(base.refaulted + 1) * (double)(rate.total * weight);
}

/* The highest tier that is not protected. */
static int get_tier_idx(const struct kernel *kernel, const struct lru_gen *lrugen,
                        enum lru_type type)
{
    const struct refault_rate *rates = lrugen->rates[type];
    int base_weight = counts_refs(kernel) ? 2 : 1, tier = 1;

    while (tier < MAX_NR_TIERS &&
           refaults_no_more(rates[tier], base_weight + 1, rates[0], base_weight))
        tier++;
    return tier - 1;
}

static enum lru_type get_type_to_scan(const struct kernel *kernel, const struct lru_gen *lrugen)
{
    int64_t swappiness = reclaim_swappiness(kernel);
    struct refault_rate sum[LRU_TYPES] = {0};

    if (swappiness && !counts_refs(kernel) && lrugen->min_seq[LRU_ANON] < lrugen->min_seq[LRU_FILE])
        return LRU_ANON;
    if (swappiness <= 1 || swappiness == MAX_SWAPPINESS)
        return swappiness <= 1 ? LRU_FILE : LRU_ANON;
    for (enum lru_type type = 0; type < LRU_TYPES; type++) {
        for (int tier = 0; tier < (counts_refs(kernel) ? MAX_NR_TIERS : 1); tier++) {
            sum[type].refaulted += lrugen->rates[type][tier].refaulted;
            sum[type].total += lrugen->rates[type][tier].total;
        }
    }
    return refaults_no_more(sum[LRU_FILE], MAX_SWAPPINESS - swappiness, sum[LRU_ANON], swappiness)
               ? LRU_FILE
               : LRU_ANON;
}

struct scan {
    struct folio_queue isolated;
    int64_t folios, pages, taken;
};

/* Looks at up to `most` folios of the oldest generation. Returns whether there were any. */
static bool scan_folios(const struct kernel *kernel, struct lruvec *lruvec, enum lru_type type,
                        int64_t most, struct scan *scan)
{
    const struct lru_gen *lrugen = lrugen_of(lruvec);
    const struct list *oldest = &lruvec->lists[list_of_seq(type, lrugen->min_seq[type])];
    int last_tier = get_tier_idx(kernel, lrugen, type);

    if (nr_gens(lrugen, type) == MIN_NR_GENS || list_empty(oldest))
        return false;
    for (struct folio *folio;
         most-- && scan->taken < MIN_LRU_BATCH && (folio = oldest_folio(oldest));) {
        bool is_hottest = folio->refs == MAX_REFS && folio->flags & PG_WORKINGSET;

        scan->folios++;
        scan->pages += folio_nr_pages(folio);
        if (!is_oldest(folio) || is_hottest || folio_tier(kernel, folio) > last_tier) {
            folio_inc_gen(kernel, folio, is_oldest(folio) && !counts_refs(kernel));
            continue;
        }
        if (!(folio->flags & PG_REFERENCED))
            set_refs(folio, refs_flags(kernel), 0);
        if (!counts_refs(kernel))
            folio->flags &= ~PG_REFERENCED;
        scan->taken += folio_nr_pages(folio);
        folio_isolate_lru(folio, &scan->isolated);
    }
    return true;
}

/* Returns the pages that it looked at. */
static int64_t evict_folios(struct context *context, struct lruvec *lruvec, int64_t most,
                            struct scan_control *sc)
{
    const struct kernel *kernel = kernel_of(context);
    const struct lru_gen *lrugen = lrugen_of(lruvec);
    struct scan scan = {0};

    folio_queue_init(&scan.isolated);
    try_to_inc_min_seq(kernel, lruvec);

    enum lru_type type = get_type_to_scan(kernel, lrugen);

    for (int tries = first_evictable_type(kernel); tries < LRU_TYPES && !scan.taken; tries++)
        if (!scan_folios(kernel, lruvec, type, most, &scan))
            type = !type;
    try_to_inc_min_seq(kernel, lruvec);
    work_on_lru(context, lruvec, scan.folios);
    if (!scan.taken)
        return scan.pages;
    evict_folio_list(context, &scan.isolated, scan.taken, sc);
    /* What stays must not go back to the generation that is being emptied. */
    for_each_queued(folio, &scan.isolated) {
        bool would_be_oldest = lru_gen_folio_seq(kernel, folio, false) == lrugen->min_seq[type];

        if (counts_refs(kernel) ? would_be_oldest : !(folio->flags & PG_RECLAIM))
            set_refs(folio, refs_flags(kernel), PG_ACTIVE);
    }
    move_folios_to_lru(context, lruvec, &scan.isolated);
    return scan.pages;
}

/* The evictable pages: all, or those of the generation that lies so far behind the youngest. */
enum { ALL_GENERATIONS = -1 };

static int64_t evictable_pages(const struct kernel *kernel, const struct lruvec *lruvec, int behind)
{
    int64_t pages = 0;

    for (enum lru_type type = first_evictable_type(kernel); type < LRU_TYPES; type++)
        pages += behind == ALL_GENERATIONS
                     ? lruvec_pages_of(lruvec, type)
                     : lruvec->pages[list_of_seq(type, lrugen_of(lruvec)->max_seq - behind)];
    return pages;
}

static bool should_run_aging(const struct kernel *kernel, const struct lruvec *lruvec,
                             const struct scan_control *sc)
{
    const struct lru_gen *lrugen = lrugen_of(lruvec);
    uint32_t gens = MAX(nr_gens(lrugen, first_evictable_type(kernel)), nr_gens(lrugen, LRU_FILE));

    if (gens != MIN_NR_GENS + 1 || sc->priority == DEF_PRIORITY)
        return gens == MIN_NR_GENS;
    if (counts_refs(kernel))
        return true;

    int64_t total = evictable_pages(kernel, lruvec, ALL_GENERATIONS);

    /* Older kernels wait until the youngest has half the pages, or the oldest under a quarter. */
    return evictable_pages(kernel, lruvec, 0) * 2 > total ||
           evictable_pages(kernel, lruvec, MIN_NR_GENS) * 4 < total;
}

static void lru_gen_shrink_lruvec(struct context *context, struct lruvec *lruvec,
                                  struct scan_control *sc)
{
    const struct kernel *kernel = kernel_of(context);
    bool is_paced = behaves(kernel, LRU_GEN_PACES_EVICTION);

    lru_add_drain(context);
    sc->has_mm_walk = sc->reclaimer != RECLAIMER_DIRECT;

    int64_t left = pages_to_scan(lruvec, evictable_pages(kernel, lruvec, ALL_GENERATIONS), sc);

    for (int64_t scanned = 1; scanned && (left > 0 || !is_paced);) {
        bool ages = should_run_aging(kernel, lruvec, sc);

        if (ages && (is_paced || sc->priority < DEF_PRIORITY))
            try_to_inc_max_seq(context, lruvec, sc);
        if (!is_paced && (ages || left <= 0))
            break;
        scanned =
            evict_folios(context, lruvec, is_paced ? MIN(left, MIN_LRU_BATCH) : MAX_LRU_BATCH, sc);
        left -= scanned;
        if (left <= 0 || (ages && !sc->target) ||
            ((is_paced || !sc->target) && has_reclaimed_enough(kernel, sc)))
            break;
    }
}

static uint32_t lru_gen_eviction(const struct kernel *kernel, const struct folio *folio)
{
    struct lru_gen *lrugen = lrugen_of(folio->lruvec);
    enum lru_type type = folio_lru_type(folio);

    lrugen->rates[type][folio_tier(kernel, folio)].total += folio_nr_pages(folio);
    return lrugen->min_seq[type] << REFS_WIDTH | folio->refs;
}

static void lru_gen_refault(struct context *context, struct folio *folio,
                            const struct shadow *shadow)
{
    const struct kernel *kernel = kernel_of(context);
    struct lru_gen *lrugen = lrugen_of(folio->lruvec);
    enum lru_type type = folio_lru_type(folio);
    uint32_t seq = shadow->token >> REFS_WIDTH;
    int refs = (int)(shadow->token & MAX_REFS);

    if (shadow->memcg != folio->lruvec->memcg->id || shadow_node(shadow) != folio->node ||
        (counts_refs(kernel) ? lrugen->max_seq - seq >= MAX_NR_GENS : seq != lrugen->min_seq[type]))
        return;
    lrugen->rates[type][tier_of(kernel, refs, true, shadow_is_workingset(shadow))].refaulted +=
        folio_nr_pages(folio);
    if (counts_refs(kernel) ? shadow_is_workingset(shadow) : current(context)->in_lru_fault)
        folio->flags |= PG_WORKINGSET;
}

const struct lru_ops lru_gen_ops = {
    .new_state = new_lru_gen,
    .age_for = lru_gen_age_for,
    .is_active = lru_gen_is_active,
    .mark_faulted = lru_gen_mark_faulted,
    .mark_accessed = lru_gen_mark_accessed,
    .clear_refs = lru_gen_clear_refs,
    .clear_young = lru_gen_look_around,
    .check_references = lru_gen_check_references,
    .eviction = lru_gen_eviction,
    .refault = lru_gen_refault,
    .shrink_lruvec = lru_gen_shrink_lruvec,
};
