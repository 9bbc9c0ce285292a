/* A fair spinlock on a contended cache line. A waiter keeps its CPU and makes no events. */
#pragma once

#include "hw/cacheline.h"
#include "kernel/sched/task.h"

struct spinlock {
    struct cacheline line;
    struct task *holder;
    struct spin_waiter *first, *last;
    ps_t taken_at;
    const struct cpu *changed_on; /* whose cache has what it guards */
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

void spin_lock(struct context *context, struct spinlock *lock, enum lock_class class);
void spin_hand_over(struct context *context, struct spinlock *lock);

/* The release is a plain store, which the holder does not wait for. */
static inline void spin_unlock(struct context *context, struct spinlock *lock,
                               enum lock_class class)
{
    assert_rule(lock->holder == current(context));
    note_lock_released(context, class, lock->taken_at);
    lock->holder = NULL;
    if (unlikely(lock->first))
        spin_hand_over(context, lock);
}

/* The holder pays for so many lines of what the lock guards, if another CPU changed them last. */
void fetch_guarded_lines(struct context *context, const struct cpu **changed_on, uint64_t lines);

/* Holds the lock of a list with interrupts off, for so much work on it. */
void work_locked(struct context *context, struct spinlock *lock, enum lock_class class, ps_t time);
