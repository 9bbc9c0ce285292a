#include "hw/page_table.h"

struct geometry geometry_of(const struct settings *settings)
{
    int page_shift = __builtin_ctzll((uint64_t)settings->value[P_PAGE_SIZE]);
    int huge_shift = __builtin_ctzll((uint64_t)settings_huge_page_size(settings));
    /* An arm64 block is 64 KiB of the smallest pages, and 2 MiB of larger ones. */
    int block_shift = page_shift == 12 ? 16 : 21;

    return (struct geometry){page_shift, huge_shift - page_shift,
                             (vpn_t)1 << (huge_shift - page_shift), block_shift - page_shift};
}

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
