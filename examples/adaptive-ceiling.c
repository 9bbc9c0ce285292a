/*
 * A ceiling that follows the pace of flushes. A full flush is paid for in refills. If flushes come
 * fast, the TLB has had no time to fill, so there is little to lose; if they are rare, it may be
 * full. The policy sees time and not the TLB, so a thread that only computes fools it.
 */
#include <mmusim/policy.h>
#include <stdlib.h>

enum { SPACES = 64, USUAL_NS_PER_ENTRY = 200 };

struct state {
    uint64_t ns_per_entry; /* the pause that raises the ceiling by one */
    struct history {
        uint64_t id, last_flush_ns, pause_ns;
    } spaces[SPACES];
};

static void *create(int64_t argument)
{
    struct state *state = calloc(1, sizeof(*state));

    if (state)
        state->ns_per_entry = argument ? (uint64_t)argument : USUAL_NS_PER_ENTRY;
    return state;
}

static struct mmusim_decision decide(void *data, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    struct state *state = data;

    if (!state)
        return (struct mmusim_decision){MMUSIM_FLUSH_AS_LINUX};

    struct history *history = &state->spaces[space->id % SPACES];

    /* A new address space starts at Linux's ceiling. */
    if (history->id != space->id)
        *history = (struct history){space->id, .pause_ns = space->ceiling * state->ns_per_entry};
    else
        history->pause_ns = (3 * history->pause_ns + space->now_ns - history->last_flush_ns) / 4;
    history->last_flush_ns = space->now_ns;

    bool ranged =
        flush->entries == 1 || (flush->entries <= space->tlb_entries &&
                                flush->entries <= history->pause_ns / state->ns_per_entry);

    return (struct mmusim_decision){ranged ? MMUSIM_FLUSH_RANGED : MMUSIM_FLUSH_FULL};
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "adaptive-ceiling",
    .create = create,
    .destroy = free,
    .decide = decide,
};
