#include "kernel/mm/folio_walk.h"

#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

void folio_walk_clear(struct folio_walk *walk, struct pte_ref first, vpn_t entries, pte_t bits)
{
    const struct kernel *kernel = kernel_of(walk->tlb->context);
    pte_t found = clear_young_dirty_ptes(kernel, first, entries, bits);
    struct pte_change change = run_change(first, entries, found);

    /* A store through an entry that is still dirty would go unnoticed. */
    walk->tlb->urgent |= (found & PTE_DIRTY) != 0;
    if (found && *first.pte & PTE_HUGE)
        tlb_flush_range(walk->tlb, LEVEL_PMD, first.page, kernel->geometry.pmd_pages, change);
    else if (found)
        tlb_flush_range(walk->tlb, LEVEL_PTE, first.page, entries, change);
}

static bool split(struct folio_walk *walk, struct folio *folio, struct page_table *table)
{
    bool done = split_mapped_folio(walk->tlb->context, folio, table);

    walk->passed_over |= !done;
    return done;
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
    struct folio *folio = *ref.pte & PTE_SPECIAL ? NULL : pte_folio(kernel, *ref.pte);

    if (folio && (folio->mapcount == 1 || walk->takes_shared)) {
        if (walk->splits_all || end - start < kernel->geometry.pmd_pages)
            return !split(walk, folio, table);
        walk->visit(walk, folio, ref, 1);
    } else if (folio) {
        walk->passed_over = true;
    }
    unlock_table(context, table);
    return true;
}

/* Returns where it stopped: at the end, or to go on after a split. */
static vpn_t walk_ptes(struct folio_walk *walk, vpn_t start, vpn_t end, bool relocks)
{
    struct context *context = walk->tlb->context;
    struct kernel *kernel = kernel_of(context);
    struct mm *mm = walk->tlb->mm;

    tlb_change_page_size(walk->tlb, false);

    struct leaf leaf = pte_offset_map_lock(context, mm, start);

    if (!leaf.table)
        return end;
    if (!relocks || guarded(context, PENDING_AFTER_SPLIT))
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

        struct folio *folio = pte_folio(kernel, *ref.pte);

        if (folio_test_large(folio))
            entries = folio_pte_batch(kernel, ref.pte, end - ref.page, 0);
        if (!walk->takes_shared && folio_maybe_mapped_shared(kernel, folio)) {
            walk->passed_over = true;
            continue;
        }
        if (folio_test_large(folio) && (walk->splits_all || entries < (vpn_t)folio_nr_pages(folio)))
            return ref.page + (split(walk, folio, leaf.table) ? 0 : entries);
        walk->visit(walk, folio, ref, entries);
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
            for (bool relocks = false; page < next; relocks = true)
                page = walk_ptes(walk, page, next, relocks);
        page = next;
        if (walk->table_done)
            walk->table_done(walk);
    }
}
