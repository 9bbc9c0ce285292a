/*
 * The scheduler: a round-robin queue for each CPU, with wake-up preemption and idle balancing. As
 * under PREEMPT_NONE, a thread loses its CPU only in user mode or when it sleeps.
 */
#pragma once

#include "kernel/kernel.h"

void sched_init(struct kernel *kernel);

/* A task that will run `body`, once task_start() is called. `cpu` is its pin, or -1. */
struct task *task_new(struct kernel *kernel, struct mm *mm, int cpu, void (*body)(struct context *),
                      void *data);

/* Without a `creator` it starts by its own clock, which for the first task is at 0. */
void task_start(struct kernel *kernel, struct context *creator, struct task *task);

/* Starts a kernel thread. `*task` is set before any other CPU runs, so none starts a second. */
void kthread_run(struct context *creator, struct task **task, void (*body)(struct context *),
                 void *data);

/* The same at boot, for one that nothing sees before `time`. */
void kthread_run_at(struct kernel *kernel, struct task **task, void (*body)(struct context *),
                    ps_t time);

/*
 * Sleeps until woken or until `deadline`, and may wake early. No other CPU runs between
 * the caller's test of its condition and the sleep. `what` names the wait, should it never end.
 */
void sleep_on(struct context *context, ps_t deadline, const char *what);

/* These do nothing to a task that is awake. */
void wake_up(struct context *context, struct task *task);
void wake_up_all(struct context *context, struct list *woken);

/* Collects tasks for one wake_up_all(), while no other CPU runs. */
static inline void wake_later(struct task *task, struct list *woken)
{
    list_remove(&task->wait_link);
    list_add_before(woken, &task->wait_link);
}

void yield_cpu(struct context *context);

/* Until when the CPU's task may go on without coming to cond_resched(). */
static inline ps_t next_stop(const struct rq *rq)
{
    return MIN(rq->slice_end, rq->numa_work_at);
}

void exit_to_user_mode(struct context *context);

/* A task comes here between its calls. */
static inline void cond_resched(struct context *context)
{
    g_assert(!current(context)->owes_revocation);
    if (unlikely(now(context) >= next_stop(this_rq(context))))
        exit_to_user_mode(context);
}

/* Pins the running thread, and moves it there; -1 sets it free. */
void set_affinity(struct context *context, int cpu);

/* A point at which Linux may preempt the task. Here only a schedule does, and it then moves it. */
void might_migrate(struct context *context);

/* User-mode work for so long, or with NEVER a spin. Either ends early at task_stop() or `limit`. */
void run_user_code(struct context *context, ps_t duration, ps_t limit);

/* Sets must_stop and ends user-mode work; a sleeper joins `woken`. It lets no other CPU run. */
void task_stop(struct context *context, struct task *task, struct list *woken);
