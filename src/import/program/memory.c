/* Takes the arguments of a recorded memory call, and finds the range that it acted on. */
#include "import/program/memory.h"

bool to_range(const struct program *program, uint64_t start, uint64_t length, struct range *range)
{
    *range = (struct range){start, start + round_up(length, program_page(program))};
    return start % program_page(program) == 0 && start < ADDRESS_LIMIT && length < LENGTH_LIMIT;
}

/* POWER has other numbers for two flags. On x86, the first is MAP_32BIT and gives a low address. */
static uint64_t usual_mmap_flags(struct program *program, uint64_t flags, uint64_t address)
{
    enum { POWER_MAP_NORESERVE = 0x40, POWER_MAP_LOCKED = 0x80 };
    enum log_arch *arch = &program->options.host.arch;

    if (*arch == LOG_ARCH_AUTO && flags & POWER_MAP_NORESERVE && !(flags & LINUX_MAP_FIXED) &&
        address > UINT32_MAX) {
        *arch = LOG_ARCH_POWER;
        program_guess(program, "to be from POWER (--arch), by flags that only it has");
    }
    if (*arch != LOG_ARCH_POWER)
        return flags;
    return flags | (flags & POWER_MAP_NORESERVE ? LINUX_MAP_NORESERVE : 0) |
           (flags & POWER_MAP_LOCKED ? LINUX_MAP_LOCKED : 0);
}

static void apply_mlockall(struct recorded_thread *thread, uint64_t flags)
{
    enum { POWER_MCL_SHIFT = 13 };

    flags |= flags >> POWER_MCL_SHIFT;
    layout_of(thread)->future_locks = flags & LINUX_MCL_FUTURE ? flags : 0;
    if (flags & LINUX_MCL_CURRENT || !flags)
        apply_mlock(thread, EVERYTHING, flags ? locking_of_mlockall(flags) : UNLOCK);
}

static const char *apply_shmat(struct recorded_thread *thread, uint64_t address)
{
    struct files *files = thread->program->files;
    struct new_mapping request = {.protection = LINUX_PROT_WRITE,
                                  .flags = LINUX_MAP_SHARED | LINUX_MAP_ANONYMOUS,
                                  .file =
                                      file_of_segment(files, thread->call.argument[0], 0, false)};
    uint64_t size = file_size(files, request.file);

    if (size == 0 || !to_range(thread->program, address, size, &request.range))
        return "shmat of segments whose size the log lacks";
    apply_mmap(thread, request);
    return NULL;
}

static const char *apply_shmdt(struct recorded_thread *thread, uint64_t address)
{
    struct range rest = {address, UINT64_MAX};
    struct span run;

    if (!layout_next_run(layout_of(thread), &rest, SAME_MAPPING, &run) ||
        run.range.start != address)
        return program_unreplayed(thread->program, "shmdt of segments that the log lacks");
    apply_munmap(thread, run.range);
    return NULL;
}

/* A call on memory that is mapped already. */
static const char *change_range(struct recorded_thread *thread, struct range range)
{
    const struct call *call = &thread->call;
    const uint64_t *argument = call->argument;

    switch (call->info->kind) {
    case CALL_MPROTECT:
        apply_mprotect(thread, range, argument[2],
                       call->info->arguments[3] ? (int)argument[3] : -1);
        return NULL;
    case CALL_MADVISE:
        return apply_madvise(thread, range, argument[2]);
    case CALL_MSYNC:
        if (!(argument[2] & LINUX_MS_SYNC))
            return "msync without MS_SYNC, which does nothing";
        guess_file(thread, range);
        return write_back(thread, range) ? NULL : "msync of what is no shared file";
    case CALL_MBIND:
        return apply_mbind(thread, range);
    case CALL_MINCORE:
        apply_mincore(thread, range);
        return NULL;
    case CALL_SET_PROPERTY:
        lock_mappings(thread, range, true);
        return NULL;
    default:
        guess_around(thread, range);
        apply_mlock(thread, range,
                    call->info->kind == CALL_MUNLOCK    ? UNLOCK
                    : argument[2] & LINUX_MLOCK_ONFAULT ? LOCK_ON_FAULT
                                                        : LOCK_NOW);
        return NULL;
    }
}

/* Whether a call that failed with that errno can have stopped at the span. */
static bool refuses(const struct span *span, const struct call *call, uint64_t error)
{
    if (call->info->kind == CALL_MPROTECT)
        return error == LINUX_EACCES && span->content == CONTENT_FILE && span->flags & SPAN_SHARED;
    return call->info->kind == CALL_MADVISE && error == LINUX_EINVAL &&
           (span->flags & SPAN_LOCKED ||
            (call->argument[2] == LINUX_MADV_FREE && span_has_file(span)));
}

/* The kernel goes from one VMA to the next. madvise and msync pass over holes; the others stop. */
static const char *change_until_failure(struct recorded_thread *thread, struct range range,
                                        uint64_t error)
{
    enum call_kind kind = thread->call.info->kind;
    bool passes_holes = kind == CALL_MADVISE || kind == CALL_MSYNC, has_obstacle = false;
    g_autoptr(GArray) done = g_array_new(false, false, sizeof(struct range));
    uint64_t end = range.start;

    for_each_span(span, layout_of(thread), range) {
        bool follows_hole = span->range.start > end;

        has_obstacle |= follows_hole && error == LINUX_ENOMEM;
        if (follows_hole && !passes_holes)
            break;
        if (refuses(span, &thread->call, error)) {
            has_obstacle = true;
            break;
        }
        if (follows_hole || done->len == 0)
            g_array_append_vals(done, &(struct range){MAX(end, span->range.start), 0}, 1);
        end = g_array_index(done, struct range, done->len - 1).end =
            MIN(span->range.end, range.end);
    }
    if (done->len == 0 || !(has_obstacle || (end < range.end && error == LINUX_ENOMEM)))
        return FAILED_CALLS;
    program_guess(thread->program, "failed calls that had done part of their work");

    const char *obstacle = NULL;

    for (guint i = 0; i < done->len; i++)
        obstacle = change_range(thread, g_array_index(done, struct range, i));
    return obstacle;
}

static const char *apply_to_range(struct recorded_thread *thread, enum outcome outcome,
                                  uint64_t result)
{
    struct program *program = thread->program;
    const uint64_t *argument = thread->call.argument;
    enum call_kind kind = thread->call.info->kind;
    uint64_t start = kind == CALL_MMAP ? result : argument[0];
    uint64_t slack = kind == CALL_MLOCK || kind == CALL_MUNLOCK ? start % program_page(program) : 0;
    struct range range;

    if (!to_range(program, start - slack, argument[1] + slack, &range))
        return outcome == OUTCOME_FAILED ? FAILED_CALLS
                                         : program_unreplayed(program, IMPOSSIBLE_CALLS);
    if (outcome == OUTCOME_FAILED)
        return change_until_failure(thread, range, result);
    if (kind == CALL_MREMAP)
        return apply_mremap(thread, range, result);
    if (range.start == range.end)
        return "calls on no bytes";
    if (kind == CALL_MMAP)
        apply_mmap(thread, (struct new_mapping){
                               range, argument[2], usual_mmap_flags(program, argument[3], result),
                               argument[3] & LINUX_MAP_ANONYMOUS ? 0 : thread->coming_file,
                               .descriptor = argument[4], .offset = argument[5]});
    else if (kind != CALL_MUNMAP)
        return change_range(thread, range);
    else if (!thread->call_was_applied)
        apply_munmap(thread, range);
    return NULL;
}

static const char *dispatch(struct recorded_thread *thread, enum outcome outcome, uint64_t result)
{
    const struct call *call = &thread->call;
    enum call_kind kind = call->info->kind;
    bool changes_range = kind >= CALL_MPROTECT && kind <= CALL_MUNLOCK;

    if (outcome == OUTCOME_FAILED && !(changes_range && call->complete))
        return FAILED_CALLS;
    if (!call->complete || (outcome == OUTCOME_UNKNOWN && !changes_range && kind != CALL_MUNMAP &&
                            kind != CALL_MEMBARRIER))
        return PARTIAL_CALLS;
    switch (kind) {
    case CALL_BRK:
        return apply_brk(thread, result);
    case CALL_MLOCKALL:
    case CALL_MUNLOCKALL:
        apply_mlockall(thread, call->argument[0]);
        return NULL;
    case CALL_PROCESS_MADVISE:
        return apply_process_madvise(thread, result);
    case CALL_SHMAT:
        return apply_shmat(thread, result);
    case CALL_SHMDT:
        return apply_shmdt(thread, call->argument[0]);
    case CALL_MOVE_PAGES:
    case CALL_MIGRATE_PAGES:
        return apply_migration(thread);
    case CALL_MEMBARRIER:
        apply_membarrier(thread);
        return NULL;
    default:
        return apply_to_range(thread, outcome, result);
    }
}

const char *memory_apply(struct recorded_thread *thread, enum outcome outcome, uint64_t result)
{
    if (thread->process->touching_thread != thread)
        settle_touches(thread->process);
    layout_of(thread)->has_calls = true;

    const char *obstacle = dispatch(thread, outcome, result);

    thread->program->call_count += !obstacle;
    return obstacle;
}
