/*
 * Many wrong policies in one. Argument N names condition N / 2. Under it, an even N leaves a CPU
 * out of the flush and an odd N defers the flush, without accepting late revocation.
 */
#include <mmusim/policy.h>
#include <stdlib.h>

struct wrong {
    int64_t argument;
    uint64_t flushes, last_start, last_ns;
    bool repeats, after_pause;
};

static void *create(int64_t argument)
{
    struct wrong *wrong = calloc(1, sizeof(*wrong));

    wrong->argument = argument;
    return wrong;
}

static bool holds(const struct wrong *wrong, const struct mmusim_flush *flush,
                  const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    bool leaves = !flush->whole && !flush->frees_tables;
    uint64_t pages = (flush->end - flush->start) / space->page_size;
    uint64_t table_span = space->page_size * space->page_size / 8;
    const bool conditions[] = {
        /* Of the flush and its address space. */
        leaves && pages == 1,
        leaves && flush->entries == 2,
        leaves && flush->entries >= 8 && flush->entries < 16,
        leaves && flush->entries == space->ceiling,
        leaves && flush->entries == space->ceiling + 1,
        leaves && flush->entries > 256,
        leaves && flush->entries > space->tlb_entries,
        leaves && pages > flush->entries,
        flush->frees_tables,
        flush->frees_tables && flush->entries > space->ceiling,
        space->users == 1,
        space->users == 2,
        space->users > 16,
        space->cpus_in_mask == 2,
        space->cpus_in_mask > 32,
        space->cpus_running == 1,
        space->cpus_running == 0,
        space->cpus_running > 8,
        space->cpus_running != space->cpus_in_mask,
        space->id > 1,
        space->this_cpu > 0,
        space->now_ns > 1000000000,
        wrong->flushes % 100 == 0,
        wrong->flushes > 1000,
        wrong->repeats,
        wrong->after_pause,
        leaves && pages < 16 && flush->start / table_span != (flush->end - 1) / table_span,
        leaves && flush->start < UINT64_C(1) << 32,
        leaves && flush->entries > 4096,
        space->id > 50 && space->now_ns > 60000000000,
        flush->cause == MMUSIM_CAUSE_DONTNEED && !(flush->old_rights & MMUSIM_DIRTY),
        /* The rest suit only a CPU that is left out. */
        flush->whole,
        !flush->can_defer,
        cpu->state == MMUSIM_CPU_RUNNING,
        cpu->state == MMUSIM_CPU_IDLE && leaves,
        cpu->state == MMUSIM_CPU_OTHER,
        cpu->state == MMUSIM_CPU_OTHER && flush->frees_tables,
        cpu->state == MMUSIM_CPU_IDLE && cpu->socket > 0,
        cpu->id / 2 == space->this_cpu / 2,
        cpu->id < space->this_cpu,
        cpu->id >= 64,
        cpu->id == 37,
        cpu->cluster == 1,
    };

    return conditions[(size_t)wrong->argument / 2 % (sizeof(conditions) / sizeof(*conditions))];
}

static struct mmusim_decision decide(void *state, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space)
{
    struct wrong *wrong = state;

    wrong->flushes++;
    wrong->repeats = !flush->whole && flush->start == wrong->last_start;
    wrong->after_pause = space->now_ns - wrong->last_ns > 100000000;
    wrong->last_start = flush->start;
    wrong->last_ns = space->now_ns;
    if (wrong->argument % 2 && holds(wrong, flush, space, &(struct mmusim_cpu){0}))
        return (struct mmusim_decision){.action = MMUSIM_FLUSH_DEFERRED};
    return (struct mmusim_decision){.action = MMUSIM_FLUSH_AS_LINUX};
}

static bool wants_cpu(void *state, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu)
{
    const struct wrong *wrong = state;

    return wrong->argument % 2 || !holds(wrong, flush, space, cpu);
}

const struct mmusim_policy mmusim_exported_policy = {
    .version = MMUSIM_POLICY_VERSION,
    .name = "wrong",
    .create = create,
    .destroy = free,
    .decide = decide,
    .wants_cpu = wants_cpu,
};
