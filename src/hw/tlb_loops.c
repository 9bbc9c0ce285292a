/*
 * A thread that goes round more pages than the L1 holds, all of them in the L2, misses the one and
 * hits the other every time. Such uses change only the order of the entries, and a later round
 * undoes all that an earlier one did. So they are only written down, and the last use of each page
 * is applied when something else comes to the TLB.
 */
#include "hw/tlb_parts.h"

static bool overlaps(const struct tlb_loop *loop, vpn_t first, vpn_t end)
{
    return first < loop->first + loop->pages && end > loop->first;
}

static bool always_hits_l2(struct tlb *tlb, const struct tlb_loop *loop)
{
    /* So many pages in a row replace the whole L1, even where they wrap round. */
    vpn_t turnover = (vpn_t)tlb->shape.entries[0] + 2 * (vpn_t)tlb->levels[0].sets;

    if (loop->pages < turnover || loop->pages > (vpn_t)tlb->population)
        return false;
    for (const struct tlb_loop *other = tlb->loops; other; other = other->link)
        if (other->asid == loop->asid && overlaps(other, loop->first, loop->first + loop->pages))
            return false;
    for (vpn_t i = 0, at = loop->next; i < loop->pages;
         i++, at = at + 1 < loop->pages ? at + 1 : 0) {
        const struct tlb_entry *entry = entries_find(tlb, loop->asid, loop->first + at);

        if (!entry || is_large_entry(entry->pte) || !entry->slot[1] ||
            (entry->slot[0] && i < turnover))
            return false;
    }
    return true;
}

bool tlb_join_loop(struct tlb *tlb, struct tlb_loop *loop, struct tlb_loop wanted)
{
    if (loop->going && loop->asid == wanted.asid && loop->rank == wanted.rank &&
        loop->first == wanted.first && loop->pages == wanted.pages && loop->next == wanted.next)
        return true;
    if (loop->going)
        loops_apply(tlb);
    if (!always_hits_l2(tlb, &wanted))
        return false;
    wanted.used_at =
        loop->used_at ? loop->used_at : arena_new(tlb->arena, ps_t, tlb->shape.entries[1]);
    wanted.going = true;
    wanted.link = tlb->loops;
    *loop = wanted;
    tlb->loops = loop;
    return true;
}

void tlb_use_loop(struct tlb_loop *loop, vpn_t pages, ps_t start, ps_t step)
{
    ps_t *used_at = loop->used_at + loop->next;

    for (vpn_t i = 0; i < pages; i++)
        used_at[i] = start + (ps_t)i * step;
    loop->next = (loop->next + pages) % loop->pages;
    loop->unapplied = MIN(loop->unapplied + pages, loop->pages);
}

static vpn_t oldest_unapplied(const struct tlb_loop *loop)
{
    return loop->next + (loop->next < loop->unapplied ? loop->pages : 0) - loop->unapplied;
}

static bool was_used_before(const struct tlb_loop *a, const struct tlb_loop *b)
{
    ps_t a_time = a->used_at[oldest_unapplied(a)], b_time = b->used_at[oldest_unapplied(b)];

    return a_time != b_time ? a_time < b_time : a->rank < b->rank;
}

void loops_apply(struct tlb *tlb)
{
    for (;;) {
        struct tlb_loop *first = NULL;

        for (struct tlb_loop *loop = tlb->loops; loop; loop = loop->link)
            if (loop->unapplied && (!first || was_used_before(loop, first)))
                first = loop;
        if (!first)
            break;
        entries_renew(tlb, entries_find(tlb, first->asid, first->first + oldest_unapplied(first)));
        first->unapplied--;
    }
    loops_end(tlb);
}

void loops_end(struct tlb *tlb)
{
    for (; tlb->loops; tlb->loops = tlb->loops->link)
        tlb->loops->going = false;
}

bool loops_outlast(const struct tlb *tlb, const struct invalidation *what)
{
    /* Before a whole round, the room that it makes in the L1 would be used out of turn. */
    for (const struct tlb_loop *loop = tlb->loops; loop; loop = loop->link)
        if (loop->unapplied < loop->pages ||
            (names_asid(what, loop->asid) &&
             (what->whole ||
              overlaps(loop, what->first, what->first + (what->count << what->stride_shift)))))
            return false;
    return true;
}
