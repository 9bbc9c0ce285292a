#include "hw/page_table.h"

struct leaf walk_to_leaf(const struct geometry *geometry, struct root_table *root, vpn_t page)
{
    struct page_table *pmd_table = find_pmd_table(geometry, root, page);

    if (!pmd_table)
        return (struct leaf){NULL, NULL};

    union table_entry *pmd = entry_at(geometry, pmd_table, LEVEL_PMD, page);
    struct page_table *table = entry_table(*pmd);

    if (!table)
        return (struct leaf){NULL, &pmd->pte};
    root->last = table;
    root->last_start = page & -geometry->pmd_pages;
    root->last_pages = geometry->pmd_pages;
    return (struct leaf){table, &entry_at(geometry, table, LEVEL_PTE, page)->pte};
}
