/*
 * The broadcast fabric of arm64, POWER and AMD. It carries one invalidation at a time for the whole
 * machine, and every busy CPU loses a little to each, whatever process it runs.
 */
#include "hw/mmu.h"

static void invalidate_holders(struct machine *machine, struct invalidation what)
{
    int first = what.asid == ALL_ASIDS ? 0 : what.asid % ASID_BUCKETS;
    int end = what.asid == ALL_ASIDS ? ASID_BUCKETS : first + 1;

    for (int bucket = first; bucket < end; bucket++)
        for_each_cpu(holder, &machine->tlb_holders[bucket])
            tlb_invalidate(machine->cpus[holder].tlb, what);
}

struct broadcast broadcast_of(const struct context *context, struct invalidation what,
                              uint64_t instructions)
{
    ps_t occupancy = cost_of(context, COST_BROADCAST_SLOT, instructions);
    ps_t stall = MIN(cost_of(context, COST_BROADCAST_STALL, instructions), occupancy >> 1);
    ps_t search = what.whole ? context->costs[COST_BROADCAST_ASID_STALL] : 0;

    return (struct broadcast){cost_of(context, COST_BROADCAST_ISSUE, instructions),
                              MAX(occupancy, 2 * (stall + search)), stall + search};
}

void mmu_broadcast(struct context *context, struct invalidation what, struct broadcast broadcast)
{
    struct machine *machine = context->machine;
    struct fabric *fabric = &machine->fabric;
    bool behind_others = fabric->free_at > MAX(now(context), context->broadcasts_done);

    fabric->free_at = MAX(fabric->free_at, now(context)) + broadcast.occupancy;
    fabric->stall_total += broadcast.stall;
    context->stall_seen += broadcast.stall;
    if (machine->window.open) {
        fabric->measured.count++;
        fabric->measured.stall += broadcast.stall;
        context->broadcasts_recorded.count++;
        context->broadcasts_recorded.stall += broadcast.stall;
    }
    context->broadcasts_done =
        MAX(fabric->free_at, now(context) + broadcast.issue) +
        (behind_others ? jittered(machine, fabric->latency) : fabric->latency);
    assert_earliest(context);
    invalidate_holders(machine, what);
    work_time(context, broadcast.issue);
}

void mmu_await_broadcasts(struct context *context)
{
    count(context, N_FLUSH_WAITS);
    while (now(context) < context->broadcasts_done)
        context_spin(context, context->broadcasts_done);
    work(context, COST_BROADCAST_BARRIER);
}
