/* Reads the events of perf script, ftrace and trace-cmd report. */
#include <string.h>

#include "import/read/sample.h"

enum { MAX_ERRNO = 4095 };

/* Only perf puts the subsystem in front. */
static const char *event_name(const struct sample *sample)
{
    static const char *const subsystems[] = {
        "syscalls:", "exceptions:", "tlb:", "sched:", "task:", "raw_syscalls:"};

    for (size_t i = 0; i < G_N_ELEMENTS(subsystems); i++)
        if (sample->event[0] == subsystems[i][0] && g_str_has_prefix(sample->event, subsystems[i]))
            return sample->event + strlen(subsystems[i]);
    return sample->event;
}

static bool is_event(const struct sample *sample, const char *name)
{
    return sample->event[0] == name[0] && g_str_has_prefix(sample->event, name);
}

static const struct call_info *call_of(const struct sample *sample, const char *prefix)
{
    const char *name = sample->event + strlen(prefix);

    return call_find(name, strcspn(name, ":( "));
}

/* One that trace-cmd has printed through a plug-in: "NAME=VALUE ...", in an order of its own. */
static bool read_named_argument(const char *arguments, const char *description, uint64_t *value)
{
    g_autofree char *key = g_strdup_printf("%.*s=", (int)strcspn(description, ":"), description);
    const char *at = strstr(arguments, key);

    return at && call_read_flags(at + strlen(key), "", value);
}

/* `arguments` are "NAME: VALUE, ...", in hexadecimal with or without 0x. */
static void read_call_start(struct program *program, const struct sample *sample,
                            const struct call_info *info, const char *arguments)
{
    struct recorded_thread *thread = sample_thread_between_calls(program, sample);
    /* The flags of clone3 are behind a pointer. */
    struct call call = {info, {info->clone_flags}, !g_str_equal(info->name, "clone3")};
    bool are_named = !strstr(arguments, ": ");

    for (int i = 0; i < call_argument_count(info) && call.complete; i++) {
        if (are_named) {
            call.complete = read_named_argument(arguments, info->arguments[i], &call.argument[i]);
            continue;
        }
        arguments = strstr(arguments, ": ");
        call.complete = arguments && g_ascii_isxdigit(*(arguments += 2));
        call.argument[i] = call.complete ? g_ascii_strtoull(arguments, NULL, 16) : 0;
    }
    program->has_sampled_calls |= sample->period > 1;
    program->call_starts += info->kind != CALL_EXIT && info->kind != CALL_EXIT_GROUP;
    thread_enter_call(thread, sample->time, &call);
}

static void read_call_end(struct program *program, const struct sample *sample,
                          const struct call_info *info, const char *text)
{
    uint64_t result;

    program->call_ends++;
    /* A child returns from its parent's clone. */
    if (!call_read_flags(text, "", &result) || (info->kind == CALL_CLONE && result == 0))
        return;

    struct recorded_thread *thread = sample_thread(program, sample);
    bool failed = result >= (uint64_t)-MAX_ERRNO;

    if (thread->in_call && thread->call.info == info)
        thread_leave_call(thread, sample->time, failed ? OUTCOME_FAILED : OUTCOME_DONE,
                          failed ? -result : result);
    else if (call_changes_memory(info->kind))
        program_skip(program, PARTIAL_CALLS);
}

/* ftrace writes "sys_NAME(ARGUMENTS)" and "sys_NAME -> RESULT". */
static void read_ftrace_call(struct program *program, const struct sample *sample)
{
    const struct call_info *info = call_of(sample, "sys_");

    if (g_str_has_prefix(sample->details, "-> "))
        read_call_end(program, sample, info, sample->details + strlen("-> "));
    else
        read_call_start(program, sample, info, sample->event);
}

static void note_arch(struct program *program, enum log_arch arch)
{
    if (program->options.host.arch == LOG_ARCH_AUTO)
        program->options.host.arch = arch;
}

/* arm64 gives the syndrome, and RISC-V the cause. Neither is a code that x86 gives. */
static void read_error_code(struct program *program, uint64_t code, struct fault *fault)
{
    enum { X86_PRESENT = 0x1, X86_WRITES = 0x2, RISCV_FETCH = 12, RISCV_LOAD, RISCV_STORE = 15 };
    enum { ESR_ABORT_MASK = 0xea, ESR_ABORT = 0x82, ESR_OF_DATA = 0x10 }; /* in bits 24 to 31 */
    enum { ESR_WRITES = 0x40, ESR_OF_CACHE = 0x100, FSC_TYPE = 0x3c };
    enum { FSC_TRANSLATION = 0x4, FSC_PERMISSION = 0xc };
    bool writes;

    if ((code >> 24 & ESR_ABORT_MASK) == ESR_ABORT) {
        note_arch(program, LOG_ARCH_ARM64);
        writes = code >> 24 & ESR_OF_DATA && (code & (ESR_WRITES | ESR_OF_CACHE)) == ESR_WRITES;
        fault->page = (code & FSC_TYPE) == FSC_TRANSLATION  ? PAGE_ABSENT
                      : (code & FSC_TYPE) == FSC_PERMISSION ? PAGE_PRESENT
                                                            : PAGE_UNKNOWN;
    } else if (code == RISCV_FETCH || code == RISCV_LOAD || code == RISCV_STORE) {
        note_arch(program, LOG_ARCH_RISCV);
        writes = code == RISCV_STORE;
    } else {
        writes = code & X86_WRITES;
        fault->page = code & X86_PRESENT ? PAGE_PRESENT : PAGE_ABSENT;
    }
    fault->kind = writes ? FAULT_WRITE : FAULT_READ;
}

static void read_fault_tracepoint(struct tracepoint_reader *reader, const struct sample *sample)
{
    struct program *program = reader->program;
    struct fault fault = {.period = sample->period};
    uint64_t code;

    reader->has_fault_tracepoints = true;
    if (!read_field(sample->details, "address=", 16, &fault.address) ||
        !read_field(sample->details, "error_code=", 16, &code)) {
        program_skip(program, "faults with no address");
        return;
    }

    struct recorded_thread *thread = is_event(sample, "page_fault_user")
                                         ? sample_thread_between_calls(program, sample)
                                         : sample_thread(program, sample);

    read_error_code(program, code, &fault);
    thread_fault(thread, sample->time, fault);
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
static void read_fault_sample(struct tracepoint_reader *reader, const struct sample *sample,
                              bool is_end)
{
    bool starts_are_known = reader->has_fault_tracepoints || (is_end && reader->has_fault_samples);
    uint64_t address;

    if (starts_are_known) {
        if (is_end)
            thread_end_fault(sample_thread(reader->program, sample), sample->time);
    } else if (read_data_address(sample->details, &address)) {
        reader->has_fault_samples |= !is_end;
        thread_fault(sample_thread(reader->program, sample), sample->time,
                     (struct fault){address, FAULT_EITHER, .period = sample->period});
    } else {
        program_skip(reader->program, "faults with no address (use perf record -d, and perf "
                                      "script -F +addr)");
    }
}

static void read_new_task(struct program *program, const struct sample *sample)
{
    uint64_t tid, flags;

    if (!read_field(sample->details, "pid=", 10, &tid) || tid == 0 || tid > INT32_MAX ||
        !read_field(sample->details, "clone_flags=", 16, &flags)) {
        sample_skip(program, sample);
        return;
    }

    struct recorded_thread *parent = sample_thread(program, sample);

    /* Other calls start threads too, such as io_uring's workers. */
    if (parent->in_call && parent->call.info->kind != CALL_CLONE && !parent->last_child)
        g_queue_push_tail(&program->cloners, parent);
    /* The event has the number in the host's first PID namespace. */
    parent->last_child = parent->coming_tid ? parent->coming_tid : (int64_t)tid;
    parent->coming_tid = 0;
    if (parent->in_call)
        parent->call_was_applied = parent->call.info->kind == CALL_CLONE;
    else
        thread_advance(parent, sample->time);
    thread_clone(parent, parent->last_child, sample->time, flags);
}

static void read_sched_switch(struct program *program, const struct sample *sample)
{
    const char *arrow = strstr(sample->details, " ==> ");
    struct sample next = {.time = sample->time, .cpu = sample->cpu, .name = ""};
    uint64_t tid;

    if (!arrow || !read_field(arrow, "next_pid=", 10, &tid)) {
        /* trace-cmd writes "COMMAND:TID [PRIORITY] STATE ==> COMMAND:TID [PRIORITY]". */
        const char *colon = arrow ? strrchr(arrow, ':') : NULL;

        if (!colon) {
            sample_skip(program, sample);
            return;
        }
        tid = g_ascii_strtoull(colon + 1, NULL, 10);
    }
    next.tid = (int64_t)tid;

    struct recorded_thread *previous = sample_bystander(program, sample);

    if (previous)
        thread_leave_cpu(previous, sample->time, arrow[-1] == 'R' || arrow[-1] == '+');
    if (program_find_thread(program, next.tid))
        thread_regain_cpu(sample_thread(program, &next), sample->time);
}

static void read_exec(struct program *program, const struct sample *sample)
{
    const char *field = g_strrstr(sample->details, "old_pid=");
    struct recorded_thread *caller =
        field ? program_find_thread(program, g_ascii_strtoll(field + strlen("old_pid="), NULL, 10))
              : NULL;
    uint64_t pid;

    /* In a PID namespace, the event's numbers are not the samples'. */
    if (caller && caller->tid != sample->tid && read_field(sample->details, " pid=", 10, &pid) &&
        (int64_t)pid == sample->tid) {
        caller->is_stranger = false;
        thread_set_tid(caller, sample->tid);
    }

    struct recorded_thread *thread = sample_thread(program, sample);

    /* The end of its execve, if the log has that, is not another. */
    thread_forget_call(thread);
    if (!thread->in_exec)
        thread = thread_exec(thread, sample->time);
    else
        thread_advance(thread, sample->time);
    thread->in_exec = false;
}

/* The hardware's count, as in dTLB-load-misses or dtlb_load_misses.walk_completed. */
static bool counts_tlb_misses(const struct sample *sample)
{
    return g_ascii_strncasecmp(sample->event, "dTLB", strlen("dTLB")) == 0 &&
           g_strstr_len(sample->event, sample->details - sample->event, "misses");
}

/* Whatever it is about, its thread was on a CPU. False if that is all that it tells. */
static bool read_other_event(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = sample_bystander(program, sample);

    if (thread)
        thread_runs(thread, sample->time);
    if (!counts_tlb_misses(sample))
        return false;
    program->counts_misses = true;
    program->tlb_misses += sample->period;
    return true;
}

/* False if it is of no use. */
static bool read_event(struct tracepoint_reader *reader, const struct sample *sample)
{
    struct program *program = reader->program;

    if (is_event(sample, "page_fault_")) {
        read_fault_tracepoint(reader, sample);
    } else if (is_event(sample, "minor-faults") || is_event(sample, "major-faults")) {
        read_fault_sample(reader, sample, true);
    } else if (is_event(sample, "page-faults") || is_event(sample, "faults")) {
        read_fault_sample(reader, sample, false);
    } else if (is_event(sample, "sys_enter_")) {
        read_call_start(program, sample, call_of(sample, "sys_enter_"), sample->details);
    } else if (is_event(sample, "sys_exit_") && !is_event(sample, "sys_exit_group(")) {
        read_call_end(program, sample, call_of(sample, "sys_exit_"), sample->details);
    } else if (is_event(sample, "sys_enter:") || is_event(sample, "sys_exit:")) {
        program->shows_raw_calls = true;
        return false;
    } else if (is_event(sample, "sys_")) {
        read_ftrace_call(program, sample);
    } else if (is_event(sample, "task_newtask")) {
        read_new_task(program, sample);
    } else if (is_event(sample, "sched_process_exec")) {
        read_exec(program, sample);
    } else if (is_event(sample, "sched_process_exit")) {
        if (program_find_thread(program, sample->tid))
            thread_exit(sample_thread(program, sample), sample->time);
    } else {
        return read_other_event(program, sample);
    }
    return true;
}

void tracepoint_read(struct tracepoint_reader *reader, const struct sample *whole)
{
    struct program *program = reader->program;
    struct sample sample = *whole;

    sample.event = event_name(whole);
    if (program->format == LOG_UNKNOWN)
        program->format = sample.format;
    if (is_event(&sample, "PERF_RECORD_"))
        sample_read_record(program, &sample);
    else if (is_event(&sample, "tlb_flush"))
        sample_flush(program, &sample);
    else if (is_event(&sample, "sched_switch"))
        read_sched_switch(program, &sample);
    else if (sample.tid == 0)
        program_skip(program, "events of no thread");
    else if (!read_event(reader, &sample))
        sample_skip(program, whole);
}
