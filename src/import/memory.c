/* The calls that change an address space, as lines of a trace. */
#include <inttypes.h>

#include "import/memory.h"

#define ADDRESS_LIMIT (UINT64_C(1) << 56)
#define LENGTH_LIMIT (UINT64_C(1) << 45)

static const char *const protections[] = {
    [ACCESS_NONE] = "none", [ACCESS_READ] = "r", [ACCESS_WRITE] = "rw"};
static const char implausible[] = "calls with an impossible address or size";

static bool to_range(uint64_t start, uint64_t length, struct range *range)
{
    *range = (struct range){start, start + round_up(length, RECORDED_PAGE)};
    return start % RECORDED_PAGE == 0 && start < ADDRESS_LIMIT && length < LENGTH_LIMIT;
}

static enum access access_of(uint64_t protection)
{
    if (protection & LINUX_PROT_WRITE)
        return ACCESS_WRITE;
    return protection & LINUX_PROT_ANY ? ACCESS_READ : ACCESS_NONE;
}

static void apply_munmap(struct recorded_thread *thread, struct range range)
{
    if (!layout_of(thread)->is_known && !layout_find(layout_of(thread), range))
        guess_missing(thread, range, RECORDED_PAGE);
    layout_claim(layout_of(thread), thread, range);
    assume_touches(thread, range, BEFORE_UNMAPPING);
    unmap_range(thread, range);
}

/* The kernel gave out these addresses, so a call that frees them is done, if not yet in the log. */
static void make_room(struct recorded_thread *thread, struct range range)
{
    const GPtrArray *threads = thread->process->threads;

    for (guint i = 0; i < threads->len && layout_find(layout_of(thread), range); i++) {
        struct recorded_thread *other = threads->pdata[i];
        const struct call *call = &other->call;
        struct range freed;

        if (!other->in_call || other->call_was_applied || !call->complete ||
            (call->info->kind != CALL_MUNMAP && call->info->kind != CALL_MREMAP) ||
            !to_range(call->argument[0], call->argument[1], &freed) || freed.end <= range.start ||
            freed.start >= range.end)
            continue;
        other->call_was_applied = true;
        apply_munmap(other, freed);
        thread->program->event++;
    }
    unmap_range(thread, range);
}

/* Whether the range is all mapped and alike in that way. If so, `run` describes it. */
static bool is_one_run(const struct layout *layout, struct range range, enum likeness likeness,
                       struct span *run)
{
    struct range rest = range;

    return layout_next_run(layout, &rest, likeness, run) && run->range.start == range.start &&
           run->range.end == range.end;
}

static enum content content_of(uint64_t flags)
{
    if (!(flags & LINUX_MAP_ANONYMOUS))
        return CONTENT_FILE;
    if (flags & LINUX_MAP_STACK)
        return CONTENT_STACK;
    return flags & LINUX_MAP_NORESERVE ? CONTENT_RESERVE : CONTENT_DATA;
}

static void apply_mmap(struct recorded_thread *thread, struct range range)
{
    struct layout *layout = layout_of(thread);
    const uint64_t *argument = thread->call.argument;
    uint64_t flags = argument[3];
    struct span span = {range, 0, access_of(argument[2]), content_of(flags), false, {0}}, old;
    bool replaces = flags & LINUX_MAP_FIXED && is_one_run(layout, range, SAME_MAPPING, &old);
    /* With no paths, a file goes by the size of its first mapping: libraries are then shared. */
    int64_t file = replaces ? layout_mapping(layout, old.mapping)->file : 0;
    g_autoptr(GString) options = g_string_new(flags & LINUX_MAP_SHARED ? "shared " : "private ");

    g_string_append(options, protections[span.access]);
    if (span.content == CONTENT_FILE) {
        file = file ? file : (int64_t)kibibytes(range);
        g_string_append_printf(options, " file f[%" PRId64 "] offset %" PRIu64 "KiB", file,
                               argument[5] % LENGTH_LIMIT / 1024);
    } else if (flags & LINUX_MAP_HUGETLB) {
        g_string_append(options, " huge");
    }
    if (replaces) {
        span.mapping = old.mapping;
        layout_claim(layout, thread, range);
        if (old.content != CONTENT_FILE)
            assume_touches(thread, range, BEFORE_UNMAPPING);
        layout_remove(layout, thread, range, true);
        layout_insert(layout, thread, span);
        thread_write(thread, "mmap m[%d] %" PRIu64 "KiB %s within %" PRIu64 "KiB try", span.mapping,
                     kibibytes(range), options->str,
                     (range.start - layout_mapping(layout, span.mapping)->range.start) / 1024);
    } else {
        make_room(thread, range);
        map_region(thread, span, file, options->str);
    }
    if (flags & LINUX_MAP_POPULATE)
        touch_all(thread, range, span.content == CONTENT_FILE ? ACCESS_READ : ACCESS_WRITE);
    else
        assume_touches(thread, range, AFTER_MAPPING);
}

static void apply_mprotect(struct recorded_thread *thread, struct range range)
{
    static const char *const endings[] = {" none try", " r try", " rw try"};
    struct layout *layout = layout_of(thread);
    enum access access = access_of(thread->call.argument[2]);
    bool revokes = false, allows = false;

    guess_around(thread, range);
    layout_claim(layout, thread, range);
    for_each_span(span, layout, range) {
        revokes |= span->access > access;
        allows |= span->access < access;
    }
    if (revokes)
        assume_touches(thread, range, BEFORE_RELEASING);
    write_each_run(thread, range, "mprotect", endings[access]);
    for_each_span(span, layout, range)
        span->access = access;
    layout_tidy(layout, range);
    if (allows)
        assume_touches(thread, range, AFTER_ALLOWING);
}

static const char *apply_madvise(struct recorded_thread *thread, struct range range)
{
    static const char *const verbs[] = {
        [LINUX_MADV_DONTNEED] = "dontneed",
        [LINUX_MADV_DONTNEED_LOCKED] = "dontneed",
        [LINUX_MADV_FREE] = "free",
        [LINUX_MADV_PAGEOUT] = "pageout",
        [LINUX_MADV_REMOVE] = "truncate",
        [LINUX_MADV_POPULATE_READ] = "touch",
        [LINUX_MADV_POPULATE_WRITE] = "touch",
    };
    struct layout *layout = layout_of(thread);
    uint64_t advice = thread->call.argument[2];

    if (advice >= G_N_ELEMENTS(verbs) || !verbs[advice])
        return call_advice_name(advice) ? call_advice_name(advice) : "other kinds of madvise";
    guess_around(thread, range);
    layout_claim(layout, thread, range);
    if (advice == LINUX_MADV_POPULATE_READ || advice == LINUX_MADV_POPULATE_WRITE) {
        touch_all(thread, range, advice == LINUX_MADV_POPULATE_READ ? ACCESS_READ : ACCESS_WRITE);
    } else {
        assume_touches(thread, range, BEFORE_RELEASING);
        if (advice == LINUX_MADV_FREE)
            rewrite_resident(thread, range);
        write_each_run(thread, range, verbs[advice], " try");
        for_each_span(span, layout, range)
            span->is_resident &= advice == LINUX_MADV_FREE;
    }
    layout_tidy(layout, range);
    return NULL;
}

static bool is_whole_region(const struct layout *layout, struct range range, struct span *run)
{
    if (!is_one_run(layout, range, SAME_STATE, run))
        return false;

    struct range whole = layout_mapping(layout, run->mapping)->range;

    return whole.start == range.start && whole.end == range.end;
}

static void remap_region(struct recorded_thread *thread, struct span run, struct range to)
{
    struct layout *layout = layout_of(thread);
    bool moves = to.start != run.range.start;

    layout_claim(layout, thread, run.range);
    if (moves)
        assume_touches(thread, run.range, BEFORE_UNMAPPING);
    layout_remove(layout, thread, run.range, true);
    make_room(thread, to);
    layout_mapping(layout, run.mapping)->range = run.range = to;
    run.is_resident = false;
    layout_insert(layout, thread, run);
    if (moves)
        thread_write(thread, "mremap m[%d] %" PRIu64 "KiB near %#" PRIx64 " try", run.mapping,
                     kibibytes(to), to.start & HINT_MASK);
    else
        thread_write(thread, "mremap m[%d] %" PRIu64 "KiB anywhere try", run.mapping,
                     kibibytes(to));
}

/* A trace can remap only a whole region. For a part, it unmaps what went and maps what came. */
static void resize(struct recorded_thread *thread, struct range from, struct range to)
{
    struct range came = {to.start == from.start ? from.end : to.start, to.end};
    struct range went = {to.start == from.start ? to.end : from.start, from.end};
    struct span run;

    if (to.start < to.end && is_whole_region(layout_of(thread), from, &run)) {
        remap_region(thread, run, to);
    } else {
        if (went.start < went.end)
            apply_munmap(thread, went);
        if (came.start < came.end) {
            make_room(thread, came);
            map_data(thread, came);
        }
    }
    assume_touches(thread, (struct range){to.start + (from.end - from.start), to.end},
                   AFTER_MAPPING);
}

static const char *apply_mremap(struct recorded_thread *thread, struct range from, uint64_t result)
{
    struct range to;

    if (!to_range(result, thread->call.argument[2], &to) || to.start == to.end)
        return implausible;
    if (thread->call_was_applied || thread->call.argument[3] & LINUX_MREMAP_DONTUNMAP)
        from = (struct range){to.start, to.start};
    guess_missing(thread, from, RECORDED_PAGE);
    resize(thread, from, to);
    return NULL;
}

static const char *apply_brk(struct recorded_thread *thread, uint64_t result)
{
    struct layout *layout = layout_of(thread);
    uint64_t old_end = layout->program_break, end = round_up(result, RECORDED_PAGE);

    if (result == 0 || result >= ADDRESS_LIMIT)
        return implausible;
    /* The loader's first call asks for the break. */
    layout->is_known |= layout_is_empty(layout) && !old_end && thread->call.argument[0] == 0;
    layout->program_break = end;
    /* A query that gives another break has missed a change, perhaps an exec. */
    if (!old_end || end == old_end || thread->call.argument[0] == 0)
        return NULL;

    const struct span *top = layout_find(layout, (struct range){old_end - 1, old_end});
    uint64_t start = MIN(old_end, end);

    if (top && top->mapping == layout->heap)
        start = MIN(start, layout_mapping(layout, top->mapping)->range.start);
    if (MAX(old_end, end) - start >= LENGTH_LIMIT)
        return implausible;
    resize(thread, (struct range){start, old_end}, (struct range){start, end});
    top = layout_find(layout, (struct range){end - 1, end});
    if (top && end > old_end)
        layout->heap = top->mapping;
    return NULL;
}

static const char *dispatch(struct recorded_thread *thread, uint64_t result)
{
    const struct call *call = &thread->call;
    enum call_kind kind = call->info->kind;
    struct range range;

    if (kind == CALL_BRK)
        return apply_brk(thread, result);
    if (!to_range(kind == CALL_MMAP ? result : call->argument[0], call->argument[1], &range))
        return implausible;
    if (kind == CALL_MREMAP)
        return apply_mremap(thread, range, result);
    if (range.start == range.end)
        return "calls on no bytes";
    if (kind == CALL_MADVISE)
        return apply_madvise(thread, range);
    if (kind == CALL_MMAP)
        apply_mmap(thread, range);
    else if (kind == CALL_MPROTECT)
        apply_mprotect(thread, range);
    else if (!thread->call_was_applied)
        apply_munmap(thread, range);
    return NULL;
}

const char *memory_apply(struct recorded_thread *thread, uint64_t result)
{
    const char *obstacle = dispatch(thread, result);

    thread->program->call_count += !obstacle;
    return obstacle;
}

void memory_fault(struct recorded_thread *thread, uint64_t address, enum fault_kind kind)
{
    struct layout *layout = layout_of(thread);
    struct range page;

    if (!to_range(round_down(address, RECORDED_PAGE), 1, &page)) {
        program_skip(thread->program, "faults on kernel addresses");
        return;
    }
    thread->program->fault_count++;
    guess_around(thread, page);
    layout_claim(layout, thread, page);

    struct span *span = layout_find(layout, page);
    bool writes = kind == FAULT_EITHER ? span->access == ACCESS_WRITE : kind == FAULT_WRITE;

    write_range(thread, "touch", span, writes ? " write try" : " read try");
    span->is_resident = true;
    layout_tidy(layout, page);
}
