#include "sim/footprint.h"

#include "kernel/mm/filemap.h"
#include "kernel/mm/pgtable.h"
#include "kernel/mm/swap.h"
#include "sim/run.h"

enum { PAGE_HOLDINGS = 3, WORD_BITS = 64 };
enum { SLOT_BYTES = MIN(sizeof(struct swap_slot), sizeof(struct cache_slot)) };

/* The pages under one table. */
struct span {
    vpn_t number;
    bool has_table;
    int bits_set;
    uint64_t pages[PAGE_HOLDINGS][TABLE_ENTRIES / WORD_BITS];
};

enum { SPAN_BYTES = sizeof(struct span) + TABLE_ENTRY_OVERHEAD };

void footprint_init(struct footprint *footprint, struct geometry geometry)
{
    *footprint = (struct footprint){
        .geometry = geometry,
        .spans = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
}

void footprint_clear(struct footprint *footprint)
{
    g_hash_table_unref(footprint->spans);
}

static struct span *find_span(struct footprint *footprint, vpn_t page, bool create)
{
    vpn_t number = page >> footprint->geometry.pmd_shift;

    if (!footprint->last || footprint->last->number != number)
        footprint->last = g_hash_table_lookup(footprint->spans, GSIZE_TO_POINTER(number));
    if (!footprint->last && create) {
        footprint->last = g_new0(struct span, 1);
        footprint->last->number = number;
        g_hash_table_insert(footprint->spans, GSIZE_TO_POINTER(number), footprint->last);
        footprint->own_bytes += SPAN_BYTES;
    }
    return footprint->last;
}

/* Returns how many bits changed. */
static int assign_bits(uint64_t *words, vpn_t first, vpn_t count, bool value)
{
    int changed = 0;

    for (vpn_t bits; count; first += bits, count -= bits) {
        uint64_t *word = &words[first / WORD_BITS];

        bits = MIN(count, WORD_BITS - first % WORD_BITS);

        uint64_t flips = (value ? ~*word : *word) & UINT64_MAX >> (WORD_BITS - bits)
                                                                      << first % WORD_BITS;

        *word ^= flips;
        changed += bits == 1 ? flips != 0 : __builtin_popcountll(flips);
    }
    return changed;
}

/* The range lies within the span. */
static void assign(struct footprint *footprint, struct span *span, vpn_t start, vpn_t end,
                   unsigned holdings, bool value)
{
    const struct geometry *geometry = &footprint->geometry;
    const int64_t page_bytes[PAGE_HOLDINGS] = {sizeof(struct ptdesc) >> geometry->pmd_shift,
                                               SLOT_BYTES, sizeof(struct page)};
    int sign = value ? 1 : -1;

    for (int kind = 0; kind < PAGE_HOLDINGS; kind++) {
        if (holdings >> kind & 1) {
            int change = sign * assign_bits(span->pages[kind], start & (geometry->pmd_pages - 1),
                                            end - start, value);

            span->bits_set += change;
            *(1U << kind == HOLDS_SLOT ? &footprint->slot_bytes : &footprint->bytes) +=
                (uint64_t)(change * page_bytes[kind]);
        }
    }
    if (holdings & HOLDS_TABLE && span->has_table != value && (value || !span->bits_set)) {
        span->has_table = value;
        footprint->bytes += (uint64_t)(sign * (int64_t)sizeof(struct ptdesc));
    }
}

void footprint_add(struct footprint *footprint, vpn_t start, vpn_t end, unsigned holdings,
                   uint64_t most, uint64_t most_own)
{
    for (vpn_t next;
         holdings && start < end && MAX(footprint->bytes, footprint->slot_bytes) <= most &&
         footprint->own_bytes <= most_own;
         start = next) {
        next = pmd_addr_end(&footprint->geometry, start, end);
        assign(footprint, find_span(footprint, start, true), start, next, holdings, true);
    }
}

/* Returns whether the span is now empty, and so to be forgotten. */
static bool remove_from(struct footprint *footprint, struct span *span, vpn_t start, vpn_t end,
                        unsigned holdings)
{
    vpn_t first = span->number << footprint->geometry.pmd_shift;

    start = MAX(start, first);
    end = MIN(end, first + footprint->geometry.pmd_pages);
    if (start < end)
        assign(footprint, span, start, end, holdings, false);
    if (span->bits_set || span->has_table)
        return false;
    footprint->last = NULL;
    footprint->own_bytes -= SPAN_BYTES;
    return true;
}

void footprint_remove(struct footprint *footprint, vpn_t start, vpn_t end, unsigned holdings)
{
    const struct geometry *geometry = &footprint->geometry;
    GHashTableIter iterator;
    void *span;

    /* By the range or by the spans, whichever is shorter. */
    if ((end - start) >> geometry->pmd_shift <= g_hash_table_size(footprint->spans)) {
        for (vpn_t page = start; page < end; page = pmd_addr_end(geometry, page, end))
            if ((span = find_span(footprint, page, false)) &&
                remove_from(footprint, span, start, end, holdings))
                g_hash_table_remove(footprint->spans,
                                    GSIZE_TO_POINTER(page >> geometry->pmd_shift));
        return;
    }
    g_hash_table_iter_init(&iterator, footprint->spans);
    while (g_hash_table_iter_next(&iterator, NULL, &span))
        if (remove_from(footprint, span, start, end, holdings))
            g_hash_table_iter_remove(&iterator);
}
