/* The calls that move pages between nodes, that only take mmap_lock, or that no line stands for. */
#include "import/program/memory.h"

/* A call that changes no page need only come after the mapping. Returns the first page. */
static struct span follow_mapping(struct recorded_thread *thread, struct range range)
{
    struct layout *layout = layout_of(thread);

    guess_around(thread, range);
    range.end = range.start + program_page(thread->program);
    layout_claim(layout, thread, range);

    struct span first = *layout_find(layout, range);

    layout_tidy(layout, range);
    return first;
}

void lock_mappings(struct recorded_thread *thread, struct range range, bool writes)
{
    struct span page = follow_mapping(
        thread, (struct range){range.start, range.start + program_page(thread->program)});

    if (writes)
        write_range(thread, "madvise", &page,
                    page.flags & SPAN_DONTFORK ? " dontfork try" : " dofork try");
    else
        write_range(thread, "mincore", &page, " try");
}

void apply_mincore(struct recorded_thread *thread, struct range range)
{
    follow_mapping(thread, range);
    write_each_run(thread, range, "mincore", " try");
}

/* It interrupts the threads that run, so those must have woken in the replay too. */
void apply_membarrier(struct recorded_thread *thread)
{
    for (const GList *link = thread->process->threads.head; link; link = link->next) {
        struct recorded_thread *other = link->data;

        if (other->has_woken && other->away_since == NO_TIME && !other->in_call)
            thread_follow_now(thread, other);
        other->has_woken = false;
    }
    thread_write(thread, "membarrier");
}

/* Pages that are on the wanted node already stay, and the log does not say where they were. */
static bool moved_pages(const struct recorded_thread *thread)
{
    const struct program *program = thread->program;

    return program->records_flushes ? thread->call_has_flushed : program->options.host.nodes != 1;
}

static void migrate(struct recorded_thread *thread, struct range range)
{
    struct layout *layout = layout_of(thread);
    struct span run;

    layout_claim(layout, thread, range);
    assume_touches(thread, range, BEFORE_UNMAPPING);
    for (struct range rest = range; layout_next_run(layout, &rest, SAME_STATE, &run);)
        if (run.flags & SPAN_HUGETLB)
            program_unreplayed(thread->program, "migration of hugetlb pages");
        else if (run.access != ACCESS_NONE)
            write_range(thread, "migrate", &run, " try");
    layout_tidy(layout, range);
}

#define ALL_PAGES_MOVE "calls that migrate to move every page that they name"

const char *apply_mbind(struct recorded_thread *thread, struct range range)
{
    lock_mappings(thread, range, true);
    if (thread->call.argument[5] & LINUX_MPOL_MF_MOVE && moved_pages(thread)) {
        program_guess(thread->program, ALL_PAGES_MOVE);
        guess_around(thread, range);
        migrate(thread, range);
    }
    return NULL;
}

static bool is_own_pid(const struct recorded_thread *thread, uint64_t pid)
{
    const struct recorded_thread *named = program_find_thread(thread->program, (int32_t)pid);

    /* Without -f, strace does not say which pid it follows. */
    return (int32_t)pid == 0 || !thread->tid || (named && named->process == thread->process);
}

static GArray *ranges_to_migrate(struct recorded_thread *thread)
{
    const struct call *call = &thread->call;
    uint64_t page = program_page(thread->program), count = MIN(call->argument[1], INT32_MAX);

    if (call->info->kind == CALL_MOVE_PAGES && !thread->call_ranges)
        return guess_ranges(thread, count * page, 1);

    GArray *ranges = g_array_new(false, false, sizeof(struct range));

    if (call->info->kind == CALL_MIGRATE_PAGES)
        return g_array_append_vals(ranges, &(struct range){0, ADDRESS_LIMIT}, 1);
    for (guint i = 0; i < thread->call_ranges->len; i++) {
        struct range range;

        if (!to_range(thread->program,
                      round_down(g_array_index(thread->call_ranges, struct range, i).start, page),
                      1, &range))
            continue;
        guess_around(thread, range);
        if (ranges->len > 0 &&
            g_array_index(ranges, struct range, ranges->len - 1).end == range.start)
            g_array_index(ranges, struct range, ranges->len - 1).end = range.end;
        else
            g_array_append_val(ranges, range);
    }
    return ranges;
}

const char *apply_migration(struct recorded_thread *thread)
{
    const struct call *call = &thread->call;
    bool only_asks = call->info->kind == CALL_MOVE_PAGES && !call->argument[3];

    if (!is_own_pid(thread, call->argument[0]))
        return only_asks ? "calls on another process"
                         : program_unreplayed(thread->program, "migration of another process");
    if (only_asks || !moved_pages(thread)) {
        const struct span *any = layout_find(layout_of(thread), EVERYTHING);

        if (any)
            lock_mappings(thread, any->range, false);
        return NULL;
    }

    g_autoptr(GArray) ranges = ranges_to_migrate(thread);

    program_guess(thread->program, ALL_PAGES_MOVE);
    for (guint i = 0; i < ranges->len; i++)
        migrate(thread, g_array_index(ranges, struct range, i));
    return ranges->len ? NULL : program_unreplayed(thread->program, "move_pages of unknown pages");
}

static void refuse_huge_pages(struct recorded_thread *thread)
{
    struct span run;

    for (struct range rest = EVERYTHING;
         layout_next_run(layout_of(thread), &rest, SAME_MAPPING, &run);)
        forbid_huge_pages(thread, run.range);
}

const char *apply_other_call(struct recorded_thread *thread)
{
    const struct call *call = &thread->call;
    const uint64_t *argument = call->argument;

    switch (call->info->kind) {
    case CALL_UNREPLAYED:
        return call->info->name;
    case CALL_IOCTL:
        return call_ioctl_name(argument[1]);
    case CALL_PRCTL:
        if (argument[0] == LINUX_PR_SET_THP_DISABLE &&
            (thread->process->refuses_huge_pages = argument[1]))
            refuse_huge_pages(thread);
        return argument[0] == LINUX_PR_SET_MEMORY_MERGE && argument[1] ? "PR_SET_MEMORY_MERGE"
                                                                       : NULL;
    case CALL_OPEN:
        if (argument[0] == OPENS_MAPS)
            thread_write(thread, "read_maps");
        if (thread->call_has_flushed)
            return "open with O_TRUNC of a mapped file";
        return argument[0] == OPENS_CLEAR_REFS ? "/proc/PID/clear_refs" : NULL;
    default:
        return NULL;
    }
}
