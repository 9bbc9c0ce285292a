#include "hw/fabric.h"

#include <string.h>

#include "hw/burst.h"

struct sent_broadcast {
    struct invalidation what;
    const struct cpu *sender;
    ps_t carried_at; /* the end of its turn on the fabric, or of its hold */
    struct domain domain;
};

/* The number of a broadcast that was held or sent to a domain, and has no place in the fabric's
 * order. */
#define UNORDERED UINT64_MAX

/* It spares each TLB that has had this broadcast already. */
static PER_PAGE void invalidate_holders(struct machine *machine, const struct sent_broadcast *sent,
                                        uint64_t number)
{
    const struct invalidation what = sent->what;
    int first = what.asid == ALL_ASIDS ? 0 : what.asid % ASID_BUCKETS;
    int end = what.asid == ALL_ASIDS ? ASID_BUCKETS : first + 1;

    for (int bucket = first; bucket < end; bucket++)
        for_each_cpu(holder, &machine->tlb_holders[bucket])
            if (holder >= sent->domain.first && holder < sent->domain.end &&
                machine->cpus[holder].tlb->broadcasts_seen <= number)
                tlb_invalidate(machine->cpus[holder].tlb, what);
}

static struct sent_broadcast *numbered(const struct fabric *fabric, uint64_t number)
{
    return &fabric->latest[number & (fabric->ring_size - 1)];
}

/* The way there is half of the round trip. */
static ps_t arrival(const struct fabric *fabric, const struct sent_broadcast *sent,
                    const struct cpu *cpu)
{
    if (cpu->socket != sent->sender->socket)
        return sent->carried_at + fabric->latency / 2;
    if (cpu->cluster != sent->sender->cluster)
        return sent->carried_at + fabric->socket_latency / 2;
    return sent->carried_at + (cpu->core == sent->sender->core ? 0 : fabric->cluster_latency / 2);
}

ps_t mmu_next_arrival(const struct machine *machine, const struct cpu *cpu)
{
    const struct fabric *fabric = &machine->fabric;
    uint64_t next = MAX(cpu->tlb->broadcasts_seen, fabric->landed);

    return next < fabric->sent ? arrival(fabric, numbered(fabric, next), cpu) : NEVER;
}

uint64_t mmu_broadcasts_delivered(const struct machine *machine, const struct cpu *cpu)
{
    return MAX(cpu->tlb->broadcasts_seen, machine->fabric.landed) + machine->fabric.released;
}

void mmu_deliver_broadcasts(struct machine *machine, const struct cpu *cpu, ps_t time)
{
    struct tlb *tlb = cpu->tlb;

    tlb->broadcasts_seen = MAX(tlb->broadcasts_seen, machine->fabric.landed);
    while (mmu_next_arrival(machine, cpu) <= time)
        tlb_invalidate(tlb, numbered(&machine->fabric, tlb->broadcasts_seen++)->what);
}

/* Gives the TLBs that no one has used meanwhile the broadcasts that have arrived everywhere. */
static void land_broadcasts(struct machine *machine, ps_t time)
{
    struct fabric *fabric = &machine->fabric;

    for (; fabric->landed < fabric->sent; fabric->landed++) {
        const struct sent_broadcast *sent = numbered(fabric, fabric->landed);

        if (sent->carried_at + fabric->latency / 2 > time)
            break;
        invalidate_holders(machine, sent, fabric->landed);
    }
}

PER_PAGE struct broadcast broadcast_of(const struct context *context, struct invalidation what,
                                       uint64_t instructions)
{
    ps_t occupancy = time_of(context, COST_BROADCAST_SLOT, instructions);
    ps_t stall = MIN(time_of(context, COST_BROADCAST_STALL, instructions), occupancy >> 1);
    ps_t search = what.whole ? context->costs[COST_BROADCAST_ASID_STALL] : 0;

    return (struct broadcast){cost_of(context, COST_BROADCAST_ISSUE, instructions),
                              MAX(occupancy, 2 * (stall + search)), stall + search};
}

/* Returns whether the run's schedule holds it back. */
static bool hold_back(struct context *context, const struct sent_broadcast *sent)
{
    struct fabric *fabric = &context->machine->fabric;
    /* Linux on POWER counts on the walk cache being emptied before the entries that follow. */
    ps_t hold = sent->what.entries ? scheduled_hold(context, HOLD_BROADCAST) : 0;

    if (unlikely(hold)) {
        struct sent_broadcast held = *sent;

        held.carried_at = MAX(held.carried_at + fabric->latency / 2, now(context) + hold);
        if (!fabric->held)
            fabric->held = g_array_new(false, false, sizeof(held));
        g_array_append_val(fabric->held, held);
    }
    return hold;
}

G_GNUC_NO_INLINE static void land_unordered(struct machine *machine,
                                            const struct sent_broadcast *sent)
{
    invalidate_holders(machine, sent, UNORDERED);
    machine->fabric.released++;
}

/* The ring is full, so with a copy of it behind it each number still finds its broadcast. */
static void double_ring(struct fabric *fabric)
{
    uint64_t size = fabric->ring_size;

    fabric->ring_size = MAX(2 * size, 1);
    fabric->latest = g_renew(struct sent_broadcast, fabric->latest, fabric->ring_size);
    memcpy(fabric->latest + size, fabric->latest, size * sizeof(*fabric->latest));
}

static PER_PAGE void send(struct context *context, struct invalidation what)
{
    struct fabric *fabric = &context->machine->fabric;

    if (unlikely(fabric->sent - fabric->landed == fabric->ring_size))
        double_ring(fabric);

    struct sent_broadcast *sent = numbered(fabric, fabric->sent);

    *sent = (struct sent_broadcast){what, context->cpu, fabric->free_at, {0, MAX_CPUS}};
    if (hold_back(context, sent))
        return;
    fabric->sent++;
    land_broadcasts(context->machine, now(context));
}

void mmu_land_held_broadcasts(struct context *context)
{
    GArray *all = context->machine->fabric.held;

    for (guint i = all ? all->len : 0; i-- > 0;) {
        const struct sent_broadcast *held = &g_array_index(all, struct sent_broadcast, i);

        if (held->carried_at <= now(context)) {
            land_unordered(context->machine, held);
            g_array_remove_index_fast(all, i);
        }
    }
}

/* When the last held broadcast of this context's CPU lands, or 0. */
static ps_t held_until(const struct context *context)
{
    const GArray *all = context->machine->fabric.held;
    ps_t last = 0;

    for (guint i = 0; all && i < all->len; i++) {
        const struct sent_broadcast *held = &g_array_index(all, struct sent_broadcast, i);

        if (held->sender == context->cpu)
            last = MAX(last, held->carried_at);
    }
    return last;
}

bool mmu_has_broadcasts_in_flight(const struct context *context)
{
    return now(context) < context->cpu->broadcasts_done || held_until(context);
}

void mmu_drain_broadcasts(struct context *context)
{
    ps_t until = MAX(context->cpu->broadcasts_done, held_until(context));

    book_wait(context, until, COST_BROADCAST_LATENCY, context->machine->fabric.latency,
              COST_BROADCAST_SLOT);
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

PER_PAGE void mmu_broadcast(struct context *context, struct invalidation what,
                            struct broadcast broadcast)
{
    struct machine *machine = context->machine;
    struct fabric *fabric = &machine->fabric;
    bool behind_others = fabric->free_at > MAX(now(context), context->cpu->broadcasts_done);
    ps_t latency = round_trip(machine, context->cpu);

    end_all_bursts(machine);
    fabric->free_at =
        MAX(MAX(fabric->free_at, fabric->domains_free_at), now(context)) + broadcast.occupancy;
    fabric->stall_total += broadcast.stall;
    context->stall_seen += broadcast.stall;
    if (machine->window.open) {
        fabric->measured.count++;
        fabric->measured.stall += broadcast.stall;
        context->broadcasts_recorded.count++;
        context->broadcasts_recorded.stall += broadcast.stall;
    }
    context->cpu->broadcasts_done = MAX(fabric->free_at, now(context) + broadcast.issue) +
                                    (behind_others ? jittered(machine, latency) : latency);
    assert_earliest(context);
    send(context, what);
    work_time(context, broadcast.issue);
}

struct domain smallest_domain(const struct cpu *sender, struct machine *machine,
                              const struct cpumask *cpus)
{
    int sizes[] = {(int)consult(machine, P_TLBI_DOMAIN_CPUS), (int)setting(machine, P_SOCKET_CPUS)};
    struct domain best = {0, machine->cpu_count};

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        int first = sender->id - sender->id % sizes[i];
        int end = MIN(first + sizes[i], machine->cpu_count);
        int lowest = cpumask_next(cpus, 0);

        if ((lowest < 0 || lowest >= first) && cpumask_next(cpus, end) < 0 &&
            end - first < best.end - best.first)
            best = (struct domain){first, end};
    }
    return best;
}

/* The thread pays at its next meeting with the queue, as it does for a broadcast to all. */
static void stall_in_domain(struct context *thread, ps_t stall)
{
    thread->stall_seen -= stall;
    if (thread->machine->window.open) {
        thread->broadcasts_recorded.count--;
        thread->broadcasts_recorded.stall -= stall;
    }
}

/* Domains work side by side, in no common order, so the TLBs get it at once. The sender waits. */
int mmu_multicast(struct context *context, struct invalidation what, struct broadcast broadcast,
                  struct domain domain)
{
    struct machine *machine = context->machine;
    struct fabric *fabric = &machine->fabric;
    struct cpu *first = &machine->cpus[domain.first], *last = &machine->cpus[domain.end - 1];
    struct sent_broadcast sent = {what, context->cpu, MAX(fabric->free_at, now(context)), domain};
    int stalled = 0;

    assert_earliest(context);
    for (struct cpu *cpu = first; cpu <= last; cpu++)
        sent.carried_at = MAX(sent.carried_at, cpu->domain_free_at);
    sent.carried_at += broadcast.occupancy;
    fabric->domains_free_at = MAX(fabric->domains_free_at, sent.carried_at);
    for (struct cpu *cpu = first; cpu <= last; cpu++) {
        cpu->domain_free_at = sent.carried_at;
        end_bursts(machine, cpu->core);
        if (cpu != context->cpu && cpu->active[RUN_THREAD]) {
            stall_in_domain(cpu->active[RUN_THREAD], broadcast.stall);
            stalled++;
        }
    }
    context->cpu->broadcasts_done =
        MAX(context->cpu->broadcasts_done, MAX(sent.carried_at, now(context) + broadcast.issue) +
                                               fabric_latency(machine, first, last));
    if (!hold_back(context, &sent))
        land_unordered(machine, &sent);
    work_time(context, broadcast.issue);
    return stalled;
}

void mmu_await_broadcasts(struct context *context)
{
    count(context, N_FLUSH_WAITS);
    mmu_drain_broadcasts(context);
    work(context, COST_BROADCAST_BARRIER);
}
