#include "kernel/mm/collapse.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/lockless.h"

/* An aligned block of PTEs that is to become one folio. */
struct block {
    vpn_t start;
    int order;
    int node; /* which has the most of its pages */
};

unsigned collapse_possible_orders(const struct collapse_control *cc, const struct vma *vma)
{
    const struct kernel *kernel = kernel_of(cc->context);
    const struct geometry *geometry = &kernel->geometry;
    unsigned huge = 1U << geometry->pmd_shift;

    if (vma->mapping || !vma->anon_vma || vma->flags & (VM_NOHUGEPAGE | VM_HUGETLB) ||
        pmd_start(geometry, vma->end) < vma->start + geometry->pmd_pages)
        return 0;
    if (!cc->is_khugepaged)
        return huge;

    unsigned smaller = (unsigned)(setting(kernel->machine, P_MTHP) >> geometry->page_shift);

    return (thp_enabled(kernel->machine, vma->flags) ? huge : 0) |
           (smaller && behaves(kernel, COLLAPSES_TO_MTHP) ? smaller : 0);
}

/* NULL unless the VMA still allows the collapse. */
static struct vma *hugepage_vma_revalidate(const struct collapse_control *cc, struct block block)
{
    const struct geometry *geometry = &cc->context->machine->geometry;
    vpn_t start = pmd_start(geometry, block.start);
    struct vma *vma = cc->mm->users ? vma_lookup(cc->mm, start) : NULL;

    return vma && vma->end >= start + geometry->pmd_pages &&
                   collapse_possible_orders(cc, vma) & 1U << block.order
               ? vma
               : NULL;
}

static enum scan_result check_pmd_state(const struct collapse_control *cc, vpn_t page)
{
    const struct kernel *kernel = kernel_of(cc->context);

    if (is_huge_mapped(kernel, cc->mm, page))
        return SCAN_PMD_MAPPED;
    return find_pte_table(kernel, cc->mm, page) ? SCAN_SUCCEED : SCAN_NO_PTE_TABLE;
}

/* What the entries of a block have been so far, and how many of each kind it may have. */
struct census {
    int64_t none, swapped, shared, referenced;
    bool is_writable;
    int64_t most_none, most_swapped, most_shared;
};

static struct census census_for(const struct collapse_control *cc, int order)
{
    struct machine *machine = cc->context->machine;
    int64_t pages = INT64_C(1) << order, pmd_pages = (int64_t)machine->geometry.pmd_pages;

    if (!cc->is_khugepaged)
        return (struct census){.most_none = pages, .most_swapped = pages, .most_shared = pages};

    int64_t most_none = MIN(consult(machine, P_KHUGEPAGED_MAX_NONE), pmd_pages - 1);

    if (pages < pmd_pages)
        return (struct census){.most_none = most_none == pmd_pages - 1 ? pages - 1 : 0};
    return (struct census){
        .most_none = most_none, .most_swapped = pages / 8, .most_shared = pages / 2};
}

/* NULL for an empty entry, the zero page, and one that is not present. */
static struct folio *present_folio(const struct kernel *kernel, pte_t pte)
{
    return (pte & (PTE_PRESENT | PTE_SPECIAL)) == PTE_PRESENT ? pte_folio(kernel, pte) : NULL;
}

/* False once the block is unfit. */
static bool count_pte(const struct collapse_control *cc, struct census *census, pte_t pte)
{
    const struct kernel *kernel = kernel_of(cc->context);
    const struct folio *folio = present_folio(kernel, pte);

    if (!pte || pte & PTE_SPECIAL)
        return ++census->none <= census->most_none;
    if (!folio)
        return ++census->swapped <= census->most_swapped;
    if (cc->is_khugepaged && folio->flags & PG_LAZYFREE && !(pte & PTE_DIRTY) &&
        behaves(kernel, KHUGEPAGED_SPARES_LAZYFREE))
        return false;
    census->is_writable |= (pte & PTE_WRITE) != 0;
    census->referenced += pte & PTE_YOUNG || folio->flags & PG_REFERENCED;
    census->shared += folio_maybe_mapped_shared(kernel, folio);
    return census->shared <= census->most_shared;
}

static enum scan_result judge_census(const struct collapse_control *cc, const struct census *census)
{
    const struct kernel *kernel = kernel_of(cc->context);
    int64_t needed = census->swapped ? (int64_t)kernel->geometry.pmd_pages / 2 : 1;

    if (!census->is_writable && !behaves(kernel, COLLAPSES_READ_ONLY))
        return SCAN_PAGE_RO;
    return cc->is_khugepaged && census->referenced < needed ? SCAN_UNFIT : SCAN_SUCCEED;
}

static bool folio_is_idle(const struct context *context, const struct folio *folio)
{
    return folio->flags & PG_LRU && !folio_test_locked(context, folio) &&
           folio->references == folio->mapcount + ((folio->flags & PG_SWAPCACHE) != 0);
}

static bool is_queued(struct folio_queue *queue, const struct folio *folio)
{
    for_each_queued(each, queue)
        if (each == folio)
            return true;
    return false;
}

/* Locks and isolates each folio of the block, up to the first that fails. It lets no CPU run. */
static enum scan_result isolate_block(const struct collapse_control *cc, const pte_t *ptes,
                                      int order, struct folio_queue *isolated)
{
    const struct kernel *kernel = kernel_of(cc->context);
    struct census census = census_for(cc, order);
    const struct folio *last = NULL;

    for (int i = 0; i < 1 << order; i++) {
        struct folio *folio = present_folio(kernel, ptes[i]);

        if (!count_pte(cc, &census, ptes[i]) || census.swapped)
            return census.swapped ? SCAN_PAGE_BUSY : SCAN_UNFIT;
        if (folio && folio->order >= order && order < kernel->geometry.pmd_shift)
            return SCAN_PTE_MAPPED_HUGEPAGE;
        if (!folio || folio == last || (folio_test_large(folio) && is_queued(isolated, folio)))
            continue;
        if (!folio_is_idle(cc->context, folio))
            return SCAN_PAGE_BUSY;
        folio_trylock(folio);
        folio_isolate_lru(folio, isolated);
        last = folio;
    }
    return judge_census(cc, &census);
}

static void release_pte_folios(struct context *context, struct folio_queue *isolated)
{
    while (!folio_queue_empty(isolated)) {
        struct folio *folio = pop_folio(isolated);

        work_on_lru(context, folio->lruvec, 1);
        folio_unlock(context, folio);
        free_swap_cache(context, folio);
        folio_add_lru(context, folio);
        folio_put(context, folio);
    }
    pay_for_frees(context);
}

/* Fills the new folio, and empties the block's entries. No one else can reach their table. */
static void copy_block(const struct collapse_control *cc, pte_t *ptes, vpn_t start,
                       struct folio *copy)
{
    struct context *context = cc->context;
    struct kernel *kernel = kernel_of(context);

    for (int i = 0; i < folio_nr_pages(copy); i++) {
        pte_t pte = ptes[i];
        struct folio *folio = present_folio(kernel, pte);

        ptes[i] = 0;
        if (!folio) {
            work_on_pages(context, COST_PAGE_CLEAR, 1);
            continue;
        }
        folio_remove_rmap(kernel, folio, cc->mm, folio_address(folio, start + i, pte), 1);
        folio_ref_add(folio, -1);
        work(context, COST_PTE_ZAP);
        copy_user_page(context, copy->pfn + i, pte_pfn(pte));
    }
    work_on_distance(context, copy, folio_nr_pages(copy));
}

/* Returns the PTE table, in which neither a TLB nor a walker is any longer. */
static struct page_table *pmdp_collapse_flush(struct context *context, struct mm *mm, vpn_t start)
{
    const struct kernel *kernel = kernel_of(context);
    struct page_table *pmd_table = find_pmd_table(&kernel->geometry, &mm->root, start);
    struct page_table *table = pte_offset_map_lock(context, mm, start).table;

    lock_table(context, pmd_table);
    unlink_table(&mm->root, find_pmd(kernel, mm, start));
    table->moved = mmu_divide_translations(context);
    unlock_table(context, table);
    flush_tlb_range(context, CAUSE_COLLAPSE, mm, start, start + kernel->geometry.pmd_pages);
    unlock_table(context, pmd_table);
    if (guarded(context, COLLAPSE_SYNC))
        tlb_remove_table_sync_one(context);
    return table;
}

/* Without a folio, the table goes back as it was. */
static void map_collapsed(struct context *context, const struct vma *vma, struct page_table *table,
                          vpn_t start, struct folio *folio)
{
    const struct kernel *kernel = kernel_of(context);
    struct mm *mm = vma->mm;
    struct page_table *pmd_table = find_pmd_table(&kernel->geometry, &mm->root, start);
    union table_entry *pmd = find_pmd(kernel, mm, start);
    pte_t write = vma->flags & VM_WRITE ? PTE_WRITE : 0;

    lock_table(context, pmd_table);
    if (folio && folio->order == kernel->geometry.pmd_shift) {
        pmd->pte = folio_add_new_anon(context, vma, start, folio, 1) | PTE_HUGE | write;
        update_mmu_cache_range(context, (struct pte_ref){mm, start}, 1);
        /* Linux sets it aside, and a split reuses it or a zap frees it with no grace period. */
        table_free(context, mm->space, table);
    } else {
        pmd->table = table;
    }
    unlock_table(context, pmd_table);
    if (folio && folio->order < kernel->geometry.pmd_shift) {
        int pages = folio_nr_pages(folio);

        lock_table(context, table);
        install_ptes(context, (struct pte_ref){mm, start, pte_in(kernel, table, start)},
                     folio_add_new_anon(context, vma, start, folio, pages) | write, pages);
        unlock_table(context, table);
    }
}

/* The caller holds mmap_lock to write. On success the mapping has the folio's reference. */
static enum scan_result replace_block(const struct collapse_control *cc, struct block block,
                                      struct folio *folio)
{
    struct context *context = cc->context;
    const struct kernel *kernel = kernel_of(context);
    struct vma *vma = hugepage_vma_revalidate(cc, block);
    struct folio_queue isolated;

    if (!vma)
        return SCAN_VMA_CHECK;
    vma_start_write(context, vma);

    enum scan_result result = check_pmd_state(cc, block.start);

    if (result != SCAN_SUCCEED)
        return result;
    /* Until its folios are locked, a walk of the reverse map would miss the unlinked entries. */
    down_write(context, &vma->anon_root->semaphore);

    struct page_table *table =
        pmdp_collapse_flush(context, cc->mm, pmd_start(&kernel->geometry, block.start));
    pte_t *ptes = pte_in(kernel, table, block.start);

    folio_queue_init(&isolated);
    result = isolate_block(cc, ptes, block.order, &isolated);
    work_many(context, COST_PTE_SCAN, UINT64_C(1) << block.order);

    bool drops_table = result == SCAN_SUCCEED && block.order == kernel->geometry.pmd_shift;

    if (drops_table) {
        note_table_reused(context, table);
        up_write(context, &vma->anon_root->semaphore);
    }
    if (result == SCAN_SUCCEED) {
        copy_block(cc, ptes, block.start, folio);
        /* The zero page, and pages that another process keeps, are not freed. */
        note_revoked_now(context, cc->mm,
                         (struct page_range){block.start, block.start + ((vpn_t)1 << block.order)},
                         VM_NONE);
    }
    map_collapsed(context, vma, table, block.start, result == SCAN_SUCCEED ? folio : NULL);
    if (!drops_table)
        up_write(context, &vma->anon_root->semaphore);
    release_pte_folios(context, &isolated);
    return result;
}

/* The caller holds mmap_lock to read. */
static void swap_block_in(const struct collapse_control *cc, struct vma *vma, struct block block)
{
    struct kernel *kernel = kernel_of(cc->context);

    for (vpn_t page = block.start; page < block.start + ((vpn_t)1 << block.order); page++) {
        struct leaf leaf = find_leaf(&kernel->geometry, &cc->mm->root, page);

        if (leaf.table && *leaf.pte & PTE_SWAP)
            do_swap_page(&(struct vm_fault){cc->context, kernel, vma, .ref = {cc->mm, page},
                                            .orig_pte = *leaf.pte});
    }
    lru_add_drain(cc->context);
}

/* It takes and drops mmap_lock itself, and holds it to write throughout the copy. */
static enum scan_result collapse_huge_page(const struct collapse_control *cc, struct block block,
                                           bool swaps_in)
{
    struct context *context = cc->context;
    struct mm *mm = cc->mm;
    IN_FUNCTION(context, COLLAPSE);
    struct folio *folio = folio_alloc_node(context, block.node, mm->memcg, block.order, ALLOC_TRY);

    if (!folio)
        return SCAN_ALLOC_FAIL;
    count(context, block.order == context->machine->geometry.pmd_shift ? N_THP_COLLAPSE_ALLOC
                                                                       : N_MTHP_COLLAPSE_ALLOC);
    down_read(context, &mm->mmap_lock);

    struct vma *vma = hugepage_vma_revalidate(cc, block);

    if (vma && swaps_in)
        swap_block_in(cc, vma, block);
    up_read(context, &mm->mmap_lock);
    down_write(context, &mm->mmap_lock);

    enum scan_result result = replace_block(cc, block, folio);

    if (result != SCAN_SUCCEED)
        folio_put(context, folio);
    mmap_write_unlock(context, mm);
    return result;
}

/* Whether enough of the block's entries are in use. It takes no lock, as the collapse looks again.
 */
static bool is_full_enough(const struct collapse_control *cc, struct block block)
{
    const struct kernel *kernel = kernel_of(cc->context);
    struct page_table *table = find_pte_table(kernel, cc->mm, block.start);
    int64_t none = 0;

    for (int i = 0; table && i < 1 << block.order; i++) {
        pte_t pte = *pte_in(kernel, table, block.start + i);

        none += block.order == kernel->geometry.pmd_shift ? !pte || pte & PTE_SPECIAL
                                                          : !present_folio(kernel, pte);
    }
    return none <= census_for(cc, block.order).most_none;
}

/* Tries the block's own order, and failing that each half with the smaller ones. */
static enum scan_result mthp_collapse(const struct collapse_control *cc, struct block block,
                                      unsigned orders, bool swaps_in)
{
    enum scan_result result = SCAN_UNFIT;

    if (orders & 1U << block.order && is_full_enough(cc, block))
        result = collapse_huge_page(cc, block, swaps_in);
    if (!(orders & ((1U << block.order) - 1)) || (result != SCAN_UNFIT && result != SCAN_PAGE_BUSY))
        return result;
    block.order--;
    if ((result = mthp_collapse(cc, block, orders, false)) == SCAN_VMA_CHECK)
        return result;
    block.start += (vpn_t)1 << block.order;
    return mthp_collapse(cc, block, orders, false);
}

/* Looks at the entries of a locked table, and chooses the block's node. It lets no other CPU run.
 */
static enum scan_result survey_table(struct collapse_control *cc, const pte_t *ptes,
                                     struct census *census, struct block *block)
{
    const struct kernel *kernel = kernel_of(cc->context);
    g_autofree int *node_load = g_new0(int, kernel->machine->socket_count);

    for (vpn_t i = 0; i < kernel->geometry.pmd_pages; i++) {
        const struct folio *folio = present_folio(kernel, ptes[i]);

        cc->progress++;
        if (!count_pte(cc, census, ptes[i]))
            return SCAN_UNFIT;
        if (folio && !folio_is_idle(cc->context, folio))
            return SCAN_PAGE_BUSY;
        if (folio && ++node_load[folio->node] > node_load[block->node])
            block->node = folio->node;
    }
    return judge_census(cc, census);
}

enum scan_result collapse_scan_pmd(struct collapse_control *cc, const struct vma *vma, vpn_t start)
{
    struct context *context = cc->context;
    const struct geometry *geometry = &context->machine->geometry;
    unsigned orders = collapse_possible_orders(cc, vma);
    struct block block = {start, geometry->pmd_shift};
    struct census census = census_for(cc, block.order);
    int64_t before = cc->progress;
    struct leaf leaf = pte_offset_map_lock(context, cc->mm, start);

    cc->lock_dropped = false;
    if (!leaf.table) {
        cc->progress++;
        work(context, COST_PTE_SCAN);
        return is_huge_mapped(kernel_of(context), cc->mm, start) ? SCAN_PMD_MAPPED
                                                                 : SCAN_NO_PTE_TABLE;
    }
    /* A smaller folio may still fit where a huge one does not. */
    if (orders != 1U << block.order)
        census.most_none = (int64_t)geometry->pmd_pages - 1;

    enum scan_result result = survey_table(cc, leaf.pte, &census, &block);
    uint64_t entries = (uint64_t)(cc->progress - before);

    work_on_ptes(context, leaf.table, COST_PTE_PROTECT, entries, entries);
    unlock_table(context, leaf.table);
    if (result != SCAN_SUCCEED)
        return result;
    up_read(context, &cc->mm->mmap_lock);
    cc->lock_dropped = true;
    return mthp_collapse(cc, block, orders, census.swapped);
}
