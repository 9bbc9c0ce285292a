/*
 * Anonymous MAP_HUGETLB mappings of a PMD's size, after mm/hugetlb.c. Their pages come from a pool
 * that never runs out, and are on no LRU list and in no reverse map.
 *
 * Processes that map the same shared memory alike, over all that a PMD table covers, share that
 * table. They join and use it under the mapping's i_mmap_rwsem, and leave it under that lock held
 * to write. The rule: none unlocks before it has flushed what it has left.
 */
#pragma once

#include "kernel/mm/fault.h"
#include "kernel/tlb/mmu_gather.h"

#define CUTS_HUGETLB_PAGE "the range begins or ends inside a hugetlb page"

static inline bool is_inside_hugetlb_page(const struct kernel *kernel, struct mm *mm, vpn_t page)
{
    const struct vma *vma = page % kernel->geometry.pmd_pages ? vma_lookup(mm, page) : NULL;

    return vma && vma->flags & VM_HUGETLB;
}

static inline bool cuts_hugetlb_page(const struct kernel *kernel, struct mm *mm,
                                     struct page_range range)
{
    return unlikely(kernel->has_hugetlb) && (is_inside_hugetlb_page(kernel, mm, range.start) ||
                                             is_inside_hugetlb_page(kernel, mm, range.end));
}

/* hugetlb_fault.c */

enum fault_result hugetlb_fault(struct vm_fault *vmf);

/* For fork, of a private mapping. Returns how many entries it copied. */
uint64_t copy_hugetlb_page(struct context *context, struct mm *parent, struct mm *child,
                           vpn_t page);

/* hugetlb.c */

/* Ends the run if the range has hugetlb pages, on which Linux has this call and the model not. */
void refuse_hugetlb(struct context *context, struct mm *mm, struct page_range range,
                    const char *call);

/* The PMD entry over a page. For shared memory the caller holds i_mmap_rwsem. */
pte_t *huge_pte_alloc(struct context *context, const struct vma *vma, vpn_t page);

/* It takes the lock of `mapping`, which is NULL for private memory or if the caller has done that.
 */
void unmap_hugepage_range(struct mmu_gather *tlb, const struct address_space *mapping,
                          struct page_range range);

/* Returns how many pages it changed. It has a gather of its own. */
int64_t hugetlb_change_protection(struct context *context, const struct vma *vma,
                                  struct page_range range);

/* A VMA has been split into these two, which no longer cover a table that they may share. */
void hugetlb_split(struct context *context, const struct vma *lower, const struct vma *upper);
