/*
 * One core's translation caches: two set-associative LRU levels and a walk cache. An invalidation
 * removes exactly what it names, and costs the host about what it removes.
 */
#pragma once

#include "hw/cpumask.h"
#include "hw/page_table.h"
#include "util/time.h"

enum entry_size { SIZE_BASE, SIZE_CONTIGUOUS, SIZE_HUGE, SIZE_COUNT };

enum {
    BASE_ENTRIES = 1 << SIZE_BASE | 1 << SIZE_CONTIGUOUS,
    HUGE_ENTRIES = 1 << SIZE_HUGE,
    ALL_ENTRIES = BASE_ENTRIES | HUGE_ENTRIES,
    ALL_ASIDS = -1,
    ASID_BUCKETS = 256,
    TLB_LEVELS = 2,
    STRIPES = 256,
    STRIPE_SHIFT = 6,
};

enum walk_scope { WALKS_KEPT, WALKS_IN_RANGE, WALKS_ALL };

/* What one instruction, or a run of like ones, names. */
struct invalidation {
    int asid;
    bool whole; /* every address; otherwise `count` pages, `1 << stride_shift` apart */
    vpn_t first;
    uint64_t count;
    int stride_shift;
    unsigned entries; /* the sizes that it matches */
    enum walk_scope walks;
};

struct tlb_entry {
    uint64_t key;
    pte_t pte; /* of the first page that it covers */
    stamp_t cached_at;
    uint32_t space;
    uint16_t slot[TLB_LEVELS]; /* 0 where it is absent */
    uint16_t hash_next, bucket_next, bucket_prev;
    uint16_t faults; /* that it has caused */
};

struct walk_entry {
    vpn_t region;
    int asid;
    struct page_table *table;
    stamp_t cached_at;
};

struct tlb_shape {
    int entries[TLB_LEVELS], ways[TLB_LEVELS]; /* 0 ways is fully associative */
    int walk_entries;
};

/* Base pages in a row that were cached into an empty TLB, and have no entries yet. */
struct lazy_entries {
    vpn_t first, pages;
    int asid;
    uint32_t space;
    struct lazy_entry {
        pte_t pte;
        stamp_t cached_at;
    } * fills; /* a ring: those that it has lost would have been evicted */
    vpn_t ring_mask;
};

/* Base pages that a thread goes round, and whose uses the entries do not show yet. */
struct tlb_loop {
    int asid;
    uint32_t rank; /* of uses at one instant, the lower comes first */
    vpn_t first, pages;
    vpn_t next;      /* counted from `first` */
    vpn_t unapplied; /* of the pages before it */
    ps_t *used_at;
    bool going;
    struct tlb_loop *link;
};

struct tlb {
    struct lazy_entries lazy;
    struct tlb_loop *loops;
    uint64_t broadcasts_seen; /* the fabric's place in its order for this TLB */
    /* Entries and slots are numbered from 1. */
    struct tlb_entry *entries;
    uint16_t *hash;
    uint32_t hash_mask;
    uint16_t spare, unused;
    int size_shift[SIZE_COUNT];
    int population, large_population; /* all entries, and those above the base size */
    int only_asid;                    /* of all entries, or ALL_ASIDS if they may differ */
    struct tlb_level {
        /* The slots of a set form a ring, from its most to its least recently used. */
        struct tlb_slot {
            uint16_t entry, next, prev, set;
        } * slots;
        uint16_t *newest;
        uint32_t sets;
        bool modulus; /* the sets are no power of two, so finding one takes a division */
    } levels[TLB_LEVELS];
    struct walk_entry *walks, *walks_end;
    int walk_victim;
    /* Entries are listed by the low bits of their ASID, and so are the cores that hold any. */
    struct cpumask *holders;
    int core;
    struct tlb_shape shape;
    struct arena *arena;
    struct tlb_bucket {
        uint16_t first, population;
    } buckets[ASID_BUCKETS];
    /* Entries by some middle bits of their number, so that most ranges need no search. */
    uint16_t stripes[STRIPES];
};

/* `holders` has ASID_BUCKETS masks, which all cores share. */
struct tlb *tlb_new(struct arena *arena, const struct tlb_shape *shape,
                    const struct geometry *geometry, struct cpumask *holders, int core);

/* The entry that translates a page, or NULL. It does not count as a use. */
struct tlb_entry *tlb_find(struct tlb *tlb, int asid, vpn_t page);

/* Marks an entry as just used, and returns the level that had it: 0 for L1. */
int tlb_use(struct tlb *tlb, struct tlb_entry *entry);

/*
 * Starts or continues a loop with the first five members of `wanted`, if each use will miss the L1
 * and hit the L2. It stops `going` when any other use of the TLB could make a difference.
 */
bool tlb_join_loop(struct tlb *tlb, struct tlb_loop *loop, struct tlb_loop wanted);

/* Uses the loop's next pages, up to its last at most, one `step` after the other. */
void tlb_use_loop(struct tlb_loop *loop, vpn_t pages, ps_t start, ps_t step);

/* Caches a leaf entry of the page tables, which covers `page` and is not cached yet. */
void tlb_fill(struct tlb *tlb, int asid, vpn_t page, pte_t pte, uint32_t space, stamp_t cached_at);
void tlb_drop(struct tlb *tlb, struct tlb_entry *entry);
pfn_t tlb_entry_frame(const struct tlb *tlb, const struct tlb_entry *entry, vpn_t page);

struct walk_entry *tlb_find_walk(struct tlb *tlb, int asid, vpn_t page);
void tlb_fill_walk(struct tlb *tlb, int asid, vpn_t page, struct page_table *table,
                   stamp_t cached_at);
void tlb_drop_walk(struct tlb *tlb, struct walk_entry *walk);

void tlb_invalidate(struct tlb *tlb, struct invalidation what);

static inline struct invalidation invalidate_pages(int asid, vpn_t first, uint64_t count,
                                                   int stride_shift)
{
    return (struct invalidation){asid, false, first, count, stride_shift, ALL_ENTRIES, WALKS_KEPT};
}

static inline struct invalidation invalidate_asid(int asid)
{
    return (struct invalidation){
        .asid = asid, .whole = true, .entries = ALL_ENTRIES, .walks = WALKS_ALL};
}
