/* The least host memory that some touched pages of one address space take. */
#pragma once

#include "hw/page_table.h"

/* What a touch makes the simulator hold. */
enum holding {
    HOLDS_ENTRY = 1 << 0, /* its share of a page table, if it is not known which */
    HOLDS_SLOT = 1 << 1,  /* a place in swap or in a cache, should it lose its frame */
    HOLDS_FRAME = 1 << 2, /* a frame's description */
    HOLDS_TABLE = 1 << 3, /* the whole table over it, until no page under that holds anything */
    HOLDS_ALL = (1 << 4) - 1,
};

struct footprint {
    uint64_t bytes, slot_bytes; /* the first has all but the second */
    uint64_t own_bytes;         /* what keeping this account takes */
    struct geometry geometry;
    GHashTable *spans;
    struct span *last;
};

void footprint_init(struct footprint *footprint, struct geometry geometry);
void footprint_clear(struct footprint *footprint);

/* Stops early if `bytes` or `slot_bytes` pass `most`, or `own_bytes` passes `most_own`. */
void footprint_add(struct footprint *footprint, vpn_t start, vpn_t end, unsigned holdings,
                   uint64_t most, uint64_t most_own);
void footprint_remove(struct footprint *footprint, vpn_t start, vpn_t end, unsigned holdings);
