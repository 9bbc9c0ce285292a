/*
 * A user's flush policy, behind flush_tlb(). It may change a flush's extent, narrow its CPUs or put
 * it off. The rule: while an address space has a deferred flush that is not done, its gathers free
 * nothing.
 */
#pragma once

#include "kernel/tlb/mmu_gather.h"
#include "mmusim/policy.h"

/* Call it before the first task starts. */
void policy_start(struct kernel *kernel, const struct mmusim_policy *ops);
void policy_stop(struct kernel *kernel);

/* Asks the policy, and does as it says. */
void policy_flush(struct context *context, struct tlb_flush flush);

/* Takes over what a gather is about to free. `mm->deferral` must not be NULL. */
void policy_hold(struct mm *mm, const struct gathered *items, size_t count);

/* Does the next flush that was put off, for memory is short. Returns whether more are owed. */
bool policy_flush_deferred(struct context *context);
