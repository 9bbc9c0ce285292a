#include "kernel/mm/pgtable.h"

#include "hw/mmu.h"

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

struct page_table *table_alloc(struct kernel *kernel, enum table_level level)
{
    size_t entries = MAX(level == LEVEL_PTE ? kernel->geometry.pmd_pages : 0, TABLE_ENTRIES);
    struct slab *slab = entries > TABLE_ENTRIES ? &kernel->large_table_slab : &kernel->table_slab;
    struct ptdesc *ptdesc =
        slab_get(slab, &kernel->machine->arena,
                 sizeof(*ptdesc) + sizeof(struct page_table) + entries * sizeof(union table_entry));

    struct page_table *table = ptdesc_table(ptdesc);

    ptdesc->slab = slab;
    table->node = -1;
    list_init(&table->watches);
    return table;
}

void table_free(struct context *context, uint32_t space, struct page_table *table)
{
    struct ptdesc *ptdesc = table_ptdesc(table);

    /* A truncation may have found the table just before it was unlinked. */
    if (ptdesc->lock.holder) {
        lock_table(context, table);
        unlock_table(context, table);
    }
    mmu_table_freed(context, table, space);
    slab_put(ptdesc->slab, ptdesc);
}

static void populate(struct kernel *kernel, union table_entry *entry, enum table_level level,
                     int *added)
{
    if (!entry->pte) {
        entry->table = table_alloc(kernel, level);
        ++*added;
    }
}

static union table_entry *pmd_populate(struct kernel *kernel, struct mm *mm, vpn_t page, int *added)
{
    union table_entry *entry = entry_at(&kernel->geometry, mm->root.pgd, LEVEL_PGD, page);

    for (enum table_level level = LEVEL_PUD; level >= LEVEL_PMD; level--) {
        populate(kernel, entry, level, added);
        entry = entry_at(&kernel->geometry, entry->table, level, page);
    }
    return entry;
}

void pte_populate(struct kernel *kernel, struct mm *mm, vpn_t page, int *added)
{
    populate(kernel, pmd_populate(kernel, mm, page, added), LEVEL_PTE, added);
}

static void pay_for_tables(struct context *context, int added)
{
    if (added) {
        check_room_for_pages(context->machine, 0);
        work_many(context, COST_TABLE_ALLOC, (uint64_t)added);
    }
}

union table_entry *pud_alloc(struct context *context, struct mm *mm, vpn_t page)
{
    const struct geometry *geometry = &context->machine->geometry;
    union table_entry *pgd = entry_at(geometry, mm->root.pgd, LEVEL_PGD, page);
    int added = 0;

    populate(kernel_of(context), pgd, LEVEL_PUD, &added);
    pay_for_tables(context, added);
    return entry_at(geometry, pgd->table, LEVEL_PUD, page);
}

union table_entry *pmd_alloc(struct context *context, struct mm *mm, vpn_t page)
{
    int added = 0;
    union table_entry *pmd = pmd_populate(kernel_of(context), mm, page, &added);

    pay_for_tables(context, added);
    return pmd;
}

static void populate_like(struct kernel *kernel, struct page_table *copy, struct page_table *source,
                          enum table_level level, vpn_t start, vpn_t end, int *added)
{
    vpn_t span = (vpn_t)1 << level_shift(&kernel->geometry, level);

    for (vpn_t base = start & -span; level > LEVEL_PMD && base < end; base += span) {
        struct page_table *lower = entry_at(&kernel->geometry, source, level, base)->table;
        union table_entry *entry = entry_at(&kernel->geometry, copy, level, base);

        if (!lower)
            continue;
        populate(kernel, entry, level - 1, added);
        populate_like(kernel, entry->table, lower, level - 1, MAX(start, base),
                      MIN(end, base + span), added);
    }
}

void copy_upper_tables(struct context *context, struct mm *child, const struct vma *vma)
{
    int added = 0;

    populate_like(kernel_of(context), child->root.pgd, vma->mm->root.pgd, LEVEL_PGD, vma->start,
                  vma->end, &added);
    pay_for_tables(context, added);
}

void pte_alloc_missing(struct context *context, struct mm *mm, vpn_t page)
{
    int added = 0;

    pte_populate(kernel_of(context), mm, page, &added);
    pay_for_tables(context, added);
}

PER_PAGE struct leaf pte_offset_map_lock(struct context *context, struct mm *mm, vpn_t page)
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
