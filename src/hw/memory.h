/*
 * What leaves the data caches, estimated from footprints: no line is simulated. Memory is on the
 * node of the CPU that first touched it.
 */
#pragma once

#include "hw/context.h"

/* The part of the last-level cache that a CPU can count on, with the others as busy as now. */
static inline int64_t cache_share(const struct machine *machine)
{
    int sharers = MIN(machine->busy_cpus, machine->cpu_count / machine->socket_count);

    return setting(machine, P_CACHE_SIZE) / MAX(sharers, 1);
}

/* The mean delay of a load from a footprint of so many bytes on `node`, beyond that of a hit. */
static inline ps_t miss_time(const struct context *context, int64_t footprint, int node)
{
    int64_t cache = setting(context->machine, P_CACHE_SIZE);

    if (likely(footprint <= cache))
        return 0;

    ps_t latency =
        context->costs[COST_MEMORY_LATENCY] +
        (node < 0 || node == context->cpu->socket ? 0 : context->costs[COST_LINE_REMOTE]);

    return latency - latency * (cache * 1024 / footprint) / 1024;
}
