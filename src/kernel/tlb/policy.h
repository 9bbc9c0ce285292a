/*
 * A user's flush policy, behind flush_tlb(). It may change a flush's extent, narrow its CPUs, put
 * it off or drop it. Call these only if the kernel has one. Each hook may flush and take time.
 */
#pragma once

#include "kernel/tlb/tlbflush.h"
#include "mmusim/policy.h"

struct policy {
    const struct mmusim_policy *ops;
    void *state;
    struct list deferrals;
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

void policy_switch_in(struct context *context, struct mm *mm);
void policy_fault(struct context *context, struct mm *mm, vpn_t page, bool write, bool writable);
void policy_reuse_frame(struct context *context);

/* policy_view.c: the kernel's state as a policy sees it. */

struct mmusim_flush describe_flush(const struct kernel *kernel, const struct tlb_flush *flush);
struct mmusim_space describe_space(const struct context *context, struct mm *mm,
                                   struct mmusim_request *request);
struct mmusim_cpu describe_cpu(const struct kernel *kernel, struct mm *mm, int id);
