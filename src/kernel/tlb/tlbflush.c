#include "kernel/tlb/tlbflush.h"

#include "kernel/arch/arch.h"
#include "kernel/tlb/policy.h"

void report_flush(struct context *context, const struct tlb_flush *flush, enum flush_fate fate)
{
    bool whole = flushes_everything(flush);
    struct flush_notice notice = {fate, flush->mm->space, whole ? 0 : flush->start,
                                  whole ? UINT64_MAX : flush->end, flush->cpus};

    notify_observer(context, (struct event){.kind = EVENT_FLUSH, .flush = &notice});
}

void flush_tlb(struct context *context, struct tlb_flush flush)
{
    if (unlikely(current(context)->omits_flushes)) {
        report_flush(context, &flush, FLUSH_OMITTED);
        return;
    }

    IN_FUNCTION(context, FLUSH_TLB);

    flush.cpus = &flush.mm->cpumask;
    work(context, COST_FLUSH_CALL);
    if (unlikely(kernel_of(context)->policy)) {
        policy_flush(context, flush);
        return;
    }
    if (unlikely(context->eager))
        report_flush(context, &flush, FLUSH_BEGUN);
    kernel_of(context)->arch->flush(context, &flush);
}

bool above_ceiling(struct context *context, const struct tlb_flush *flush, uint64_t entries,
                   bool local)
{
    return flush->kind != FLUSH_PAGE && flush->extent != EXTENT_RANGED &&
           entries >
               (uint64_t)consult(context->machine, local ? P_LOCAL_FLUSH_CEILING : P_FLUSH_CEILING);
}

PER_PAGE bool should_defer_flush(struct context *context, const struct mm *mm)
{
    return consult(context->machine, P_BATCHED_UNMAP) &&
           (!kernel_of(context)->arch->batches_remote_only ||
            cpumask_any_but(&mm->cpumask, context->cpu->id));
}

PER_PAGE void set_tlb_ubc_flush_pending(struct context *context, struct mm *mm, vpn_t page,
                                        pte_t old)
{
    struct task *task = current(context);

    if (unlikely(context->eager))
        report_flush(context, &(struct tlb_flush){FLUSH_PAGE, mm, page, .end = page + 1},
                     task->omits_flushes ? FLUSH_OMITTED : FLUSH_BATCHED);
    if (!pte_accessible(kernel_of(context), mm, old) || task->omits_flushes)
        return;
    count(context, N_BATCH_DEFERRED);
    mm->unmaps_deferred++;
    task->batch.flush_required = true;
    task->batch.writable |= (old & PTE_DIRTY) != 0;
    kernel_of(context)->arch->batch_add(context, &task->batch, mm, page);
}

void try_to_unmap_flush(struct context *context, enum counter reason)
{
    struct unmap_batch *batch = &current(context)->batch;

    if (!batch->flush_required)
        return;

    IN_FUNCTION(context, TRY_TO_UNMAP_FLUSH);
    IN_FUNCTION(context, FLUSH_TLB);

    count(context, reason);
    work(context, COST_FLUSH_CALL);
    kernel_of(context)->arch->batch_flush(context, batch);
    cpumask_clear_all(&batch->cpus);
    batch->flush_required = batch->writable = false;
}

void try_to_unmap_flush_dirty(struct context *context)
{
    if (current(context)->batch.writable && guarded(context, FLUSH_BEFORE_WRITEOUT))
        try_to_unmap_flush(context, N_BATCH_FLUSH_DIRTY);
}

void pay_batched_flush(struct context *context, struct mm *mm)
{
    uint64_t deferred = mm->unmaps_deferred;

    if (!guarded(context, BATCHED_PENDING))
        return;

    IN_FUNCTION(context, BATCHED_PENDING);

    count(context, N_BATCH_DEBT);
    flush_tlb_mm(context, mm, 0);
    if (mm->unmaps_deferred == deferred)
        mm->unmaps_flushed = deferred;
}
