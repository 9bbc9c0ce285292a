/*
 * The broadcast fabric of arm64, POWER and AMD. It carries one invalidation at a time for the whole
 * machine, and every busy CPU loses a little to each, whatever process it runs.
 */
#include "hw/mmu.h"

struct held_broadcast {
    struct invalidation what;
    int sender;
    ps_t lands_at;
};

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

static void send(struct context *context, struct invalidation what)
{
    struct fabric *fabric = &context->machine->fabric;
    ps_t hold = scheduled_hold(context, HOLD_BROADCAST);

    if (!hold) {
        invalidate_holders(context->machine, what);
        return;
    }

    struct held_broadcast held = {what, context->cpu->id, now(context) + hold};

    if (!fabric->held)
        fabric->held = g_array_new(false, false, sizeof(held));
    g_array_append_val(fabric->held, held);
}

void mmu_land_held_broadcasts(struct context *context)
{
    GArray *all = context->machine->fabric.held;

    for (guint i = all ? all->len : 0; i-- > 0;) {
        const struct held_broadcast *held = &g_array_index(all, struct held_broadcast, i);

        if (held->lands_at <= now(context)) {
            invalidate_holders(context->machine, held->what);
            g_array_remove_index_fast(all, i);
        }
    }
}

ps_t mmu_held_until(const struct machine *machine, int cpu)
{
    const GArray *all = machine->fabric.held;
    ps_t last = 0;

    for (guint i = 0; all && i < all->len; i++) {
        const struct held_broadcast *held = &g_array_index(all, struct held_broadcast, i);

        if (held->sender == cpu)
            last = MAX(last, held->lands_at);
    }
    return last;
}

void mmu_await_held_broadcasts(struct context *context)
{
    ps_t until = mmu_held_until(context->machine, context->cpu->id);

    while (now(context) < until)
        context_spin(context, until);
    mmu_land_held_broadcasts(context);
}

/* An idle socket answers at its link. In a busy one the request goes down a tree once more. */
static ps_t round_trip(const struct machine *machine, const struct cpu *sender)
{
    bool others_busy = machine->busy_cpus > machine->busy_on_socket[sender->socket];

    return machine->fabric.latency + (others_busy ? machine->fabric.socket_latency : 0);
}

void mmu_broadcast(struct context *context, struct invalidation what, struct broadcast broadcast)
{
    struct machine *machine = context->machine;
    struct fabric *fabric = &machine->fabric;
    bool behind_others = fabric->free_at > MAX(now(context), context->broadcasts_done);
    ps_t latency = round_trip(machine, context->cpu);

    end_all_passes(machine);
    fabric->free_at = MAX(fabric->free_at, now(context)) + broadcast.occupancy;
    fabric->stall_total += broadcast.stall;
    context->stall_seen += broadcast.stall;
    if (machine->window.open) {
        fabric->measured.count++;
        fabric->measured.stall += broadcast.stall;
        context->broadcasts_recorded.count++;
        context->broadcasts_recorded.stall += broadcast.stall;
    }
    context->broadcasts_done = MAX(fabric->free_at, now(context) + broadcast.issue) +
                               (behind_others ? jittered(machine, latency) : latency);
    assert_earliest(context);
    send(context, what);
    work_time(context, broadcast.issue);
}

void mmu_await_broadcasts(struct context *context)
{
    count(context, N_FLUSH_WAITS);
    while (now(context) < context->broadcasts_done)
        context_spin(context, context->broadcasts_done);
    if (unlikely(context->machine->fabric.held))
        mmu_await_held_broadcasts(context);
    work(context, COST_BROADCAST_BARRIER);
}
