#include "kernel/mm/folio_walk.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

void folio_walk_clear(struct folio_walk *walk, vpn_t page, pte_t *first, vpn_t entries, pte_t bits)
{
    pte_t found = 0;

    for (vpn_t i = 0; i < entries; i++) {
        found |= first[i];
        clear_young_dirty((struct pte_ref){walk->tlb->mm, page + i, first + i}, bits);
    }
    if (!(found & bits))
        return;
    /* A store through an entry that is still dirty would go unnoticed. */
    walk->tlb->urgent |= (found & bits & PTE_DIRTY) != 0;
    if (found & PTE_HUGE)
        tlb_flush_range(walk->tlb, LEVEL_PMD, page,
                        walk->tlb->context->machine->geometry.pmd_pages);
    else
        tlb_flush_range(walk->tlb, LEVEL_PTE, page, entries);
}

/* Returns false if the range must be walked as PTEs. */
static bool walk_huge_pmd(struct folio_walk *walk, vpn_t start, vpn_t end)
{
    struct context *context = walk->tlb->context;
    struct kernel *kernel = kernel_of(context);
    struct mm *mm = walk->tlb->mm;

    if (!is_huge_mapped(kernel, mm, start))
        return false;
    tlb_change_page_size(walk->tlb, true);

    struct page_table *table = lock_huge_pmd(context, mm, start);

    if (!table)
        return false;

    struct pte_ref ref = {mm, start, &find_pmd(kernel, mm, start)->pte};
    struct page *folio = pte_page(kernel, *ref.pte);

    if (!(*ref.pte & PTE_SPECIAL) && (folio->mapcount == 1 || walk->takes_shared)) {
        if (walk->splits_all || end - start < kernel->geometry.pmd_pages)
            return !split_mapped_folio(context, folio, table);
        walk->visit(walk, folio, ref.page, ref.pte, 1);
    }
    unlock_table(context, table);
    return true;
}

static bool is_mapped_once(const struct kernel *kernel, const struct page *page)
{
    return page_mapcount(page) <= 1 &&
           (!folio_is_large(page->folio) ||
            (page->folio->mapcount <= folio_pages(kernel, page->folio) &&
             page_mapcount(page->folio) <= 1));
}

/* Returns where it stopped: at the end, or to go on after a split. */
static vpn_t walk_ptes(struct folio_walk *walk, vpn_t start, vpn_t end)
{
    struct context *context = walk->tlb->context;
    struct kernel *kernel = kernel_of(context);
    struct mm *mm = walk->tlb->mm;

    tlb_change_page_size(walk->tlb, false);

    struct leaf leaf = pte_offset_map_lock(context, mm, start);

    if (!leaf.table)
        return end;
    flush_tlb_batched_pending(context, mm);
    work_many(context, COST_PTE_SCAN, end - start);

    struct pte_ref ref = {mm, start, leaf.pte};

    for (vpn_t entries; ref.page < end; ref = pte_ref_at(ref, entries)) {
        entries = 1;
        if (*ref.pte & PTE_SWAP && walk->drops_swapped) {
            free_swap_and_cache(context, pte_pfn(*ref.pte));
            *ref.pte = 0;
        }
        if ((*ref.pte & (PTE_PRESENT | PTE_SPECIAL)) != PTE_PRESENT)
            continue;

        struct page *page = pte_page(kernel, *ref.pte);
        struct page *folio = page->folio;

        if (!is_mapped_once(kernel, page) && !walk->takes_shared)
            continue;
        if (folio_is_large(folio))
            entries = folio_pte_batch(kernel, ref.pte, end - ref.page, PTE_DIRTY);
        if (folio_is_large(folio) && (walk->splits_all || entries < kernel->geometry.pmd_pages))
            return ref.page + (split_mapped_folio(context, folio, leaf.table) ? 0 : entries);
        walk->visit(walk, folio, ref.page, ref.pte, entries);
    }
    unlock_table(context, leaf.table);
    return end;
}

void walk_folios(struct folio_walk *walk, vpn_t start, vpn_t end)
{
    struct context *context = walk->tlb->context;
    const struct kernel *kernel = kernel_of(context);

    work(context, COST_VMA_VISIT);
    for (vpn_t page = start; (page = next_populated(kernel, walk->tlb->mm, page, end)) < end;) {
        vpn_t next = pmd_addr_end(&kernel->geometry, page, end);

        if (!walk_huge_pmd(walk, page, next))
            while (page < next)
                page = walk_ptes(walk, page, next);
        page = next;
        if (walk->table_done)
            walk->table_done(walk);
    }
}
