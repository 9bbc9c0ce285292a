#include "kernel/mm/pgtable.h"

#include "hw/mmu.h"
#include "kernel/mm/folio.h"

vpn_t next_populated(const struct kernel *kernel, const struct mm *mm, vpn_t page, vpn_t end)
{
    const struct geometry *geometry = &kernel->geometry;

    while (page < end) {
        struct page_table *table = mm->root.pgd;
        enum table_level level = LEVEL_PGD;

        while (level > LEVEL_PMD && entry_at(geometry, table, level, page)->pte)
            table = entry_at(geometry, table, level--, page)->table;
        if (entry_at(geometry, table, level, page)->pte)
            return page;
        page = (page | (((vpn_t)1 << level_shift(geometry, level)) - 1)) + 1;
    }
    return end;
}

struct page_table *table_alloc(struct kernel *kernel)
{
    return &kernel_new(kernel, table_slab, struct ptdesc)->table;
}

void table_free(struct context *context, const struct mm *mm, struct page_table *table)
{
    struct ptdesc *ptdesc = container_of(table, struct ptdesc, table);

    /* A truncation may have found the table just before it was unlinked. */
    if (ptdesc->lock.holder) {
        lock_table(context, table);
        unlock_table(context, table);
    }
    mmu_table_freed(context, table, mm->space);
    slab_put(&kernel_of(context)->table_slab, ptdesc);
}

static void populate(struct kernel *kernel, union table_entry *entry, int *added)
{
    if (!entry->pte) {
        entry->table = table_alloc(kernel);
        ++*added;
    }
}

static union table_entry *pmd_populate(struct kernel *kernel, struct mm *mm, vpn_t page, int *added)
{
    union table_entry *entry = entry_at(&kernel->geometry, mm->root.pgd, LEVEL_PGD, page);

    for (enum table_level level = LEVEL_PUD; level >= LEVEL_PMD; level--) {
        populate(kernel, entry, added);
        entry = entry_at(&kernel->geometry, entry->table, level, page);
    }
    return entry;
}

void pte_populate(struct kernel *kernel, struct mm *mm, vpn_t page, int *added)
{
    populate(kernel, pmd_populate(kernel, mm, page, added), added);
}

static void pay_for_tables(struct context *context, int added)
{
    if (added) {
        check_room_for_pages(context->machine, 0);
        work_many(context, COST_TABLE_ALLOC, (uint64_t)added);
    }
}

union table_entry *pmd_alloc(struct context *context, struct mm *mm, vpn_t page)
{
    int added = 0;
    union table_entry *pmd = pmd_populate(kernel_of(context), mm, page, &added);

    pay_for_tables(context, added);
    return pmd;
}

void pte_alloc_missing(struct context *context, struct mm *mm, vpn_t page)
{
    int added = 0;

    pte_populate(kernel_of(context), mm, page, &added);
    pay_for_tables(context, added);
}

struct leaf pte_offset_map_lock(struct context *context, struct mm *mm, vpn_t page)
{
    const struct kernel *kernel = kernel_of(context);
    struct leaf leaf;

    while ((leaf = find_leaf(&kernel->geometry, &mm->root, page)).table) {
        lock_table(context, leaf.table);
        if (find_pte_table(kernel, mm, page) == leaf.table)
            return leaf;
        unlock_table(context, leaf.table);
    }
    return (struct leaf){NULL, NULL};
}

struct page_table *lock_huge_pmd(struct context *context, const struct mm *mm, vpn_t page)
{
    const struct kernel *kernel = kernel_of(context);

    while (is_huge_mapped(kernel, mm, page)) {
        struct page_table *table = find_pmd_table(&kernel->geometry, &mm->root, page);

        lock_table(context, table);
        if (find_pmd_table(&kernel->geometry, &mm->root, page) == table &&
            is_huge_mapped(kernel, mm, page))
            return table;
        unlock_table(context, table);
    }
    return NULL;
}

pte_t ptep_clear_flush(struct context *context, enum flush_cause cause, struct pte_ref ref)
{
    IN_FUNCTION(context, PTEP_CLEAR_FLUSH);
    pte_t pte = ptep_get_and_clear(context, ref);

    if (pte_accessible(kernel_of(context), ref.mm, pte))
        flush_tlb_page(context, cause, ref.mm, ref.page);
    return pte;
}

vpn_t folio_pte_batch(const struct kernel *kernel, const pte_t *first, vpn_t most, pte_t ignored)
{
    vpn_t folio_left =
        kernel->geometry.pmd_pages - (pte_pfn(*first) & (kernel->geometry.pmd_pages - 1));
    vpn_t count = 1;

    ignored |= PTE_WRITE | PTE_YOUNG;
    while (kernel->version.batches_ptes && count < MIN(most, folio_left) &&
           (first[count] | ignored) == (*first | ignored) + (count << PTE_NUMBER_SHIFT))
        count++;
    return count;
}
