/*
 * A contended cache line. Atomic operations on it take turns in the order that they were asked
 * for, so an operation can take effect at once and pay for its turn afterwards.
 */
#pragma once

#include "hw/context.h"

struct cacheline {
    const struct cpu *owner;
    ps_t free_at;
};

static inline enum cost line_distance(const struct cpu *from, const struct cpu *to)
{
    if (from->core == to->core)
        return COST_LINE_SMT;
    if (from->socket != to->socket)
        return COST_LINE_REMOTE;
    return from->cluster == to->cluster ? COST_LINE_CLUSTER : COST_LINE_SOCKET;
}

/* When a store that this context makes now is seen on another CPU. */
static inline ps_t seen_at(const struct context *context, const struct cpu *reader)
{
    return now(context) + context->costs[line_distance(context->cpu, reader)];
}

/* Takes the line's next turn, and returns the time that the caller must spend for it. */
static inline ps_t cacheline_claim(struct context *context, struct cacheline *line)
{
    const struct cpu *owner = line->owner;

    if (G_LIKELY(owner == context->cpu))
        return context->costs[COST_ATOMIC];
    line->owner = context->cpu;
    line->free_at = MAX(line->free_at, now(context));
    if (owner) {
        line->free_at += context->costs[line_distance(owner, context->cpu)];
        count(context, N_LINE_TRANSFERS);
    }
    return line->free_at - now(context) + context->costs[COST_ATOMIC];
}

static inline void cacheline_atomic(struct context *context, struct cacheline *line)
{
    work_time(context, cacheline_claim(context, line));
}
