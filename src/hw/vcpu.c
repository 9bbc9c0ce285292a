#include "hw/vcpu.h"

#include "hw/interrupt.h"
#include "hw/mmu.h"

/* How much the other guests are to run for each 100 of this one. */
static int64_t others_share(const struct machine *machine)
{
    return setting(machine, P_OVERCOMMIT) - 100;
}

static void start_slice(struct context *context)
{
    struct machine *machine = context->machine;
    struct vcpu *vcpu = &context->cpu->vcpu;
    ps_t left = jittered(machine, consult(machine, P_HOST_SLICE)) - vcpu->used;

    vcpu->since = now(context);
    interrupt_raise(machine, context->cpu, RUN_HOST, now(context) + MAX(left, NS));
}

static void run_other_guests(struct context *host)
{
    struct vcpu *vcpu = &host->cpu->vcpu;
    ps_t used = vcpu->used + now(host) - vcpu->since;
    IN_FUNCTION(host, PREEMPTED);

    count(host, N_HOST_PREEMPTIONS);
    vcpu->is_preempted = true;
    context_spin(host, now(host) + used * others_share(host->machine) / 100);
    vcpu->is_preempted = false;
    vcpu->returns++;
    if (vcpu->flush_owed) {
        vcpu->flush_owed = false;
        mmu_invalidate(host, invalidate_asid(ALL_ASIDS));
        spend(host, COST_FLUSH_ALL);
    }
    work(host, COST_GUEST_EXIT);
    vcpu->used = 0;
    /* A guest that is stuck must not keep the run going. */
    if (now(host) < TIME_LIMIT)
        start_slice(host);
}

void vcpu_run(struct context *thread)
{
    struct machine *machine = thread->machine;
    struct vcpu *vcpu = &thread->cpu->vcpu;
    ps_t idled = MIN(now(thread) - vcpu->since, vcpu->used * others_share(machine) / 100);

    vcpu->used -= idled * 100 / others_share(machine);
    machine->interrupt_handlers[RUN_HOST] = run_other_guests;
    start_slice(thread);
}

void vcpu_halt(struct context *thread)
{
    struct vcpu *vcpu = &thread->cpu->vcpu;

    vcpu->used += now(thread) - vcpu->since;
    vcpu->since = now(thread);
    interrupt_withdraw(thread->machine, thread->cpu, RUN_HOST);
}
