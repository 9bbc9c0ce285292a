/* What the files of the TLB share. */
#pragma once

#include "hw/tlb.h"

static inline struct tlb_bucket *join_bucket(struct tlb *tlb, unsigned asid)
{
    struct tlb_bucket *bucket = &tlb->buckets[asid % ASID_BUCKETS];

    if (bucket->population++ == 0)
        cpumask_set(&tlb->holders[asid % ASID_BUCKETS], tlb->core);
    return bucket;
}

static inline struct tlb_bucket *leave_bucket(struct tlb *tlb, unsigned asid)
{
    struct tlb_bucket *bucket = &tlb->buckets[asid % ASID_BUCKETS];

    if (--bucket->population == 0)
        cpumask_clear(&tlb->holders[asid % ASID_BUCKETS], tlb->core);
    return bucket;
}

static inline bool is_large_entry(pte_t pte)
{
    return unlikely(pte & (PTE_HUGE | PTE_CONTIGUOUS));
}

static inline bool names_asid(const struct invalidation *what, int asid)
{
    return what->asid == ALL_ASIDS || what->asid == asid;
}

/* Whether any of the named pages lies in the `number`th block of `1 << shift` pages. */
static inline bool names_block(const struct invalidation *what, vpn_t number, int shift)
{
    vpn_t start = number << shift;
    vpn_t stride = (vpn_t)1 << what->stride_shift;
    uint64_t step =
        start > what->first ? (start - what->first + stride - 1) >> what->stride_shift : 0;

    return step < what->count && (what->first + step * stride) >> shift == number;
}

/* tlb_entries.c: these know nothing of lazy entries. The first entries_add() makes the arrays. */

struct tlb_entry *entries_find(struct tlb *tlb, int asid, vpn_t page);

/* False only if no entry of any ASID covers the page. */
bool entries_may_cover(struct tlb *tlb, vpn_t page);
void entries_add(struct tlb *tlb, int asid, vpn_t page, pte_t pte, uint32_t space,
                 stamp_t cached_at);
void entries_invalidate(struct tlb *tlb, const struct invalidation *what);

/* Makes an entry of the L2 the newest in both levels. */
void entries_renew(struct tlb *tlb, struct tlb_entry *entry);

/* tlb_loops.c */

/* Brings the entries up to date, and ends the loops. */
void loops_apply(struct tlb *tlb);
void loops_end(struct tlb *tlb);

/* Whether an invalidation comes to the same before the loops are applied as after. */
bool loops_outlast(const struct tlb *tlb, const struct invalidation *what);

/* tlb_walks.c */

void walks_invalidate(struct tlb *tlb, const struct invalidation *what);
