/* The walk cache: the last-level page tables that a walker remembers. */
#include "hw/tlb_parts.h"

struct walk_entry *tlb_find_walk(struct tlb *tlb, int asid, vpn_t page)
{
    vpn_t region = page >> tlb->size_shift[SIZE_HUGE];

    /* The newest is last. */
    for (struct walk_entry *after = tlb->walks_end; likely(after > tlb->walks); after--)
        if (likely(after[-1].region == region) && likely(after[-1].asid == asid))
            return after - 1;
    return NULL;
}

void tlb_drop_walk(struct tlb *tlb, struct walk_entry *walk)
{
    walk->table->cached--;
    leave_bucket(tlb, (unsigned)walk->asid);
    *walk = *--tlb->walks_end;
}

void tlb_fill_walk(struct tlb *tlb, int asid, vpn_t page, struct page_table *table,
                   stamp_t cached_at)
{
    if (tlb->shape.walk_entries == 0)
        return;
    if (tlb->walks_end == tlb->walks + tlb->shape.walk_entries) {
        tlb_drop_walk(tlb, &tlb->walks[tlb->walk_victim]);
        tlb->walk_victim = (tlb->walk_victim + 1) % tlb->shape.walk_entries;
    }
    *tlb->walks_end++ =
        (struct walk_entry){page >> tlb->size_shift[SIZE_HUGE], asid, table, cached_at};
    table->cached++;
    join_bucket(tlb, (unsigned)asid);
}

void walks_invalidate(struct tlb *tlb, const struct invalidation *what)
{
    for (struct walk_entry *walk = tlb->walks_end; walk > tlb->walks;) {
        walk--;
        if (names_asid(what, walk->asid) &&
            (what->walks == WALKS_ALL ||
             names_block(what, walk->region, tlb->size_shift[SIZE_HUGE])))
            tlb_drop_walk(tlb, walk);
    }
}
