/*
 * Independent tasks on several threads. Each task keeps its own result, so order does not matter.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct parallel_work {
    size_t count;
    int jobs; /* 0 for one on each processor */
    /* Called once for each index. After one returns false, no more are started. */
    bool (*task)(void *data, size_t index);
    /* Optional: called on the caller's thread, ten times a second, while tasks run. */
    void (*tick)(void *data);
    void *data;
};

void parallel_run(const struct parallel_work *work);

/*
 * A task is about to hold so many bytes. Only one task at a time may grow past its share of the
 * host's memory, so this may wait for another to end. What fits thus does not depend on the jobs.
 */
void parallel_await_memory(size_t bytes);
