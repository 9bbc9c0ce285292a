/* The lines that perf script prints with its --show-*-events options. */
#include <string.h>
#include <sys/sysmacros.h>

#include "import/program/memory.h"
#include "import/read/sample.h"

static bool is_record(const struct sample *sample, const char *name)
{
    return g_str_has_prefix(sample->event + strlen("PERF_RECORD_"), name);
}

/* Unless perf watched whole CPUs, every thread that it shows is the program's. */
static void read_switch(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread =
        is_record(sample, "SWITCH_CPU_WIDE") || sample_is_of_ended(program, sample)
            ? sample_bystander(program, sample)
            : sample_thread(program, sample);

    if (thread && g_str_has_prefix(sample->details, "IN"))
        thread_regain_cpu(thread, sample->time);
    else if (thread)
        thread_leave_cpu(thread, sample->time, strstr(sample->details, "preempt"));
}

/* "FORK(PID:TID):(PID:TID)" has the child first, numbered as in the namespace of the samples. */
static void read_fork(struct program *program, const struct sample *sample)
{
    const char *colon = strchr(sample->event, ':');
    struct recorded_thread *parent = sample_bystander(program, sample);

    if (!parent && !program->root)
        parent = sample_thread(program, sample);
    if (parent && colon)
        parent->coming_tid = CLAMP(g_ascii_strtoll(colon + 1, NULL, 10), 0, INT32_MAX);
}

/* It comes as soon as the old memory is gone, and sched_process_exec once the new is there. */
static void read_exec(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = sample_thread(program, sample);

    thread_forget_call(thread);
    thread->in_fault = false;
    thread_exec(thread, sample->time)->in_exec = true;
}

/* "PID/TID: [START(LENGTH) @ OFFSET MAJOR:MINOR INODE GENERATION]: RIGHTS PATH" */
static void read_mapping(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = program_find_thread(program, sample->tid);
    const char *rights = strstr(sample->details, "]: ");
    char *at = strchr(sample->details, '[');
    uint64_t numbers[6];
    struct new_mapping request = {.flags = LINUX_MAP_FIXED, .descriptor = NO_DESCRIPTOR};

    if (!thread || !at || !rights || strlen(rights += strlen("]: ")) < strlen("rwxp /") ||
        memchr(at, '<', MAX(rights - at, 0)))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = g_ascii_strtoull(at + strspn(at, "[() @:"), &at, i == 5 ? 10 : 16);

    const char *path = rights + strlen("rwxp ");
    bool is_file = path[0] == '/' && path[1] != '/';

    /* Each shared anonymous mapping has an inode of its own, which need not be kept. */
    if (is_file && !g_str_has_prefix(path, "/dev/zero"))
        request.file = thread->coming_file = file_of_inode(
            program->files, makedev((unsigned)numbers[3], (unsigned)numbers[4]), numbers[5], path);
    if (thread->in_call && thread->call.info->kind == CALL_SHMAT)
        file_of_segment(program->files, numbers[5], numbers[1], false);
    if (!thread->in_exec || !to_range(program, numbers[0], numbers[1], &request.range) ||
        request.range.start == request.range.end || (path[0] == '[' && path[1] != 'h'))
        return;
    request.protection = protection_of_rights(rights);
    request.flags |= request.file ? 0 : LINUX_MAP_ANONYMOUS;
    request.offset = numbers[2];
    add_mapping(sample_thread(program, sample), request);
}

void sample_read_record(struct program *program, const struct sample *sample)
{
    if (is_record(sample, "LOST"))
        program_lose_events(program);
    else if (sample->tid == 0 || sample->time == 0)
        return; /* perf made it up from /proc, as it started */
    else if (is_record(sample, "SWITCH"))
        read_switch(program, sample);
    else if (is_record(sample, "FORK"))
        read_fork(program, sample);
    else if (is_record(sample, "COMM exec"))
        read_exec(program, sample);
    else if (is_record(sample, "MMAP2"))
        read_mapping(program, sample);
}
