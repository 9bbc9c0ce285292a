#include "kernel/locking/spinlock.h"

#include "hw/interrupt.h"

struct spin_waiter {
    struct completion turn;
    struct spin_waiter *next;
};

static void wait_for_turn(struct context *context, struct spinlock *lock, enum lock_class class)
{
    struct task *task = current(context);
    struct spin_waiter self = {.turn = completion_for(context)};

    *(lock->first ? &lock->last->next : &lock->first) = &self;
    lock->last = &self;
    note_lock_contended(context, class);
    task->waits_for = "a spinlock";
    task->lock_holder = &lock->holder;
    cacheline_atomic(context, &lock->line);
    spin_for(&self.turn);
    task->lock_holder = NULL;
}

/* Returns whether the lock was handed over; otherwise it is free. */
G_GNUC_NO_INLINE static bool wait_for_lock(struct context *context, struct spinlock *lock,
                                           enum lock_class class)
{
    assert_rule(lock->holder != current(context));
    while (lock->holder && lock->holder != current(context))
        wait_for_turn(context, lock, class);
    return lock->holder;
}

PER_PAGE void spin_lock(struct context *context, struct spinlock *lock, enum lock_class class)
{
    ps_t asked_at = measured_now(context);
    IN_FUNCTION(context, SPIN_LOCK);

    assert_earliest(context);
    if (likely(!lock->holder) || !wait_for_lock(context, lock, class)) {
        lock->holder = current(context);
        cacheline_atomic(context, &lock->line);
    }
    note_lock_taken(context, class, asked_at);
    lock->taken_at = measured_now(context);
}

void spin_hand_over(struct context *context, struct spinlock *lock)
{
    struct spin_waiter *next = lock->first;

    /* A guest's locks pass a preempted waiter over, which asks again when it is back. */
    for (; next && next->turn.waiter->cpu->vcpu.is_preempted; next = lock->first = next->next)
        complete(&next->turn, now(context));
    if (!next)
        return;

    const struct cpu *cpu = next->turn.waiter->cpu;

    lock->first = next->next;
    lock->holder = current(next->turn.waiter);
    lock->line.owner = cpu;
    complete(&next->turn,
             now(context) + jittered(context->machine, seen_at(context, cpu) - now(context)));
}

void fetch_guarded_lines(struct context *context, const struct cpu **changed_on, uint64_t lines)
{
    const struct cpu *last = *changed_on;

    *changed_on = context->cpu;
    if (last && last != context->cpu)
        work_many(context, line_distance(last, context->cpu), lines);
}

void work_locked(struct context *context, struct spinlock *lock, enum lock_class class, ps_t time)
{
    /* A list's head, the two neighbours of an entry, and two lines of counters. */
    enum { LIST_LINES = 5 };

    local_irq_disable(context);
    spin_lock(context, lock, class);
    fetch_guarded_lines(context, &lock->changed_on, LIST_LINES);
    work_time(context, time);
    spin_unlock(context, lock, class);
    local_irq_enable(context);
}
