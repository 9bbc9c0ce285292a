/*
 * Lazy unmap flush. When reclaim or migration unmaps a read-only page, a stale entry does no harm
 * as long as the old frame keeps its contents and nobody changes the page. So the flush waits until
 * a fault may lead to a store, or until the frames are wanted again.
 */
#include <mmusim/policy.h>

enum { MOST_HELD_PAGES = 2048, WITHIN_NS = 100000000 };

static struct mmusim_decision decide(void *state, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    /* Only the flush of a clean, read-only page can be deferred; any other goes on as in Linux. */
    if (flush->cause == MMUSIM_CAUSE_RECLAIM || flush->cause == MMUSIM_CAUSE_MIGRATION)
        return (struct mmusim_decision){MMUSIM_FLUSH_DEFERRED, WITHIN_NS};
    return (struct mmusim_decision){MMUSIM_FLUSH_AS_LINUX};
}

static void fault(void *state, const struct mmusim_fault *fault, const struct mmusim_space *space)
{
    space->request->flush_deferred = fault->writable;
}

/* The allocator takes other frames while few are held. If it has none, the kernel flushes anyway.
 */
static void reuse_frame(void *state, uint64_t held_pages, const struct mmusim_space *space)
{
    space->request->flush_deferred = held_pages >= MOST_HELD_PAGES;
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "luf",
    .decide = decide,
    .sees_reclaim = true,
    .fault = fault,
    .reuse_frame = reuse_frame,
};
