/*
 * A contended cache line. Atomic operations on it take turns in the order that they were asked
 * for, so an operation can take effect at once and pay for its turn afterwards.
 */
#pragma once

#include "hw/context.h"

struct cacheline {
    const struct cpu *owner;
    ps_t free_at;
    const struct cpu *left; /* the last to have it before it went to another socket */
    ps_t left_at;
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
    return now(context) + delay_of(context, line_distance(context->cpu, reader));
}

/* A read of what `writer` stored last, on a line that no one else wants. */
static inline void spend_line_fetch(struct context *context, const struct cpu *writer)
{
    count(context, N_LINE_TRANSFERS);
    spend(context, line_distance(writer, context->cpu));
}

ps_t cacheline_take_over(struct context *context, struct cacheline *line);

/* Takes the line's next turn, and returns the time that the caller must spend for it. */
static inline ps_t cacheline_claim(struct context *context, struct cacheline *line)
{
    if (likely(line->owner == context->cpu))
        return cost_of(context, COST_ATOMIC, 1);
    return cacheline_take_over(context, line);
}

/* The time that the caller must spend to load from the line. Readers need no turn. */
static inline ps_t cacheline_read(struct context *context, const struct cacheline *line)
{
    if (!line->owner || line->owner == context->cpu)
        return 0;
    count(context, N_LINE_TRANSFERS);
    return cost_of(context, line_distance(line->owner, context->cpu), 1);
}

static inline void cacheline_atomic(struct context *context, struct cacheline *line)
{
    work_time(context, cacheline_claim(context, line));
}
