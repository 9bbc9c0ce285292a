/* Replacing the small pages of private anonymous memory by a huge one. After mm/khugepaged.c. */
#pragma once

#include "kernel/mm/mm.h"

enum scan_result {
    SCAN_SUCCEED,
    SCAN_PMD_MAPPED,
    SCAN_NO_PTE_TABLE,
    SCAN_PAGE_RO,
    SCAN_PAGE_BUSY, /* locked, held, or on no LRU list */
    SCAN_UNFIT,     /* too little of it is there, private or in use */
    SCAN_PTE_MAPPED_HUGEPAGE,
    SCAN_VMA_CHECK,
    SCAN_ALLOC_FAIL,
};

struct collapse_control {
    struct context *context;
    struct mm *mm;
    bool is_khugepaged;
    bool lock_dropped; /* by the last scan, which then found the range worth a collapse */
    int64_t progress;  /* towards kernel.khugepaged_pages */
};

/* The orders to which the VMA's pages may be collapsed, as a set of bits. */
unsigned collapse_possible_orders(const struct collapse_control *cc, const struct vma *vma);

/* Collapses the huge page's worth from `start` on. The caller holds mmap_lock to read. */
enum scan_result collapse_scan_pmd(struct collapse_control *cc, const struct vma *vma, vpn_t start);

/* khugepaged.c: nothing happens before the first scan, and nothing after the stop. */
void khugepaged_start(struct kernel *kernel);
void khugepaged_stop(struct kernel *kernel);
