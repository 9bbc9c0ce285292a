/*
 * A recorded page fault, as the lines that make the replay take the same one. The log does not say
 * which neighbours the kernel mapped with a page, so the replay's may be others: where a fault
 * tells what the entry was, an `assume` line makes it so.
 */
#include <inttypes.h>

#include "import/program/file_maps.h"
#include "import/program/memory.h"

enum { FAULT_AROUND_BYTES = 64 << 10 };

/* The replay may map its pages around a fault. */
static bool is_cached(const struct span *span)
{
    return span_has_file(span) && !(span->flags & SPAN_HUGETLB);
}

static bool is_near_resident(const struct layout *layout, uint64_t address)
{
    uint64_t start = round_down(address, FAULT_AROUND_BYTES);

    for_each_span(span, layout, ((struct range){start, start + FAULT_AROUND_BYTES}))
        if (span->is_resident)
            return true;
    return false;
}

/* The kernel does not count a fault that ends in a signal. */
static bool is_refused(const struct span *span, struct fault fault)
{
    if (fault.kind == FAULT_EITHER)
        return span->access == ACCESS_NONE ||
               (span->access == ACCESS_READ && span->is_resident && !is_cached(span));
    return span->access < (fault.kind == FAULT_WRITE ? ACCESS_WRITE : ACCESS_READ) ||
           (fault.kind == FAULT_READ && fault.page == PAGE_PRESENT);
}

/* A fork leaves out the entries of a mapping with no page of its own, as a snapshot's may be. */
static bool may_lack(const struct program *program, const struct span *span)
{
    bool is_inherited = !span->last_use.thread;

    return !span->is_resident || (is_inherited && (is_cached(span) || program->was_attached));
}

/*
 * Whether a page that the snapshot found shared has since become the process's alone, so that a
 * write copies nothing. If only one process was attached, the relative that has it is not in the
 * log.
 */
static bool is_left_alone(const struct recorded_thread *thread, const struct span *span,
                          struct range page)
{
    if (!span->is_forked || thread->program->stand_in_count <= 2)
        return false;
    for (const GList *link = thread->program->processes.head; link; link = link->next) {
        const struct recorded_process *other = link->data;
        const struct span *twin =
            other == thread->process ? NULL : layout_find(other->layout, page);

        if (twin && twin->is_forked && twin->is_resident)
            return false;
    }
    return true;
}

enum assumption { ASSUME_NOTHING, ASSUME_PRESENT, ASSUME_ABSENT };

static enum assumption choose_assumption(const struct recorded_thread *thread,
                                         const struct span *span, struct range page,
                                         struct fault fault)
{
    bool was_absent = fault.page == PAGE_ABSENT || span->access == ACCESS_READ;

    if (fault.kind != FAULT_READ && is_left_alone(thread, span, page))
        return ASSUME_ABSENT;
    if (fault.page == PAGE_PRESENT)
        return may_lack(thread->program, span) ? ASSUME_PRESENT : ASSUME_NOTHING;
    return was_absent && is_cached(span) && is_near_resident(layout_of(thread), page.start)
               ? ASSUME_ABSENT
               : ASSUME_NOTHING;
}

static void write_assumption(struct recorded_thread *thread, const struct span *span,
                             enum assumption assumption)
{
    uint64_t base = layout_mapping(layout_of(thread), span->mapping)->range.start;

    if (assumption == ASSUME_PRESENT)
        write_range(thread, "assume", span, " present try");
    /* A larger page stays, since only a part of it was absent. */
    else if (assumption == ASSUME_ABSENT)
        thread_write(thread, "assume m[%d] %" PRIu64 "KiB (%" PRIu64 "KiB / page_size) absent try",
                     span->mapping, (span->range.start - base) / 1024, kibibytes(span->range));
}

static void follow_use_after(struct recorded_thread *thread, const struct layout *relative,
                             struct range page, int64_t event)
{
    const struct span *span = relative ? layout_find(relative, page) : NULL;

    if (span && span->last_use.event > event)
        thread_follow(thread, span->last_use);
}

/* Of two that share a page since a fork, the first to write copies it and the other keeps it. */
static void order_with_relatives(struct recorded_thread *thread, struct range page)
{
    struct layout *layout = layout_of(thread);

    phases_add_fault(layout->children_leave, thread);
    follow_use_after(thread, g_queue_peek_tail(&layout->children), page, layout->last_fork);
    if (layout->parent)
        follow_use_after(thread, layout->parent, page, layout->parent->last_fork);
}

/* Before the span is claimed. */
static void note_evidence(struct recorded_thread *thread, const struct span *span,
                          struct fault fault)
{
    struct evidence *evidence = &thread->program->evidence;
    struct mapping *mapping = layout_mapping(layout_of(thread), span->mapping);
    const struct recorded_thread *other = span->last_use.thread;

    if (span->content == CONTENT_FILE) {
        mapping->reach = MIN(mapping->reach + SMALLEST_HUGE_PAGE, mapping->live_bytes);
        evidence->file_bytes = MAX(evidence->file_bytes, (int64_t)mapping->reach);
    }
    if (!span->is_resident || !other || other == thread->process->stand_in)
        return;
    if (other != thread &&
        (thread->program->ends_each_fault ? span->last_use.event > thread->fault_event
                                          : other->in_fault && thread->program->has_fault_ends))
        evidence->raced++;
    else if (fault.page == PAGE_ABSENT && !is_cached(span))
        evidence->refaults++;
    else if (fault.page == PAGE_PRESENT && span->content == CONTENT_FILE &&
             span->flags & SPAN_SHARED)
        evidence->redirtied += span->last_use.event > mapping->synced;
}

/* The range must be claimed. */
static void write_faults(struct recorded_thread *thread, struct range range, enum access access)
{
    struct layout *layout = layout_of(thread);
    struct span run;

    for (struct range rest = range; layout_next_run(layout, &rest, SAME_STATE, &run);) {
        if (access == ACCESS_WRITE && run.content == CONTENT_FILE && run.flags & SPAN_SHARED) {
            phases_add_fault(layout->syncs, thread);
            file_maps_mark(layout, run.mapping, MAPS_DIRTY, true);
        }
        if (access == ACCESS_WRITE && run.is_resident && !(run.flags & SPAN_SHARED))
            order_with_relatives(thread, run.range);
        if (run.content == CONTENT_FILE)
            file_maps_mark(layout, run.mapping, MAPS_UNCUT, true);
        write_touch(thread, &run, access);
    }
    for_each_span(span, layout, range) {
        span->is_resident = true;
        span->may_be_resident = span->is_read_in = span->is_forked = false;
    }
}

/* How much memory one fault brings in. */
static uint64_t stride_of(const struct program *program, const struct span *span,
                          enum access access)
{
    if (span->flags & SPAN_HUGETLB)
        return SMALLEST_HUGE_PAGE;
    return is_cached(span) && access == ACCESS_READ ? FAULT_AROUND_BYTES : program_page(program);
}

static const struct span *find_alike(const struct layout *layout, const struct span *model,
                                     uint64_t address)
{
    const struct span *span = layout_find(layout, (struct range){address, address + 1});

    return span && span->mapping == model->mapping && span->access == model->access &&
                   span->is_resident == model->is_resident
               ? span
               : NULL;
}

/* The faults that a sample stands for came before it, most likely on the pages that lead to it. */
static struct range widen_to_period(struct recorded_thread *thread, const struct span *sampled,
                                    struct range range, int64_t period, enum access access)
{
    const struct layout *layout = layout_of(thread);
    uint64_t stride = stride_of(thread->program, sampled, access);
    int64_t *unplaced = &thread->process->unplaced_faults;
    int64_t repaid = CLAMP(-*unplaced, 0, period - 1);
    uint64_t left = (uint64_t)(period - 1 - repaid) * stride;

    for (const struct span *span; left && (span = find_alike(layout, sampled, range.start - 1));) {
        uint64_t step = MIN(left, range.start - span->range.start);

        range.start -= step;
        left -= step;
    }
    for (const struct span *span; left && (span = find_alike(layout, sampled, range.end));) {
        uint64_t step = MIN(left, span->range.end - range.end);

        range.end += step;
        left -= step;
    }
    *unplaced += repaid + (int64_t)(left / stride);
    return range;
}

static void spend_faults(struct recorded_thread *thread, struct range range, bool is_release)
{
    struct layout *layout = layout_of(thread);
    int64_t *unplaced = &thread->process->unplaced_faults, least = is_release;

    for (const struct span *span;
         (*unplaced > 0 || least) && (span = layout_find(layout, range));) {
        enum access access = span->access;
        uint64_t start = MAX(span->range.start, range.start);
        uint64_t stride = stride_of(thread->program, span, access);
        uint64_t count = MIN((MIN(span->range.end, range.end) - start) / stride,
                             (uint64_t)MAX(*unplaced, least));
        struct range part = {start, start + count * stride};

        range.start = span->range.end;
        least = 0;
        if (span->is_resident || access == ACCESS_NONE || span->content == CONTENT_STACK)
            continue;
        *unplaced -= (int64_t)count;
        layout_claim(layout, thread, part);
        write_faults(thread, part, access);
        if (!is_release)
            layout_tidy(layout, part);
    }
}

/* What is released has been used, so it takes one fault even if the next sample must pay for it. */
void place_sampled_faults(struct recorded_thread *thread, struct range range)
{
    spend_faults(thread, range, true);
}

static void apply_sample(struct recorded_thread *thread, const struct span *span, struct range page,
                         int64_t period, enum access access)
{
    struct layout *layout = layout_of(thread);
    struct range whole = layout_mapping(layout, span->mapping)->range, range = page;

    /* Unless a fork has protected it since, an earlier sample took this page for one of its own. */
    if (span->is_resident && span->last_use.event > MAX(layout->born, layout->last_fork)) {
        thread->process->unplaced_faults += period;
    } else {
        range = widen_to_period(thread, span, page, period, access);
        layout_claim(layout, thread, range);
        write_faults(thread, range, access);
    }
    spend_faults(thread, (struct range){range.end, whole.end}, false);
    spend_faults(thread, (struct range){whole.start, range.start}, false);
    layout_tidy(layout, range);
}

void apply_fault(struct recorded_thread *thread, struct fault fault)
{
    struct program *program = thread->program;
    struct layout *layout = layout_of(thread);
    struct range range;

    if (!to_range(program, round_down(fault.address, program_page(program)), 1, &range)) {
        program_skip(program, "faults on kernel addresses");
        return;
    }
    program->shows_faults = true;
    program->has_sampled_faults |= fault.period > 1;
    settle_touches(thread->process);
    if (fault.page == PAGE_ABSENT)
        process_correct_snapshot(thread->process, fault.address);
    /* What exec maps is in no call, and what is read there first is the program itself. */
    if (range.start > 0)
        (fault.kind == FAULT_READ && layout->is_known ? guess_program : guess_around)(thread,
                                                                                      range);

    const struct span *span = layout_find(layout, range);

    if (!span || is_refused(span, fault)) {
        program_skip(program, FAILED_FAULTS);
        return;
    }

    enum access access = fault.kind == FAULT_EITHER  ? span->access
                         : fault.kind == FAULT_WRITE ? ACCESS_WRITE
                                                     : ACCESS_READ;
    enum assumption assumption = choose_assumption(thread, span, range, fault);

    program->fault_count += fault.period;
    layout->recent_faults[layout->fault_count++ % RECENT_FAULTS] = range.start;
    note_evidence(thread, span, fault);
    if (fault.period > 1) {
        apply_sample(thread, span, range, fault.period, access);
        return;
    }
    layout_claim(layout, thread, range);
    write_assumption(thread, layout_find(layout, range), assumption);
    write_faults(thread, range, access);
    layout_tidy(layout, range);
}
