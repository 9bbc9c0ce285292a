/*
 * A policy for the tests. Its argument is the action that it always takes, or one of those below.
 * The macros make the faulty kinds.
 */
#include <mmusim/policy.h>
#include <stdlib.h>

#ifndef VERSION
#define VERSION MMUSIM_POLICY_VERSION
#endif
#ifndef NAME
#define NAME "test"
#endif
#ifndef ACCEPTS_LATE
#define ACCEPTS_LATE true
#endif

enum { BY_CHANCE = 4, ONLY_THIS_CPU, EVERY_THIRD_FULL, NO_SUCH_ACTION };

struct state {
    int64_t argument;
    uint32_t flushes, random;
};

static void *create(int64_t argument)
{
    struct state *state = calloc(1, sizeof(*state));

    if (!state)
        abort();
    state->argument = argument;
    return state;
}

static struct mmusim_decision decide(void *data, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    struct state *state = data;

    state->random = state->random * 1664525 + 1013904223 + (uint32_t)space->now_ns;
    switch (state->argument) {
    case BY_CHANCE:
        if (state->random >> 31)
            return (struct mmusim_decision){MMUSIM_FLUSH_DEFERRED,
                                            1000 << (state->random >> 20 & 7)};
        /* A range that spans two regions would take minutes. */
        return (struct mmusim_decision){flush->entries > 1024 ? MMUSIM_FLUSH_FULL
                                                              : state->random >> 29};
    case ONLY_THIS_CPU:
        return (struct mmusim_decision){MMUSIM_FLUSH_AS_LINUX};
    case EVERY_THIRD_FULL:
        return (struct mmusim_decision){++state->flushes % 3 ? MMUSIM_FLUSH_RANGED
                                                             : MMUSIM_FLUSH_FULL};
    default:
        return (struct mmusim_decision){(enum mmusim_action)state->argument};
    }
}

static bool wants_cpu(void *data, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    return ((const struct state *)data)->argument != ONLY_THIS_CPU;
}

const struct mmusim_policy mmusim_exported_policy = {
    VERSION, NAME, ACCEPTS_LATE, create, free, decide, wants_cpu,
};
