/*
 * Gathers the flushes of many calls into one. No frame is reused early, but a thread can still
 * reach a page for a while after munmap or mprotect has returned, and the policy says that it
 * accepts this.
 */
#include <mmusim/policy.h>

enum { MOST_HELD_PAGES = 4096, WITHIN_NS = 1000000 };

static struct mmusim_decision decide(void *state, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    if (space->cpus_in_mask > 1 && flush->held_pages < MOST_HELD_PAGES)
        return (struct mmusim_decision){MMUSIM_FLUSH_DEFERRED, WITHIN_NS};
    return (struct mmusim_decision){MMUSIM_FLUSH_AS_LINUX};
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "lazy-unmap",
    .accepts_late_revocation = true,
    .decide = decide,
};
