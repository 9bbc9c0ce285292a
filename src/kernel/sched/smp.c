#include "kernel/sched/smp.h"

#include "kernel/interference.h"

struct caller {
    const struct smp_call *call;
    int unanswered;
    bool is_held; /* by a preempted vCPU */
    struct completion answered;
};

struct queued_call {
    struct list link;
    struct caller *caller;
    uint64_t flow;
    uint32_t vcpu_returns;
};

static struct queued_call *first_call(const struct rq *rq)
{
    return list_empty(&rq->calls) ? NULL : container_of(rq->calls.next, struct queued_call, link);
}

/* Only those count as IPIs, and as waits for a flush. */
static bool concerns_translation(const struct smp_call *call)
{
    return call->counter != N_IPI_MEMBARRIER && call->counter != N_IPI_ICACHE;
}

static void flush_smp_call_function_queue(struct context *handler)
{
    struct rq *rq = this_rq(handler);
    ps_t since = now(handler);
    IN_FUNCTION(handler, CALL_INTERRUPT);

    if (!first_call(rq) || concerns_translation(first_call(rq)->caller->call))
        count(handler, N_IPIS);
    spend_time(handler, cacheline_claim(handler, &rq->call_line));
    work_time(handler, cost_of(handler, COST_IPI_HANDLE, 1) + guest_exit_time(handler));
    for (struct queued_call *queued; (queued = first_call(rq));) {
        struct caller *caller = queued->caller;
        const struct cpu *origin = caller->answered.waiter->cpu;

        uint32_t vcpu_returns = queued->vcpu_returns;

        list_unlink(&queued->link);
        request_handled(handler, origin, queued->flow);
        slab_put(&kernel_of(handler)->call_slab, queued);
        count(handler, caller->call->counter);
        /* The request, and then the arguments that it points to, are in the caller's cache. */
        spend_line_fetch(handler, origin);
        spend_line_fetch(handler, origin);
        meet(handler);
        if (caller->call->function)
            caller->call->function(handler, caller->call->info);
        add_interference_time(caller->answered.waiter, now(handler) - since);
        since = now(handler);
        caller->is_held |= vcpu_returns != rq->cpu->vcpu.returns;
        if (--caller->unanswered == 0)
            complete(&caller->answered, seen_at(handler, origin));
    }
}

void smp_init(struct kernel *kernel)
{
    for (int id = 0; id < kernel->machine->cpu_count; id++)
        list_init(&kernel->rqs[id].calls);
    kernel->machine->interrupt_handlers[RUN_KERNEL_INTERRUPT] = flush_smp_call_function_queue;
}

static void queue_call(struct context *context, struct rq *target, struct caller *caller)
{
    struct queued_call *queued = kernel_new(kernel_of(context), call_slab, struct queued_call);
    bool was_empty = list_empty(&target->calls);
    ps_t load = cacheline_read(context, &target->call_line);

    queued->caller = caller;
    queued->flow = request_sent(context, target->cpu);
    list_add_before(&target->calls, &queued->link);
    caller->unanswered++;
    queued->vcpu_returns = target->cpu->vcpu.returns;
    caller->answered.time = NEVER;
    /* llist_add() loads the head and then exchanges it, so the line comes twice. */
    spend_time(context, load + cacheline_claim(context, &target->call_line));
    /* The request is reused, and the target wrote to it last, to answer. */
    spend_line_fetch(context, target->cpu);
    if (was_empty)
        interrupt_send(context, target->cpu, RUN_KERNEL_INTERRUPT);
    else
        meet(context);
}

static bool is_wanted(struct context *context, const struct smp_call *call, const struct rq *rq)
{
    return !call->wanted || call->wanted(context, rq, call->info);
}

static void await_answers(struct context *context, const struct caller *caller)
{
    ps_t since = measured_now(context);

    count_many(context, N_FLUSH_WAITS, concerns_translation(caller->call));
    spin_for(&caller->answered);
    if (unlikely(caller->is_held) && context->window.open) {
        count(context, N_HOST_HELD_CALLS);
        sum_interference(&kernel_of(context)->host_interference,
                         (struct interference){1, measured_now(context) - since});
    }
}

bool smp_call_function_many(struct context *context, const struct cpumask *cpus,
                            const struct smp_call *call)
{
    struct rq *rqs = kernel_of(context)->rqs;
    int self = context->cpu->id;
    struct caller caller = {.call = call, .answered = completion_for(context)};
    bool sent = false;
    IN_FUNCTION(context, SMP_CALL);

    for_each_cpu(id, cpus) {
        if (id != self && is_wanted(context, call, &rqs[id])) {
            queue_call(context, &rqs[id], &caller);
            sent = true;
        }
    }
    if (call->here_too && cpumask_test(cpus, self) && is_wanted(context, call, &rqs[self])) {
        local_irq_disable(context);
        call->function(context, call->info);
        local_irq_enable(context);
    }
    if (sent)
        await_answers(context, &caller);
    return sent;
}
