/*
 * Calls, faults and switches of a recorded thread. They decide what its time was: its own work,
 * sleep, a wait for another thread, or the kernel's work, which the simulator supplies itself.
 */
#include "import/program/memory.h"

/* A call that the trace lacks counts as work if it is shorter, and as sleep if not. */
enum { BLOCKING_CALL_NS = 1000000 };

/* The most that perf and the entry to the kernel are believed to add to a gap. */
enum { MAX_OVERHEAD_NS = 5000 };

int64_t read_seconds(const char **at)
{
    enum { MAX_SECONDS_DIGITS = 10 };
    const char *next = *at;
    int64_t seconds = 0, nanoseconds = 0;

    for (; g_ascii_isdigit(*next) && next < *at + MAX_SECONDS_DIGITS; next++)
        seconds = seconds * 10 + (*next - '0');
    if (next == *at || g_ascii_isdigit(*next) || seconds > UINT32_MAX)
        return NO_TIME;
    if (*next == '.')
        for (int64_t weight = 100000000; g_ascii_isdigit(*++next); weight /= 10)
            nanoseconds += (*next - '0') * weight;
    *at = next;
    return seconds * 1000000000 + nanoseconds;
}

static void drop_time(struct recorded_thread *thread, int64_t until)
{
    thread->clock = MAX(thread->clock, until);
}

/* Even faults back to back have a gap. The least one so far is overhead, and no work of its own. */
static void enter_kernel(struct recorded_thread *thread, int64_t time)
{
    struct program *program = thread->program;

    if (thread->fault_end == thread->clock && thread->clock != NO_TIME && time > thread->clock) {
        program->least_gap = MIN(program->least_gap, time - thread->clock);
        if (program->least_gap <= MAX_OVERHEAD_NS)
            thread->clock += program->least_gap;
    }
    thread->away_since = NO_TIME;
    thread->unpaired_flush = FLUSH_NONE;
    thread_advance(thread, time);
}

static void sleep_until(struct recorded_thread *thread, int64_t time)
{
    if (thread->clock != NO_TIME && time > thread->clock)
        thread->owed_sleep += time - thread->clock;
    drop_time(thread, time);
}

/* Ends the wait of its last call: by the thread that can have woken it, or else by the clock. */
static void wake(struct recorded_thread *thread, int64_t time, bool succeeded)
{
    const struct call *call = &thread->call;
    struct event_ref waker = call->info->kind == CALL_WAIT_CHILD ? thread->program->last_exit
                             : call_is_futex_wait(call)          ? thread->process->last_wake
                                                                 : (struct event_ref){0};
    bool has_waker = succeeded && waker.thread && waker.thread != thread;
    bool reaps =
        has_waker && call->info->kind == CALL_WAIT_CHILD && thread_reap(thread, waker.thread);

    if (has_waker && waker.event > thread->call_event) {
        thread_settle(waker.thread);
        if (!reaps)
            thread_follow(thread, waker);
        drop_time(thread, time);
    } else if (time - thread->clock >= BLOCKING_CALL_NS) {
        sleep_until(thread, time);
    } else {
        drop_time(thread, thread->clock + thread->call_away);
    }
}

void thread_seen(struct recorded_thread *thread, int64_t time, int cpu)
{
    struct program *program = thread->program;

    program->event++;
    program->now = MAX(program->now, time);
    program->has_times |= time != NO_TIME;
    program->cpu_count = MAX(program->cpu_count, cpu + 1);
    thread->was_seen = true;
    if (thread->gap_is_wait)
        wake(thread, time, true);
    thread->gap_is_wait = false;
    thread_open(thread, cpu);
    process_note_cpu(thread->process, cpu);
    if (cpu == NO_CPU || program->options.placement == THREADS_SPREAD)
        return;
    program->has_cpus = true;
    if (cpu != thread->cpu)
        thread_pin(thread, cpu);
}

static void drop_failed_fault(struct recorded_thread *thread)
{
    if (thread->fault.period)
        program_skip(thread->program, FAILED_FAULTS);
    thread->fault.period = 0;
}

static bool is_unmapping(const struct recorded_thread *thread)
{
    return thread->call.info->kind == CALL_MUNMAP || thread->call.info->kind == CALL_MREMAP;
}

void thread_forget_call(struct recorded_thread *thread)
{
    if (!thread->in_call)
        return;
    thread->in_call = false;
    if (thread->call.info->kind == CALL_CLONE || thread->last_child)
        g_queue_remove(&thread->program->cloners, thread);
    if (is_unmapping(thread))
        g_tree_remove(thread->process->unmappers, thread);
}

void thread_drop_call(struct recorded_thread *thread)
{
    drop_failed_fault(thread);
    if (thread->in_call && !thread->call_was_applied &&
        call_changes_memory(thread->call.info->kind))
        program_skip(thread->program, PARTIAL_CALLS);
    thread_forget_call(thread);
}

/* A few calls at its start, as for a heap of its own, are no work. */
bool thread_sleep_if_silent(struct recorded_thread *thread, int64_t time)
{
    enum { SILENCE_TO_START = 9 };
    struct program *program = thread->program;
    int64_t silence = time - thread->clock;

    if (program_shows_blocking(program) || program->options.silence == SILENCE_SPINS ||
        thread == thread->process->leader || silence < BLOCKING_CALL_NS ||
        silence / SILENCE_TO_START < thread->clock - thread->birth)
        return false;
    program->assumed_sleep = true;
    sleep_until(thread, time);
    return true;
}

/* The C library purges a thread's stack just before it exits. */
static bool is_farewell(const struct recorded_thread *thread, const struct call *call)
{
    uint64_t address = call->argument[0];
    const struct span *span =
        call->info->kind == CALL_MADVISE
            ? layout_find(layout_of(thread), (struct range){address, address + 1})
            : NULL;

    return call->info->kind == CALL_EXIT || (span && span->content == CONTENT_STACK);
}

void thread_enter_call(struct recorded_thread *thread, int64_t time, const struct call *call)
{
    struct program *program = thread->program;
    enum call_kind kind = call->info->kind;

    thread_drop_call(thread);
    if (thread->process->touching_thread == thread && !prepares_huge_pages(thread->process, call))
        settle_touches(thread->process);
    if (is_farewell(thread, call))
        thread_sleep_if_silent(thread, time);
    thread->in_exec = false;
    enter_kernel(thread, time);
    program->shows_other_calls |= call_is_general(kind);
    program->shows_waits |= kind == CALL_SLEEP || call_is_futex_wait(call);
    thread->call = *call;
    thread->in_call = true;
    thread->in_fault = thread->call_was_applied = thread->call_has_flushed = false;
    thread->coming_file = thread->last_child = 0;
    thread->call_time = time;
    thread->call_event = program->event;
    thread->call_away = 0;
    g_clear_pointer(&thread->call_ranges, g_array_unref);
    if (kind == CALL_CLONE)
        g_queue_push_tail(&program->cloners, thread);
    if (is_unmapping(thread))
        g_tree_insert(thread->process->unmappers, thread, thread);
    if (kind == CALL_FUTEX && !call_is_futex_wait(call))
        event_ref_set(&thread->process->last_wake, thread);
    if (kind == CALL_EXIT_GROUP)
        thread_begin_exit_group(thread);
}

/* The trace has no line for the call, only for the time that it took. */
static void leave_other_call(struct recorded_thread *thread, int64_t time, enum outcome outcome)
{
    const struct call *call = &thread->call;
    enum call_kind kind = call->info->kind;
    const char *flusher = outcome == OUTCOME_FAILED ? NULL : apply_other_call(thread);

    if (flusher)
        program_skip(thread->program, program_unreplayed(thread->program, flusher));
    else if (kind == CALL_OTHER || kind >= CALL_UNREPLAYED || kind == CALL_EXEC ||
             call_is_on_file(kind))
        program_skip(thread->program, "calls that do not change mappings");
    if (time != NO_TIME || !thread->program->has_times)
        wake(thread, time, outcome == OUTCOME_DONE);
    else
        thread->gap_is_wait =
            kind == CALL_SLEEP || kind == CALL_WAIT_CHILD || call_is_futex_wait(call);
}

static const char *apply_clone(struct recorded_thread *thread, enum outcome outcome, uint64_t child)
{
    if (thread->call_was_applied) {
        struct recorded_thread *born = program_find_thread(thread->program, thread->last_child);

        if (born && thread->last_child && outcome == OUTCOME_DONE)
            thread_set_alias(born, (int64_t)child);
        return NULL;
    }
    if (outcome == OUTCOME_FAILED)
        return FAILED_CALLS;
    if (outcome == OUTCOME_UNKNOWN)
        return PARTIAL_CALLS;
    if (child > 0 && child <= INT32_MAX)
        thread_clone_by_call(thread, (int64_t)child);
    return NULL;
}

/* It registers, asks, or sleeps until every CPU has passed through the scheduler. */
static bool is_quiet_membarrier(const struct call *call)
{
    return call->info->kind == CALL_MEMBARRIER && !(call->argument[0] & LINUX_MEMBARRIER_EXPEDITED);
}

void thread_leave_call(struct recorded_thread *thread, int64_t time, enum outcome outcome,
                       uint64_t result)
{
    struct program *program = thread->program;
    enum call_kind kind = thread->call.info->kind;

    thread_forget_call(thread);
    program->has_durations |= time != NO_TIME;
    if (kind == CALL_EXIT) {
        thread_exit(thread, thread->call_time);
    } else if (kind == CALL_EXIT_GROUP) {
        process_exit(thread->process, thread->call_time);
    } else if (kind == CALL_EXEC && outcome == OUTCOME_DONE) {
        drop_time(thread_exec(thread, thread->call_time), time);
    } else if (call_changes_memory(kind) && !is_quiet_membarrier(&thread->call)) {
        const char *obstacle = kind == CALL_CLONE ? apply_clone(thread, outcome, result)
                                                  : memory_apply(thread, outcome, result);

        if (obstacle)
            program_skip(program, obstacle);
        else
            drop_time(thread, time);
    } else if (call_is_on_file(kind) && outcome != OUTCOME_FAILED && file_apply(thread, result)) {
        drop_time(thread, time);
    } else {
        leave_other_call(thread, time, outcome);
    }
}

static void take_fault(struct recorded_thread *thread, struct fault fault)
{
    struct recorded_thread *lender = thread->lender.thread;

    apply_fault(lender && lender->process ? lender : thread, fault);
}

void thread_fault(struct recorded_thread *thread, int64_t time, struct fault fault)
{
    drop_failed_fault(thread);
    if (!thread->in_call)
        enter_kernel(thread, time);
    thread->in_fault = true;
    thread->fault_event = thread->program->event;
    if (thread->program->ends_each_fault)
        thread->fault = fault;
    else
        take_fault(thread, fault);
}

void thread_runs(struct recorded_thread *thread, int64_t time)
{
    if (thread->in_call || thread->away_since != NO_TIME ||
        (thread->in_fault && thread->program->has_fault_ends))
        return;
    thread->process->shows_victims = true;
    thread_advance(thread, time);
}

enum flush_site thread_flush_site(const struct recorded_thread *thread)
{
    if (thread->in_fault)
        return IN_FAULTS;
    if (thread->in_call)
        return call_flush_site(&thread->call);
    return thread->in_exec ? IN_EXEC : IN_NO_CALL;
}

void thread_end_fault(struct recorded_thread *thread, int64_t time)
{
    if (thread->fault.period)
        take_fault(thread, thread->fault);
    thread->fault.period = 0;
    if (thread->in_fault && !thread->in_call) {
        drop_time(thread, time);
        thread->fault_end = time;
    }
    thread->program->has_fault_ends |= thread->in_fault;
    thread->in_fault = false;
}

void thread_leave_cpu(struct recorded_thread *thread, int64_t time, bool preempted)
{
    thread->program->shows_switches = true;
    thread->away_since = time;
    thread->is_preempted = preempted;
}

void thread_regain_cpu(struct recorded_thread *thread, int64_t time)
{
    int64_t since = thread->away_since;

    thread->program->shows_switches = true;
    thread->away_since = NO_TIME;
    thread->has_woken = true;
    if (since == NO_TIME) {
        thread->first_wait = thread->clock == NO_TIME ? 0 : MAX(time - thread->clock, 0);
        drop_time(thread, time);
    } else if (thread->in_call) {
        thread->call_away = MIN(thread->call_away + MAX(time - since, 0), MAX(time, 0));
    } else if (thread->in_fault && thread->program->has_fault_ends) {
        drop_time(thread, time);
    } else {
        thread_advance(thread, since);
        (thread->is_preempted ? drop_time : sleep_until)(thread, time);
    }
}
