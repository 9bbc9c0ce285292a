/* The real machine that a run is on, host or guest, and what its kernel counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/counter.h"

enum { MAX_SYSTEM_CPUS = 4096 };

struct system {
    const char *name; /* for messages: "this host" */
    int cpu_count;
    int16_t cpus[MAX_SYSTEM_CPUS]; /* the kernel's number for each CPU of a trace */
    double cycles_per_ns;
    int64_t page_size, available_bytes;
    bool has_swap, has_huge_pages, grows_hugetlb_pool;
};

/* Fills in what follows `cycles_per_ns`. */
void system_probe(struct system *system);

/* The text of a file, which is empty if it cannot be read. It is for heap_free(). */
char *system_read(const char *path);

/* Moves a thread, or with 0 the caller, to a CPU of the trace; ANY_CPU frees it. Sets errno. */
bool system_pin(const struct system *system, int thread, int cpu);

struct counts {
    int64_t values[COUNTER_COUNT];
    bool known[COUNTER_COUNT];
};

/*
 * Adds `sign` times each of the kernel's counters, which cover the whole machine. `flush_requests`
 * may be NULL, or gets the share of N_IPI_FLUSH that each CPU has.
 */
void system_add_counts(struct counts *counts, int64_t *flush_requests, int sign);

/* Stays busy for that many cycles of the core. */
void system_spin(int64_t cycles);
double system_cycles_per_ns(void);
