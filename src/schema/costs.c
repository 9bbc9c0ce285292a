#include "schema/costs.h"

#include <math.h>

enum {
    IN_ORDER = 1 << CORE_IN_ORDER,
    OUT_OF_ORDER = 1 << CORE_OUT_OF_ORDER,
    WIDE = 1 << CORE_WIDE,
    NARROW = 1 << CORE_NARROW,
    VERY_WIDE = 1 << CORE_VERY_WIDE,
    ANY_CORE = IN_ORDER | OUT_OF_ORDER | WIDE | NARROW | VERY_WIDE,
};

static const struct prior {
    enum cost cost;
    unsigned architectures, cores;
    double value;
} priors[] = {
#define PRIOR(id, architectures, cores, assumed, fitted) {COST_##id, architectures, cores, fitted},
#include "schema/priors.def"
#undef PRIOR
};

/* In place of a version. */
enum { LINUX_LEAN = LINUX_COUNT };

static const struct work {
    enum cost cost;
    unsigned architectures;
    int version;
    double instructions, atomics;
} works[] = {
#define WORK(id, architectures, version, ...) {COST_##id, architectures, version, __VA_ARGS__},
#include "schema/work.def"
#undef WORK
};

int cost_find(const char *name)
{
    for (int cost = 0; cost < COST_COUNT; cost++)
        if (g_str_equal(cost_table[cost].name, name))
            return cost;
    return -1;
}

/* Every point of a sweep asks for all costs, so the rows are sorted out once. */
static const struct work *find_work(enum cost cost, int64_t arch, int64_t version)
{
    static const struct work *index[COST_COUNT][ARCH_COUNT][LINUX_LEAN + 1];
    static gsize known;

    if (g_once_init_enter(&known)) {
        for (const struct work *work = works; work < works + G_N_ELEMENTS(works); work++)
            for (int on = 0; on < ARCH_COUNT; on++)
                for (int of = 0; work->architectures & 1U << on && of <= LINUX_LEAN; of++)
                    if (!index[work->cost][on][of] || work->version == of)
                        index[work->cost][on][of] = work;
        g_once_init_leave(&known, 1);
    }
    return index[cost][arch][version];
}

bool cost_is_kernel_work(enum cost cost)
{
    return find_work(cost, ARCH_X86, LINUX_6_12) != NULL;
}

static struct cost_setting prior_of(const struct settings *settings, enum cost cost)
{
    double value = cost_table[cost].initial;

    for (const struct prior *prior = priors; prior < priors + G_N_ELEMENTS(priors); prior++)
        if (prior->cost == cost && prior->architectures & 1U << settings->value[P_ARCH] &&
            prior->cores & 1U << settings->value[P_CORE])
            value = prior->value;
    /* A broadcast's turn grows with the width of a mesh that would hold the cores. */
    if (cost == COST_BROADCAST_SLOT)
        value *= sqrt((double)settings->value[P_CPUS] / (double)settings->value[P_SMT]);
    return (struct cost_setting){llround(value * 1000), cost_table[cost].scope == SCOPE_CORE};
}

static double cycles_of(const struct settings *settings, enum cost cost)
{
    const struct cost_setting *setting = &settings->cost[cost];
    double cycles_per_ns = (double)settings_core_value(settings, 0, P_CLOCK) / GHZ;

    return (double)setting->thousandths / 1000 * (setting->in_cycles ? 1 : cycles_per_ns);
}

/* What a path takes beside its instructions and atomics. */
static double hardware_cycles(const struct settings *settings, enum cost cost)
{
    switch (cost) {
    case COST_SYSCALL:
        return cycles_of(settings, COST_SYSCALL_ENTRY) + cycles_of(settings, COST_MITIGATIONS);
    case COST_FAULT:
        return cycles_of(settings, COST_EXCEPTION_ENTRY) + cycles_of(settings, COST_MITIGATIONS);
    case COST_TABLE_ALLOC:
        return cycles_of(settings, COST_CACHED_CLEAR);
    case COST_PTE_MAP:
    case COST_PTE_PROTECT:
    case COST_PTE_COPY:
        return 1U << settings->value[P_ARCH] & ON_RADIX && settings->value[P_PTESYNC_EACH_PTE]
                   ? cycles_of(settings, COST_LOCAL_BARRIER) / 2
                   : 0;
    default:
        return 0;
    }
}

static double cycles_per_instruction(const struct settings *settings, enum cost cost)
{
    double in_loop = cycles_of(settings, COST_INSTRUCTION) +
                     (settings->value[P_GUEST] ? cycles_of(settings, COST_GUEST_STALL) : 0);

    switch (cost) {
    case COST_PTE_SCAN:
    case COST_PTE_PROTECT:
    case COST_PTE_ZAP:
    case COST_PTE_COPY:
    case COST_FOLIO_SHARE:
    case COST_SUBPAGE_MAP:
    case COST_SUBPAGE_ALLOC:
    case COST_PAGE_FREE:
    case COST_PAGE_DIRTY:
    case COST_PAGE_LAZYFREE:
        return in_loop;
    case COST_CLONE:
    case COST_EXIT:
    case COST_CONTEXT_SWITCH:
    case COST_WAKEUP:
    case COST_IDLE_ENTRY:
        return in_loop + cycles_of(settings, COST_PATH_STALL) +
               cycles_of(settings, COST_COLD_STALL);
    default:
        return in_loop + cycles_of(settings, COST_PATH_STALL);
    }
}

static int64_t to_thousandths(double thousandths)
{
    return llround(fmin(thousandths, MAX_COST_THOUSANDTHS));
}

/* A lean build saves the same share in every version as in 6.12, of which it was measured. */
static struct work work_of_build(const int64_t *value, enum cost cost)
{
    struct work work = *find_work(cost, value[P_ARCH], value[P_VERSION]);

    if (value[P_BUILD] == BUILD_LEAN) {
        const struct work *lean = find_work(cost, value[P_ARCH], LINUX_LEAN);
        const struct work *full = find_work(cost, value[P_ARCH], LINUX_6_12);

        work.instructions *= lean->instructions / full->instructions;
        if (lean->atomics < full->atomics)
            work.atomics *= lean->atomics / full->atomics;
    }
    return work;
}

static struct cost_setting work_of(const struct settings *settings, enum cost cost)
{
    struct work work = work_of_build(settings->value, cost);
    double cycles = work.instructions * cycles_per_instruction(settings, cost) +
                    work.atomics * cycles_of(settings, COST_ATOMIC) +
                    hardware_cycles(settings, cost);

    return (struct cost_setting){to_thousandths(round(cycles * 10) * 100), true, ORIGIN_MEASURED};
}

static void resolve_work(struct settings *settings)
{
    for (enum cost cost = 0; cost < COST_COUNT; cost++)
        if (!settings->cost[cost].given && cost_is_kernel_work(cost))
            settings->cost[cost] = work_of(settings, cost);
}

void costs_resolve(struct settings *settings)
{
    for (enum cost cost = 0; cost < COST_COUNT; cost++)
        if (!settings->cost[cost].given)
            settings->cost[cost] = prior_of(settings, cost);
    resolve_work(settings);
}

bool cost_is_as_auto(const struct settings *settings, enum cost cost)
{
    const struct cost_setting *given = &settings->cost[cost];
    struct cost_setting automatic =
        cost_is_kernel_work(cost) ? work_of(settings, cost) : prior_of(settings, cost);

    return given->thousandths == automatic.thousandths && given->in_cycles == automatic.in_cycles &&
           given->origin == automatic.origin;
}

void costs_take_kernel(struct settings *settings, const struct settings *other)
{
    static const enum param params[] = {P_VERSION, P_BUILD, P_PTESYNC_EACH_PTE, P_GUEST};

    for (size_t i = 0; i < G_N_ELEMENTS(params); i++)
        settings->value[params[i]] = other->value[params[i]];
    costs_resolve(settings);
}
