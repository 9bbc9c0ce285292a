/* The state of one run: the trace's threads and processes, on top of the kernel's tasks. */
#pragma once

#include "kernel/sched/sched.h"
#include "kernel/syscalls.h"
#include "sim/pace.h"
#include "sim/sim.h"
#include "workload/slots.h"

struct process {
    struct list link;
    struct thread *parent; /* NULL for the first */
    int threads;
    struct list members; /* those threads */
    GHashTable *regions;
    struct slots slots;
    bool has_own_cgroup;
};

struct thread {
    struct list link, member_link, bystander_link;
    struct run *run;
    struct process *process;
    struct task *task;     /* NULL once it has ended */
    struct cursor *cursor; /* NULL if it has no part of the trace to run */
    struct thread *parent; /* NULL for the first thread of a process */
    int children;          /* the threads and processes that it started and that live */
    int bystanders;        /* those of them that only spin or sleep, and were not told to stop */
    struct list bystander_list;
    struct thread *awaited; /* a new bystander that has not run yet, or fork_exit's child */
    bool is_bystander, spins;
    struct mm *to_adopt; /* of a kernel thread */

    /* What it waits for, when only another thread's action can end the wait. */
    enum {
        BLOCKED_NOT,
        BLOCKED_IN_JOIN,
        BLOCKED_AT_BARRIER,
        BLOCKED_ON_PIPE,
        BLOCKED_ON_MUTEX
    } blocked;
    struct meeting *meeting, *last_pipes[2];
    struct list blocked_link;
    struct name exit_pipe;
    bool posts_on_exit;

    /* On the windows' clock. */
    ps_t last_op;
    ps_t slept; /* by it, and before that by the chain of threads that it last waited for */

    const char *name;    /* or NULL */
    int64_t tid;         /* that goes with the name, or 0 */
    GHashTable *sources; /* of its shootdowns, or NULL */
    struct region *last_region;
    GArray *batch;      /* of struct advised_range */
    size_t batch_bytes; /* charged for the longest so far, since the array never shrinks */
    bool batching, batch_may_fail;
};

/* A barrier, a pipe, or the start of a mutex. */
struct meeting {
    struct name name;
    int64_t count; /* threads that have arrived, or bytes not yet read */
    int64_t parties;
    bool remembered; /* by a thread, so it must stay */
    struct list waiters;
};

struct run {
    const struct sim_input *input;
    struct machine *machine;
    struct kernel *kernel;
    struct list threads, processes;
    struct slab thread_slab, process_slab;
    int live_threads;
    int charged_threads; /* the most whose stacks the budget has allowed for */
    int active_threads;  /* neither bystanders nor blocked */
    GHashTable *barriers, *pipes, *mutexes, *files;
    int open_windows;
    ps_t slept; /* by the thread that closed the last window */
    struct pace pace;
    struct ranking ranking;
    struct flush_tally flushes_by_action[ACTION_KIND_COUNT];
    struct perturbation *perturbation; /* NULL in an ordinary run */
    struct observer coverage_observer;
    GPtrArray *pasts;        /* by address space; see past.h */
    int64_t op_lines;        /* that have been run */
    struct tracker *tracker; /* NULL unless a story is wanted */

    bool over;
    enum sim_end end;
    GString *deadlock;
    GError *trace_error; /* it has its place already, unlike the machine's failure */
    ps_t deadline;
    struct actor watchdog;
    bool was_cut_short;                 /* with threads left in the middle of their calls */
    int64_t next_check, steps_to_check; /* the steps so far are their difference */
};

static inline struct thread *thread_at(const struct run *run, struct list *node)
{
    return node == &run->threads ? NULL : container_of(node, struct thread, link);
}

/* The body must not remove `each`. */
#define for_each_thread(each, run)                                             \
    for (struct thread * (each) = thread_at(run, (run)->threads.next); (each); \
         (each) = thread_at(run, (each)->link.next))

static inline struct thread *thread_of(struct context *context)
{
    return current(context)->data;
}

/* The trace asks for what no real process could do. */
#define trace_fail(context, ...) machine_fail((context)->machine, ERROR_INPUT, __VA_ARGS__)

/* budget.c */

/* What a hash table and the allocator add to an entry, at most. */
enum { TABLE_ENTRY_OVERHEAD = 48 };

/* Counts memory that is about to be taken from the heap, or fails the run. */
void charge_memory(struct run *run, size_t bytes, const char *remedy);
void refund_memory(struct run *run, size_t bytes);

/* Lowers the budget if the threads' stacks, each like this one, leave too little for it. */
void charge_stacks(struct run *run, const struct fiber *fiber);

/* names.c: tables whose values begin with their struct name. */

GHashTable *name_table_new(void);

/* The entry of that name; if there is none, a zeroed one of `size` bytes is added. */
void *name_table_get(struct run *run, GHashTable *table, struct name name, size_t size);
void name_table_remove(struct run *run, GHashTable *table, struct name name);
void name_table_empty(struct run *run, GHashTable *table);

/* "buffer" or "buffer[3]", valid for the rest of the run. */
const char *name_text(struct run *run, struct name name);

/* threads.c */

void start_main_thread(struct run *run);

/* The actions that start, end and wait for threads and processes. */
void start_child(struct context *context, const struct action *action);
void join_children(struct context *context);
void exit_process(struct context *context);
void exec_process(struct context *context);

/* Closes the windows and tells every thread to stop where it is. */
void end_run(struct context *context, enum sim_end end);

/* blocking.c */

/* Sleeps until unblock(), or reports a deadlock if no thread is left to call that. */
void block(struct context *context, int reason, struct meeting *meeting);

/* It lets no other CPU run: the thread's task is added to `woken`, for wake_up_all(). */
void unblock(struct thread *thread, const struct thread *waker, struct list *woken);
void check_for_deadlock(struct context *context);
void describe_waits(struct run *run);
void wait_at_barrier(struct context *context, const struct action *action);
void post_to_pipe(struct context *context, const struct action *action);
void post_on_exit(struct context *context);
void wait_on_pipe(struct context *context, const struct action *action);
void lock_mutex(struct context *context, const struct action *action);
void unlock_mutex(struct context *context, const struct action *action);

/* regions.c */

void run_memory_action(struct context *context, const struct action *action);

/*
 * A touch, gup, mlock or mremap of a file's region, with the `backing`, `file` and `file_page` of
 * its mmap.
 */
struct action with_file_of_region(struct thread *thread, const struct action *action);

/* interpreter.c */

/* Runs the thread's actions until their end, or until it must stop. */
void interpret(struct context *context);
void set_window(struct context *context, bool open);
void check_bounds(struct context *context);

/* Counts an action or an access, and lets the scheduler in. False if the thread must stop. */
static inline bool take_step(struct context *context, struct run *run)
{
    if (unlikely(--run->steps_to_check <= 0 || now(context) >= run->deadline))
        check_bounds(context);
    cond_resched(context);
    return !current(context)->must_stop;
}

/* deadline.c */

void start_watchdog(struct run *run);

/* sources.c */

void note_source(struct context *context, const struct action *action);

/* Puts what the thread's flushes have cost since the last time down to this action. */
static inline void attribute_interference(struct context *context, const struct action *action)
{
    if (current(context)->interference.flushes || current(context)->interference.time)
        note_source(context, action);
}

void rank_sources_of(struct thread *thread);
struct ranking finish_ranking(struct run *run);

/* tally.c */

void tally(const struct run *run, struct sim_result *result);
