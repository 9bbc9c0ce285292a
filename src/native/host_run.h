/* A run on the host, as its processes share it with their supervisor and its caller. */
#pragma once

#include "native/native.h"
#include "native/runner/platform.h"

enum { CACHE_LINE = 128 };

struct host_run {
    struct board board;
    const struct trace *trace;
    _Atomic bool failing, finished;
    _Atomic int error_code;
    char error_message[4096];
    int64_t deadlock_line;
    _Atomic size_t shared_bytes;
    /* Room for every seat and object, though threads that race may each make one that is not used.
     */
    _Alignas(CACHE_LINE) char shared[4 * CACHE_LINE * (MAX_NATIVE_THREADS + MAX_OBJECTS)];
};

static inline struct host_run *host_run_of(struct board *board)
{
    return (struct host_run *)board;
}

/* Ends every process of the run. */
_Noreturn void host_end_run(void);

/* Becomes the trace's main thread. */
_Noreturn void host_run_main(struct board *board, struct cursor *cursor);

/* Chooses the addresses of the first process's regions. */
void zones_init(struct worker *worker);

/* Unmaps every region. */
void zones_empty(struct worker *worker);
