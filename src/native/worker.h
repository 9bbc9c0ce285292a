/* A real thread that runs one thread of a trace. */
#pragma once

#include "native/space.h"

enum { REMEMBERED_REGIONS = 16 };

struct native_process {
    struct board *board;
    struct space space;
    pthread_mutex_t allocator_lock; /* GLib's slices must not be in use across a fork */
    _Atomic uint32_t thread_count;
    _Atomic bool uses_keys;
};

/* The threads that one worker started. They may outlive it only when the process exits. */
struct offspring {
    _Atomic uint32_t threads, spawned_ready, stop_spawned;
    GArray *processes;
};

struct worker {
    struct native_process *process;
    struct board *board;
    struct seat *seat;
    struct cursor *cursor;
    struct offspring *offspring, *siblings; /* counted references; the latter may be NULL */
    struct native_region *regions[REMEMBERED_REGIONS];
    GArray *batch; /* struct iovec */
    bool in_batch;
    struct action batch_first;
};

/* Becomes the trace's main thread. */
G_GNUC_NORETURN void worker_run_main(struct board *board, struct cursor *cursor);

/* Makes a fault in a touch return to the runner. Once in a run. */
void memory_catch_faults(void);

/* The actions from ACTION_MMAP to ACTION_MEMORY_LIMIT. */
void memory_perform(struct worker *worker, const struct action *action);
