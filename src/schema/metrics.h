/*
 * The one table of metrics. A metric is an index into it, and a run's result is a row of numbers.
 * It is the totals below, then the counters, activities, functions, locks and stalls.
 */
#pragma once

#include "schema/counter.h"
#include "schema/settings.h"

enum function {
#define FUNCTION(id, ...) FN_##id,
#include "schema/functions.def"
#undef FUNCTION
    FUNCTION_COUNT
};

/* Where CPU time goes. */
enum activity {
    ACTIVITY_USER,
    ACTIVITY_REFILL,
    ACTIVITY_FAULT,
    ACTIVITY_SYSCALL,
    ACTIVITY_RECLAIM,
    ACTIVITY_SCHEDULER,
    ACTIVITY_LOCK_WAIT,
    ACTIVITY_FLUSH_WAIT,
    ACTIVITY_FLUSH_HANDLING,
    ACTIVITY_SCANNERS,
    ACTIVITY_STEAL,
    ACTIVITY_COUNT,
    ACTIVITY_CALLER = ACTIVITY_COUNT,
};

enum lock_class {
    LOCK_MMAP,
    LOCK_VMA,
    LOCK_PAGE_TABLE,
    LOCK_LRU,
    LOCK_ZONE,
    LOCK_I_MMAP,
    LOCK_TASKLIST,
    LOCK_ANON_VMA,
    LOCK_PAGE_CACHE,
    LOCK_MEMBARRIER,
    LOCK_CLASS_COUNT
};
enum lock_figure { LOCK_TAKEN, LOCK_CONTENDED, LOCK_WAIT_TIME, LOCK_HOLD_TIME, LOCK_FIGURE_COUNT };

/* What holds a thread up, whether or not it keeps its CPU meanwhile. */
enum wait { WAIT_LOCK, WAIT_RECLAIM, WAIT_DISK, WAIT_COUNT };

/* The operations whose durations are kept as distributions. */
enum stall {
    STALL_FAULT,
    STALL_MMAP,
    STALL_MUNMAP,
    STALL_MPROTECT,
    STALL_MADVISE,
    STALL_MREMAP,
    STALL_MIGRATE,
    STALL_FORK,
    STALL_EXIT,
    STALL_RECLAIM,
    STALL_INTERRUPT,
    STALL_BROADCAST,
    STALL_OP, /* no stall itself, but it holds those that its thread felt */
    STALL_KIND_COUNT
};
enum stall_figure { STALL_NUMBER, STALL_MEDIAN, STALL_P99, STALL_MAXIMUM, STALL_FIGURE_COUNT };

enum {
    M_TIME,
    M_OPS_PER_S,
    M_NS_PER_OP,
    M_FENCES,
    M_VIOLATIONS,
    M_USER_TIME,   /* user and refill, as perf and time(1) count it */
    M_SYSTEM_TIME, /* every other activity */
    M_IDLE_TIME,
    M_FIRST_WAIT,
    M_SLEEP_BOUND_TIME = M_FIRST_WAIT + WAIT_COUNT,
    M_PEAK_RESIDENT,
    M_MEAN_RESIDENT,
    M_FIRST_COUNTER,
    M_FIRST_ACTIVITY = M_FIRST_COUNTER + COUNTER_COUNT,
    M_FIRST_FUNCTION = M_FIRST_ACTIVITY + ACTIVITY_COUNT,
    M_FIRST_LOCK = M_FIRST_FUNCTION + FUNCTION_COUNT,
    M_FIRST_STALL = M_FIRST_LOCK + LOCK_CLASS_COUNT * LOCK_FIGURE_COUNT,
    METRIC_COUNT = M_FIRST_STALL + STALL_KIND_COUNT * STALL_FIGURE_COUNT,
};

#define M_COUNTER(counter) (M_FIRST_COUNTER + (int)(counter))
#define M_WAIT(wait) (M_FIRST_WAIT + (int)(wait))
#define M_ACTIVITY(activity) (M_FIRST_ACTIVITY + (int)(activity))
#define M_FUNCTION(function) (M_FIRST_FUNCTION + (int)(function))
#define M_LOCK(lock, figure) (M_FIRST_LOCK + (int)(lock)*LOCK_FIGURE_COUNT + (int)(figure))
#define M_STALL(kind, figure) (M_FIRST_STALL + (int)(kind)*STALL_FIGURE_COUNT + (int)(figure))

enum metric_unit { UNIT_COUNT, UNIT_NS, UNIT_PER_SECOND, UNIT_BYTES };

struct metric_info {
    const char *name;
    enum metric_unit unit;
    unsigned architectures; /* it is zero on the others */
    bool is_fence;
    const char *help;
};

struct function_info {
    const char *name;
    enum activity activity;
};

extern const struct metric_info metric_table[];
extern const struct function_info function_table[FUNCTION_COUNT];

/* The metric of that name, or -1. */
int metric_find(const char *name);
