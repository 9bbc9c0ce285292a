/*
 * Where the regions lie that have page tables of their own, in the simulator and on a real kernel
 * alike. Each has a slot of two halves, between which mremap moves it. An anchor, one page at the
 * start of each gigabyte, keeps the tables above them alive, as a real program's other memory does.
 */
#pragma once

#include <stdint.h>

#define FIRST_ANCHOR (INT64_C(64) << 30)

/* The most that a region of `brk` can grow to. */
#define HEAP_LIMIT (INT64_C(16) << 30)

/* Of one process; all zero at first. */
struct slots {
    int fixed;    /* how many lie in the first gigabyte, where the reference tables have them */
    int64_t used; /* bytes after that gigabyte */
};

struct slot {
    int64_t start, half;
    int64_t anchor; /* of a gigabyte that this slot is the first to use, or 0 */
};

/* A slot whose halves hold `size`. All figures are bytes; one page table maps `table_span`. */
struct slot slots_take(struct slots *slots, int64_t size, int64_t table_span);
