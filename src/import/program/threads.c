/* The births of recorded threads and processes. */
#include <string.h>

#include "import/program/memory.h"
#include "util/compare.h"

/* A block of threads nests in its starter's, and the language allows 64. */
enum { DEEPEST_STARTER = 48, DEEPEST_LEADER = 60 };

struct recorded_thread *program_find_thread(const struct program *program, int64_t tid)
{
    return g_hash_table_lookup(program->threads, GSIZE_TO_POINTER(tid));
}

static int compare_pids(const void *left, const void *right)
{
    const struct recorded_process *a = left, *b = right;

    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->number, b->number);
}

GTree *pids_new(void)
{
    return g_tree_new(compare_pids);
}

struct recorded_process *program_find_process(const struct program *program, int64_t pid)
{
    GTreeNode *node = g_tree_lower_bound(program->pids, &(struct recorded_process){.pid = pid});
    struct recorded_process *process = node ? g_tree_node_key(node) : NULL;

    return process && process->pid == pid ? process : NULL;
}

void process_set_pid(struct recorded_process *process, int64_t pid)
{
    if (process->pid == pid)
        return;
    g_tree_remove(process->program->pids, process);
    process->pid = pid;
    g_tree_insert(process->program->pids, process, process);
}

void thread_set_alias(struct recorded_thread *thread, int64_t alias)
{
    GHashTable *aliases = thread->program->aliases;

    if (g_hash_table_lookup(aliases, GSIZE_TO_POINTER(thread->alias)) == thread)
        g_hash_table_remove(aliases, GSIZE_TO_POINTER(thread->alias));
    thread->alias = alias;
    if (alias)
        g_hash_table_insert(aliases, GSIZE_TO_POINTER(alias), thread);
}

void process_note_cpu(struct recorded_process *process, int cpu)
{
    if (process->first_cpu == NO_CPU)
        process->first_cpu = cpu;
    process->has_other_cpus |= cpu != NO_CPU && cpu != process->first_cpu;
}

void thread_forget_tid(struct recorded_thread *thread)
{
    if (program_find_thread(thread->program, thread->tid) == thread)
        g_hash_table_remove(thread->program->threads, GSIZE_TO_POINTER(thread->tid));
}

void thread_set_tid(struct recorded_thread *thread, int64_t tid)
{
    thread_forget_tid(thread);
    thread->tid = tid;
    g_hash_table_remove(thread->program->ended_tids, GSIZE_TO_POINTER(tid));
    g_hash_table_insert(thread->program->threads, GSIZE_TO_POINTER(tid), thread);
}

static int compare_ages(const void *left, const void *right)
{
    const struct recorded_thread *a = left, *b = right;

    return COMPARE(a->number, b->number);
}

static struct recorded_process *process_new(struct program *program, struct layout *layout)
{
    struct recorded_process *process = g_new0(struct recorded_process, 1);

    process->program = program;
    process->link.data = process;
    process->number = program->thread_count; /* that of its first thread */
    process->unmappers = g_tree_new(compare_ages);
    process->layout = layout;
    process->first_cpu = NO_CPU;
    process->descriptors = descriptors_new();
    process->work_ends = g_array_new(false, false, sizeof(struct work_end));
    program->process_count++;
    g_queue_push_tail_link(&program->processes, &process->link);
    g_tree_insert(program->pids, process, process);
    return process;
}

static struct recorded_thread *thread_new(struct program *program, struct recorded_process *process,
                                          int64_t tid, int64_t time)
{
    struct recorded_thread *thread = g_new(struct recorded_thread, 1);

    *thread = (struct recorded_thread){
        .program = program,
        .process = process,
        .link = {thread},
        .tid = tid,
        .number = program->thread_count++,
        .references = 1,
        .cpu = NO_CPU,
        .birth = time,
        .clock = time,
        .fault_end = NO_TIME,
        .away_since = NO_TIME,
        .call_text = g_string_new(NULL),
    };
    strand_begin(&program->spool, &thread->strand);
    thread_set_tid(thread, tid);
    g_queue_push_tail_link(&process->threads, &thread->link);
    if (!process->leader) {
        process->leader = thread;
        thread->references++;
    }
    return thread;
}

static void write_start(struct recorded_thread *starter, struct recorded_thread *child,
                        const char *word, const char *option)
{
    thread_nest(starter, child, word, option);
    if (starter->name)
        thread_set_name(child, starter->name, strlen(starter->name));
}

struct recorded_thread *start_empty_process(struct recorded_thread *starter, int64_t tid,
                                            int64_t time)
{
    struct program *program = starter->program;
    struct recorded_thread *child =
        thread_new(program, process_new(program, layout_new()), tid, time);

    write_start(starter, child, "processes", " empty");
    return child;
}

struct recorded_thread *start_thread(struct recorded_thread *starter,
                                     struct recorded_process *process, int64_t tid, int64_t time)
{
    struct recorded_thread *child = thread_new(starter->program, process, tid, time);

    write_start(starter, child, "threads", "");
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
        program->root_process = program->root->process;
        return program->root;
    }

    struct recorded_thread *starter = process ? process->leader : program->root;

    /* It starts at its starter's last line, and sleeps from then until the log first shows it. */
    thread = process ? start_thread(starter, process, tid, time)
                     : start_empty_process(starter, tid, time);
    if (starter->clock != NO_TIME)
        thread->owed_sleep = MAX(time - starter->clock, 0);
    thread->is_stranger = true;
    if (process && program->awaited_threads > 0) {
        program->awaited_threads--;
    } else {
        program->merged_strangers |= process && !process->pid;
        program_guess(program,
                      process ? "threads of unknown origin" : "processes of unknown origin");
    }
    return thread;
}

bool thread_awaits_child(const struct recorded_thread *thread)
{
    return thread->in_call && thread->call.info->kind == CALL_CLONE && !thread->call_was_applied;
}

static struct recorded_thread *fork_process(struct recorded_thread *parent, int64_t tid,
                                            int64_t time)
{
    struct program *program = parent->program;
    struct layout *copy = layout_fork(parent->process->layout, parent);
    struct recorded_thread *child = thread_new(program, process_new(program, copy), tid, time);

    descriptors_inherit(child->process, parent->process);
    child->process->refuses_huge_pages = parent->process->refuses_huge_pages;
    write_start(parent, child, "processes", "");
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
    settle_touches(process);
    program->call_count++;
    program->clone_count++;
    if (is_thread) {
        struct recorded_thread *starter =
            parent->depth < DEEPEST_STARTER ? parent : process->leader;

        thread_follow_now(starter, parent);
        return start_thread(starter, process, tid, time);
    }
    if (parent->depth >= DEEPEST_LEADER) {
        program_guess(program, "forks too deep to nest, which start with no memory");
        thread_follow_now(program->root, parent);
        child = start_empty_process(program->root, tid, time);
    } else {
        child = flags & LINUX_CLONE_VM ? start_empty_process(parent, tid, time)
                                       : fork_process(parent, tid, time);
        if (flags & LINUX_CLONE_VM)
            event_ref_set(&child->lender, parent);
    }
    process_set_pid(child->process, tid);
    return child;
}

struct recorded_thread *thread_clone_by_call(struct recorded_thread *parent, int64_t tid)
{
    bool has_flags = parent->call.complete;
    struct recorded_thread *child = thread_clone(
        parent, tid, parent->call_time, has_flags ? parent->call.argument[0] : LINUX_CLONE_VM);

    parent->call_was_applied = true;
    child->is_stranger = !has_flags;
    if (!has_flags)
        program_guess(parent->program, "clones without flags, taken as threads until they exec");
    return child;
}
