/* Splitting a huge mapping into PTEs, and a large folio into pages. */
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/tlb/tlbbatch.h"

/* One mapping of the folio becomes one for each page. */
static void split_rmap(struct kernel *kernel, struct page *folio, struct mm *mm, vpn_t start)
{
    int pages = folio_pages(kernel, folio);
    uint16_t exclusive = folio->flags & PG_EXCLUSIVE;

    rmap_remove(kernel, folio, mm, start);
    folio->references += pages - 1;
    for (int i = 0; i < pages; i++) {
        folio[i].flags = (uint16_t)((folio[i].flags & ~PG_EXCLUSIVE) | exclusive);
        rmap_add(kernel, &folio[i], mm, start + (vpn_t)i);
    }
}

void split_huge_pmd_locked(struct context *context, struct mm *mm, vpn_t page, bool freeze)
{
    struct kernel *kernel = kernel_of(context);
    vpn_t start = pmd_start(&kernel->geometry, page);
    vpn_t pages = kernel->geometry.pmd_pages;
    union table_entry *pmd = find_pmd(kernel, mm, start);
    pte_t pte = pmd->pte & ~(pte_t)PTE_HUGE;

    /* No TLB may hold the huge entry beside the small ones. */
    count(context, N_THP_SPLIT_PMD);
    pmd->pte &= ~(pte_t)PTE_VALID;
    flush_pmd_tlb_range(context, CAUSE_SPLIT, mm, start);
    work_many(context, COST_PTE_COPY, pages);

    struct page_table *table = table_alloc(kernel);
    struct pte_ref first = {mm, start, pte_in(kernel, table, start)};

    if (pte & PTE_SPECIAL) {
        for (vpn_t i = 0; i < pages; i++)
            first.pte[i] = pte | PTE_YOUNG;
    } else {
        struct page *folio = pte_page(kernel, pte);

        if (pte & PTE_DIRTY)
            folio->flags |= PG_DIRTY;
        if (!freeze && !kernel->version.pmd_split_keeps_dirty)
            pte &= ~(pte_t)PTE_DIRTY;
        split_rmap(kernel, folio, mm, start);
        set_ptes(kernel, first, freeze ? pte_mkmigrating(pte) : pte, pages);
    }
    pmd->table = table;
}

void split_huge_pmd(struct context *context, struct mm *mm, vpn_t page)
{
    struct page_table *table = lock_huge_pmd(context, mm, page);

    if (table) {
        split_huge_pmd_locked(context, mm, page, false);
        unlock_table(context, table);
    }
}

/* Each page ends up locked, with one reference beside those of its mappings and its cache. */
static void divide_folio(struct kernel *kernel, struct page *folio, struct folio_queue *isolated)
{
    const int inherited =
        PG_ANON | PG_DIRTY | PG_LOCKED | PG_REFERENCED | PG_SWAPCACHE | PG_LAZYFREE;
    int pages = folio_pages(kernel, folio);

    folio->flags &= ~PG_LARGE;
    for (struct page *page = folio; page < folio + pages; page++) {
        page->mapcount = page_mapcount(page);
        page->references = page->mapcount + 1 + !!(folio->flags & PG_SWAPCACHE);
        if (page == folio)
            continue;
        page->folio = page;
        page->flags |= folio->flags & inherited;
        page->node = folio->node;
        page->mapping = NULL;
        page->written_at = 0;
        if (isolated)
            push_folio(isolated, page);
        else
            lru_link(kernel, page, LRU_INACTIVE);
    }
}

bool split_folio(struct context *context, struct page *folio, struct folio_queue *isolated)
{
    struct kernel *kernel = kernel_of(context);
    int pages = folio_pages(kernel, folio);

    if (!folio_held_only_once(folio) || now(context) < folio->written_at)
        return false;
    try_to_migrate(context, folio, CAUSE_SPLIT, kernel->version.split_batches_flush);
    try_to_unmap_flush(context, N_BATCH_FLUSH_END);

    bool divided = folio_held_only_once(folio);

    if (divided)
        divide_folio(kernel, folio, isolated);
    for (struct page *page = folio; page < folio + pages; page++) {
        bool unused =
            divided && kernel->version.split_drops_zero_pages && !*page_has_data(kernel, page);

        remove_migration_ptes(context, page, unused ? NULL : page);
    }
    for (struct page *page = folio + 1; divided && page < folio + pages; page++) {
        folio_unlock(context, page);
        if (!isolated)
            folio_put(context, page);
    }
    pay_for_frees(context);
    return divided;
}

bool split_mapped_folio(struct context *context, struct page *folio, struct page_table *locked)
{
    bool available = folio_trylock(folio);

    folio->references += available;
    unlock_table(context, locked);
    if (!available)
        return false;

    bool divided = split_folio(context, folio, NULL);

    folio_unlock_put(context, folio);
    return divided;
}
