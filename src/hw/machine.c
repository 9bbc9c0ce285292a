#include "hw/machine.h"

__extension__ typedef __int128 wide_t;

/* Core work grows with the core's own factor and with each further busy SMT thread. */
static ps_t scale_core_work(const struct settings *settings, int kind, int busy, wide_t time)
{
    int64_t smt_pct = 100 + (MAX(busy, 1) - 1) * settings->value[P_SMT_SLOWDOWN];
    wide_t scaled = time * settings_core_value(settings, kind, P_CORE_COST_PCT) * smt_pct / 10000;

    return (ps_t)MIN(scaled, TIME_LIMIT);
}

static wide_t cycle_time(const struct settings *settings, int kind, wide_t thousandths)
{
    return thousandths * (SECOND / 1000) / settings_core_value(settings, kind, P_CLOCK);
}

ps_t machine_cycles(const struct machine *machine, const struct cpu *cpu, int64_t cycles)
{
    int kind = cpu->core->kind->index;

    if (!cycles)
        return 0;
    return scale_core_work(&machine->settings, kind, cpu->core->busy_threads,
                           cycle_time(&machine->settings, kind, (wide_t)cycles * 1000));
}

static ps_t cost_time(const struct settings *settings, int kind, int busy, enum cost cost)
{
    const struct cost_setting *given = &settings->cost[cost];
    wide_t time =
        given->in_cycles ? cycle_time(settings, kind, given->thousandths) : given->thousandths;

    /* So that a miss need not ask whether there is an L2 TLB. */
    if (cost == COST_L2_TLB_HIT && !settings_core_value(settings, kind, P_L2_ENTRIES))
        return 0;
    if (cost_table[cost].scope == SCOPE_CORE)
        time = scale_core_work(settings, kind, busy, time);
    return (ps_t)MIN(time, SECOND);
}

static const struct core_kind *new_core_kind(struct machine *machine, int index)
{
    const struct settings *settings = &machine->settings;
    struct core_kind *kind = arena_new(&machine->arena, struct core_kind, 1);

    kind->index = index;
    kind->sets_dirty = setting(machine, P_HW_ACCESS_DIRTY) &&
                       !settings_core_value(settings, index, P_SOFTWARE_DIRTY);
    kind->tlb_shape = (struct tlb_shape){
        .entries = {(int)settings_core_value(settings, index, P_L1_ENTRIES),
                    (int)settings_core_value(settings, index, P_L2_ENTRIES)},
        .ways = {(int)settings_core_value(settings, index, P_L1_WAYS),
                 (int)settings_core_value(settings, index, P_L2_WAYS)},
        .walk_entries = (int)settings_core_value(settings, index, P_WALK_CACHE),
    };
    kind->costs = arena_alloc(&machine->arena, sizeof(*kind->costs) * (size_t)(machine->smt + 1));
    for (int busy = 0; busy <= machine->smt; busy++)
        for (enum cost cost = 0; cost < COST_COUNT; cost++)
            kind->costs[busy][cost] = cost_time(settings, index, busy, cost);
    return kind;
}

static void lay_out_cpus(struct machine *machine)
{
    const struct settings *settings = &machine->settings;
    struct core *cores = arena_new(&machine->arena, struct core, machine->cpu_count);
    const struct core_kind *kind = NULL;
    int64_t cluster_room = 0;
    int64_t clusters_left = 0;

    for (int id = 0; id < machine->cpu_count; id++) {
        if (cluster_room-- == 0) {
            if (!kind || (clusters_left <= 0 && kind->index + 1 < settings->cluster_kinds)) {
                kind = new_core_kind(machine, kind ? kind->index + 1 : 0);
                clusters_left = settings->clusters[kind->index].repeat;
            }
            clusters_left--;
            machine->cluster_count++;
            cluster_room =
                (settings->cluster_kinds ? settings->clusters[kind->index].cpus : MAX_CPUS) - 1;
        }

        struct core *core = &cores[id / machine->smt];

        core->kind = kind;
        core->costs = kind->costs[0];
        core->cpus = &machine->cpus[id - core->cpu_count++];
        machine->cpus[id] = (struct cpu){
            .id = id,
            .cluster = machine->cluster_count - 1,
            .socket = (int)(id / settings->value[P_SOCKET_CPUS]),
            .sibling_index = id % machine->smt,
            .core = core,
        };
    }
    machine->socket_count = machine->cpus[machine->cpu_count - 1].socket + 1;
}

/* The fabric is a tree: a hop for each doubling of the clusters, and a link between sockets. */
ps_t fabric_latency(const struct machine *machine, const struct cpu *first, const struct cpu *last)
{
    const ps_t *costs = machine->cpus[0].core->kind->costs[0];
    int hops =
        last->cluster > first->cluster ? (int)g_bit_storage(last->cluster - first->cluster) : 0;

    return costs[COST_BROADCAST_LATENCY] + hops * costs[COST_BROADCAST_HOP] +
           (last->socket != first->socket ? costs[COST_LINE_REMOTE] : 0);
}

static void lay_out_fabric(struct machine *machine)
{
    const struct cpu *cpus = machine->cpus;
    struct fabric *fabric = &machine->fabric;

    fabric->cluster_latency = fabric_latency(machine, cpus, cpus);
    fabric->latency = fabric_latency(machine, cpus, cpus + machine->cpu_count - 1);
    fabric->socket_latency =
        fabric->latency -
        (machine->socket_count > 1 ? cpus->core->kind->costs[0][COST_LINE_REMOTE] : 0);
}

/* POWER's atomics are loops that lose their reservation, and gain nothing from a queue. */
static ps_t all_clusters_latency(const struct machine *machine)
{
    if (machine->cluster_count <= machine->socket_count ||
        1U << setting(machine, P_ARCH) & ON_POWER)
        return NEVER;
    return machine->cluster_count * machine->cpus[0].core->kind->costs[0][COST_LINE_SOCKET];
}

struct machine *machine_new(const struct settings *settings, const struct observer *observer)
{
    struct machine *machine = g_new0(struct machine, 1);

    /* An observer needs events in order of time, so nothing may run ahead of the queue. */
    engine_init(&machine->engine, observer || settings->value[P_SYNC_EVERY_COST]);
    arena_init(&machine->arena);
    checker_init(&machine->checker);
    machine->settings = *settings;
    machine->observer = observer;
    machine->jitter.state = (uint64_t)settings->value[P_SEED];
    machine->geometry = geometry_of(settings);
    machine->cpu_count = (int)settings->value[P_CPUS];
    machine->smt = (int)settings->value[P_SMT];
    machine->cpus = arena_new(&machine->arena, struct cpu, machine->cpu_count);
    machine->calls = arena_new(&machine->arena, struct call_tree, 1);
    machine->calls->count = 1;
    machine->no_calls = arena_new(&machine->arena, struct call_tree, 1);
    machine->unmeasured = arena_new(&machine->arena, struct ledger, 1);
    machine->host_bytes = SIZE_MAX;
    for (int bucket = 0; bucket < ASID_BUCKETS; bucket++)
        cpumask_init(&machine->tlb_holders[bucket], &machine->arena, machine->cpu_count);
    list_init(&machine->bursts);
    lay_out_cpus(machine);
    machine->all_clusters_latency = all_clusters_latency(machine);
    machine->busy_on_socket = arena_new(&machine->arena, int, machine->socket_count);
    lay_out_fabric(machine);
    return machine;
}

void machine_free(struct machine *machine)
{
    g_clear_error(&machine->failure);
    engine_release(&machine->engine);
    checker_release(&machine->checker);
    g_free(machine->fabric.latest);
    g_clear_pointer(&machine->fabric.held, g_array_unref);
    g_free(machine->frame_has_data);
    arena_release(&machine->arena);
    g_free(machine);
}
