/*
 * The way into a TLB. After a flush, a program mostly touches pages in order, and the next flush
 * takes them all. So such entries are lazy: they are only written down, and are made if a look-up
 * or an invalidation comes to need them. While there are lazy entries, there is no other entry.
 */
#include "hw/tlb_parts.h"

struct tlb *tlb_new(struct arena *arena, const struct tlb_shape *shape,
                    const struct geometry *geometry, struct cpumask *holders, int core)
{
    struct tlb *tlb = arena_new(arena, struct tlb, 1);

    tlb->shape = *shape;
    tlb->arena = arena;
    tlb->size_shift[SIZE_CONTIGUOUS] = geometry->contiguous_shift;
    tlb->size_shift[SIZE_HUGE] = geometry->pmd_shift;
    tlb->walks = tlb->walks_end = arena_new(arena, struct walk_entry, shape->walk_entries);
    tlb->lazy.ring_mask = (1U << g_bit_storage(MAX(shape->entries[0], shape->entries[1]) - 1)) - 1;
    tlb->holders = holders;
    tlb->core = core;
    return tlb;
}

static void drop_lazy_entries(struct tlb *tlb)
{
    tlb->lazy.pages = 0;
    leave_bucket(tlb, (unsigned)tlb->lazy.asid);
}

static void make_entries(struct tlb *tlb)
{
    const struct lazy_entries *lazy = &tlb->lazy;

    for (vpn_t i = lazy->pages - MIN(lazy->pages, lazy->ring_mask + 1); i < lazy->pages; i++) {
        const struct lazy_entry *fill = &lazy->fills[i & lazy->ring_mask];

        entries_add(tlb, lazy->asid, lazy->first + i, fill->pte, lazy->space, fill->cached_at);
    }
    drop_lazy_entries(tlb);
}

static inline bool has_lazy_entry(const struct tlb *tlb, vpn_t page)
{
    return page - tlb->lazy.first < tlb->lazy.pages;
}

PER_PAGE struct tlb_entry *tlb_find(struct tlb *tlb, int asid, vpn_t page)
{
    if (!tlb->population) {
        if (likely(!has_lazy_entry(tlb, page)))
            return NULL;
        make_entries(tlb);
    }
    if (unlikely(tlb->loops))
        loops_apply(tlb);
    return entries_find(tlb, asid, page);
}

static void fill_apart(struct tlb *tlb, int asid, vpn_t page, pte_t pte, uint32_t space,
                       stamp_t cached_at)
{
    struct lazy_entries *lazy = &tlb->lazy;

    if (lazy->pages)
        make_entries(tlb);
    if (tlb->population || is_large_entry(pte)) {
        entries_add(tlb, asid, page, pte, space, cached_at);
        return;
    }
    if (!lazy->fills)
        lazy->fills = arena_new(tlb->arena, struct lazy_entry, lazy->ring_mask + 1);
    join_bucket(tlb, (unsigned)asid);
    *lazy = (struct lazy_entries){page, 1, asid, space, lazy->fills, lazy->ring_mask};
    lazy->fills[0] = (struct lazy_entry){pte, cached_at};
}

PER_PAGE void tlb_fill(struct tlb *tlb, int asid, vpn_t page, pte_t pte, uint32_t space,
                       stamp_t cached_at)
{
    struct lazy_entries *lazy = &tlb->lazy;
    vpn_t pages = lazy->pages;

    if (likely(pages > 0) && likely(page == lazy->first + pages) && likely(asid == lazy->asid) &&
        likely(space == lazy->space) && !is_large_entry(pte)) {
        lazy->fills[pages & lazy->ring_mask] = (struct lazy_entry){pte, cached_at};
        lazy->pages = pages + 1;
    } else {
        fill_apart(tlb, asid, page, pte, space, cached_at);
    }
}

static void invalidate_lazy_entries(struct tlb *tlb, const struct invalidation *what)
{
    const struct lazy_entries *lazy = &tlb->lazy;
    vpn_t end = what->first + (what->count << what->stride_shift);

    if (!names_asid(what, lazy->asid) || !(what->entries & 1U << SIZE_BASE))
        return;
    if (what->whole ||
        (what->stride_shift == 0 && what->first <= lazy->first && end >= lazy->first + lazy->pages))
        drop_lazy_entries(tlb);
    else if (what->first < lazy->first + lazy->pages && end > lazy->first)
        make_entries(tlb);
}

static void invalidate_any(struct tlb *tlb, const struct invalidation *what)
{
    if (what->walks != WALKS_KEPT)
        walks_invalidate(tlb, what);
    if (tlb->lazy.pages)
        invalidate_lazy_entries(tlb, what);
    /* The order of the entries does not matter if they all go. */
    if (tlb->loops && what->whole && what->entries == ALL_ENTRIES &&
        names_asid(what, tlb->only_asid))
        loops_end(tlb);
    if (tlb->loops && !loops_outlast(tlb, what))
        loops_apply(tlb);
    if (tlb->population)
        entries_invalidate(tlb, what);
}

PER_PAGE void tlb_invalidate(struct tlb *tlb, struct invalidation what)
{
    /* The fence after a fault is by far the most frequent, and nearly always finds nothing. */
    if (!what.whole && what.count == 1 && what.walks == WALKS_KEPT &&
        (tlb->population ? !entries_may_cover(tlb, what.first) : !has_lazy_entry(tlb, what.first)))
        return;

    /* A copy, so that the test above can keep `what` out of memory. */
    struct invalidation copy = what;

    invalidate_any(tlb, &copy);
}
