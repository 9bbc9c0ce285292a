/* MEMBARRIER_CMD_PRIVATE_EXPEDITED, after kernel/sched/membarrier.c. It flushes nothing. */
#include "kernel/sched/smp.h"
#include "kernel/syscall_entry.h"

static bool runs_mm(struct context *sender, const struct rq *rq, const void *mm)
{
    return rq->mm == mm;
}

void sys_membarrier(struct context *context)
{
    struct kernel *kernel = kernel_of(context);
    struct mm *mm = current(context)->mm;
    IN_FUNCTION(context, MEMBARRIER);

    work(context, COST_SYSCALL);
    if (mm->users == 1 || context->machine->cpu_count == 1)
        return;
    down_write(context, kernel->membarrier_mutex);
    /* It has no use for the mask, and looks at what each CPU runs. */
    work_many(context, COST_ACCESS, (uint64_t)context->machine->cpu_count);
    smp_call_function_many(context, &kernel->online_cpus,
                           &(struct smp_call){NULL, runs_mm, mm, N_IPI_MEMBARRIER});
    up_write(context, kernel->membarrier_mutex);
}
