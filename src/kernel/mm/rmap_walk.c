/* What is done to every mapping of a folio, after mm/rmap.c. */
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/mmu_context.h"
#include "kernel/tlb/tlbbatch.h"

/* One pass over the mappings of some pages, each under the lock of its table. */
struct page_vma_mapped_walk {
    struct context *context;
    struct page *page, *end;
    uint64_t number;
    struct pte_ref ref;
    struct page_table *table;
};

static struct page_vma_mapped_walk walk_pages(struct context *context, struct page *first,
                                              int pages)
{
    return (struct page_vma_mapped_walk){context, first, first + pages,
                                         .number = ++kernel_of(context)->rmap_walks};
}

static struct page_vma_mapped_walk walk_folio(struct context *context, struct page *folio)
{
    assert_rule(folio->flags & PG_LOCKED && folio->references > 0);
    return walk_pages(context, folio, folio_pages(kernel_of(context), folio));
}

static void page_vma_mapped_walk_done(struct page_vma_mapped_walk *walk)
{
    if (walk->table)
        unlock_table(walk->context, walk->table);
    if (walk->ref.mm)
        mmdrop(walk->context, walk->ref.mm);
    walk->table = NULL;
    walk->ref.mm = NULL;
}

/* The entry may have gone or moved while its lock was awaited; a moved one has a new record. */
static bool lock_mapping(struct page_vma_mapped_walk *walk, struct mm *mm, vpn_t address)
{
    struct context *context = walk->context;
    struct kernel *kernel = kernel_of(context);

    mmgrab(mm);
    walk->ref = (struct pte_ref){mm, address, NULL};
    work(context, COST_RMAP_VISIT);
    if (folio_is_large(walk->page) && (walk->table = lock_huge_pmd(context, mm, address))) {
        walk->ref.pte = &find_pmd(kernel, mm, address)->pte;
    } else {
        struct leaf leaf = pte_offset_map_lock(context, mm, address);

        walk->table = leaf.table;
        walk->ref.pte = leaf.pte;
    }
    return walk->table && pte_maps_folio(*walk->ref.pte) &&
           pte_pfn(*walk->ref.pte) == walk->page->pfn;
}

static bool page_vma_mapped_walk(struct page_vma_mapped_walk *walk)
{
    for (;;) {
        page_vma_mapped_walk_done(walk);

        const struct rmap *record;

        while (!(record = rmap_next_unvisited(walk->page, walk->number)))
            if (++walk->page == walk->end)
                return false;
        if (lock_mapping(walk, record->mm, record->address))
            return true;
    }
}

/* Clears the walk's entry, with a flush now or in the task's batch. */
static pte_t clear_mapping(const struct page_vma_mapped_walk *walk, enum flush_cause cause,
                           bool may_defer)
{
    struct context *context = walk->context;
    pte_t old;

    if (may_defer && should_defer_flush(context, walk->ref.mm)) {
        old = ptep_get_and_clear(context, walk->ref);
        set_tlb_ubc_flush_pending(context, cause, walk->ref, 1, old);
    } else {
        old = ptep_clear_flush(context, cause, walk->ref);
    }
    if (old & PTE_DIRTY)
        walk->page->folio->flags |= PG_DIRTY;
    return old;
}

static bool try_to_unmap_one(const struct page_vma_mapped_walk *walk, enum flush_cause cause)
{
    struct kernel *kernel = kernel_of(walk->context);
    struct page *page = walk->page;
    struct page *folio = page->folio;
    pte_t old = clear_mapping(walk, cause, cause == CAUSE_RECLAIM);

    if (folio->flags & PG_LAZYFREE) {
        if (folio->flags & PG_DIRTY || !folio_held_only_once(folio)) {
            folio->flags &= ~PG_LAZYFREE;
            set_pte_at(walk->context, walk->ref, old);
            return false;
        }
    } else if (folio->flags & PG_ANON) {
        swap_duplicate(kernel, page->swap);
        *walk->ref.pte =
            make_pte(page->swap, PTE_SWAP | (page->flags & PG_EXCLUSIVE ? PTE_SWAP_EXCLUSIVE : 0));
        page->flags &= ~PG_EXCLUSIVE;
    }
    rmap_remove(kernel, page, walk->ref.mm, walk->ref.page);
    folio->references--;
    return true;
}

void try_to_unmap(struct context *context, struct page *folio, enum flush_cause cause)
{
    IN_FUNCTION(context, TRY_TO_UNMAP);
    struct page_vma_mapped_walk walk = walk_folio(context, folio);

    while (page_vma_mapped_walk(&walk)) {
        if (*walk.ref.pte & PTE_HUGE)
            split_huge_pmd_locked(context, walk.ref.mm, walk.ref.page, false);
        else if (!try_to_unmap_one(&walk, cause) || !folio->mapcount)
            break;
    }
    page_vma_mapped_walk_done(&walk);
}

void try_to_migrate(struct context *context, struct page *folio, enum flush_cause cause,
                    bool may_defer)
{
    IN_FUNCTION(context, TRY_TO_UNMAP);
    struct page_vma_mapped_walk walk = walk_folio(context, folio);

    while (page_vma_mapped_walk(&walk)) {
        if (*walk.ref.pte & PTE_HUGE) {
            split_huge_pmd_locked(context, walk.ref.mm, walk.ref.page, true);
        } else if (*walk.ref.pte & PTE_PRESENT) {
            pte_t old = clear_mapping(&walk, cause, may_defer);

            *walk.ref.pte = pte_mkmigrating(old);
        }
    }
}

void remove_migration_ptes(struct context *context, struct page *page, struct page *target)
{
    struct kernel *kernel = kernel_of(context);
    struct page_vma_mapped_walk walk = walk_pages(context, page, 1);

    while (page_vma_mapped_walk(&walk)) {
        pte_t pte = pte_mkpresent(*walk.ref.pte);

        if (!(*walk.ref.pte & PTE_MIGRATING))
            continue;
        if (!consult(context->machine, P_MIGRATION_KEEPS_BITS))
            pte &= ~(pte_t)(PTE_YOUNG | PTE_DIRTY);
        if (target != page) {
            rmap_remove(kernel, page, walk.ref.mm, walk.ref.page);
            page->folio->references--;
        }
        if (!target) {
            pte &= ~(pte_t)(PTE_WRITE | PTE_DIRTY);
            *walk.ref.pte = pte_with_pfn(pte | PTE_SPECIAL | PTE_YOUNG, ZERO_FRAME);
            continue;
        }
        if (target != page) {
            rmap_add(kernel, target, walk.ref.mm, walk.ref.page);
            folio_get(target);
            target->flags &= page->flags | ~PG_EXCLUSIVE;
        }
        set_pte_at(context, walk.ref, pte_with_pfn(pte, target->pfn));
        update_mmu_cache(context, walk.ref.page);
    }
}

int folio_referenced(struct context *context, struct page *folio)
{
    struct page_vma_mapped_walk walk = walk_folio(context, folio);
    int referenced = 0;

    while (page_vma_mapped_walk(&walk)) {
        if (*walk.ref.pte & PTE_YOUNG) {
            clear_young_dirty(walk.ref, PTE_YOUNG);
            referenced++;
            flush_tlb(context, &(struct tlb_flush){FLUSH_YOUNG, CAUSE_AGING, walk.ref.mm,
                                                   walk.ref.page, .end = walk.ref.page + 1});
        }
    }
    return referenced;
}

void folio_mkclean(struct context *context, struct page *folio)
{
    struct page_vma_mapped_walk walk = walk_folio(context, folio);

    while (page_vma_mapped_walk(&walk)) {
        if (*walk.ref.pte & (PTE_WRITE | PTE_DIRTY)) {
            pte_t old = clear_mapping(&walk, CAUSE_WRITEBACK, false);

            *walk.ref.pte = old & ~(pte_t)(PTE_WRITE | PTE_DIRTY);
        }
    }
}
