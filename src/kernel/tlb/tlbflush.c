#include "kernel/tlb/tlbflush.h"

#include "kernel/arch/arch.h"
#include "kernel/tlb/policy.h"

void report_flush(struct context *context, const struct tlb_flush *flush, enum flush_fate fate)
{
    if (!context->observed)
        return;

    bool whole = flushes_everything(flush);
    struct flush_notice notice = {fate,
                                  flush->cause,
                                  flush->mm ? flush->mm->space : 0,
                                  whole ? 0 : flush->start,
                                  whole ? UINT64_MAX : flush->end,
                                  flush->cpus,
                                  flush->mm ? &flush->mm->cpumask : NULL,
                                  flush->mm ? flush->mm->users : 0,
                                  flush->stride_shift > 0 && !flush->tables,
                                  flush->tables,
                                  flush->extent != EXTENT_BY_CEILING};

    notify_observer(context, (struct event){.kind = EVENT_FLUSH, .flush = &notice});
}

/* The kinds that are complete when they return. A policy is asked about shootdowns of one mm. */
static void flush_and_wait(struct context *context, struct tlb_flush *flush)
{
    const struct kernel *kernel = kernel_of(context);
    IN_FUNCTION(context, FLUSH_TLB);

    work(context, COST_FLUSH_CALL);
    if (kernel->policy && flush->kind != FLUSH_BATCH && flush->kind != FLUSH_LOCAL) {
        policy_flush(context, *flush);
        return;
    }
    report_flush(context, flush, FLUSH_BEGUN);
    if (flush->kind == FLUSH_BATCH)
        kernel->arch->tlbbatch_flush(context, flush);
    else if (flush->kind == FLUSH_LOCAL)
        kernel->arch->flush_local(context, flush);
    else
        kernel->arch->flush(context, flush);
}

void flush_tlb(struct context *context, struct tlb_flush *flush)
{
    const struct arch_ops *arch = kernel_of(context)->arch;
    struct task *task = current(context);

    assert_earliest(context);
    flush->cpus = flush->kind == FLUSH_BATCH ? &task->batch.cpus : &flush->mm->cpumask;
    if (flush->kind == FLUSH_YOUNG) {
        report_flush(context, flush, FLUSH_UNAWAITED);
        if (arch->flush_young)
            arch->flush_young(context, flush);
    } else if (task->omits_flushes) {
        report_flush(context, flush, FLUSH_OMITTED);
    } else if (flush->kind == FLUSH_BATCH_ADD) {
        report_flush(context, flush, FLUSH_BATCHED);
        arch->tlbbatch_add_pending(context, flush, &task->batch.cpus);
    } else {
        flush_and_wait(context, flush);
    }
}

bool above_ceiling(struct context *context, const struct tlb_flush *flush, uint64_t entries,
                   bool local)
{
    return flush->kind != FLUSH_PAGE && flush->extent != EXTENT_RANGED &&
           entries >
               (uint64_t)consult(context->machine, local ? P_LOCAL_FLUSH_CEILING : P_FLUSH_CEILING);
}
