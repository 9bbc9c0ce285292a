/*
 * Accesses. A log shows at most those that faulted, and a flush of untouched memory costs nothing,
 * so the rest must be assumed. Each is marked `try`: on larger pages, protections may overlap.
 */
#include "import/memory.h"

enum { ASSUMED_STACK_BYTES = 16 << 10 };

static void write_touch(struct recorded_thread *thread, const struct span *run, enum access access)
{
    if (access != ACCESS_NONE && run->range.start < run->range.end)
        write_range(thread, "touch", run, access == ACCESS_WRITE ? " write try" : " read try");
}

void touch_all(struct recorded_thread *thread, struct range range, enum access most)
{
    struct span run;

    while (layout_next_run(layout_of(thread), &range, SAME_STATE, &run))
        write_touch(thread, &run, MIN(run.access, most));
}

static bool is_assumed(const struct span *run, enum occasion occasion)
{
    switch (run->content) {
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

void assume_touches(struct recorded_thread *thread, struct range range, enum occasion occasion)
{
    struct program *program = thread->program;
    enum touch_policy policy = program->options.touch;
    uint64_t left = program->options.touch_limit / RECORDED_PAGE * RECORDED_PAGE;
    struct span run;

    if (policy == TOUCH_NONE || (policy == TOUCH_AUTO && program->fault_count > 0) ||
        (policy == TOUCH_RELEASED && occasion < BEFORE_RELEASING))
        return;
    program->assumed_touches = true;
    while (layout_next_run(layout_of(thread), &range, SAME_STATE, &run)) {
        uint64_t size = MIN(run.range.end - run.range.start, left);

        if (!is_assumed(&run, occasion) || run.access == ACCESS_NONE)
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

/* A write to a page given up by MADV_FREE takes no fault, yet the next such call must flush it. */
void rewrite_resident(struct recorded_thread *thread, struct range range)
{
    if (thread->program->options.touch == TOUCH_NONE)
        return;
    for_each_span(span, layout_of(thread), range)
        if (span->is_resident && span->access == ACCESS_WRITE)
            write_touch(thread, span, ACCESS_WRITE);
}
