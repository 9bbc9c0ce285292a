/*
 * On RISC-V a hart stays in the mask after it has left an address space, and is interrupted for
 * every flush. This leaves it alone, and makes it flush when it next switches the address space in.
 */
#include <mmusim/policy.h>

enum { MARK_NS = 20 }; /* assumed: one atomic on a shared line */

static bool wants_cpu(void *state, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    bool *is_stale = cpu->data;

    /* An idle hart keeps the tables loaded, and its walker may follow a cached pointer. */
    if (cpu->state == MMUSIM_CPU_RUNNING || flush->frees_tables)
        return true;
    *is_stale = true;
    space->request->time_ns += MARK_NS;
    return false;
}

static void switch_in(void *state, const struct mmusim_space *space)
{
    bool *is_stale = space->cpu_data;

    space->request->flush_local = *is_stale;
    *is_stale = false;
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "flush-at-switch",
    .wants_cpu = wants_cpu,
    .sees_reclaim = true,
    .cpu_data_size = sizeof(bool),
    .switch_in = switch_in,
};
