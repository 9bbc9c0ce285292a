/* Splitting a huge mapping into PTEs, and a large folio into pages. */
#include "kernel/arch/contpte.h"
#include "kernel/mm/filemap.h"
#include "kernel/mm/frames.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/large_pages.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

void split_huge_pmd_locked(struct context *context, struct mm *mm, vpn_t page, bool freeze)
{
    struct kernel *kernel = kernel_of(context);
    vpn_t start = pmd_start(&kernel->geometry, page);
    vpn_t pages = kernel->geometry.pmd_pages;
    union table_entry *pmd = find_pmd(kernel, mm, start);
    pte_t pte = pmd->pte & ~(pte_t)PTE_HUGE;

    note_large_page(kernel, start, 0);
    /* No TLB may hold the huge entry beside the small ones. */
    count(context, N_THP_SPLIT_PMD);
    pmd->pte &= ~(pte_t)PTE_VALID;
    flush_pmd_tlb_range(context, CAUSE_SPLIT, mm, start);
    work_many(context, COST_PTE_COPY, pages);

    struct page_table *table = table_alloc(kernel, LEVEL_PTE);
    struct pte_ref first = {mm, start, pte_in(kernel, table, start)};

    if (pte & PTE_SPECIAL) {
        for (vpn_t i = 0; i < pages; i++)
            first.pte[i] = pte | PTE_YOUNG;
    } else {
        struct folio *folio = pte_folio(kernel, pte);

        if (pte & PTE_DIRTY)
            folio_mark_dirty(folio);
        if (!freeze && !behaves(kernel, PMD_SPLIT_KEEPS_DIRTY))
            pte &= ~(pte_t)PTE_DIRTY;
        set_pages_anon_exclusive(kernel, folio->pfn, pages,
                                 page_anon_exclusive(kernel, folio->pfn));
        folio_ref_add(folio, (int)pages - 1);
        folio_add_rmap(kernel, folio, mm, start, (int)pages - 1);
        contpte_set_ptes(kernel, first, freeze ? pte_mkmigrating(pte) : pte, pages);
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

/* Takes every place off a folio's reverse map, the most recent first. */
static GArray *take_places(struct kernel *kernel, struct folio *folio)
{
    GArray *places = g_array_new(false, false, sizeof(struct rmap));
    uint64_t walk = ++kernel->rmap_walks;

    for (const struct rmap *place; (place = rmap_next_unvisited(folio, walk));) {
        g_array_append_val(places, *place);
        folio_remove_rmap(kernel, folio, place->mm, place->address, place->entries);
    }
    return places;
}

/* Each page ends up locked, with one reference beside those of its mappings and its cache. */
static void divide_folio(struct kernel *kernel, struct folio *folio, struct folio_queue *isolated)
{
    const unsigned inherited = ~(PG_WAITERS | PG_LRU | PG_RECLAIM);
    int pages = folio_nr_pages(folio);

    g_autoptr(GArray) places = take_places(kernel, folio);

    frames_split(kernel, folio);

    for (int i = 0; i < pages; i++) {
        struct folio *page = pfn_folio(kernel, folio->pfn + i);

        page->references = folio->flags & PG_SWAPCACHE || folio->mapping ? 2 : 1;
        for (guint each = places->len; each-- > 0;) {
            const struct rmap *place = &g_array_index(places, struct rmap, each);

            if (rmap_maps_page(kernel, folio, place, i)) {
                folio_get(page);
                folio_add_rmap(kernel, page, place->mm, place->address + i, 1);
            }
        }
        if (page == folio)
            continue;
        page->flags = folio->flags & inherited;
        page->lruvec = folio->lruvec;
        page->migration = folio->migration;
        page->last_pid = folio->last_pid;
        page->last_node = folio->last_node;
        page->mapping = folio->mapping;
        page->index = folio->index + i;
        page->rmap_lock = folio->rmap_lock;
        if (page->mapping)
            mapping_slot(kernel, page->mapping, page->index)->folio = page;
        page->swap = folio->swap + i;
        if (page->flags & PG_SWAPCACHE)
            swap_slot(kernel, page->swap)->folio = page;
        if (isolated)
            push_folio(isolated, page);
        else
            lru_add_split_folio(folio, page);
    }
}

/* Maps the pages of a divided folio again, and lets go of all but the first. */
static void remap_pages(struct context *context, pfn_t first, int pages, bool are_isolated)
{
    struct kernel *kernel = kernel_of(context);

    for (pfn_t pfn = first; pfn < first + pages; pfn++) {
        bool unused = !*page_has_data(kernel, pfn) && behaves(kernel, SPLIT_DROPS_ZERO_PAGES);

        remove_migration_ptes(context, pfn_folio(kernel, pfn),
                              unused ? NULL : pfn_folio(kernel, pfn));
    }
    for (pfn_t pfn = first + 1; pfn < first + pages; pfn++) {
        folio_unlock(context, pfn_folio(kernel, pfn));
        if (!are_isolated)
            folio_put(context, pfn_folio(kernel, pfn));
    }
}

bool split_folio(struct context *context, struct folio *folio, struct folio_queue *isolated)
{
    struct kernel *kernel = kernel_of(context);
    int pages = folio_nr_pages(folio);

    /* The buffers of a file's dirty folio cannot be divided. */
    if (!folio_held_only_once(folio) || folio_under_io(context, folio) ||
        (folio->mapping && folio->flags & PG_DIRTY))
        return false;
    /* Faults will map the pages of a file again. */
    if (folio->mapping)
        try_to_unmap(context, folio, CAUSE_SPLIT);
    else
        try_to_migrate(context, folio, CAUSE_SPLIT, behaves(kernel, SPLIT_BATCHES_FLUSH));
    try_to_unmap_flush(context, N_BATCH_FLUSH_END);

    bool divides = folio_held_only_once(folio);

    if (divides) {
        divide_folio(kernel, folio, isolated);
        remap_pages(context, folio->pfn, pages, isolated);
    } else {
        remove_migration_ptes(context, folio, folio);
    }
    pay_for_frees(context);
    return divides;
}

bool split_mapped_folio(struct context *context, struct folio *folio, struct page_table *locked)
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
