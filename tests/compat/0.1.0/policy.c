/* Reads fields from both ends of each view, so that a moved field changes the counts. */
#include <mmusim/policy.h>

static struct mmusim_decision decide(void *state, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    bool as_expected = flush->entries == 8 && flush->held_pages == 0 && space->cpu_count == 4 &&
                       space->page_size == 4096 && space->ceiling == 64;

    return (struct mmusim_decision){as_expected ? MMUSIM_FLUSH_FULL : MMUSIM_FLUSH_AS_LINUX};
}

static bool wants_cpu(void *state, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    return cpu->id != 3 && cpu->state == MMUSIM_CPU_RUNNING;
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "released",
    .decide = decide,
    .wants_cpu = wants_cpu,
};
