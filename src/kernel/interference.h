/*
 * What a task's flushes have cost the other CPUs, for the ranking of sources. It is only written
 * down, inside the measurement windows, and nothing in the model depends on it.
 */
#pragma once

#include "hw/mmu.h"
#include "kernel/kernel.h"

static inline void add_interference(struct context *sender, int64_t shootdowns, ps_t time)
{
    if (!sender->machine->window.open || sender->level != RUN_THREAD)
        return;

    struct interference *interference = &current(sender)->interference;

    interference->shootdowns += shootdowns;
    if (time)
        interference->time = MIN(interference->time + MIN(time, TIME_LIMIT), TIME_LIMIT);
}

/* A broadcast holds up every other busy CPU. */
static inline void broadcast_invalidation(struct context *context, struct invalidation what,
                                          uint64_t instructions)
{
    struct broadcast broadcast = broadcast_of(context, what, instructions);
    int others = context->machine->busy_cpus - 1;

    if (others)
        add_interference(context, 0, MIN(broadcast.stall, SECOND) * others);
    mmu_broadcast(context, what, broadcast);
}
