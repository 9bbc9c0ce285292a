/* The calls that map, move and unmap memory, as lines of a trace. */
#include <inttypes.h>

#include "import/program/memory.h"

void apply_munmap(struct recorded_thread *thread, struct range range)
{
    if (!layout_of(thread)->is_known || !layout_find(layout_of(thread), range))
        guess_missing(thread, range);
    layout_claim(layout_of(thread), thread, range);
    assume_touches(thread, range, BEFORE_UNMAPPING);
    unmap_range(thread, range);
}

/* The kernel gave out these addresses, so a call that frees them is done, if not yet in the log. */
static void finish_unmapping(struct recorded_thread *thread, struct range range)
{
    for (GTreeNode *node = g_tree_node_first(thread->process->unmappers);
         node && layout_find(layout_of(thread), range); node = g_tree_node_next(node)) {
        struct recorded_thread *other = g_tree_node_key(node);
        const struct call *call = &other->call;
        struct range freed;

        if (other->call_was_applied || !call->complete ||
            !to_range(thread->program, call->argument[0], call->argument[1], &freed) ||
            freed.end <= range.start || freed.start >= range.end)
            continue;
        other->call_was_applied = true;
        apply_munmap(other, freed);
        thread->program->event++;
    }
}

static void make_room(struct recorded_thread *thread, struct range range)
{
    finish_unmapping(thread, range);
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

/* Another machine's hugetlb pages may be too large to replace a part. */
static bool can_map_within(const struct layout *layout, struct range range, struct span *old)
{
    return is_one_run(layout, range, SAME_MAPPING, old) && !(old->flags & SPAN_HUGETLB);
}

static enum content content_of(uint64_t flags)
{
    if (!(flags & LINUX_MAP_ANONYMOUS))
        return CONTENT_FILE;
    if (flags & LINUX_MAP_STACK)
        return CONTENT_STACK;
    return flags & LINUX_MAP_NORESERVE ? CONTENT_RESERVE : CONTENT_DATA;
}

static void map_within(struct recorded_thread *thread, struct span span, const struct span *old,
                       const char *options)
{
    struct layout *layout = layout_of(thread);

    span.mapping = old->mapping;
    layout_claim(layout, thread, span.range);
    if (old->content != CONTENT_FILE)
        assume_touches(thread, span.range, BEFORE_UNMAPPING);
    layout_remove(layout, thread, span.range, true);
    layout_insert(layout, thread, span);
    thread_write(thread, "mmap m[%d] %" PRIu64 "KiB %s within %" PRIu64 "KiB try", span.mapping,
                 kibibytes(span.range), options,
                 (span.range.start - layout_mapping(layout, span.mapping)->range.start) / 1024);
}

/* Settles which file it maps, and whether its pages are hugetlb's. */
static void identify(struct recorded_thread *thread, struct new_mapping *request, int64_t old_file)
{
    bool is_file = !(request->flags & LINUX_MAP_ANONYMOUS);

    /* The loader maps the parts of a library over the first one. */
    if (is_file && !request->file)
        request->file = old_file;
    if (is_file && (request->descriptor != NO_DESCRIPTOR || !request->file))
        request->file = file_identify(thread, request);
    if (file_kind(thread->program->files, request->file) == FILE_OF_HUGETLB)
        request->flags |= LINUX_MAP_HUGETLB;
    if (request->flags & LINUX_MAP_HUGETLB) {
        request->flags = (request->flags | LINUX_MAP_ANONYMOUS) & ~(uint64_t)LINUX_MAP_NORESERVE;
        request->file = 0;
        request->range.end =
            request->range.start +
            round_up(request->range.end - request->range.start, SMALLEST_HUGE_PAGE);
    }
    request->offset %= LENGTH_LIMIT;
}

static char *options_of(const struct program *program, const struct new_mapping *request,
                        const struct span *span)
{
    GString *options = g_string_new(span->flags & SPAN_SHARED ? "shared " : "private ");

    g_string_append(options, protection_word(span));
    if (span->flags & SPAN_HUGETLB)
        g_string_append(options, " hugetlb");
    else if (request->file)
        g_string_append_printf(options, " %s f[%" PRId64 "] offset %" PRIu64 "KiB",
                               file_kind(program->files, request->file) == FILE_IN_MEMORY ? "tmpfs"
                                                                                          : "file",
                               request->file, request->offset / 1024);
    return g_string_free(options, false);
}

struct range add_mapping(struct recorded_thread *thread, struct new_mapping request)
{
    struct layout *layout = layout_of(thread);
    bool is_shared = request.flags & LINUX_MAP_SHARED;
    struct span old;
    /* A shared file gets a region of its own, by which it is truncated and written back. */
    bool replaces = request.flags & LINUX_MAP_FIXED && !(request.flags & LINUX_MAP_HUGETLB) &&
                    !(is_shared && content_of(request.flags) == CONTENT_FILE) &&
                    can_map_within(layout, request.range, &old);

    identify(thread, &request, replaces ? layout_mapping(layout, old.mapping)->file : 0);

    struct span span = {.range = request.range,
                        .content = content_of(request.flags),
                        .flags = (is_shared ? SPAN_SHARED : 0) |
                                 (request.flags & LINUX_MAP_HUGETLB ? SPAN_HUGETLB : 0)};

    set_protection(&span, request.protection);

    g_autofree char *options = options_of(thread->program, &request, &span);

    if (replaces && !(span.flags & SPAN_HUGETLB)) {
        map_within(thread, span, &old, options);
    } else {
        make_room(thread, span.range);
        layout_redefine(layout, map_region(thread, span, options), span.range, request.file,
                        request.offset);
    }
    if (request.has_small_pages || span.content == CONTENT_STACK ||
        thread->process->refuses_huge_pages)
        forbid_huge_pages(thread, span.range);
    return span.range;
}

void apply_mmap(struct recorded_thread *thread, struct new_mapping request)
{
    uint64_t locks = layout_of(thread)->future_locks;

    request.range = add_mapping(thread, request);
    if (locks || request.flags & LINUX_MAP_LOCKED)
        apply_mlock(thread, request.range, locking_of_mlockall(locks));
    if (request.flags & LINUX_MAP_POPULATE)
        populate(thread, request.range,
                 request.flags & LINUX_MAP_ANONYMOUS ? ACCESS_WRITE : ACCESS_READ);
    else
        assume_touches(thread, request.range, AFTER_MAPPING);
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
    layout_redefine(layout, run.mapping, to, layout_mapping(layout, run.mapping)->file,
                    layout_mapping(layout, run.mapping)->offset);
    run.range = to;
    run.is_resident = false;
    layout_insert(layout, thread, run);
    if (moves)
        thread_write(thread, "mremap m[%d] %" PRIu64 "KiB near %#" PRIx64 " try", run.mapping,
                     kibibytes(to), to.start & HINT_MASK);
    else
        thread_write(thread, "mremap m[%d] %" PRIu64 "KiB anywhere try", run.mapping,
                     kibibytes(to));
}

/* The run goes to `to`, within a region that is there or else a new one. */
static void move_run(struct recorded_thread *thread, struct span run, uint64_t to, bool keeps)
{
    struct layout *layout = layout_of(thread);
    struct span landed = run, target;

    landed.range = (struct range){to, to + (run.range.end - run.range.start)};
    if (!can_map_within(layout, landed.range, &target)) {
        unmap_range(thread, landed.range);
        target.mapping = map_region(thread, (struct span){.range = landed.range}, "private none");
    }
    landed.mapping = target.mapping;
    layout_claim(layout, thread, landed.range);
    layout_claim(layout, thread, run.range);
    assume_touches(thread, run.range, BEFORE_RELEASING);

    g_autofree char *rest =
        g_strdup_printf(" m[%d] %" PRIu64 "KiB%s try", landed.mapping,
                        (to - layout_mapping(layout, landed.mapping)->range.start) / 1024,
                        keeps ? " dontunmap" : "");

    write_range(thread, "move", &run, rest);
    layout_remove(layout, thread, landed.range, true);
    layout_insert(layout, thread, landed);
    for_each_span(span, layout, run.range)
        span->is_resident = false;
    if (!keeps)
        layout_remove(layout, thread, run.range, false);
}

/* `mremap` takes only a whole region. A part is moved, and what it loses or gains is done apart. */
static void resize(struct recorded_thread *thread, struct range from, struct range to, bool keeps)
{
    uint64_t common = MIN(from.end - from.start, to.end - to.start);
    struct range moved = {from.start, from.start + (to.start == from.start ? 0 : common)};
    struct range went = {from.start + common, from.end}, came = {to.start + common, to.end};
    struct span run;

    if (!keeps && to.start < to.end && is_whole_region(layout_of(thread), from, &run)) {
        remap_region(thread, run, to);
    } else {
        if (moved.start < moved.end)
            finish_unmapping(thread, to);
        while (layout_next_run(layout_of(thread), &moved, SAME_STATE, &run))
            move_run(thread, run, to.start + (run.range.start - from.start), keeps);
        if (went.start < went.end)
            apply_munmap(thread, went);
        if (came.start < came.end) {
            make_room(thread, came);
            map_data(thread, came);
        }
    }
    assume_touches(thread, came, AFTER_MAPPING);
}

const char *apply_mremap(struct recorded_thread *thread, struct range from, uint64_t result)
{
    struct range to;

    if (!to_range(thread->program, result, thread->call.argument[2], &to) || to.start == to.end)
        return IMPOSSIBLE_CALLS;
    if (thread->call_was_applied)
        from = (struct range){to.start, to.start};
    if (to.start != from.start && to.start < from.end && from.start < to.end)
        return IMPOSSIBLE_CALLS;
    guess_missing(thread, from);
    for_each_span(span, layout_of(thread), from)
        if (span->flags & SPAN_HUGETLB)
            return program_unreplayed(thread->program, "mremap of hugetlb pages");
    resize(thread, from, to, thread->call.argument[3] & LINUX_MREMAP_DONTUNMAP);
    return NULL;
}

const char *apply_brk(struct recorded_thread *thread, uint64_t result)
{
    struct layout *layout = layout_of(thread);
    uint64_t old_end = layout->program_break, end = round_up(result, program_page(thread->program));

    if (result == 0 || result >= ADDRESS_LIMIT)
        return IMPOSSIBLE_CALLS;
    /* The loader's first call asks for the break. */
    layout->is_known |= layout_is_empty(layout) && !old_end && thread->call.argument[0] == 0;
    layout->program_break = end;
    /* A query that gives another break has missed a change, perhaps an exec. */
    if (end == old_end || thread->call.argument[0] == 0)
        return NULL;
    if (!old_end)
        return "calls of brk before the log gave the old break";

    const struct span *top = layout_find(layout, (struct range){old_end - 1, old_end});
    uint64_t start = MIN(old_end, end);

    if (top && top->mapping == layout->heap)
        start = MIN(start, layout_mapping(layout, top->mapping)->range.start);
    if (MAX(old_end, end) - start >= LENGTH_LIMIT)
        return IMPOSSIBLE_CALLS;
    resize(thread, (struct range){start, old_end}, (struct range){start, end}, false);
    top = layout_find(layout, (struct range){end - 1, end});
    if (top && end > old_end)
        layout->heap = top->mapping;
    return NULL;
}
