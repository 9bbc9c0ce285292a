#include "hw/cacheline.h"

/* A socket serves its own CPUs before it lets the line go, so a late one adds no far transfer. */
static enum cost cacheline_hand_over(struct cacheline *line, const struct cpu *cpu, ps_t time)
{
    const struct cpu *from = line->owner;

    if (from->socket != cpu->socket) {
        if (line->left_at > time && line->left->socket == cpu->socket) {
            from = line->left;
            line->left = cpu;
            return line_distance(from, cpu);
        }
        line->left = from;
        line->left_at = line->free_at;
    }
    line->owner = cpu;
    return line_distance(from, cpu);
}

ps_t cacheline_take_over(struct context *context, struct cacheline *line)
{
    const struct cpu *owner = line->owner;

    line->free_at = MAX(line->free_at, now(context));
    if (owner) {
        enum cost transfer = cacheline_hand_over(line, context->cpu, now(context));

        /* A queue this long brings the line to this cluster anyway, which serves its own first. */
        if (line->free_at - now(context) > context->machine->all_clusters_latency)
            transfer = MIN(transfer, COST_LINE_CLUSTER);
        if (line->free_at > now(context) && context->level == RUN_THREAD)
            line->free_at += jittered(context->machine, context->costs[transfer]);
        else
            line->free_at += context->costs[transfer];
        booked(context, transfer, line->free_at - now(context));
        count(context, N_LINE_TRANSFERS);
    } else {
        line->owner = context->cpu;
    }
    return line->free_at - now(context) + cost_of(context, COST_ATOMIC, 1);
}
