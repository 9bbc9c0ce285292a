/*
 * x86-64, after arch/x86/mm/tlb.c. Every flush advances the address space's generation, and each
 * CPU knows which one it has caught up with; so a lazy CPU can be skipped and catch up later.
 */
#include "hw/mmu.h"
#include "kernel/arch/arch.h"
#include "kernel/mm/pgtable.h"
#include "kernel/sched/smp.h"
#include "kernel/tlb/mmu_context.h"

struct flush_tlb_info {
    const struct mm *mm; /* NULL for a batch, which flushes whatever is loaded */
    bool whole;
    vpn_t start;
    uint64_t strides;
    int stride_shift;
    uint64_t tlb_gen;
};

static uint64_t *loaded_tlb_gen(struct rq *rq)
{
    return &rq->arch.pcid.slots[rq->arch.pcid.loaded].tlb_gen;
}

/* Writes CR3 so that it invalidates the loaded PCID. Returns the time that takes. */
static ps_t flush_tlb_local(struct context *context, struct rq *rq)
{
    count(context, N_CR3_WRITE);
    count(context, N_CR3_FLUSH);
    mmu_invalidate(context, invalidate_asid(context->cpu->asid));
    *loaded_tlb_gen(rq) = rq->loaded->tlb_gen;
    return context->costs[COST_FLUSH_ALL];
}

static int choose_new_asid(const struct machine *machine, struct rq *rq, const struct mm *next)
{
    if (!setting(machine, P_PCID))
        return 0;
    for (int slot = 0; slot < X86_PCID_SLOTS; slot++)
        if (rq->arch.pcid.slots[slot].space == next->space)
            return slot;
    return rq->arch.pcid.next++ % X86_PCID_SLOTS;
}

static ps_t x86_switch_mm(struct context *context, struct mm *previous, struct mm *next)
{
    struct rq *rq = this_rq(context);
    int slot = choose_new_asid(context->machine, rq, next);
    bool up_to_date = setting(context->machine, P_PCID) &&
                      rq->arch.pcid.slots[slot].space == next->space &&
                      rq->arch.pcid.slots[slot].tlb_gen == next->tlb_gen;
    ps_t time = 0;

    if (previous) {
        cpumask_clear(&previous->cpumask, context->cpu->id);
        time = cacheline_claim(context, &previous->mask_line);
    }
    rq->arch.pcid.next %= X86_PCID_SLOTS;
    rq->arch.pcid.loaded = slot;
    rq->arch.pcid.slots[slot].space = next->space;
    /* SMT siblings share a TLB, but not their PCIDs. */
    mmu_load(context, &next->root, next->space,
             context->cpu->sibling_index * X86_PCID_SLOTS + slot);
    if (!up_to_date)
        return time + flush_tlb_local(context, rq);
    count(context, N_CR3_WRITE);
    return time;
}

static ps_t x86_leave_lazy(struct context *context, struct mm *mm)
{
    struct rq *rq = this_rq(context);

    return *loaded_tlb_gen(rq) == mm->tlb_gen ? 0 : flush_tlb_local(context, rq);
}

static void leave_mm(struct context *context, struct rq *rq)
{
    ps_t time = cacheline_claim(context, &rq->loaded->mask_line);

    count(context, N_CR3_WRITE);
    cpumask_clear(&rq->loaded->cpumask, context->cpu->id);
    unload_mm(context);
    spend_time(context, time);
    work(context, COST_MM_SWITCH);
}

static void flush_tlb_func(struct context *context, const void *argument)
{
    const struct flush_tlb_info *info = argument;
    struct rq *rq = this_rq(context);
    uint64_t *tlb_gen = loaded_tlb_gen(rq);

    if (!rq->loaded || (info->mm && info->mm != rq->loaded))
        return;
    if (!rq->mm) {
        leave_mm(context, rq);
        return;
    }
    if (*tlb_gen == rq->loaded->tlb_gen || (info->mm && info->tlb_gen <= *tlb_gen))
        return;
    /* A range will do only if it is the one flush that this CPU lacks. */
    if (info->whole || info->tlb_gen != *tlb_gen + 1 || info->tlb_gen != rq->loaded->tlb_gen) {
        work_time(context, flush_tlb_local(context, rq));
        return;
    }

    struct invalidation what =
        invalidate_pages(context->cpu->asid, info->start, info->strides, info->stride_shift);

    what.walks = WALKS_ALL;
    mmu_invalidate(context, what);
    *tlb_gen = info->tlb_gen;
    count_many(context, N_INVLPG, (int64_t)info->strides);
    work_many(context, COST_FLUSH_PAGE, info->strides);
}

static bool should_flush_tlb(const struct rq *rq, const void *argument)
{
    const struct flush_tlb_info *info = argument;

    return rq->mm && (!info->mm || rq->loaded == info->mm);
}

static void flush_tlb_multi(struct context *context, const struct cpumask *cpus,
                            const struct flush_tlb_info *info, bool lazy_too)
{
    struct smp_call call = {flush_tlb_func, lazy_too ? NULL : should_flush_tlb, info, N_IPI_FLUSH,
                            true};

    if (cpumask_any_but(cpus, context->cpu->id)) {
        bool sent = smp_call_function_many(context, cpus, &call);

        count_flush(context, sent);
        count_many(context, N_LAZY_SKIPS, !sent);
    } else if (cpus->weight) {
        count_flush(context, false);
        local_irq_disable(context);
        flush_tlb_func(context, info);
        local_irq_enable(context);
    }
}

static uint64_t inc_mm_tlb_gen(struct context *context, struct mm *mm)
{
    uint64_t tlb_gen = ++mm->tlb_gen;

    cacheline_atomic(context, &mm->mask_line);
    return tlb_gen;
}

static void x86_flush(struct context *context, const struct tlb_flush *flush)
{
    bool local = !cpumask_any_but(flush->cpus, context->cpu->id);
    /* Only a gather knows its stride, and whether lazy CPUs could walk into a freed table. */
    bool by_gather = flush->kind == FLUSH_GATHERED || flush->kind == FLUSH_FULLMM;
    bool tables = by_gather ? flush->tables : flush->kind != FLUSH_PAGE;
    vpn_t pages = flush->end - flush->start;
    struct flush_tlb_info info = {
        .mm = flush->mm,
        .start = flush->start,
        .strides = by_gather ? stride_count(flush) : pages,
        .stride_shift = by_gather ? flush->stride_shift : 0,
    };

    info.whole = flushes_everything(flush) ||
                 above_ceiling(context, flush, pages >> info.stride_shift, local);
    info.tlb_gen = inc_mm_tlb_gen(context, flush->mm);
    flush_tlb_multi(context, flush->cpus, &info, tables && guarded(context, LAZY_FREED_TABLES));
}

static void x86_batch_add(struct context *context, struct unmap_batch *batch, struct mm *mm,
                          vpn_t page)
{
    inc_mm_tlb_gen(context, mm);
    cpumask_add(&batch->cpus, &mm->cpumask);
}

static void x86_batch_flush(struct context *context, struct unmap_batch *batch)
{
    flush_tlb_multi(context, &batch->cpus, &(struct flush_tlb_info){.whole = true}, false);
}

static bool x86_pte_needs_flush(const struct kernel *kernel, pte_t old, pte_t updated)
{
    return old & PTE_READ &&
           ((old ^ updated) & PTE_WRITE || old & ~updated & (PTE_READ | PTE_DIRTY));
}

static bool always(const struct machine *machine)
{
    return true;
}

const struct arch_ops x86_ops = {
    .merges_vmas = true,
    .batches_remote_only = true,
    .swaps_huge_pages = true,
    .protects_huge_in_place = true,
    .gathers_tables_as_pages = always,
    .switch_mm = x86_switch_mm,
    .leave_lazy = x86_leave_lazy,
    .flush = x86_flush,
    .batch_add = x86_batch_add,
    .batch_flush = x86_batch_flush,
    .pte_needs_flush = x86_pte_needs_flush,
};
