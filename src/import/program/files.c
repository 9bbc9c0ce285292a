/* What a recorded program does to its mapped files. */
#include "import/program/file_maps.h"
#include "import/program/memory.h"

/* A sync or truncation that follows no known access is about so many of the file's mappings. */
enum { SUSPECTED_MAPPINGS = 4 };

static bool is_mapped(const struct layout *layout, int64_t file)
{
    g_autoptr(GArray) found =
        file_maps_find(layout, (struct file_query){file, EVERYTHING, .most = 1});

    return found->len > 0;
}

/* An unknown file goes by the size of its first mapping, so that processes share their libraries.
 */
int64_t file_identify(struct recorded_thread *thread, const struct new_mapping *request)
{
    bool is_shared = request->flags & LINUX_MAP_SHARED;
    int64_t opened = descriptor_file(thread, request->descriptor);
    int64_t file = request->file ? request->file : opened;

    /* perf's own event does not tell a memfd of hugetlb pages. */
    if (file_kind(thread->program->files, opened) == FILE_OF_HUGETLB)
        file = opened;
    if (!file) {
        file = (int64_t)kibibytes(request->range);
        if (is_shared && is_mapped(layout_of(thread), file))
            file = file_new(thread->program->files);
    }
    descriptor_set_file(thread->process, request->descriptor, file, is_shared);
    if (is_shared)
        layout_of(thread)->last_shared_file = file;
    return file;
}

/* Only where touches are assumed does it go through the spans, which faults make many. */
static void write_back_run(struct recorded_thread *thread, const struct span *run)
{
    struct layout *layout = layout_of(thread);
    struct program *program = thread->program;
    struct range claimed = run->range;

    if (program->options.touch == TOUCH_AUTO && program->shows_faults &&
        !program->has_sampled_faults &&
        (layout->is_known || layout_mapping(layout, run->mapping)->synced))
        claimed.end = claimed.start + program_page(program);
    phases_turn(layout->syncs, thread);
    layout_claim(layout, thread, claimed);
    assume_touches(thread, claimed, BEFORE_RELEASING);
    write_range(thread, "writeback", run, " try");
    layout_mapping(layout, run->mapping)->synced = program->event;
    layout_tidy(layout, claimed);
}

bool write_back(struct recorded_thread *thread, struct range range)
{
    bool wrote = false;
    struct span run;

    while (layout_next_run(layout_of(thread), &range, SAME_MAPPING, &run)) {
        if (run.content == CONTENT_FILE && run.flags & SPAN_SHARED) {
            write_back_run(thread, &run);
            wrote = true;
        }
    }
    return wrote;
}

static bool cut_out(struct recorded_thread *thread, struct range range)
{
    apply_madvise(thread, range, LINUX_MADV_REMOVE);
    return true;
}

/* Acts on each run of addresses that maps the part of the file. */
static bool act_on_file(struct recorded_thread *thread, struct file_query query,
                        bool (*act)(struct recorded_thread *thread, struct range range))
{
    struct layout *layout = layout_of(thread);
    uint64_t page = program_page(thread->program);
    g_autoptr(GArray) indices = file_maps_find(layout, query);
    bool acted = false;
    struct span run;

    if (indices->len > 0)
        settle_touches(thread->process);
    for (guint i = 0; i < indices->len; i++) {
        int index = g_array_index(indices, int, i);
        struct mapping mapping = *layout_mapping(layout, index);
        uint64_t length = mapping.range.end - mapping.range.start;
        uint64_t first = MAX(query.part.start, mapping.offset) - mapping.offset;
        uint64_t end = MIN(query.part.end - mapping.offset, length);
        struct range rest = {mapping.range.start + round_up(first, page),
                             mapping.range.start + round_down(end, page)};

        if (query.set != MAPS_ALL && end - first == length)
            file_maps_mark(layout, index, query.set, false);
        while (layout_next_run(layout, &rest, SAME_MAPPING, &run))
            if (run.mapping == index && run.content == CONTENT_FILE)
                acted |= act(thread, run.range);
    }
    thread->program->call_count += acted;
    return acted;
}

static bool cut_part(struct recorded_thread *thread, int64_t file, struct range part)
{
    return file &&
           (act_on_file(thread, (struct file_query){file, part, .set = MAPS_UNCUT}, cut_out) ||
            act_on_file(thread, (struct file_query){file, part, .most = SUSPECTED_MAPPINGS},
                        cut_out));
}

/* A file that is written only by calls costs the replay nothing, so its sync stays a sleep. */
static bool write_back_writable(struct recorded_thread *thread, struct range range)
{
    return layout_find(layout_of(thread), range)->access == ACCESS_WRITE &&
           write_back(thread, range);
}

/* Another process may have written the file, and without faults the log shows no writes at all. */
static bool sync_part(struct recorded_thread *thread, int64_t file, struct range part)
{
    return act_on_file(thread, (struct file_query){file, part, .set = MAPS_DIRTY}, write_back) ||
           (file && act_on_file(thread, (struct file_query){file, part, .most = SUSPECTED_MAPPINGS},
                                write_back_writable));
}

/* A descriptor that was never mapped may still name a mapped file, after a second open. */
static bool cut_file(struct recorded_thread *thread, uint64_t descriptor, struct range part)
{
    const struct layout *layout = layout_of(thread);
    int64_t file = descriptor_file(thread, descriptor);
    bool may_be_last = !file || (layout->last_shared_file > 0 && !is_mapped(layout, file));

    if (may_be_last && layout->last_shared_file && is_mapped(layout, layout->last_shared_file))
        program_guess(thread->program,
                      "truncations through a descriptor that was never mapped: of no mapped file");
    return cut_part(thread, file, part);
}

static bool apply_fallocate(struct recorded_thread *thread, const uint64_t *argument)
{
    uint64_t mode = argument[1], start = argument[2];
    bool shifts = mode & (LINUX_FALLOC_COLLAPSE_RANGE | LINUX_FALLOC_INSERT_RANGE);

    return (shifts || mode & (LINUX_FALLOC_PUNCH_HOLE | LINUX_FALLOC_ZERO_RANGE)) &&
           cut_file(thread, argument[0],
                    (struct range){start, shifts ? UINT64_MAX : start + argument[3]});
}

static bool apply_truncate(struct recorded_thread *thread, uint64_t length)
{
    bool acted =
        cut_part(thread, layout_of(thread)->last_shared_file, (struct range){length, UINT64_MAX});

    if (acted)
        program_guess(thread->program, "paths of truncate: the file that was last mapped shared");
    return acted;
}

static bool apply_fsync(struct recorded_thread *thread, const uint64_t *argument)
{
    int64_t file = descriptor_file(thread, argument[0]);

    return file && sync_part(thread, file,
                             (struct range){argument[1],
                                            argument[2] ? argument[1] + argument[2] : UINT64_MAX});
}

static bool apply_open(struct recorded_thread *thread, const uint64_t *argument,
                       uint64_t descriptor)
{
    if (!argument[1])
        return false;
    descriptor_set_path(thread->process, descriptor, argument[1], argument[0] == OPENS_SHM);
    return argument[2] && cut_part(thread, descriptor_file(thread, descriptor), EVERYTHING);
}

bool file_apply(struct recorded_thread *thread, uint64_t result)
{
    const uint64_t *argument = thread->call.argument;

    if (!thread->call.complete)
        return false;
    switch (thread->call.info->kind) {
    case CALL_TRUNCATE:
        return apply_truncate(thread, argument[1]);
    case CALL_FTRUNCATE:
        return cut_file(thread, argument[0], (struct range){argument[1], UINT64_MAX});
    case CALL_FALLOCATE:
        return apply_fallocate(thread, argument);
    case CALL_FSYNC:
        return apply_fsync(thread, argument);
    case CALL_OPEN:
        return apply_open(thread, argument, result);
    case CALL_SYNC:
        return sync_part(thread, ANY_FILE, EVERYTHING);
    case CALL_SHMGET:
        file_of_segment(thread->program->files, result, argument[1],
                        argument[2] & LINUX_SHM_HUGETLB);
        return false;
    default:
        descriptors_apply(thread, result);
        return false;
    }
}
