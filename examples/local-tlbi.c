/*
 * arm64 broadcasts every TLBI, even for an address space that has only ever run on one CPU. There a
 * local TLBI will do. The price is a note of each CPU that it first runs on, with a barrier.
 */
#include <mmusim/policy.h>

enum { NOTE_NS = 50 }; /* assumed */

static void switch_in(void *state, const struct mmusim_space *space)
{
    bool *has_run = space->cpu_data;

    if (!*has_run)
        space->request->time_ns = NOTE_NS;
    *has_run = true;
}

/*
 * A flush that wants no other CPU stays local. The mask has every CPU that has loaded the address
 * space, so each of them is wanted; that includes the case where reclaim flushes from elsewhere.
 */
static bool wants_cpu(void *state, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    return true;
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "local-tlbi",
    .wants_cpu = wants_cpu,
    .sees_reclaim = true,
    .cpu_data_size = sizeof(bool),
    .switch_in = switch_in,
};
