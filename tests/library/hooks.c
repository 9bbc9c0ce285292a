/* A policy that uses version 2. Its argument chooses what it does. */
#include <mmusim/policy.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef DATA_SIZE
#define DATA_SIZE sizeof(int)
#endif

enum {
    LOGS,
    DROPS_ALL,
    DROPS_AGING,
    ENDS_BATCHES,
    DEFERS_UNMAPS,
    DEFERS_UNTIL_REUSE,
    CHARGES_FAULTS,
    FLUSHES_AT_FAULTS,
    BY_CHANCE,
    DEFERS_UNTIL_WRITE_FAULT
};

struct state {
    int64_t argument;
    uint32_t random;
};

static void *create(int64_t argument)
{
    struct state *state = calloc(1, sizeof(*state));

    if (!state)
        abort();
    state->argument = argument;
    return state;
}

static uint32_t roll(struct state *state, const struct mmusim_space *space, uint32_t sides)
{
    state->random = state->random * 1664525 + 1013904223 + (uint32_t)space->now_ns;
    return (state->random >> 16) % sides;
}

/* Whatever a hook asks for is safe. */
static void request_by_chance(struct state *state, const struct mmusim_space *space)
{
    if (state->argument == BY_CHANCE)
        *space->request = (struct mmusim_request){roll(state, space, 100), !roll(state, space, 4),
                                                  !roll(state, space, 8)};
}

static struct mmusim_decision decide(void *data, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    struct state *state = data;
    enum mmusim_action action = MMUSIM_FLUSH_AS_LINUX;

    request_by_chance(state, space);
    switch (state->argument) {
    case LOGS:
        fprintf(stderr, "flush %d %u %u %d %d\n", flush->cause, flush->old_rights,
                flush->new_rights, flush->batched, flush->can_defer);
        break;
    case DROPS_ALL:
    case DROPS_AGING:
        if (state->argument == DROPS_ALL || flush->cause == MMUSIM_CAUSE_AGING)
            action = MMUSIM_FLUSH_DROPPED;
        break;
    case ENDS_BATCHES:
        action = flush->batched ? MMUSIM_FLUSH_RANGED : action;
        break;
    case DEFERS_UNMAPS:
    case DEFERS_UNTIL_REUSE:
    case DEFERS_UNTIL_WRITE_FAULT:
        if (flush->cause == MMUSIM_CAUSE_RECLAIM || flush->cause == MMUSIM_CAUSE_MIGRATION)
            action = MMUSIM_FLUSH_DEFERRED;
        break;
    case BY_CHANCE:
        action = roll(state, space, 4) ? MMUSIM_FLUSH_DEFERRED : MMUSIM_FLUSH_FULL;
        break;
    default:
        break;
    }
    return (struct mmusim_decision){action};
}

static void switch_in(void *data, const struct mmusim_space *space)
{
    struct state *state = data;

    request_by_chance(state, space);
    if (state->argument == LOGS)
        fprintf(stderr, "switch %d %d %d %d\n", (int)space->id, space->this_cpu,
                ++*(int *)space->data, ++*(int *)space->cpu_data);
}

static void fault(void *data, const struct mmusim_fault *fault, const struct mmusim_space *space)
{
    struct state *state = data;

    request_by_chance(state, space);
    if (state->argument == LOGS)
        fprintf(stderr, "fault %d %d\n", fault->write, fault->writable);
    else if (state->argument == CHARGES_FAULTS)
        space->request->time_ns = 1000;
    else if (state->argument == FLUSHES_AT_FAULTS)
        space->request->flush_local = true;
    else if (state->argument == DEFERS_UNTIL_WRITE_FAULT)
        space->request->flush_deferred = fault->write;
}

static void reuse_frame(void *data, uint64_t held_pages, const struct mmusim_space *space)
{
    struct state *state = data;

    request_by_chance(state, space);
    if (state->argument == DEFERS_UNTIL_REUSE)
        space->request->flush_deferred = held_pages >= 8;
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "hooks",
#ifdef ACCEPTS_LATE
    .accepts_late_revocation = true,
#endif
    .create = create,
    .destroy = free,
    .decide = decide,
    .sees_reclaim = true,
    .space_data_size = DATA_SIZE,
    .cpu_data_size = sizeof(int),
    .switch_in = switch_in,
    .fault = fault,
    .reuse_frame = reuse_frame,
};
