/*
 * A user's flush policy, behind flush_tlb(). It may change a flush's extent, narrow its CPUs,
 * route it, put it off or drop it. Call these only if the kernel has one. Each hook may flush and
 * take time.
 */
#pragma once

#include "kernel/tlb/deferral.h"
#include "kernel/tlb/tlbflush.h"
#include "mmusim/policy.h"

struct policy {
    const struct mmusim_policy *ops;
    void *state;
    unsigned transports; /* a bit for each that the machine has */
    GArray *batched;     /* of struct batched_flush: those that flush_done() has yet to hear of */
    struct deferrals deferrals;
    struct task *worker; /* does the flushes whose time is up */
    ps_t worker_wakes_at;
};

/* Call it before the first task starts. */
void policy_start(struct kernel *kernel, const struct mmusim_policy *ops);
void policy_stop(struct kernel *kernel);

/* Asks the policy, if this flush is its business, and does as it says. */
void policy_flush(struct context *context, const struct tlb_flush *flush);

/* The same for what an address space has deferred, which can be neither put off nor dropped. */
void policy_flush_deferred(struct context *context, struct mm *mm);

/* policy_hooks.c: what else a policy is told, and what it may ask for. */

/* One call of one or more of the policy's functions. It must not move. */
struct hook {
    struct mm *mm;
    struct mmusim_request request;
    struct mmusim_space space;
};

void begin_hook(struct hook *hook, const struct context *context, struct mm *mm);

/* The policy may have edited the mask. Call this before another CPU runs. */
void accept_mask(const struct context *context, const struct hook *hook);

/* Does all but `flush_deferred`. The caller keeps the address space alive. */
void serve_request(struct context *context, const struct hook *hook);

/* This CPU is about to change from its address space, if any, to `next`, or to idle. */
void policy_prepare_switch(struct context *context, struct mm *next);
void policy_switch_in(struct context *context, struct mm *mm);
void policy_fault(struct context *context, struct mm *mm, vpn_t page, bool write, bool writable);
void policy_reuse_frame(struct context *context);
void policy_fork(struct context *context, struct mm *parent, struct mm *child);
void policy_exec(struct context *context, struct mm *old, struct mm *fresh);
void policy_exit(struct context *context, struct mm *mm);

/* Call it with or without a policy. It lets no other CPU run. */
static inline void note_asid_rollover(struct context *context)
{
    const struct policy *policy = kernel_of(context)->policy;

    count(context, N_ASID_ROLLOVERS);
    if (policy && policy->ops->asid_rollover)
        policy->ops->asid_rollover(policy->state);
}

/* policy_view.c: the kernel's state as a policy sees it. */

/* NULL if the policy keeps none. */
void *policy_space_data(const struct kernel *kernel, struct mm *mm);
void *policy_cpu_data(const struct kernel *kernel, struct mm *mm, int cpu);

/* `kind` is what the flush had before it was merged. */
struct mmusim_flush describe_flush(const struct kernel *kernel, const struct tlb_flush *flush,
                                   enum flush_kind kind);
struct mmusim_space describe_space(const struct context *context, struct mm *mm,
                                   struct mmusim_request *request);
struct mmusim_cpu describe_cpu(const struct kernel *kernel, struct mm *mm, int id);
