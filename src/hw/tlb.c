/*
 * The way into a TLB. After a flush, a program mostly touches pages in order, and the next flush
 * takes them all. So such a streak is only written down, and its entries are made if a look-up or
 * an invalidation comes to need them. While there is a streak, there is no other entry.
 */
#include "hw/tlb_parts.h"

struct tlb *tlb_new(struct arena *arena, const struct tlb_shape *shape,
                    const struct geometry *geometry, struct cpumask *holders, int core)
{
    struct tlb *tlb = arena_new(arena, struct tlb, 1);

    tlb->shape = *shape;
    tlb->arena = arena;
    tlb->size_shift[SIZE_CONTIGUOUS] = CONTIGUOUS_BITS;
    tlb->size_shift[SIZE_HUGE] = geometry->pmd_shift;
    tlb->walks = tlb->walks_end = arena_new(arena, struct walk_entry, shape->walk_entries);
    tlb->holders = holders;
    tlb->core = core;
    return tlb;
}

static void end_streak(struct tlb *tlb)
{
    tlb->streak.pages = 0;
    leave_bucket(tlb, (unsigned)tlb->streak.asid);
}

G_GNUC_NO_INLINE static void make_entries(struct tlb *tlb)
{
    const struct streak *streak = &tlb->streak;

    for (vpn_t i = 0; i < streak->pages; i++)
        entries_add(tlb, streak->asid, streak->first + i, streak->fills[i].pte, streak->space,
                    streak->fills[i].stamp);
    end_streak(tlb);
}

static inline bool in_streak(const struct tlb *tlb, vpn_t page)
{
    return page - tlb->streak.first < tlb->streak.pages;
}

PER_PAGE struct tlb_entry *tlb_find(struct tlb *tlb, int asid, vpn_t page)
{
    if (!tlb->population) {
        if (likely(!in_streak(tlb, page)))
            return NULL;
        make_entries(tlb);
    }
    return entries_find(tlb, asid, page);
}

G_GNUC_NO_INLINE static void fill_apart(struct tlb *tlb, int asid, vpn_t page, pte_t pte,
                                        uint32_t space, stamp_t stamp)
{
    struct streak *streak = &tlb->streak;

    if (streak->pages)
        make_entries(tlb);
    if (tlb->population || is_large_entry(pte)) {
        entries_add(tlb, asid, page, pte, space, stamp);
        return;
    }
    if (!streak->fills)
        streak->fills = arena_new(tlb->arena, struct streak_fill, LONGEST_STREAK);
    join_bucket(tlb, (unsigned)asid);
    *streak = (struct streak){page, 1, asid, space, streak->fills};
    streak->fills[0] = (struct streak_fill){pte, stamp};
}

PER_PAGE void tlb_fill(struct tlb *tlb, int asid, vpn_t page, pte_t pte, uint32_t space,
                       stamp_t stamp)
{
    struct streak *streak = &tlb->streak;
    vpn_t pages = streak->pages;

    if (likely(pages > 0 && pages < LONGEST_STREAK) && likely(page == streak->first + pages) &&
        likely(asid == streak->asid) && likely(space == streak->space) && !is_large_entry(pte)) {
        streak->fills[pages] = (struct streak_fill){pte, stamp};
        streak->pages = pages + 1;
    } else {
        fill_apart(tlb, asid, page, pte, space, stamp);
    }
}

static void invalidate_streak(struct tlb *tlb, const struct invalidation *what)
{
    const struct streak *streak = &tlb->streak;
    vpn_t end = what->first + (what->count << what->stride_shift);

    if (!names_asid(what, streak->asid) || !(what->entries & 1U << SIZE_BASE))
        return;
    if (what->whole || (what->stride_shift == 0 && what->first <= streak->first &&
                        end >= streak->first + streak->pages))
        end_streak(tlb);
    else if (what->first < streak->first + streak->pages && end > streak->first)
        make_entries(tlb);
}

G_GNUC_NO_INLINE static void invalidate_any(struct tlb *tlb, const struct invalidation *what)
{
    if (what->walks != WALKS_KEPT)
        walks_invalidate(tlb, what);
    if (tlb->streak.pages)
        invalidate_streak(tlb, what);
    if (tlb->population)
        entries_invalidate(tlb, what);
}

PER_PAGE void tlb_invalidate(struct tlb *tlb, struct invalidation what)
{
    /* The fence after a fault is by far the most frequent, and nearly always finds nothing. */
    if (!what.whole && what.count == 1 && what.walks == WALKS_KEPT &&
        (tlb->population ? !entries_may_cover(tlb, what.first) : !in_streak(tlb, what.first)))
        return;

    /* A copy, so that the test above can keep `what` out of memory. */
    struct invalidation copy = what;

    invalidate_any(tlb, &copy);
}
