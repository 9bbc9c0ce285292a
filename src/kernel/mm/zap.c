#include "kernel/mm/zap.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/hugetlb.h"
#include "kernel/mm/i_mmap.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

struct zap {
    struct mmu_gather *tlb;
    const struct address_space *only;
    uint64_t zapped, runs; /* the zero page has no counts to change, and makes no run */
    ps_t file_time;
    bool has_recency;
    bool force_flush, force_break;
};

/* Takes the run of entries that map one folio alike, and returns its length. */
static vpn_t zap_present_ptes(struct zap *zap, struct pte_ref ref, vpn_t most)
{
    struct context *context = zap->tlb->context;
    struct kernel *kernel = kernel_of(context);
    struct folio *folio = pte_folio(kernel, *ref.pte);
    vpn_t count = folio_test_large(folio) ? folio_pte_batch(kernel, ref.pte, most, 0) : 1;
    pte_t old = get_and_clear_ptes(context, ref, count);
    vpn_t address = folio_address(folio, ref.page, old);
    bool delays_rmap = false;

    zap->runs++;
    if (!(folio->flags & PG_ANON))
        zap->file_time += folio_claim_counts(context, folio) +
                          (old & PTE_DIRTY ? cost_of(context, COST_PAGE_DIRTY, 1) : 0);
    if (old & PTE_DIRTY && !(folio->flags & PG_ANON)) {
        /* Writeback must find this mapping, and wait for its lock, until no TLB can store to it. */
        folio_mark_dirty(folio);
        if (guarded(context, ZAP_DIRTY_LOCKED)) {
            zap->force_flush = zap->tlb->urgent = true;
            delays_rmap = guarded(context, DELAYED_RMAP);
        }
    }
    if (old & PTE_YOUNG && !(folio->flags & PG_ANON) && zap->has_recency)
        kernel->lru->mark_accessed(context, folio);
    if (!delays_rmap)
        folio_remove_rmap(kernel, folio, ref.mm, address, (int)count);
    tlb_flush_range(zap->tlb, LEVEL_PTE, ref.page, count, (struct pte_change){old});
    if (tlb_remove_pages(zap->tlb,
                         (struct gathered){folio, NULL, address, (int)count, delays_rmap}))
        zap->force_flush = zap->force_break = true;
    return count;
}

/* The zero page, device memory, or a swap or migration entry. */
static void zap_other_pte(struct zap *zap, struct pte_ref ref)
{
    struct context *context = zap->tlb->context;
    pte_t pte = get_and_clear_ptes(context, ref, 1);

    zap->runs += !(pte & PTE_PRESENT);
    if (pte & PTE_PRESENT) {
        tlb_flush_range(zap->tlb, LEVEL_PTE, ref.page, 1, (struct pte_change){pte});
    } else if (pte & PTE_SWAP) {
        free_swap_and_cache(context, pte_pfn(pte));
    } else {
        struct folio *folio = pte_folio(kernel_of(context), pte);

        folio_remove_rmap(kernel_of(context), folio, ref.mm, folio_address(folio, ref.page, pte),
                          1);
        folio_put(context, folio);
    }
}

static bool should_zap(const struct zap *zap, pte_t pte)
{
    if (!pte || !zap->only)
        return pte;
    return !(pte & PTE_SWAP) && pte_pfn(pte) != ZERO_FRAME &&
           pte_folio(kernel_of(zap->tlb->context), pte)->mapping == zap->only;
}

/* Returns how many entries it has dealt with. */
static vpn_t do_zap_pte_range(struct zap *zap, struct pte_ref ref, vpn_t most)
{
    vpn_t count = 1;

    if (!should_zap(zap, *ref.pte))
        return count;
    if ((*ref.pte & (PTE_PRESENT | PTE_SPECIAL)) == PTE_PRESENT)
        count = zap_present_ptes(zap, ref, most);
    else
        zap_other_pte(zap, ref);
    zap->zapped += count;
    return count;
}

/* `table_start` is where the range came into this table. */
static bool pte_table_reclaim_possible(struct context *context, struct zap_details details,
                                       vpn_t table_start, vpn_t end)
{
    return details.reclaim_pt && end - table_start == context->machine->geometry.pmd_pages &&
           consult(context->machine, P_RECLAIM_PAGE_TABLES);
}

/*
 * Goes from `start` to `end` within one table, or until the gather is full. Returns where it got.
 */
static vpn_t zap_pte_range(struct mmu_gather *tlb, vpn_t start, vpn_t end, unsigned vm_flags,
                           const struct address_space *only, bool reclaims_table)
{
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    struct zap zap = {.tlb = tlb, .only = only, .has_recency = vma_has_recency(vm_flags)};

    tlb_change_page_size(tlb, false);

    struct leaf leaf = pte_offset_map_lock(context, tlb->mm, start);

    if (!leaf.table)
        return start;
    flush_tlb_batched_pending(context, tlb->mm);

    struct pte_ref ref = {tlb->mm, start, leaf.pte};

    while (ref.page < end && !zap.force_break)
        ref = pte_ref_at(ref, do_zap_pte_range(&zap, ref, end - ref.page));
    work_time(context, cost_of(context, COST_PTE_SCAN, ref.page - start) + zap.file_time);
    work_on_ptes(context, leaf.table, COST_PTE_ZAP, zap.runs, zap.zapped);
    if (zap.force_flush) {
        tlb_flush_mmu_tlbonly(tlb);
        tlb_flush_rmaps(tlb);
    }
    /* A fault may have come in while an earlier part of the range was flushed. */
    reclaims_table = reclaims_table && ref.page == end &&
                     pte_range_none(&leaf.table->entries->pte, kernel->geometry.pmd_pages);
    if (reclaims_table)
        unlink_table(&tlb->mm->root, find_pmd(kernel, tlb->mm, start));
    unlock_table(context, leaf.table);
    if (zap.force_flush)
        tlb_flush_mmu(tlb);
    if (reclaims_table)
        tlb_remove_table(
            tlb, leaf.table, LEVEL_PMD,
            guarded(context, RECLAIMED_TABLE_START) ? pmd_start(&kernel->geometry, start) : end);
    return ref.page;
}

void unmap_page_range(struct mmu_gather *tlb, vpn_t start, vpn_t end, unsigned vm_flags,
                      struct zap_details details)
{
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    IN_FUNCTION(context, UNMAP_PAGE_RANGE);

    work(context, COST_VMA_VISIT);
    for (vpn_t page = start; (page = next_populated(kernel, tlb->mm, page, end)) < end;) {
        vpn_t table_start = MAX(start, pmd_start(&kernel->geometry, page));
        vpn_t next = pmd_addr_end(&kernel->geometry, page, end);

        if (!is_huge_mapped(kernel, tlb->mm, page))
            page = zap_pte_range(tlb, page, next, vm_flags, details.only,
                                 pte_table_reclaim_possible(context, details, table_start, next));
        else if (!details.only && next - page < kernel->geometry.pmd_pages)
            split_huge_pmd(context, tlb->mm, page);
        else if (details.only || zap_huge_pmd(tlb, page))
            page = next;
    }
    tlb_end_vma(tlb, vm_flags);
}

void unmap_single_vma(struct mmu_gather *tlb, struct vma *vma, struct page_range range)
{
    bool stays = tlb->cause == CAUSE_DONTNEED;

    if (likely(!(vma->flags & VM_HUGETLB))) {
        unmap_page_range(tlb, range.start, range.end, vma->flags,
                         (struct zap_details){.reclaim_pt = stays});
        return;
    }
    /* No one may join tables that are about to be freed. */
    if (!stays)
        vma_unlink_file(kernel_of(tlb->context), vma);
    unmap_hugepage_range(tlb, vma->mapping, range);
}

static void free_tables_below(struct mmu_gather *tlb, struct page_table *table,
                              enum table_level level, vpn_t start, vpn_t end, vpn_t floor,
                              vpn_t ceiling)
{
    const struct geometry *geometry = &kernel_of(tlb->context)->geometry;
    vpn_t span = (vpn_t)1 << level_shift(geometry, level);
    union table_entry *entry = entry_at(geometry, table, level, start);

    for (vpn_t base = start & -span; base < end; base += span, entry++) {
        struct page_table *lower = entry_table(*entry);

        if (!lower)
            continue;
        if (level > LEVEL_PMD)
            free_tables_below(tlb, lower, level - 1, MAX(start, base), MIN(end, base + span), floor,
                              ceiling);
        if (base >= floor && base + span <= ceiling) {
            unlink_table(&tlb->mm->root, entry);
            tlb_remove_table(tlb, lower, level, base);
        }
    }
}

void free_pgtables(struct mmu_gather *tlb, vpn_t start, vpn_t end, vpn_t floor, vpn_t ceiling)
{
    tlb_change_page_size(tlb, false);
    free_tables_below(tlb, tlb->mm->root.pgd, LEVEL_PGD, start, end, floor, ceiling);
}
