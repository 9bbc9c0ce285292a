/* A CPU's memory accesses and invalidations. Every use of a stale entry goes to the checker. */
#pragma once

#include "hw/context.h"

/* Loads the translation registers. It flushes nothing. */
void mmu_load(struct context *context, struct page_table *root, uint32_t space, int asid);

/* Translates a page and accesses it. False is a page fault. */
bool mmu_access(struct context *context, vpn_t page, bool write);

/* Removes entries from this core's TLB. The caller counts and pays for the instructions. */
static inline void mmu_invalidate(struct context *context, struct invalidation what)
{
    struct tlb *tlb = context->cpu->core->tlb;

    if (tlb)
        tlb_invalidate(tlb, &what);
}

/* A table is freed. A walker may follow a cached pointer at any time, even on an idle CPU. */
void mmu_table_freed(struct context *context, struct page_table *table, uint32_t space);

/* What broadcasts take from each other busy CPU. The bound leaves it time on a saturated fabric. */
static inline ps_t broadcast_stall(const struct context *context, uint64_t instructions)
{
    return MIN(cost_of(context, COST_BROADCAST_STALL, instructions),
               cost_of(context, COST_BROADCAST_SLOT, instructions) / 2);
}

/* Issues `instructions` broadcasts, which together name `what`, and does not wait for them. */
void mmu_broadcast(struct context *context, struct invalidation what, uint64_t instructions);

/* The barrier that waits for this context's broadcasts. */
void mmu_await_broadcasts(struct context *context);
