#include "import/read/sample.h"

#include <string.h>

enum { MAX_EVENT_NAME = 48 };

static struct recorded_process *process_of_stranger(const struct program *program, int64_t pid)
{
    return pid > 0 ? program_find_process(program, pid) : oldest_process(program);
}

/* A thread that calls execve takes the first one's tid, and faults under it before the event. */
static struct recorded_thread *successor_by_exec(const struct program *program, int64_t tid)
{
    const struct recorded_process *process =
        g_hash_table_lookup(program->leaderless, GSIZE_TO_POINTER(tid));

    if (!process || process->threads.length > 1 || process->exiter.thread)
        return NULL;
    thread_set_tid(oldest_thread(process), tid);
    return oldest_thread(process);
}

/*
 * Without task_newtask, a child may speak before its parent's clone has returned. With it, in a PID
 * namespace, the child speaks under another number than that event gave.
 */
static struct recorded_thread *unnamed_child(const struct program *program, int64_t tid)
{
    struct recorded_thread *child = g_hash_table_lookup(program->aliases, GSIZE_TO_POINTER(tid));
    struct recorded_thread *parent = NULL;

    if (child && child->was_seen)
        child = NULL;
    for (const GList *link = program->cloners.head; link && !child; link = link->next) {
        struct recorded_thread *thread = link->data;
        struct recorded_thread *born =
            thread->last_child ? program_find_thread(program, thread->last_child) : NULL;

        if (born && !born->was_seen)
            child = born;
        if (!parent && thread_awaits_child(thread))
            parent = thread;
    }
    if (!child)
        return parent ? thread_clone_by_call(parent, tid) : NULL;
    if (child == child->process->leader)
        process_set_pid(child->process, tid);
    thread_set_tid(child, tid);
    return child;
}

struct recorded_thread *sample_thread(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = program_find_thread(program, sample->tid);

    program->has_times |= sample->time != NO_TIME;
    thread = thread ? thread : successor_by_exec(program, sample->tid);
    thread = thread ? thread : unnamed_child(program, sample->tid);
    if (!thread)
        thread = program_add_stranger(program, sample->tid, sample->time,
                                      process_of_stranger(program, sample->pid));
    if (sample->pid > 0)
        process_set_pid(thread->process, sample->pid);
    if (sample->name_length > 0 || !thread->name)
        thread_set_name(thread, sample->name, sample->name_length);
    thread_seen(thread, sample->time, sample->cpu);
    return thread;
}

struct recorded_thread *sample_thread_between_calls(struct program *program,
                                                    const struct sample *sample)
{
    struct recorded_thread *thread = sample_thread(program, sample);

    if (thread->in_call)
        thread_leave_call(thread, NO_TIME, OUTCOME_UNKNOWN, 0);
    return sample_thread(program, sample);
}

bool sample_is_of_ended(const struct program *program, const struct sample *sample)
{
    return g_hash_table_contains(program->ended_tids, GSIZE_TO_POINTER(sample->tid));
}

struct recorded_thread *sample_bystander(struct program *program, const struct sample *sample)
{
    bool is_ours = program_find_thread(program, sample->tid) ||
                   (sample->pid > 0 && sample->tid > 0 && !sample_is_of_ended(program, sample) &&
                    program_find_process(program, sample->pid));

    return is_ours ? sample_thread(program, sample) : NULL;
}

/* A CPU handles a flush only while it runs a thread of the sender's address space. */
static void note_victim(struct program *program, const struct sample *sample)
{
    struct recorded_thread *sender = program->last_sender.thread;
    bool is_new = !program_find_thread(program, sample->tid);

    if (is_new && (!sender || !sender->process || !(sender->in_call || sender->in_fault) ||
                   sample->tid == 0 || sample_is_of_ended(program, sample) ||
                   (sample->pid > 0 && sample->pid != sender->process->pid)))
        return;
    if (is_new)
        start_thread(sender->process->leader, sender->process, sample->tid, sample->time);

    struct recorded_thread *victim = sample_thread(program, sample);

    if (is_new)
        thread_follow_now(sender, victim);
    thread_runs(victim, sample->time);
}

/* A send comes with a local event, so the two cancel out. */
static void note_own_flush(struct recorded_thread *thread, bool is_send, int64_t period)
{
    struct evidence *evidence = &thread->program->evidence;

    thread->call_has_flushed |= !thread->in_fault;
    if (thread->process->has_other_cpus)
        evidence->unsent += is_send ? -period : period;
    if (is_send && thread->process->threads.length == 1)
        evidence->lone_sends += period;
}

static void count_flush(struct program *program, const struct sample *sample, uint64_t reason)
{
    struct recorded_thread *thread = program_find_thread(program, sample->tid);
    bool has_ended = !thread && sample_is_of_ended(program, sample);

    flushes_add(&program->flushes, &(struct flush_event){
                                       .reason = reason,
                                       .tid = sample->tid,
                                       .period = sample->period,
                                       .cpu = sample->cpu,
                                       .name = sample->name,
                                       .name_length = sample->name_length,
                                       .is_foreign = !thread && !has_ended && sample->tid != 0,
                                       .site = thread      ? thread_flush_site(thread)
                                               : has_ended ? IN_EXIT
                                                           : IN_NO_CALL,
                                       .unpaired = thread ? &thread->unpaired_flush : NULL,
                                   });
    if (thread && reason >= FLUSH_LOCAL_SHOOTDOWN && reason <= FLUSH_REMOTE_SEND_IPI)
        note_own_flush(thread, reason == FLUSH_REMOTE_SEND_IPI, sample->period);
    if (reason == FLUSH_REMOTE_SEND_IPI)
        event_ref_set(&program->last_sender, thread);
    if (reason == FLUSH_REMOTE_SHOOTDOWN)
        note_victim(program, sample);
}

/* The reason is "reason:remote IPI send (4)", or from perf trace "reason: 4". */
void sample_flush(struct program *program, const struct sample *sample)
{
    const char *reason = strstr(sample->details, "reason");
    const char *number = reason ? strpbrk(reason, G_CSET_DIGITS) : NULL;

    if (!number && sample->format != LOG_PERF_TRACE) {
        program_skip(program, "tlb_flush events with no reason");
        return;
    }
    /* perf trace leaves out what is 0. */
    if (number && strstr(reason, "pages") && number > strstr(reason, "pages"))
        number = NULL;
    count_flush(program, sample, number ? g_ascii_strtoull(number, NULL, 10) : 0);
}

void sample_skip(struct program *program, const struct sample *sample)
{
    char what[MAX_EVENT_NAME + sizeof " events"];
    size_t length = strspn(sample->event, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-:");

    length -= length > 0 && sample->event[length - 1] == ':';
    g_snprintf(what, sizeof what, "%.*s events", (int)MIN(length, MAX_EVENT_NAME), sample->event);
    program_skip(program, what);
}
