/*
 * What a task's flushes have cost the other CPUs, for the ranking of sources. It is only written
 * down, inside the measurement windows, and nothing in the model depends on it.
 */
#pragma once

#include "hw/mmu.h"
#include "kernel/kernel.h"

static inline void sum_interference(struct interference *sum, struct interference more)
{
    sum->shootdowns += more.shootdowns;
    sum->flushes += more.flushes;
    sum->lazy_skips += more.lazy_skips;
    sum->time = MIN(sum->time + more.time, TIME_LIMIT);
}

static inline void add_interference(struct context *sender, struct interference more)
{
    if (sender->machine->window.open && sender->level == RUN_THREAD)
        sum_interference(&current(sender)->interference, more);
}

static inline void add_interference_time(struct context *sender, ps_t time)
{
    add_interference(sender, (struct interference){.time = MIN(time, TIME_LIMIT)});
}

struct numa_work_frame {
    struct context *context;
    struct interference before;
};

static inline struct numa_work_frame begin_numa_work(struct context *context)
{
    struct numa_work_frame frame = {context, current(context)->interference};

    current(context)->interference = (struct interference){0};
    return frame;
}

static inline void end_numa_work(const struct numa_work_frame *frame)
{
    struct task *task = current(frame->context);

    sum_interference(&kernel_of(frame->context)->numa_interference, task->interference);
    task->interference = frame->before;
}

/* The flushes in the rest of the enclosing block are those of NUMA balancing, not of the trace. */
#define FOR_NUMA_BALANCING(context)                                                          \
    __attribute__((cleanup(end_numa_work), unused)) struct numa_work_frame numa_work_frame = \
        begin_numa_work(context)

/* A broadcast holds up every other busy CPU. */
static PER_PAGE void broadcast_invalidation(struct context *context, struct invalidation what,
                                            uint64_t instructions)
{
    struct broadcast broadcast = broadcast_of(context, what, instructions);
    int others = context->machine->busy_cpus - 1;

    if (others)
        add_interference_time(context, MIN(broadcast.stall, SECOND) * others);
    mmu_broadcast(context, what, broadcast);
}

/* The same for those of one domain. */
static inline void multicast_invalidation(struct context *context, struct invalidation what,
                                          uint64_t instructions, struct domain domain)
{
    struct broadcast broadcast = broadcast_of(context, what, instructions);
    int others = mmu_multicast(context, what, broadcast, domain);

    add_interference_time(context, MIN(broadcast.stall, SECOND) * others);
}
