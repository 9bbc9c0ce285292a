/* Reads the output of perf script: "COMMAND [PID/]TID [CPU] TIME: [PERIOD] EVENT: DETAILS". */
#include <string.h>

#include "import/program.h"

enum { X86_FAULT_WRITES = 0x2, MAX_ERRNO = 4095, MAX_EVENT_NAME = 48 };

struct sample {
    int64_t pid, tid, time; /* the pid is 0 if it was not printed */
    int cpu;
    const char *event, *details;
};

/* Reads the digits that end at `*end`, and moves it to before them. -1 if there are none. */
static int64_t read_backwards(const char *line, const char **end)
{
    const char *start = *end;

    while (start > line && g_ascii_isdigit(start[-1]))
        start--;
    if (start == *end || *end - start > 9)
        return -1;
    *end = start;
    return g_ascii_strtoll(start, NULL, 10);
}

static const char *back_over_blanks(const char *line, const char *at)
{
    while (at > line && g_ascii_isspace(at[-1]))
        at--;
    return at;
}

/* A command's name may hold anything, so the fields are found from the time backwards. */
static bool read_task(const char *line, const char *time, struct sample *sample)
{
    const char *at = back_over_blanks(line, time);

    sample->cpu = NO_CPU;
    sample->pid = 0;
    if (at > line && at[-1] == ']') {
        at--;
        sample->cpu = (int)read_backwards(line, &at);
        if (at == line || *--at != '[')
            return false;
        at = back_over_blanks(line, at);
    }
    sample->tid = read_backwards(line, &at);
    if (at > line && at[-1] == '/') {
        at--;
        sample->pid = read_backwards(line, &at);
    }
    if (at > line && at[-1] == '-')
        sample->tid = 0;
    return sample->tid >= 0;
}

static bool read_sample(const char *line, struct sample *sample)
{
    for (const char *colon = line; (colon = strchr(colon, ':')); colon++) {
        const char *time = colon;

        while (time > line && (g_ascii_isdigit(time[-1]) || time[-1] == '.'))
            time--;

        const char *at = time;

        sample->time = read_seconds(&at);
        if (at != colon || !memchr(time, '.', colon - time) || !g_ascii_isspace(colon[1]) ||
            !read_task(line, time, sample))
            continue;
        sample->event = colon + 1 + strspn(colon + 1, " \t0123456789");
        sample->details = sample->event + strcspn(sample->event, " \t");
        sample->details += strspn(sample->details, " \t");
        return g_str_has_prefix(sample->event, "PERF_RECORD_") ||
               (sample->details > sample->event &&
                back_over_blanks(line, sample->details)[-1] == ':');
    }
    return false;
}

static bool is_event(const struct sample *sample, const char *name)
{
    return sample->event[0] == name[0] && g_str_has_prefix(sample->event, name);
}

static bool read_field(const char *details, const char *key, int base, uint64_t *value)
{
    const char *at = strstr(details, key);
    char *end;

    if (!at)
        return false;
    at += strlen(key);
    *value = g_ascii_strtoull(at, &end, base);
    return end > at && (!*end || g_ascii_isspace(*end));
}

static struct recorded_process *process_of_stranger(const struct program *program, int64_t pid)
{
    for (guint i = 0; i < program->processes->len; i++) {
        struct recorded_process *process = program->processes->pdata[i];

        if (pid <= 0 || process->pid == pid)
            return process;
    }
    return NULL;
}

static struct recorded_thread *thread_of(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = program_find_thread(program, sample->tid);

    program->has_times = true;
    if (!thread)
        thread = program_add_stranger(program, sample->tid, sample->time,
                                      process_of_stranger(program, sample->pid));
    if (sample->pid > 0)
        thread->process->pid = sample->pid;
    thread_seen(thread, sample->time, sample->cpu);
    return thread;
}

/* A log may have the starts of calls without their ends. */
static struct recorded_thread *thread_between_calls(struct program *program,
                                                    const struct sample *sample)
{
    struct recorded_thread *thread = thread_of(program, sample);

    if (thread->in_call)
        thread_leave_call(thread, NO_TIME, OUTCOME_UNKNOWN, 0);
    return thread_of(program, sample);
}

static const struct call_info *call_of(const struct sample *sample, const char *prefix)
{
    const char *name = sample->event + strlen(prefix);

    return call_find(name, strcspn(name, ":"));
}

static void read_call_start(struct program *program, const struct sample *sample)
{
    const struct call_info *info = call_of(sample, "syscalls:sys_enter_");
    struct recorded_thread *thread = thread_between_calls(program, sample);
    /* The flags of clone3 are behind a pointer. */
    struct call call = {info, {info->clone_flags}, !g_str_equal(info->name, "clone3")};
    const char *at = sample->details;

    for (int i = 0; i < info->arguments && call.complete; i++) {
        at = strstr(at, ": ");
        call.complete = at && call_read_flags(at += 2, &call.argument[i]);
    }
    thread_enter_call(thread, sample->time, &call);
}

static void read_call_end(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = thread_of(program, sample);
    uint64_t result;

    if (!thread->in_call || thread->call.info != call_of(sample, "syscalls:sys_exit_") ||
        !call_read_flags(sample->details, &result))
        return;
    thread_leave_call(thread, sample->time,
                      result >= (uint64_t)-MAX_ERRNO ? OUTCOME_FAILED : OUTCOME_DONE, result);
}

static void read_fault_tracepoint(struct perf_reader *reader, const struct sample *sample)
{
    struct program *program = reader->program;
    uint64_t address, code;

    reader->has_fault_tracepoints = true;
    if (!read_field(sample->details, "address=", 16, &address) ||
        !read_field(sample->details, "error_code=", 16, &code)) {
        program_skip(program, "faults with no address");
        return;
    }
    thread_fault(is_event(sample, "exceptions:page_fault_user")
                     ? thread_between_calls(program, sample)
                     : thread_of(program, sample),
                 sample->time, address, code & X86_FAULT_WRITES ? FAULT_WRITE : FAULT_READ);
}

/* By default perf script prints only the instruction's address. The data's comes before it. */
static bool read_data_address(const char *details, uint64_t *address)
{
    enum { SHORTEST_ADDRESS = 5 };
    int words = 0, addresses = 0;

    for (const char *at = details; *at; at += strspn(at, " \t"), words++) {
        size_t length = strcspn(at, " \t");

        addresses += length >= SHORTEST_ADDRESS && strspn(at, "0123456789abcdef") == length;
        at += length;
    }
    *address = g_ascii_strtoull(details, NULL, 16);
    return *address && (addresses >= 2 || (addresses == 1 && words == 1));
}

/* page-faults fires as a fault starts, and minor-faults or major-faults as it ends. */
static void read_fault_sample(struct perf_reader *reader, const struct sample *sample, bool is_end)
{
    bool starts_are_known = reader->has_fault_tracepoints || (is_end && reader->has_fault_samples);
    uint64_t address;

    if (starts_are_known) {
        if (is_end)
            thread_end_fault(thread_of(reader->program, sample), sample->time);
    } else if (read_data_address(sample->details, &address)) {
        reader->has_fault_samples |= !is_end;
        thread_fault(thread_of(reader->program, sample), sample->time, address, FAULT_EITHER);
    } else {
        program_skip(reader->program, "faults with no address (use perf record -d, and perf "
                                      "script -F +addr)");
    }
}

static void read_new_task(struct program *program, const struct sample *sample)
{
    uint64_t tid, flags;

    if (!read_field(sample->details, "pid=", 10, &tid) || tid == 0 || tid > INT32_MAX ||
        !read_field(sample->details, "clone_flags=", 16, &flags))
        return;

    struct recorded_thread *parent = thread_of(program, sample);

    if (parent->in_call)
        parent->call_was_applied = parent->call.complete = parent->call.info->kind == CALL_CLONE;
    else
        thread_advance(parent, sample->time);
    thread_clone(parent, (int64_t)tid, sample->time, flags);
}

/* The last events of a thread come after its end. */
static void read_switch(struct program *program, const struct sample *sample)
{
    if (!program_find_thread(program, sample->tid))
        return;
    if (g_str_has_prefix(sample->details, "IN"))
        thread_regain_cpu(thread_of(program, sample), sample->time);
    else
        thread_leave_cpu(thread_of(program, sample), sample->time,
                         strstr(sample->details, "preempt"));
}

static void skip_event(struct program *program, const struct sample *sample)
{
    char what[MAX_EVENT_NAME + sizeof " events"];
    size_t length = strspn(sample->event, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-:");

    length -= length > 0 && sample->event[length - 1] == ':';
    g_snprintf(what, sizeof what, "%.*s events", (int)MIN(length, MAX_EVENT_NAME), sample->event);
    program_skip(program, is_event(sample, "PERF_RECORD_LOST")
                              ? "gaps where perf lost events, so the trace lacks some"
                              : what);
}

static void read_event(struct perf_reader *reader, const struct sample *sample)
{
    struct program *program = reader->program;

    if (is_event(sample, "exceptions:page_fault_")) {
        read_fault_tracepoint(reader, sample);
    } else if (is_event(sample, "minor-faults") || is_event(sample, "major-faults")) {
        read_fault_sample(reader, sample, true);
    } else if (is_event(sample, "page-faults") || is_event(sample, "faults")) {
        read_fault_sample(reader, sample, false);
    } else if (is_event(sample, "syscalls:sys_enter_")) {
        read_call_start(program, sample);
    } else if (is_event(sample, "syscalls:sys_exit_")) {
        read_call_end(program, sample);
    } else if (is_event(sample, "PERF_RECORD_SWITCH")) {
        read_switch(program, sample);
    } else if (is_event(sample, "task:task_newtask")) {
        read_new_task(program, sample);
    } else if (is_event(sample, "sched:sched_process_exec")) {
        thread_exec(thread_of(program, sample), sample->time);
    } else if (is_event(sample, "sched:sched_process_exit")) {
        if (program_find_thread(program, sample->tid))
            thread_exit(thread_of(program, sample), sample->time);
    } else {
        skip_event(program, sample);
    }
}

bool perf_read_line(struct perf_reader *reader, const char *line)
{
    struct sample sample;

    if (!read_sample(line, &sample))
        return false;
    if (sample.tid > 0 || is_event(&sample, "PERF_RECORD_LOST"))
        read_event(reader, &sample);
    return true;
}
