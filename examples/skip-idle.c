/*
 * Tempting, and UNSAFE: an idle CPU runs no user code, so why interrupt it? Because it keeps its
 * entries, and nothing makes it flush when its thread comes back.
 */
#include <mmusim/policy.h>

static bool wants_cpu(void *state, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    /* It has even heard that a walker may follow a cached pointer into a freed table. */
    return cpu->state != MMUSIM_CPU_IDLE || flush->frees_tables;
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "skip-idle",
    .wants_cpu = wants_cpu,
};
