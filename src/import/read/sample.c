#include "import/read/sample.h"

#include <string.h>

enum { MAX_EVENT_NAME = 48 };

static struct recorded_process *process_of_stranger(const struct program *program, int64_t pid)
{
    for (guint i = 0; i < program->processes->len; i++) {
        struct recorded_process *process = program->processes->pdata[i];

        if (pid <= 0 || process->pid == pid)
            return process;
    }
    return NULL;
}

/* A thread that calls execve takes the first one's tid, and faults under it before the event. */
static struct recorded_thread *successor_by_exec(const struct program *program, int64_t tid)
{
    for (guint i = 0; i < program->processes->len; i++) {
        const struct recorded_process *process = program->processes->pdata[i];

        if (process->leader->tid == tid && process->threads->len == 1 && !process->exiter.thread) {
            thread_set_tid(process->threads->pdata[0], tid);
            return process->threads->pdata[0];
        }
    }
    return NULL;
}

/* Without task_newtask, a child may speak before its parent's clone has returned. */
static struct recorded_thread *child_of_open_clone(const struct program *program, int64_t tid)
{
    for (guint i = 0; i < program->processes->len; i++) {
        const GPtrArray *threads =
            ((struct recorded_process *)program->processes->pdata[i])->threads;

        for (guint j = 0; j < threads->len; j++)
            if (thread_awaits_child(threads->pdata[j]))
                return thread_clone_by_call(threads->pdata[j], tid);
    }
    return NULL;
}

struct recorded_thread *sample_thread(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = program_find_thread(program, sample->tid);

    program->has_times = true;
    thread = thread ? thread : successor_by_exec(program, sample->tid);
    thread = thread ? thread : child_of_open_clone(program, sample->tid);
    if (!thread)
        thread = program_add_stranger(program, sample->tid, sample->time,
                                      process_of_stranger(program, sample->pid));
    if (sample->pid > 0)
        thread->process->pid = sample->pid;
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

/* The reason is "reason:remote IPI send (4)", or from perf trace "reason: 4". */
void sample_flush(struct program *program, const struct sample *sample)
{
    struct recorded_thread *thread = program_find_thread(program, sample->tid);
    const char *reason = strstr(sample->details, "reason");
    const char *number = reason ? strpbrk(reason, G_CSET_DIGITS) : NULL;

    if (!number && sample->format != LOG_PERF_TRACE) {
        program_skip(program, "tlb_flush events with no reason");
        return;
    }
    /* perf trace leaves out what is 0. */
    if (number && strstr(reason, "pages") && number > strstr(reason, "pages"))
        number = NULL;
    flushes_add(&program->flushes,
                &(struct flush_event){
                    .reason = number ? g_ascii_strtoull(number, NULL, 10) : 0,
                    .tid = sample->tid,
                    .cpu = sample->cpu,
                    .name = sample->name,
                    .name_length = sample->name_length,
                    .is_unexplained = thread && !thread->in_call && !thread->in_fault,
                    .unpaired = thread ? &thread->unpaired_flush : NULL,
                });
}

void sample_skip(struct program *program, const struct sample *sample)
{
    char what[MAX_EVENT_NAME + sizeof " events"];
    size_t length = strspn(sample->event, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-:");

    length -= length > 0 && sample->event[length - 1] == ':';
    g_snprintf(what, sizeof what, "%.*s events", (int)MIN(length, MAX_EVENT_NAME), sample->event);
    program_skip(program, what);
}
