/*
 * The broadcast fabric of arm64 and POWER. It carries one invalidation at a time for the whole
 * machine, and every busy CPU loses a little to each, whatever process it runs.
 */
#include "hw/mmu.h"

G_GNUC_NO_INLINE static void invalidate_holders(struct machine *machine,
                                                const struct invalidation *what)
{
    for_each_cpu(holder, &machine->tlb_holders[what->asid % ASID_BUCKETS])
        tlb_invalidate(machine->cpus[holder].core->tlb, *what);
}

PER_PAGE void mmu_broadcast(struct context *context, struct invalidation what,
                            struct broadcast broadcast)
{
    struct machine *machine = context->machine;
    struct fabric *fabric = &machine->fabric;

    fabric->free_at = MAX(fabric->free_at, now(context)) + broadcast.occupancy;
    fabric->stall_total += broadcast.stall;
    context->stall_seen += broadcast.stall;
    context->broadcasts_done =
        MAX(fabric->free_at, now(context) + broadcast.issue) + fabric->latency;
    if (machine->tlb_holders[(unsigned)what.asid % ASID_BUCKETS].weight) {
        /* A copy, so that the usual path can keep `what` out of memory. */
        struct invalidation copy = what;

        invalidate_holders(machine, &copy);
    }
    work_time(context, broadcast.issue);
}

void mmu_await_broadcasts(struct context *context)
{
    count(context, N_FLUSH_WAITS);
    while (now(context) < context->broadcasts_done)
        context_spin(context, context->broadcasts_done);
    work(context, COST_BROADCAST_BARRIER);
}
