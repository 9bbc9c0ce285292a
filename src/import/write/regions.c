/* The regions of the trace: each step writes its lines, and keeps the layout in step with them. */
#include <inttypes.h>

#include "import/program/memory.h"

enum {
    LARGEST_PAGE = 64 << 10,
    /* How much is taken to be mapped around an address that the log never mapped. */
    GUESS_IN_KNOWN_LAYOUT = 64 << 10,
    GUESS_IN_UNKNOWN_LAYOUT = 64 << 20,
};

void write_range(struct recorded_thread *thread, const char *verb, const struct span *run,
                 const char *rest)
{
    uint64_t base = layout_mapping(thread->process->layout, run->mapping)->range.start;

    thread_write(thread, "%s m[%d] %" PRIu64 "KiB %" PRIu64 "KiB%s", verb, run->mapping,
                 (run->range.start - base) / 1024, (run->range.end - run->range.start) / 1024,
                 rest);
}

void write_each_run(struct recorded_thread *thread, struct range range, const char *verb,
                    const char *rest)
{
    struct span run;

    for (int runs = 0; layout_next_run(layout_of(thread), &range, SAME_MAPPING, &run); runs++) {
        write_range(thread, verb, &run, rest);
        if (runs == 1)
            program_guess(thread->program, "calls across mappings, split into one for each");
    }
}

void set_protection(struct span *span, uint64_t protection)
{
    span->access = protection & LINUX_PROT_WRITE ? ACCESS_WRITE
                   : protection & LINUX_PROT_ANY ? ACCESS_READ
                                                 : ACCESS_NONE;
    span->flags =
        (span->flags & ~SPAN_EXECUTES) | (protection & LINUX_PROT_EXEC ? SPAN_EXECUTES : 0);
}

const char *protection_word(const struct span *span)
{
    static const char *const words[][2] = {[ACCESS_NONE] = {"none", "none"},
                                           [ACCESS_READ] = {"r", "rx"},
                                           [ACCESS_WRITE] = {"rw", "rwx"}};

    return words[span->access][span->flags & SPAN_EXECUTES];
}

void forbid_huge_pages(struct recorded_thread *thread, struct range range)
{
    const struct span *span = layout_find(layout_of(thread), range);

    if (range.end - range.start >= SMALLEST_HUGE_PAGE && span && span->content != CONTENT_FILE &&
        !(span->flags & (SPAN_SHARED | SPAN_HUGETLB)))
        write_each_run(thread, range, "madvise", " nohugepage try");
}

int map_region(struct recorded_thread *thread, struct span span, const char *options)
{
    span.mapping =
        layout_add_mapping(layout_of(thread), thread, (struct mapping){.range = span.range});
    layout_insert(layout_of(thread), thread, span);
    thread_write(thread, "mmap m[%d] %" PRIu64 "KiB %s near %#" PRIx64, span.mapping,
                 kibibytes(span.range), options, span.range.start & HINT_MASK);
    return span.mapping;
}

void map_data(struct recorded_thread *thread, struct range range)
{
    map_region(thread, (struct span){.range = range, .access = ACCESS_WRITE}, "private rw");
}

/* The new regions are like `span`, and reach out to multiples of `unit`. */
static void guess(struct recorded_thread *thread, struct range range, uint64_t unit,
                  struct span span)
{
    struct layout *layout = layout_of(thread);
    struct program *program = thread->program;
    struct range bounds = {round_down(range.start, unit), round_up(range.end, unit)};

    span.access = ACCESS_WRITE;
    span.may_be_resident = !layout->is_known;
    while (range.start < range.end) {
        const struct span *next = layout_find(layout, range);
        struct span run;

        if (next && next->range.start <= range.start) {
            layout_next_run(layout, &range, SAME_MAPPING, &run);
            continue;
        }

        g_autoptr(GString) options = g_string_new(span.flags ? "shared rw" : "private rw");

        if (span.content == CONTENT_FILE)
            g_string_append_printf(options, " file f[%" PRId64 "]", file_new(program->files));
        span.range = layout_gap(layout, range.start, bounds);
        map_region(thread, span, options->str);
        /* Its faults would be fewer than the log's. */
        if (program->options.host.thp == LOG_THP_ALWAYS && program->shows_faults)
            forbid_huge_pages(thread, span.range);
        program_guess(program, "mappings that the log does not show");
    }
}

void guess_missing(struct recorded_thread *thread, struct range range)
{
    guess(thread, range, 1, (struct span){0});
}

void guess_around(struct recorded_thread *thread, struct range range)
{
    guess(thread, range,
          layout_of(thread)->is_known ? GUESS_IN_KNOWN_LAYOUT : GUESS_IN_UNKNOWN_LAYOUT,
          (struct span){0});
}

void guess_program(struct recorded_thread *thread, struct range range)
{
    guess(thread, range, GUESS_IN_KNOWN_LAYOUT, (struct span){.content = CONTENT_FILE});
}

void guess_file(struct recorded_thread *thread, struct range range)
{
    guess(thread, range, 1, (struct span){.content = CONTENT_FILE, .flags = SPAN_SHARED});
}

static bool has_span_of(const struct layout *layout, int mapping, struct range range)
{
    for_each_span(span, layout, range)
        if (span->mapping == mapping)
            return true;
    return false;
}

/* On larger pages, a page that the range shares with a part that stays mapped must stay too. */
static void write_munmap(struct recorded_thread *thread, const struct span *run)
{
    const struct layout *layout = layout_of(thread);
    uint64_t base = layout_mapping(layout, run->mapping)->range.start;
    uint64_t first = run->range.start - base, end = run->range.end - base;
    struct range below = {base + round_down(first, LARGEST_PAGE), run->range.start};
    struct range above = {run->range.end, base + round_up(end, LARGEST_PAGE)};
    bool keeps_below = has_span_of(layout, run->mapping, below);
    bool keeps_above = has_span_of(layout, run->mapping, above);

    /* Another machine's huge pages may be larger than the range. */
    if (run->flags & SPAN_HUGETLB || (!keeps_below && !keeps_above)) {
        write_range(thread, "munmap", run, run->flags & SPAN_HUGETLB ? " try" : "");
        return;
    }

    g_autofree char *from = g_strdup_printf("%s(%" PRIu64 "KiB%s)", keeps_below ? "pages" : "",
                                            first / 1024, keeps_below ? "" : " / page_size");

    thread_write(thread, "munmap m[%d] %s max(0, %s(%" PRIu64 "KiB%s) - %s)", run->mapping, from,
                 keeps_above ? "" : "pages", end / 1024, keeps_above ? " / page_size" : "", from);
}

void unmap_range(struct recorded_thread *thread, struct range range)
{
    struct span run;

    layout_claim(layout_of(thread), thread, range);
    while (layout_next_run(layout_of(thread), &range, SAME_MAPPING, &run)) {
        write_munmap(thread, &run);
        layout_remove(layout_of(thread), thread, run.range, false);
    }
}
