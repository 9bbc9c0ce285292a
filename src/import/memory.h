/* What a recorded thread does to its memory, as lines of the trace. */
#pragma once

#include "import/layout.h"

/* A trace's addresses have 47 bits. */
#define HINT_MASK ((UINT64_C(1) << 47) - 1)

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
    return value / unit * unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return round_down(value + unit - 1, unit);
}

static inline uint64_t kibibytes(struct range range)
{
    return (range.end - range.start) / 1024;
}

static inline struct layout *layout_of(const struct recorded_thread *thread)
{
    return thread->process->layout;
}

/* Calls and faults (memory.c) */

/* The thread's present call, which gave `result`. Returns why it was skipped, or NULL. */
const char *memory_apply(struct recorded_thread *thread, uint64_t result);
void memory_fault(struct recorded_thread *thread, uint64_t address, enum fault_kind kind);

/* Regions (regions.c) */

/* Writes "VERB m[INDEX] FIRST COUNT REST": for one run, or for each mapping in the range. */
void write_range(struct recorded_thread *thread, const char *verb, const struct span *run,
                 const char *rest);
void write_each_run(struct recorded_thread *thread, struct range range, const char *verb,
                    const char *rest);

/* Each makes a new region, at addresses that must be unmapped. */
void map_region(struct recorded_thread *thread, struct span span, int64_t file,
                const char *options);
void map_data(struct recorded_thread *thread, struct range range);

void unmap_range(struct recorded_thread *thread, struct range range);

/*
 * Maps the parts of the range that the log has not: the program, its stack, or all before the log.
 * They reach out to multiples of `unit`, which guess_around() chooses by how much the log has
 * shown.
 */
void guess_missing(struct recorded_thread *thread, struct range range, uint64_t unit);
void guess_around(struct recorded_thread *thread, struct range range);

/* The accesses that the log does not show (touches.c) */

enum occasion { AFTER_MAPPING, AFTER_ALLOWING, BEFORE_RELEASING, BEFORE_UNMAPPING };

void assume_touches(struct recorded_thread *thread, struct range range, enum occasion occasion);
void rewrite_resident(struct recorded_thread *thread, struct range range);
void touch_all(struct recorded_thread *thread, struct range range, enum access most);
