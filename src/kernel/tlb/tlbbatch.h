/* Batched unmap, after mm/rmap.c. A folio is not freed or written while its flush is put off. */
#pragma once

#include "kernel/mm/pgtable.h"

bool should_defer_flush(struct context *context, const struct mm *mm);

/* Leaves the flush of `pages` entries, which were like `old`, to the task's batch. */
void set_tlb_ubc_flush_pending(struct context *context, enum flush_cause cause,
                               struct pte_ref first, vpn_t pages, pte_t old);

/* `reason` is counted if there was anything to flush. */
void try_to_unmap_flush(struct context *context, enum counter reason);
void try_to_unmap_flush_dirty(struct context *context);

/* An empty PTE may hide a flush that reclaim still owes. Call it under the table's lock. */
void flush_tlb_batched_pending(struct context *context, struct mm *mm);
