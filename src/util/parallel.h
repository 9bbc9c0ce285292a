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
