/* Where a run has used pages above the base size, to tell whether two runs did so alike. */
#pragma once

#include "kernel/kernel.h"

/* The block around `page` was mapped with that order. For a huge page that was split, it is 0. */
static inline void note_large_page(struct kernel *kernel, vpn_t page, int order)
{
    if (!kernel->large_pages.seen)
        return;

    uint64_t block = rng_next(&(struct rng){(uint64_t)page >> order << 8 | (uint64_t)order});

    /* Neither the order of the faults nor their repetition changes the sum. */
    if (g_hash_table_add(kernel->large_pages.seen, GSIZE_TO_POINTER(block)))
        kernel->large_pages.fingerprint += block;
}
