/*
 * The broadcast fabric of arm64 and POWER. It carries one invalidation at a time for the whole
 * machine, and every busy CPU loses a little to each, whatever process it runs.
 */
#include "hw/mmu.h"

void mmu_broadcast(struct context *context, struct invalidation what, uint64_t instructions)
{
    struct machine *machine = context->machine;
    struct fabric *fabric = &machine->fabric;
    ps_t occupancy = cost_of(context, COST_BROADCAST_SLOT, instructions);
    ps_t issue = cost_of(context, COST_BROADCAST_ISSUE, instructions);
    ps_t stall = broadcast_stall(context, instructions);

    for_each_cpu(holder, &machine->tlb_holders[what.asid % ASID_BUCKETS])
        tlb_invalidate(machine->cpus[holder].core->tlb, &what);
    fabric->free_at = MAX(fabric->free_at, now(context)) + occupancy;
    fabric->stall_total += stall;
    context->stall_seen += stall;
    context->broadcasts_done = MAX(fabric->free_at, now(context) + issue) + fabric->latency;
    work_time(context, issue);
}

void mmu_await_broadcasts(struct context *context)
{
    count(context, N_FLUSH_WAITS);
    while (now(context) < context->broadcasts_done)
        context_spin(context, context->broadcasts_done);
    work(context, COST_BROADCAST_BARRIER);
}
