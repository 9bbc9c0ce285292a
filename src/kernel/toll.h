/*
 * What a task's flushes have cost the other CPUs, for the ranking of sources. It is only written
 * down, inside the measurement windows, and nothing in the model depends on it.
 */
#pragma once

#include "hw/mmu.h"
#include "kernel/kernel.h"

static inline void add_toll(struct context *sender, int64_t shootdowns, ps_t time)
{
    if (!sender->machine->window.open || sender->level != RUN_THREAD)
        return;

    struct toll *toll = &current(sender)->toll;

    toll->shootdowns += shootdowns;
    if (time)
        toll->time = MIN(toll->time + MIN(time, TIME_LIMIT), TIME_LIMIT);
}

/* A broadcast holds up every other busy CPU. */
static PER_PAGE void broadcast_with_toll(struct context *context, struct invalidation what,
                                         uint64_t instructions)
{
    struct broadcast broadcast = broadcast_of(context, instructions);
    int others = context->machine->busy_cpus - 1;

    if (others)
        add_toll(context, 0, MIN(broadcast.stall, SECOND) * others);
    mmu_broadcast(context, what, broadcast);
}

/*
 * Firmware merges requests and does not say whose it served. So a sender that has its answers takes
 * on the harts' time in firmware that no other sender has.
 */
static inline void add_firmware_toll(struct context *context, int base, uint64_t harts)
{
    path_t path = context->machine->calls->child[FN_SBI_INTERRUPT][0];
    ps_t time = 0;

    for (; path && harts; harts &= harts - 1) {
        struct rq *rq = &kernel_of(context)->rqs[base + __builtin_ctzll(harts)];

        if (rq->cpu == context->cpu)
            continue;
        time += rq->cpu->ledger->time[path] - rq->firmware_time_tolled;
        rq->firmware_time_tolled = rq->cpu->ledger->time[path];
    }
    add_toll(context, 0, time);
}
