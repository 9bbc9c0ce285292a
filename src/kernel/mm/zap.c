#include "kernel/mm/zap.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

struct zap {
    struct mmu_gather *tlb;
    const struct address_space *only;
    uint64_t zapped;
    bool force_flush, force_break;
};

/* Returns how many entries it took: in 6.12, all that map one large folio alike. */
static inline vpn_t zap_present_ptes(struct zap *zap, struct pte_ref ref, vpn_t most)
{
    struct context *context = zap->tlb->context;
    struct kernel *kernel = kernel_of(context);
    struct page *page = pte_page(kernel, *ref.pte);
    struct page *folio = page->folio;
    bool delays_rmap = false;
    vpn_t count = 1;

    if (folio_is_large(folio)) {
        count = folio_pte_batch(kernel, ref.pte, most, PTE_DIRTY);
        contpte_unfold_partial(context, ref, count);
    } else if (*ref.pte & PTE_DIRTY && !(folio->flags & PG_ANON)) {
        /* Writeback must find this mapping, and wait for its lock, until no TLB can store to it. */
        folio->flags |= PG_DIRTY;
        delays_rmap = guarded(context, ZAP_DIRTY_LOCKED);
        zap->force_flush |= delays_rmap;
    }
    for (vpn_t i = 0; i < count; i++) {
        ref.pte[i] = 0;
        if (!delays_rmap)
            rmap_remove(kernel, &page[i], ref.mm, ref.page + i);
    }
    tlb_flush_range(zap->tlb, LEVEL_PTE, ref.page, count);
    if (tlb_remove_pages(zap->tlb,
                         (struct gathered){page, NULL, ref.page, (int)count, delays_rmap}))
        zap->force_flush = zap->force_break = true;
    return count;
}

static inline vpn_t zap_entries(struct zap *zap, struct pte_ref ref, vpn_t most)
{
    struct context *context = zap->tlb->context;
    struct kernel *kernel = kernel_of(context);
    pte_t pte = *ref.pte;

    if (zap->only && (pte & PTE_SWAP || pte_page(kernel, pte)->mapping != zap->only))
        return 1;
    if ((pte & (PTE_PRESENT | PTE_SPECIAL)) == PTE_PRESENT) {
        vpn_t count = zap_present_ptes(zap, ref, most);

        zap->zapped += count;
        return count;
    }
    *ref.pte = 0;
    zap->zapped++;
    if (pte & PTE_PRESENT) {
        tlb_flush_range(zap->tlb, LEVEL_PTE, ref.page, 1);
    } else if (pte & PTE_SWAP) {
        free_swap_and_cache(context, pte_pfn(pte));
    } else {
        rmap_remove(kernel, pte_page(kernel, pte), ref.mm, ref.page);
        folio_put(context, pte_page(kernel, pte)->folio);
    }
    return 1;
}

/* Returns where to go on. */
static vpn_t zap_pte_range(struct mmu_gather *tlb, vpn_t start, vpn_t end,
                           const struct address_space *only)
{
    struct context *context = tlb->context;
    struct zap zap = {.tlb = tlb, .only = only};

    tlb_change_page_size(tlb, false);

    struct leaf leaf = pte_offset_map_lock(context, tlb->mm, start);

    if (!leaf.table)
        return start;
    flush_tlb_batched_pending(context, tlb->mm);

    struct pte_ref ref = {tlb->mm, start, leaf.pte};

    while (ref.page < end && !zap.force_break)
        ref = pte_ref_at(ref, *ref.pte ? zap_entries(&zap, ref, end - ref.page) : 1);
    spend_many(context, COST_PTE_SCAN, ref.page - start);
    work_many(context, COST_PTE_ZAP, zap.zapped);
    if (zap.force_flush) {
        tlb_flush_mmu_tlbonly(tlb);
        tlb_flush_rmaps(tlb);
    }
    unlock_table(context, leaf.table);
    if (zap.force_flush)
        tlb_flush_mmu(tlb);
    return ref.page;
}

void unmap_page_range(struct mmu_gather *tlb, vpn_t start, vpn_t end, unsigned vm_flags,
                      const struct address_space *only)
{
    struct context *context = tlb->context;
    const struct kernel *kernel = kernel_of(context);
    IN_FUNCTION(context, UNMAP_PAGE_RANGE);

    work(context, COST_VMA_VISIT);
    for (vpn_t page = start; (page = next_populated(kernel, tlb->mm, page, end)) < end;) {
        vpn_t next = pmd_addr_end(&kernel->geometry, page, end);

        if (!is_huge_mapped(kernel, tlb->mm, page))
            page = zap_pte_range(tlb, page, next, only);
        else if (!only && next - page < kernel->geometry.pmd_pages)
            split_huge_pmd(context, tlb->mm, page);
        else if (only || zap_huge_pmd(tlb, page))
            page = next;
    }
    tlb_end_vma(tlb, vm_flags);
}

static void free_tables_below(struct mmu_gather *tlb, struct page_table *table,
                              enum table_level level, vpn_t start, vpn_t end, vpn_t floor,
                              vpn_t ceiling)
{
    const struct geometry *geometry = &kernel_of(tlb->context)->geometry;
    vpn_t span = (vpn_t)1 << level_shift(geometry, level);

    for (vpn_t base = start & -span; base < end; base += span) {
        union table_entry *entry = entry_at(geometry, table, level, base);
        struct page_table *lower = entry_table(*entry);

        if (lower && level > LEVEL_PMD)
            free_tables_below(tlb, lower, level - 1, MAX(start, base), MIN(end, base + span), floor,
                              ceiling);
        if (lower && base >= floor && base + span <= ceiling) {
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
