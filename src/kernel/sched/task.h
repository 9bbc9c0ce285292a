/* A thread as the kernel sees it. */
#pragma once

#include "hw/context.h"
#include "mmusim/policy.h"
#include "util/list.h"

enum task_state { TASK_RUNNABLE, TASK_SLEEPING, TASK_DEAD };

/* The flushes that a reclaiming task has put off. */
struct unmap_batch {
    struct cpumask cpus;
    bool flush_required, writable;
    enum flush_cause cause;          /* of the last */
    enum mmusim_transport transport; /* Linux's, unless a policy chose the same for all */
};

/* See interference.h. */
struct interference {
    int64_t shootdowns;
    ps_t time;
    int64_t flushes, lazy_skips; /* all of them, and those whose other CPUs were all spared */
};

/* See numa_balancing.h. Its times are on the clock of the task's `runtime`. */
struct numa_task {
    ps_t due; /* NEVER if it does not scan */
    ps_t node_stamp, scan_period, scan_period_max;
    bool has_stamp, is_in_group;
    int scan_seq, preferred_node;
    struct numa_faults *faults; /* NULL before its first hinting fault */
    int64_t local_pages, remote_pages;
    bool failed_to_migrate;
};

struct task {
    struct context context;
    struct mm *mm; /* NULL in a kernel thread */
    enum task_state state;
    int pinned_cpu;    /* or -1 */
    bool on_cpu;       /* until it has finished leaving */
    bool switched_in;  /* the task before it did the context switch */
    bool woken_by_ipi; /* counted where it arrives */
    bool in_user;      /* its present wait is user work, which a preemption may cut short */
    bool must_stop;
    ps_t runtime;
    struct list run_link, wait_link, all_link;
    void (*body)(struct context *context);
    void *data;

    /* For the report of a deadlock. */
    const char *waits_for;
    struct task *const *lock_holder;

    ps_t locked_at[LOCK_CLASS_COUNT]; /* of the locks that have several holders */
    vpn_t balanced_page;              /* whose store last had to face the limits on dirty pages */
    bool in_lru_fault;                /* in a fault that counts as a use of its page */
    struct unmap_batch batch;
    struct gathered *gathered; /* what its open gather holds */
    size_t gathered_capacity;
    bool omits_flushes;
    bool owes_revocation; /* see revocation.h */
    struct interference interference;
    struct numa_task numa;
    int64_t unpaid_frees, unpaid_subpages, unpaid_lru_removals, unpaid_cache_removals;
};

/* Not for an interrupt's context. */
static inline struct task *current(struct context *context)
{
    return container_of(context, struct task, context);
}
