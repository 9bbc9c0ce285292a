/* Changing the protection of entries, for NUMA balancing. */
#pragma once

#include "kernel/mm/pgtable.h"

/* Whether a store would only fault to be allowed, so that the entry may as well be writable now. */
bool can_change_pte_writable(const struct kernel *kernel, const struct vma *vma, pte_t pte);

/* Makes the range's pages inaccessible, and returns how many. It needs mmap_lock to read. */
int64_t change_prot_numa(struct context *context, const struct vma *vma, struct page_range range);

/* Whether a hinting fault on this present entry could lead to anything. */
bool pte_can_map_prot_numa(const struct context *context, const struct vma *vma, pte_t pte);
