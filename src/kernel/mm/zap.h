/* Emptying a range of an address space, and freeing its page tables. After mm/memory.c. */
#pragma once

#include "kernel/tlb/mmu_gather.h"

struct zap_details {
    const struct address_space *only; /* if it is given, entries that map anything else are left */
    bool reclaim_pt;                  /* a PTE table that the range covers wholly may go too */
};

void unmap_page_range(struct mmu_gather *tlb, vpn_t start, vpn_t end, unsigned vm_flags,
                      struct zap_details details);

/* The same for part of a VMA of any kind. Except under MADV_DONTNEED, the VMA is going. */
void unmap_single_vma(struct mmu_gather *tlb, struct vma *vma, struct page_range range);

/* Frees the tables over an emptied range that lie wholly within [floor, ceiling). */
void free_pgtables(struct mmu_gather *tlb, vpn_t start, vpn_t end, vpn_t floor, vpn_t ceiling);
