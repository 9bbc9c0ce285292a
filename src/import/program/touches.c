/*
 * Accesses. A log shows at most those that faulted, and a flush of untouched memory costs nothing,
 * so the rest must be assumed. Each is marked `try`: on larger pages, protections may overlap.
 */
#include "import/program/memory.h"

enum { ASSUMED_STACK_BYTES = 16 << 10 };

void write_touch(struct recorded_thread *thread, const struct span *run, enum access access)
{
    if (access != ACCESS_NONE && run->range.start < run->range.end)
        write_range(thread, "touch", run, access == ACCESS_WRITE ? " write try" : " read try");
}

void populate(struct recorded_thread *thread, struct range range, enum access most)
{
    struct span run;

    thread->program->populated_pages +=
        (int64_t)((range.end - range.start) / program_page(thread->program));
    for (struct range rest = range; layout_next_run(layout_of(thread), &rest, SAME_STATE, &run);)
        write_touch(thread, &run, MIN(run.access, most));
    for_each_span(span, layout_of(thread), range)
        span->is_resident |= thread->program->shows_faults && span->access != ACCESS_NONE;
}

static bool is_assumed(const struct span *run, enum occasion occasion, enum touch_policy policy)
{
    switch (run->content == CONTENT_RESERVE && policy == TOUCH_RESERVED ? CONTENT_DATA
                                                                        : run->content) {
    case CONTENT_DATA:
        return occasion >= BEFORE_RELEASING || run->access == ACCESS_WRITE;
    case CONTENT_RESERVE:
        return occasion == BEFORE_RELEASING ||
               (occasion == AFTER_ALLOWING && run->access == ACCESS_WRITE);
    case CONTENT_STACK:
        return occasion < BEFORE_RELEASING;
    default:
        return occasion >= BEFORE_RELEASING;
    }
}

static uint64_t touch_limit(const struct program *program)
{
    return round_up((uint64_t)program->options.touch_limit, program_page(program));
}

static void write_assumed(struct recorded_thread *thread, struct range range,
                          enum occasion occasion)
{
    uint64_t left = touch_limit(thread->program);
    struct span run;

    thread->program->assumed_touches = true;
    while (layout_next_run(layout_of(thread), &range, SAME_STATE, &run)) {
        uint64_t size = MIN(run.range.end - run.range.start, left);

        if (!is_assumed(&run, occasion, thread->program->options.touch)) {
            if (run.content == CONTENT_RESERVE && run.access == ACCESS_WRITE &&
                occasion == AFTER_MAPPING)
                program_guess(thread->program, "writable MAP_NORESERVE mappings to be untouched; "
                                               "if they are used, give '--touch reserved'");
            continue;
        }
        if (run.access == ACCESS_NONE)
            continue;
        if (run.content == CONTENT_STACK) {
            size = MIN(size, ASSUMED_STACK_BYTES);
            run.range.start = run.range.end - size;
        }
        run.range.end = run.range.start + size;
        left -= size;
        write_touch(thread, &run, run.access);
    }
}

/* A log with faults still lacks those from before its start. The range must be claimed. */
static void touch_older_than_log(struct recorded_thread *thread, struct range range)
{
    uint64_t left = touch_limit(thread->program);

    for_each_span(span, layout_of(thread), range) {
        struct span part = *span;

        if (!span->may_be_resident)
            continue;
        part.range.end = MIN(part.range.end, part.range.start + left);
        left -= part.range.end - part.range.start;
        write_touch(thread, &part, part.access);
        span->may_be_resident = false;
        program_guess(thread->program, "ranges that were resident before the log began");
    }
}

void assume_touches(struct recorded_thread *thread, struct range range, enum occasion occasion)
{
    struct program *program = thread->program;
    struct recorded_process *process = thread->process;
    enum touch_policy policy = program->options.touch;
    bool releases = occasion >= BEFORE_RELEASING;

    if (policy == TOUCH_AUTO && program->shows_faults) {
        if (releases && program->has_sampled_faults)
            place_sampled_faults(thread, range);
        if (releases)
            touch_older_than_log(thread, range);
        return;
    }
    if (policy == TOUCH_NONE || (policy == TOUCH_RELEASED && !releases))
        return;
    /* The first fault of a log may be yet to come. */
    if (releases ||
        (range.end < range.start + SMALLEST_HUGE_PAGE && program->format <= LOG_STRACE)) {
        write_assumed(thread, range, occasion);
        return;
    }
    settle_touches(process);
    process->touching_thread = thread;
    process->untouched = range;
    process->untouched_since = occasion;
}

void settle_touches(struct recorded_process *process)
{
    struct recorded_thread *thread = g_steal_pointer(&process->touching_thread);

    if (thread &&
        !(thread->program->options.touch == TOUCH_AUTO && thread->program->shows_faults)) {
        layout_claim(process->layout, thread, process->untouched);
        write_assumed(thread, process->untouched, process->untouched_since);
    }
}

/* A program maps more than it needs, trims that to alignment, and then gives its advice. */
bool prepares_huge_pages(const struct recorded_process *process, const struct call *call)
{
    const uint64_t *argument = call->argument;

    if (argument[0] < process->untouched.start || argument[0] >= process->untouched.end)
        return false;
    if (call->info->kind == CALL_MUNMAP)
        return argument[1] < SMALLEST_HUGE_PAGE;
    return call->info->kind == CALL_MADVISE &&
           (argument[2] == LINUX_MADV_HUGEPAGE || argument[2] == LINUX_MADV_NOHUGEPAGE);
}

/* An access after MADV_FREE or MADV_COLD takes no fault, yet the next such call must flush it. */
void touch_resident(struct recorded_thread *thread, struct range range, enum access access)
{
    if (thread->program->options.touch == TOUCH_NONE)
        return;
    for_each_span(span, layout_of(thread), range)
        if (span->is_resident && span->access >= access)
            write_touch(thread, span, access);
}
