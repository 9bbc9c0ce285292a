/* Transparent huge pages of private anonymous memory, after mm/huge_memory.c. */
#pragma once

#include "kernel/mm/fault.h"
#include "kernel/tlb/mmu_gather.h"

static inline bool thp_enabled(const struct machine *machine, unsigned vm_flags)
{
    int64_t policy = setting(machine, P_THP);

    return (policy == THP_ALWAYS && !(vm_flags & VM_NOHUGEPAGE)) ||
           (policy == THP_MADVISE && vm_flags & VM_HUGEPAGE);
}

/* The orders of kernel.mthp, as a set of bits. */
static inline unsigned mthp_orders(struct machine *machine)
{
    return (unsigned)(consult(machine, P_MTHP) >> machine->geometry.page_shift);
}

/* The PMD entry is empty. */
enum fault_result do_huge_pmd_anonymous_page(struct vm_fault *vmf);

/* It maps a huge page. */
enum fault_result handle_huge_pmd_fault(struct vm_fault *vmf);

/* These take the first page of a huge mapping, and return false if it is no longer one. */
bool zap_huge_pmd(struct mmu_gather *tlb, vpn_t page);
bool move_huge_pmd(struct context *context, struct mm *mm, vpn_t from, vpn_t to);
bool copy_huge_pmd(struct context *context, struct mm *parent, struct mm *child, vpn_t page);

/* The same, but it returns the pages that it changed, or else -1. */
int64_t change_huge_pmd(struct mmu_gather *tlb, const struct vma *vma, vpn_t page);

/* Makes a locked huge PMD old and clean. */
void madvise_free_huge_pmd(struct mmu_gather *tlb, struct pte_ref ref);

/* huge_split.c */

/* Maps the huge page over `page`, if there is one, with PTEs instead. The folio stays whole. */
void split_huge_pmd(struct context *context, struct mm *mm, vpn_t page);

/* The same under the PMD's lock. With `freeze` the PTEs are migration entries. */
void split_huge_pmd_locked(struct context *context, struct mm *mm, vpn_t page, bool freeze);

/*
 * Makes each page of a large folio, which the caller has locked and holds, a folio of its own. The
 * caller keeps the first; the others go to `isolated`, or to the LRU if that is NULL.
 */
bool split_folio(struct context *context, struct folio *folio, struct folio_queue *isolated);

/* The same for a caller that has locked a table with a mapping of it. It unlocks the table. */
bool split_mapped_folio(struct context *context, struct folio *folio, struct page_table *locked);
