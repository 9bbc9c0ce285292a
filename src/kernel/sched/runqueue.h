/* Where runnable tasks wait, and which CPU gets them. Nothing here lets another CPU run. */
#pragma once

#include "kernel/kernel.h"

/* By Linux's menu governor, to predict the next. */
enum { IDLE_PERIODS_KEPT = 8 };

enum arrival { ARRIVAL_NEW, ARRIVAL_WOKEN, ARRIVAL_PREEMPTED };

struct rq *select_task_rq(struct kernel *kernel, const struct task *task, enum arrival arrival);

/* Queues a task at `time`. If the CPU is idle, the task starts there after `delay` instead. */
void enqueue_task(struct kernel *kernel, struct rq *rq, struct task *task, enum arrival arrival,
                  ps_t time, ps_t delay);

/* Takes the next task from this queue, or from an overloaded one; or NULL. */
struct task *pick_next_task(struct kernel *kernel, struct rq *rq);

/* Gives the CPU to `next`, which may be NULL, to run from `time`. */
void set_current(struct kernel *kernel, struct rq *rq, struct task *next, ps_t time);

/* The CPU has a new task, or its task's next scan is due at another time. */
static inline void update_numa_work_at(struct rq *rq)
{
    const struct task *task = rq->current;

    rq->numa_work_at = !task || task->numa.due == NEVER || rq->slice_start >= TIME_LIMIT
                           ? NEVER
                           : rq->slice_start + task->numa.due - task->runtime;
}
