#include "kernel/mm/page_vma_mapped.h"

#include "kernel/tlb/mmu_context.h"

static void unlock_entry(struct page_vma_mapped_walk *walk)
{
    if (walk->table)
        unlock_table(walk->context, walk->table);
    walk->table = NULL;
}

static void leave_place(struct page_vma_mapped_walk *walk)
{
    unlock_entry(walk);
    if (walk->place.mm)
        mmdrop(walk->context, walk->place.mm);
    walk->place.mm = NULL;
}

void page_vma_mapped_walk_done(struct page_vma_mapped_walk *walk)
{
    leave_place(walk);
    if (walk->lock)
        rmap_unlock_read(walk->context, g_steal_pointer(&walk->lock));
}

static bool next_place(struct page_vma_mapped_walk *walk)
{
    leave_place(walk);

    const struct rmap *place = rmap_next_unvisited(walk->folio, walk->number);

    if (!place) {
        page_vma_mapped_walk_done(walk);
        return false;
    }
    walk->place.mm = place->mm;
    walk->place.address = place->address;
    walk->places++;
    walk->next_index = 0;
    mmgrab(place->mm);
    return true;
}

/* The entry may have gone or moved while its lock was awaited; a moved one has a new place. */
static bool lock_entry(struct page_vma_mapped_walk *walk, vpn_t index)
{
    struct context *context = walk->context;
    struct pte_ref *ref = &walk->ref;

    *ref = (struct pte_ref){walk->place.mm, walk->place.address + index, NULL};
    work(context, index && walk->only_ages ? COST_PTE_PROTECT : COST_RMAP_VISIT);
    if (folio_test_large(walk->folio) &&
        (walk->table = lock_huge_pmd(context, ref->mm, ref->page))) {
        ref->pte = &find_pmd(kernel_of(context), ref->mm, ref->page)->pte;
        walk->next_index = folio_nr_pages(walk->folio);
    } else {
        struct leaf leaf = pte_offset_map_lock(context, ref->mm, ref->page);

        walk->table = leaf.table;
        ref->pte = leaf.pte;
    }
    return walk->table && pte_maps_folio(*ref->pte) &&
           pte_pfn(*ref->pte) == walk->folio->pfn + index;
}

static bool may_be_in_zap(const struct page_vma_mapped_walk *walk, vpn_t index)
{
    struct mm *mm = walk->place.mm;
    const struct page_table *table =
        mm->open_gathers && !(walk->folio->flags & PG_ANON)
            ? find_pte_table(kernel_of(walk->context), mm, walk->place.address + index)
            : NULL;

    return table && table->changing;
}

PER_PAGE bool page_vma_mapped_walk(struct page_vma_mapped_walk *walk)
{
    const struct folio *folio = walk->folio;

    for (;;) {
        unlock_entry(walk);
        if ((!walk->place.mm || walk->next_index == (vpn_t)folio_nr_pages(folio)) &&
            !next_place(walk))
            return false;

        vpn_t index = walk->next_index++;

        /* The lock is taken even if the entry is gone, to wait for a zap's flush. */
        if (folio_test_large(folio) && !may_be_in_zap(walk, index) &&
            !rmap_maps_page(kernel_of(walk->context), folio, &walk->place, index))
            continue;
        if (lock_entry(walk, index))
            return true;
    }
}

vpn_t page_vma_mapped_take_run(struct page_vma_mapped_walk *walk, enum param batches,
                               pte_t respected)
{
    const struct kernel *kernel = kernel_of(walk->context);

    if (!folio_test_large(walk->folio) || *walk->ref.pte & PTE_HUGE ||
        !consult(kernel->machine, batches))
        return 1;

    vpn_t left = pmd_addr_end(&kernel->geometry, walk->ref.page, UINT64_MAX) - walk->ref.page;
    vpn_t run = folio_pte_batch(kernel, walk->ref.pte, left, respected);

    walk->next_index += run - 1;
    return run;
}
