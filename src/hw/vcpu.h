/*
 * A guest whose host has more busy vCPUs than CPUs. The host is fair: a vCPU that has run a slice
 * beyond its share is preempted until the other guests have caught up, and time that it idles
 * counts as theirs. A preemption is an interrupt above every other, and so can come anywhere.
 */
#pragma once

#include "hw/context.h"

static inline bool is_overcommitted(const struct machine *machine)
{
    return unlikely(setting(machine, P_OVERCOMMIT) > 100);
}

/* A thread has come to its CPU, or is leaving it. Only for an overcommitted machine. */
void vcpu_run(struct context *thread);
void vcpu_halt(struct context *thread);

/* Has the host empty a preempted vCPU's TLB before that runs again. It lets no other CPU run. */
static inline void vcpu_defer_flush(struct context *sender, struct cpu *target)
{
    target->vcpu.flush_owed = true;
    count(sender, N_HOST_DEFERRED);
}
