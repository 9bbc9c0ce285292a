/*
 * The ends of recorded threads and processes. A thread that ends the others, by exit_group or exec,
 * first waits for their work, but not for their timers. They stay as they were until then.
 */
#include "import/program/memory.h"

/* The old root is ended too, so it can start nothing after this. */
static void outlive_others(struct recorded_thread *thread, struct recorded_process *process)
{
    struct program *program = thread->program;

    thread_await_ended(thread, process);
    if (process == program->root_process && thread != program->root)
        replace_thread(&program->root, thread);
}

static void retire_stand_in(struct program *program, struct recorded_process *process)
{
    if (process->corrections.text)
        strand_end(&program->spool, &process->corrections);
    g_clear_pointer(&process->stand_in, thread_unref);
}

/* A 32-bit program's calls bypass the tracepoints, and all its addresses are low. */
static void retire_layout(struct program *program, struct layout *layout)
{
    program->has_32_bit_program |=
        layout->fault_count > 0 && !layout->has_calls &&
        !layout_find(layout, (struct range){UINT64_C(1) << 32, UINT64_MAX});
    layout_free(layout);
}

static void forget_ended_leader(struct recorded_process *process)
{
    GHashTable *leaderless = process->program->leaderless;

    if (g_hash_table_lookup(leaderless, GSIZE_TO_POINTER(process->leader->tid)) == process)
        g_hash_table_remove(leaderless, GSIZE_TO_POINTER(process->leader->tid));
}

void process_set_leader(struct recorded_process *process, struct recorded_thread *thread)
{
    forget_ended_leader(process);
    replace_thread(&process->leader, thread);
}

struct recorded_thread *thread_exec(struct recorded_thread *thread, int64_t time)
{
    struct program *program = thread->program;
    struct recorded_process *process = thread->process;

    if (thread->is_stranger && thread != process->leader && process->leader->process) {
        int64_t tid = thread->tid;

        thread_exit(thread, time);
        return program_add_stranger(program, tid, time, NULL);
    }
    settle_touches(process);
    event_ref_set(&thread->lender, NULL);
    event_ref_set(&process->exiter, thread);
    while (process->threads.length > 1)
        thread_exit(g_queue_peek_nth(&process->threads, oldest_thread(process) == thread), NO_TIME);

    bool had_anything = process->work_ends->len > 0 || !layout_is_empty(process->layout);

    outlive_others(thread, process);
    layout_follow_all(process->layout, thread);
    phases_turn(process->layout->leaves_parent, thread);
    if (had_anything)
        thread_write(thread, "exec");
    retire_stand_in(program, process);
    retire_layout(program, process->layout);
    process->layout = layout_new();
    process->layout->is_known = true;
    process->had_victims = false;
    event_ref_set(&process->exiter, NULL);
    event_ref_set(&process->last_wake, NULL);
    g_tree_remove_all(process->descriptors);
    process->unplaced_faults = 0;
    process_set_leader(process, thread);
    return thread;
}

void thread_begin_exit_group(struct recorded_thread *thread)
{
    if (!thread->process->exiter.thread)
        event_ref_set(&thread->process->exiter, thread);
}

static void end_process(struct recorded_process *process, struct recorded_thread *last)
{
    struct program *program = last->program;

    if (process->had_victims) {
        last = process->exiter.thread;
        outlive_others(last, process);
        last->last_line = "exit";
    }
    phases_turn(process->layout->leaves_parent, last);
    retire_stand_in(program, process);
    event_ref_set(&program->last_exit, last);
    if (process == program->root_process)
        program->root_process = NULL;
    g_queue_unlink(&program->processes, &process->link);
    g_tree_remove(program->pids, process);
    forget_ended_leader(process);
    retire_layout(program, process->layout);
    event_ref_set(&process->last_wake, NULL);
    event_ref_set(&process->exiter, NULL);
    thread_unref(process->leader);
    g_tree_unref(process->unmappers);
    g_tree_unref(process->descriptors);
    g_array_unref(process->work_ends);
    g_free(process);
}

/* With no word of it, a thread is taken to be busy; but perf would have shown it at work. */
static bool ran_until_end(const struct recorded_thread *thread)
{
    if (thread->in_call || thread->gap_is_wait ||
        (thread->away_since != NO_TIME && !thread->is_preempted))
        return false;
    return thread->was_seen || thread->was_attached ||
           (thread != thread->process->leader && !thread->program->shows_switches);
}

/* Without -f, strace shows the birth of a thread and nothing of its life. */
static bool is_unfollowed(const struct recorded_thread *thread)
{
    const struct program *program = thread->program;

    return program->format == LOG_STRACE && !program->shows_children && !program->root->tid &&
           program->options.silence != SILENCE_SPINS && thread->opening.word &&
           thread != thread->process->leader;
}

static void run_until(struct recorded_thread *thread, int64_t time)
{
    thread_advance(thread, thread->away_since == NO_TIME ? time : thread->away_since);
}

static void write_end(struct recorded_thread *thread, bool runs)
{
    struct recorded_process *process = thread->process;

    if (process->exiter.thread || process->threads.length > 1)
        thread_note_end(thread);
    if (process->exiter.thread) {
        thread->last_line =
            runs ? "compute 1h  # until it is ended" : "sleep 1h  # until it is ended";
        process->had_victims = true;
    }
}

void thread_exit(struct recorded_thread *thread, int64_t time)
{
    struct program *program = thread->program;
    struct recorded_process *process = thread->process;
    bool is_omitted = is_unfollowed(thread);
    bool runs = !is_omitted && ran_until_end(thread) &&
                !thread_sleep_if_silent(thread, time == NO_TIME ? program->now : time);

    settle_touches(process);
    if (runs)
        run_until(thread, time);
    thread_drop_call(thread);
    thread_settle(thread);
    if (is_omitted)
        thread_omit(thread);
    else if (thread != process->exiter.thread)
        write_end(thread, runs);
    if (program->format != LOG_STRACE)
        g_hash_table_add(program->ended_tids, GSIZE_TO_POINTER(thread->tid));
    thread_forget_tid(thread);
    thread_set_alias(thread, 0);
    if (thread == process->leader)
        g_hash_table_insert(program->leaderless, GSIZE_TO_POINTER(thread->tid), process);
    event_ref_set(&thread->lender, NULL);
    thread->process = NULL;
    g_queue_unlink(&process->threads, &thread->link);
    event_ref_set(&process->last_wake, thread);
    if (process->threads.length == 0)
        end_process(process, thread);
    else if (thread == program->root)
        replace_thread(&program->root, oldest_thread(process));
    thread_unref(thread);
}

void process_exit(struct recorded_process *process, int64_t time)
{
    for (guint left = process->threads.length; left > 0; left--)
        thread_exit(process->threads.tail->data, time);
}

void process_end_with_log(struct recorded_process *process, struct recorded_thread *ender,
                          int64_t time)
{
    /* The time of the main thread and of the busy ones counts to the end. */
    for (GList *link = process->threads.head; link && !process->exiter.thread; link = link->next) {
        struct recorded_thread *thread = link->data;
        bool runs = ran_until_end(thread) && !thread_sleep_if_silent(thread, time);

        if (runs)
            run_until(thread, time);
        thread_settle(thread);
        if (runs || thread == process->leader)
            strand_mark(&thread->strand);
    }
    if (!process->exiter.thread)
        event_ref_set(&process->exiter, ender);
    process_exit(process, time);
}
