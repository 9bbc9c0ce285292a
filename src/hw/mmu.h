/* A CPU's memory accesses and invalidations. Every use of a stale entry goes to the checker. */
#pragma once

#include "hw/burst.h"

/* Loads the translation registers. It flushes nothing. */
void mmu_load(struct context *context, struct root_table *root, uint32_t space, int asid);

/* Translates a page and accesses it, from user mode. False is a page fault. */
bool mmu_access(struct context *context, vpn_t page, bool write);

/* Whether an access would change only this core's TLB, until the page's table is next locked. */
bool mmu_is_private(struct context *context, vpn_t page, bool write);

/* Carries out such an access and spends its time. The thread need not be running. */
void mmu_access_privately(struct context *context, vpn_t page);

/* The same for the next pages of a loop that is going. Each takes mmu_loop_step(). */
void mmu_access_loop(struct context *context, struct tlb_loop *loop, vpn_t pages);

static inline ps_t mmu_loop_step(const struct context *context)
{
    return context->costs[COST_L2_TLB_HIT] + context->costs[COST_ACCESS];
}

/* Translations cached so far have at most this stamp, and later ones a higher. */
stamp_t mmu_divide_translations(struct context *context);

/* Walks cost more once the page tables outgrow the cache. */
void mmu_set_resident_pages(struct context *context, int64_t pages);

/* Removes entries from this core's TLB. The caller counts and pays for the instructions. */
static inline void mmu_invalidate(struct context *context, struct invalidation what)
{
    struct tlb *tlb = context->cpu->tlb;

    assert_earliest(context);
    if (tlb) {
        before_tlb_use(context);
        tlb_invalidate(tlb, what);
    }
}

/* A miss on the first CPU that reads every level of the tables, and the last from memory. */
ps_t mmu_longest_walk(const struct machine *machine);

/* Takes a page out of every TLB, as if it had never been cached. No hardware can. */
void mmu_forget_page(struct context *context, vpn_t page);

/* A table is freed. A walker may follow a cached pointer at any time, even on an idle CPU. */
void mmu_table_freed(struct context *context, struct page_table *table, uint32_t space);

/* The same for a root table, which no CPU may still have loaded. */
void mmu_root_freed(struct context *context, const struct page_table *root, uint32_t space);

/* The kernel reads a table that was unlinked after it `entered`. Returns whether that is legal. */
bool mmu_judge_lockless_walk(struct context *context, const struct page_table *table, vpn_t page,
                             stamp_t entered);
