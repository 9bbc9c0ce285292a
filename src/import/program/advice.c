/* The calls that change the rights, advice and locks of mapped memory, as lines of a trace. */
#include <limits.h>

#include "import/program/memory.h"

void apply_mprotect(struct recorded_thread *thread, struct range range, uint64_t protection,
                    int key)
{
    struct layout *layout = layout_of(thread);
    struct span wanted = {0};
    bool has_key = key >= 0 && key <= MAX_PROTECTION_KEY, revokes = has_key, allows = false;
    g_autoptr(GString) rest = g_string_new(" ");

    set_protection(&wanted, protection);
    g_string_append(rest, protection_word(&wanted));
    if (has_key)
        g_string_append_printf(rest, " key %d", key);
    guess_around(thread, range);
    layout_claim(layout, thread, range);
    for_each_span(span, layout, range) {
        revokes |= span->access > wanted.access || (span->flags ^ wanted.flags) & SPAN_EXECUTES;
        allows |= span->access < wanted.access;
    }
    if (revokes)
        assume_touches(thread, range, BEFORE_RELEASING);
    write_each_run(thread, range, "mprotect", g_string_append(rest, " try")->str);
    for_each_span(span, layout, range)
        set_protection(span, protection);
    layout_tidy(layout, range);
    if (allows)
        assume_touches(thread, range, AFTER_ALLOWING);
}

void apply_mlock(struct recorded_thread *thread, struct range range, enum locking locking)
{
    struct layout *layout = layout_of(thread);
    struct program *program = thread->program;
    struct span run;

    layout_claim(layout, thread, range);
    for (struct range rest = range; layout_next_run(layout, &rest, SAME_STATE, &run);) {
        bool populates = locking == LOCK_NOW && run.access != ACCESS_NONE;

        /* Such pages are never reclaimed, so a lock only faults them in. */
        if (run.flags & SPAN_HUGETLB) {
            populate(thread, run.range, populates ? ACCESS_WRITE : ACCESS_NONE);
            continue;
        }
        write_range(thread, locking == UNLOCK ? "munlock" : "mlock", &run,
                    locking == UNLOCK || populates ? " try" : " onfault try");
        if (populates)
            program->populated_pages +=
                (int64_t)((run.range.end - run.range.start) / program_page(program));
    }
    for_each_span(span, layout, range)
        span->flags = (span->flags & ~SPAN_LOCKED) | (locking == UNLOCK ? 0 : SPAN_LOCKED);
    layout_tidy(layout, (struct range){range.start, MIN(range.end, ADDRESS_LIMIT)});
}

static const struct advice {
    uint64_t number;
    const char *verb, *rest;
    bool drops;          /* the pages */
    enum access renewed; /* the access that it undoes, and that leaves no trace in a log */
    unsigned sets, clears;
} advices[] = {
    {LINUX_MADV_DONTNEED, "dontneed", " try", .drops = true},
    {LINUX_MADV_FREE, "free", " try", .renewed = ACCESS_WRITE},
    {LINUX_MADV_PAGEOUT, "pageout", " try", .drops = true},
    {LINUX_MADV_REMOVE, "truncate", " try", .drops = true},
    {LINUX_MADV_GUARD_INSTALL, "dontneed", " try", .drops = true},
    {LINUX_MADV_DONTNEED_LOCKED, "madvise", " dontneed_locked try", .drops = true},
    {LINUX_MADV_COLD, "madvise", " cold try", .renewed = ACCESS_READ},
    {LINUX_MADV_HUGEPAGE, "madvise", " hugepage try", .drops = false},
    {LINUX_MADV_NOHUGEPAGE, "madvise", " nohugepage try", .drops = false},
    {LINUX_MADV_DONTFORK, "madvise", " dontfork try", .sets = SPAN_DONTFORK},
    {LINUX_MADV_DOFORK, "madvise", " dofork try", .clears = SPAN_DONTFORK},
    {LINUX_MADV_WIPEONFORK, "madvise", " wipeonfork try", .drops = false},
    {LINUX_MADV_KEEPONFORK, "madvise", " keeponfork try", .drops = false},
    {LINUX_MADV_NORMAL, "madvise", " normal try", .drops = false},
    {LINUX_MADV_RANDOM, "madvise", " random try", .drops = false},
    {LINUX_MADV_SEQUENTIAL, "madvise", " sequential try", .drops = false},
    {LINUX_MADV_COLLAPSE, "madvise", " collapse try", .drops = false},
};

static bool only_locks(uint64_t number)
{
    return number == LINUX_MADV_WILLNEED || number == LINUX_MADV_DONTDUMP ||
           number == LINUX_MADV_DODUMP || number == LINUX_MADV_GUARD_REMOVE;
}

static bool has_cached_pages(const struct layout *layout, struct range range)
{
    for_each_span(span, layout, range)
        if (span_has_file(span))
            return true;
    return false;
}

/* If there is none, `*obstacle` says what is skipped. */
static const struct advice *find_advice(struct recorded_thread *thread, uint64_t number,
                                        struct range range, const char **obstacle)
{
    const char *name = call_constant_name("MADV_", number);

    *obstacle = name ? name : "other kinds of madvise";
    if (only_locks(number) ||
        (number == LINUX_MADV_HUGEPAGE && thread->process->refuses_huge_pages))
        return NULL;
    if (number != LINUX_MADV_COLLAPSE || !has_cached_pages(layout_of(thread), range))
        for (size_t i = 0; i < G_N_ELEMENTS(advices); i++)
            if (advices[i].number == number)
                return &advices[i];
    program_unreplayed(thread->program, *obstacle);
    return NULL;
}

static void prepare_advice(struct recorded_thread *thread, struct range range,
                           const struct advice *advice)
{
    (advice->number == LINUX_MADV_REMOVE ? guess_file : guess_around)(thread, range);
    layout_claim(layout_of(thread), thread, range);
    if (advice->drops || advice->renewed || advice->number == LINUX_MADV_COLLAPSE)
        assume_touches(thread, range, BEFORE_RELEASING);
    if (advice->renewed)
        touch_resident(thread, range, advice->renewed);
    for_each_span(span, layout_of(thread), range) {
        span->is_resident &= !advice->drops;
        span->flags = (span->flags | advice->sets) & ~advice->clears;
    }
    layout_tidy(layout_of(thread), range);
}

const char *apply_madvise(struct recorded_thread *thread, struct range range, uint64_t number)
{
    if (number == LINUX_MADV_POPULATE_READ || number == LINUX_MADV_POPULATE_WRITE) {
        guess_around(thread, range);
        layout_claim(layout_of(thread), thread, range);
        populate(thread, range, number == LINUX_MADV_POPULATE_READ ? ACCESS_READ : ACCESS_WRITE);
        layout_tidy(layout_of(thread), range);
        return NULL;
    }
    if (only_locks(number)) {
        lock_mappings(thread, range, number == LINUX_MADV_DONTDUMP || number == LINUX_MADV_DODUMP);
        return NULL;
    }

    const char *obstacle;
    const struct advice *advice = find_advice(thread, number, range, &obstacle);

    if (!advice)
        return obstacle;
    prepare_advice(thread, range, advice);
    write_each_run(thread, range, advice->verb, advice->rest);
    return NULL;
}

static int compare_latest_first(gconstpointer first, gconstpointer second)
{
    int64_t a = (*(struct span *const *)first)->last_use.event;
    int64_t b = (*(struct span *const *)second)->last_use.event;

    return (a < b) - (a > b);
}

/* Returns its size if it was added. */
static uint64_t add_candidate(GPtrArray *spans, const struct program *program, struct span *span)
{
    if (!span || !(span->is_resident || !program->shows_faults) || span->access != ACCESS_WRITE ||
        span->content > CONTENT_RESERVE || span->flags)
        return 0;
    g_ptr_array_add(spans, span);
    return span->range.end - span->range.start;
}

/* All the spans are searched only if those of the last faults are too few. */
static GPtrArray *find_candidates(const struct recorded_thread *thread, uint64_t bytes)
{
    const struct layout *layout = layout_of(thread);
    GPtrArray *spans = g_ptr_array_new();
    uint64_t found = 0;

    for (uint64_t age = 1; found < bytes && age <= MIN(layout->fault_count, RECENT_FAULTS); age++) {
        uint64_t address = layout->recent_faults[(layout->fault_count - age) % RECENT_FAULTS];
        struct span *span = layout_find(layout, (struct range){address, address + 1});

        if (!g_ptr_array_find(spans, span, NULL))
            found += add_candidate(spans, thread->program, span);
    }
    if (found >= bytes)
        return spans;
    g_ptr_array_set_size(spans, 0);
    for_each_span(span, layout, EVERYTHING)
        add_candidate(spans, thread->program, span);
    g_ptr_array_sort(spans, compare_latest_first);
    return spans;
}

GArray *guess_ranges(struct recorded_thread *thread, uint64_t bytes, uint64_t count)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct range));
    g_autoptr(GPtrArray) spans = find_candidates(thread, bytes);
    uint64_t page = program_page(thread->program);
    uint64_t each = round_up(MAX(bytes / MAX(count, 1), 1), page);

    for (guint i = 0; i < spans->len; i++) {
        struct range rest = ((struct span *)spans->pdata[i])->range;

        while (rest.start < rest.end && ranges->len < IOV_MAX && bytes >= page) {
            uint64_t size = MIN(MIN(each, round_down(bytes, page)), rest.end - rest.start);

            g_array_append_vals(ranges, &(struct range){rest.end - size, rest.end}, 1);
            rest.end -= size;
            bytes -= size;
        }
    }

    g_autofree char *what =
        g_strdup_printf("ranges of %s: the memory that was used last", thread->call.info->name);

    program_guess(thread->program, what);
    return ranges;
}

/* The call may have stopped early. Its result is the bytes of the ranges that it finished. */
static GArray *finished_ranges(struct recorded_thread *thread, uint64_t bytes)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct range));

    for (guint i = 0; i < thread->call_ranges->len; i++) {
        struct range given = g_array_index(thread->call_ranges, struct range, i), range;
        uint64_t length = given.end - given.start;

        if (length > bytes || !to_range(thread->program, given.start, length, &range))
            break;
        bytes -= length;
        g_array_append_val(ranges, range);
    }
    return ranges;
}

const char *apply_process_madvise(struct recorded_thread *thread, uint64_t bytes)
{
    const uint64_t *argument = thread->call.argument;
    const char *obstacle;
    const struct advice *advice = find_advice(thread, argument[3], EVERYTHING, &obstacle);

    if (!advice)
        return obstacle;
    if (descriptor_is_other_process(thread->process, argument[0]))
        return program_unreplayed(thread->program, "process_madvise on another process");

    g_autoptr(GArray) ranges = thread->call_ranges
                                   ? finished_ranges(thread, bytes)
                                   : guess_ranges(thread, MIN(bytes, LENGTH_LIMIT), argument[2]);
    bool is_batch = argument[3] == LINUX_MADV_DONTNEED || argument[3] == LINUX_MADV_FREE;

    if (ranges->len == 0)
        return program_unreplayed(thread->program, "process_madvise with unknown ranges");
    for (guint i = 0; i < ranges->len; i++)
        prepare_advice(thread, g_array_index(ranges, struct range, i), advice);
    if (is_batch)
        thread_write(thread, "batch");
    thread->depth += is_batch;
    for (guint i = 0; i < ranges->len; i++)
        write_each_run(thread, g_array_index(ranges, struct range, i), advice->verb, advice->rest);
    thread->depth -= is_batch;
    if (is_batch)
        thread_write(thread, "end");
    return NULL;
}
