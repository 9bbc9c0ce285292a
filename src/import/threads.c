/* The births and ends of recorded threads and processes. */
#include <inttypes.h>

#include "import/layout.h"

/* A block of threads nests in its starter's, and the language allows 64. */
enum { DEEPEST_STARTER = 48, DEEPEST_LEADER = 60 };

struct recorded_thread *program_find_thread(const struct program *program, int64_t tid)
{
    return g_hash_table_lookup(program->threads, GSIZE_TO_POINTER(tid));
}

static void forget_tid(struct recorded_thread *thread)
{
    if (program_find_thread(thread->program, thread->tid) == thread)
        g_hash_table_remove(thread->program->threads, GSIZE_TO_POINTER(thread->tid));
}

void thread_set_tid(struct recorded_thread *thread, int64_t tid)
{
    forget_tid(thread);
    thread->tid = tid;
    g_hash_table_insert(thread->program->threads, GSIZE_TO_POINTER(tid), thread);
}

static struct recorded_process *process_new(struct program *program, struct layout *layout)
{
    struct recorded_process *process = g_new0(struct recorded_process, 1);

    process->threads = g_ptr_array_new();
    process->layout = layout;
    program->process_count++;
    g_ptr_array_add(program->processes, process);
    return process;
}

static struct recorded_thread *thread_new(struct program *program, struct recorded_process *process,
                                          int64_t tid, int64_t time)
{
    struct recorded_thread *thread = g_new(struct recorded_thread, 1);

    *thread = (struct recorded_thread){
        .program = program,
        .process = process,
        .tid = tid,
        .number = program->thread_count++,
        .references = 1,
        .cpu = NO_CPU,
        .clock = time,
        .fault_end = NO_TIME,
        .away_since = NO_TIME,
        .call_text = g_string_new(NULL),
    };
    strand_begin(&program->spool, &thread->strand);
    thread_set_tid(thread, tid);
    g_ptr_array_add(process->threads, thread);
    if (!process->leader) {
        process->leader = thread;
        thread->references++;
    }
    return thread;
}

static void write_start(struct recorded_thread *starter, struct recorded_thread *child,
                        const char *words)
{
    bool by_number =
        starter->cpu == NO_CPU || starter->program->options.placement == THREADS_SPREAD;

    thread_write(starter, "%s on pinned ? %" PRId64 " %% cpus : any", words,
                 by_number ? child->number : starter->cpu);
    child->depth = starter->depth + 1;
    strand_nest(&starter->program->spool, &starter->strand, &child->strand);
    thread_write(starter, "end");
}

static void follow_now(struct recorded_thread *thread, struct recorded_thread *other)
{
    if (other != thread)
        thread_settle(other);
    thread_follow(thread, (struct stamp){other, thread->program->event});
}

static struct recorded_thread *start_empty_process(struct recorded_thread *starter, int64_t tid,
                                                   int64_t time)
{
    struct program *program = starter->program;
    struct recorded_thread *child =
        thread_new(program, process_new(program, layout_new()), tid, time);

    write_start(starter, child, "processes 1 empty");
    return child;
}

static struct recorded_thread *start_thread(struct recorded_thread *starter,
                                            struct recorded_process *process, int64_t tid,
                                            int64_t time)
{
    struct recorded_thread *child = thread_new(starter->program, process, tid, time);

    write_start(starter, child, "threads 1");
    child->starter = (struct origin){starter->number, starter->program->event};
    return child;
}

struct recorded_thread *program_add_stranger(struct program *program, int64_t tid, int64_t time,
                                             struct recorded_process *process)
{
    struct recorded_thread *thread;

    if (!program->root) {
        program->root = thread_new(program, process_new(program, layout_new()), tid, time);
        program->root->references++;
        return program->root;
    }

    struct recorded_thread *starter = process ? process->leader : program->root;

    /* It starts at its starter's last line, and sleeps from then until the log first shows it. */
    thread = process ? start_thread(starter, process, tid, time)
                     : start_empty_process(starter, tid, time);
    if (starter->clock != NO_TIME)
        thread->owed_sleep = MAX(time - starter->clock, 0);
    thread->is_stranger = true;
    program->merged_strangers |= process != NULL;
    program_guess(program, process ? "threads of unknown origin" : "processes of unknown origin");
    return thread;
}

static struct recorded_thread *fork_process(struct recorded_thread *parent, int64_t tid,
                                            int64_t time)
{
    struct program *program = parent->program;
    struct layout *copy = layout_fork(parent->process->layout, parent);
    struct recorded_thread *child = thread_new(program, process_new(program, copy), tid, time);

    write_start(parent, child, "processes 1");
    return child;
}

struct recorded_thread *thread_clone(struct recorded_thread *parent, int64_t tid, int64_t time,
                                     uint64_t flags)
{
    struct program *program = parent->program;
    struct recorded_process *process = parent->process;
    struct recorded_thread *namesake = program_find_thread(program, tid), *child;
    bool is_thread = (flags & (LINUX_CLONE_VM | LINUX_CLONE_VFORK)) == LINUX_CLONE_VM;

    /* The log has missed the end of an earlier thread with this number. */
    if (namesake && namesake != parent)
        thread_exit(namesake, NO_TIME);
    program->call_count++;
    program->clone_count++;
    if (is_thread) {
        struct recorded_thread *starter =
            parent->depth < DEEPEST_STARTER ? parent : process->leader;

        follow_now(starter, parent);
        return start_thread(starter, process, tid, time);
    }
    if (parent->depth >= DEEPEST_LEADER) {
        program_guess(program, "forks too deep to nest, which start with no memory");
        follow_now(program->root, parent);
        child = start_empty_process(program->root, tid, time);
    } else {
        child = flags & LINUX_CLONE_VM ? start_empty_process(parent, tid, time)
                                       : fork_process(parent, tid, time);
    }
    child->process->pid = tid;
    return child;
}

struct recorded_thread *thread_exec(struct recorded_thread *thread, int64_t time)
{
    struct program *program = thread->program;
    struct recorded_process *process = thread->process;

    if (thread->is_stranger && thread != process->leader) {
        int64_t tid = thread->tid;

        thread_exit(thread, time);
        return program_add_stranger(program, tid, time, NULL);
    }

    bool had_anything = process->threads->len > 1 || !layout_is_empty(process->layout);

    while (process->threads->len > 1) {
        struct recorded_thread *other =
            process->threads->pdata[process->threads->pdata[0] == thread];

        follow_now(thread, other);
        thread_exit(other, NO_TIME);
    }
    layout_follow_all(process->layout, thread);
    if (had_anything)
        thread_write(thread, "exec");
    layout_free(process->layout);
    process->layout = layout_new();
    process->layout->is_known = true;
    /* The old leader is gone, so this thread starts those of unknown origin from now on. */
    thread->references++;
    thread_unref(process->leader);
    process->leader = thread;
    return thread;
}

static void process_free(struct program *program, struct recorded_process *process)
{
    g_ptr_array_remove(program->processes, process);
    layout_free(process->layout);
    stamp_set(&process->last_wake, NULL);
    thread_unref(process->leader);
    g_ptr_array_unref(process->threads);
    g_free(process);
}

/* With no word of it, a thread is taken to be busy; but perf would have shown it at work. */
static bool ran_until_end(const struct recorded_thread *thread)
{
    if (thread->in_call || thread->gap_is_wait || thread->away_since != NO_TIME)
        return false;
    return thread->was_seen ||
           (thread != thread->process->leader && !thread->program->shows_switches);
}

void thread_exit(struct recorded_thread *thread, int64_t time)
{
    struct program *program = thread->program;
    struct recorded_process *process = thread->process;

    if (ran_until_end(thread))
        thread_advance(thread, time);
    thread_drop_call(thread);
    thread_settle(thread);
    forget_tid(thread);
    thread->process = NULL;
    g_ptr_array_remove(process->threads, thread);
    stamp_set(&process->last_wake, thread);
    if (process->threads->len == 0) {
        stamp_set(&program->last_exit, thread);
        process_free(program, process);
    }
    thread_unref(thread);
}

void process_exit(struct recorded_process *process, int64_t time)
{
    for (guint left = process->threads->len; left > 0; left--)
        thread_exit(process->threads->pdata[left - 1], time);
}
