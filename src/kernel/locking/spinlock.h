/* A fair spinlock on a contended cache line. A waiter keeps its CPU and makes no events. */
#pragma once

#include "hw/cacheline.h"
#include "kernel/sched/task.h"

struct spinlock {
    struct cacheline line;
    struct task *holder;
    struct spin_waiter *first, *last;
    ps_t taken_at;
};

/* These use the windows' clock, so a wait or hold counts for its part inside them. */
static inline void note_lock_taken(struct context *context, enum lock_class class, ps_t asked_at)
{
    context->ledger->locks[class][LOCK_TAKEN]++;
    context->cpu_ledger->locks[class][LOCK_WAIT_TIME] += measured_now(context) - asked_at;
}

static inline void note_lock_released(struct context *context, enum lock_class class, ps_t taken_at)
{
    context->cpu_ledger->locks[class][LOCK_HOLD_TIME] += measured_now(context) - taken_at;
}

static inline void note_lock_contended(struct context *context, enum lock_class class)
{
    context->ledger->locks[class][LOCK_CONTENDED]++;
}

/* Takes a lock's line, and counts the lock as taken, if no other CPU can come in between. */
static PER_PAGE bool try_take_lock_line(struct context *context, const struct cacheline *line,
                                        path_t path, enum lock_class class)
{
    ps_t wait = context->costs[COST_ATOMIC];

    if (!try_cacheline_atomic(context, line, path))
        return false;
    /* No window can have opened or closed meanwhile, so one ledger takes the whole wait. */
    context->ledger->locks[class][LOCK_TAKEN]++;
    context->ledger->locks[class][LOCK_WAIT_TIME] += wait;
    return true;
}

/* Takes the lock only if that lets no other CPU run. */
static PER_PAGE bool spin_lock_at_once(struct context *context, struct spinlock *lock,
                                       enum lock_class class)
{
    if (unlikely(lock->holder) ||
        !try_take_lock_line(context, &lock->line, known_callee(context, FN_SPIN_LOCK), class))
        return false;
    lock->holder = current(context);
    lock->taken_at = measured_now(context);
    return true;
}

void spin_lock(struct context *context, struct spinlock *lock, enum lock_class class);
SELDOM void spin_hand_over(struct context *context, struct spinlock *lock);

/* The release is a plain store, which the holder does not wait for. */
static PER_PAGE void spin_unlock(struct context *context, struct spinlock *lock,
                                 enum lock_class class)
{
    note_lock_released(context, class, lock->taken_at);
    lock->holder = NULL;
    if (unlikely(lock->first))
        spin_hand_over(context, lock);
}

/* Holds a lock with interrupts off for `times` of a cost: all that the LRU and zone locks do. */
void work_locked(struct context *context, struct spinlock *lock, enum lock_class class,
                 enum cost cost, uint64_t times);
