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

enum { PCID_SLOTS = 6 };

/* Of each CPU. */
struct tlb_state {
    struct tlb_context {
        uint32_t space;
        uint64_t tlb_gen;
    } slots[PCID_SLOTS];
    int loaded_slot, next_slot;
};

static void *x86_boot(struct machine *machine)
{
    return arena_new(&machine->arena, struct tlb_state, machine->cpu_count);
}

static struct tlb_state *cpu_tlbstate(const struct context *context)
{
    return (struct tlb_state *)kernel_of(context)->arch_state + context->cpu->id;
}

static uint64_t *loaded_tlb_gen(const struct context *context)
{
    struct tlb_state *state = cpu_tlbstate(context);

    return &state->slots[state->loaded_slot].tlb_gen;
}

/* Writes CR3 so that it invalidates the loaded PCID. Returns the time that takes. */
static ps_t flush_tlb_local(struct context *context, struct rq *rq)
{
    count(context, N_CR3_WRITE);
    count(context, N_CR3_FLUSH);
    mmu_invalidate(context, invalidate_asid(context->cpu->asid));
    *loaded_tlb_gen(context) = rq->loaded->tlb_gen;
    return context->costs[COST_FLUSH_ALL];
}

static int choose_new_asid(const struct machine *machine, struct tlb_state *state,
                           const struct mm *next)
{
    if (!setting(machine, P_PCID))
        return 0;
    for (int slot = 0; slot < PCID_SLOTS; slot++)
        if (state->slots[slot].space == next->space)
            return slot;
    return state->next_slot++ % PCID_SLOTS;
}

static ps_t switch_mm_irqs_off(struct context *context, struct mm *previous, struct mm *next)
{
    struct rq *rq = this_rq(context);
    struct tlb_state *state = cpu_tlbstate(context);
    int slot = choose_new_asid(context->machine, state, next);
    bool up_to_date = setting(context->machine, P_PCID) &&
                      state->slots[slot].space == next->space &&
                      state->slots[slot].tlb_gen == next->tlb_gen;
    ps_t time = 0;

    if (previous) {
        cpumask_clear(&previous->cpumask, context->cpu->id);
        time = cacheline_claim(context, &previous->mask_line);
    }
    state->next_slot %= PCID_SLOTS;
    state->loaded_slot = slot;
    state->slots[slot].space = next->space;
    /* SMT siblings share a TLB, but not their PCIDs. */
    mmu_load(context, &next->root, next->space, context->cpu->sibling_index * PCID_SLOTS + slot);
    if (!up_to_date)
        return time + flush_tlb_local(context, rq);
    count(context, N_CR3_WRITE);
    return time;
}

static ps_t x86_leave_lazy(struct context *context, struct mm *mm)
{
    struct rq *rq = this_rq(context);

    return *loaded_tlb_gen(context) == mm->tlb_gen ? 0 : flush_tlb_local(context, rq);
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
    uint64_t *tlb_gen = loaded_tlb_gen(context);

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

static void native_flush_tlb_multi(struct context *context, const struct cpumask *cpus,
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

static void flush_tlb_mm_range(struct context *context, const struct tlb_flush *flush)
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
    native_flush_tlb_multi(context, flush->cpus, &info,
                           tables && guarded(context, LAZY_FREED_TABLES));
}

static void x86_tlbbatch_add_pending(struct context *context, const struct tlb_flush *flush,
                                     struct cpumask *batch_cpus)
{
    inc_mm_tlb_gen(context, flush->mm);
    cpumask_add(batch_cpus, flush->cpus);
}

static void x86_tlbbatch_flush(struct context *context, const struct tlb_flush *flush)
{
    native_flush_tlb_multi(context, flush->cpus, &(struct flush_tlb_info){.whole = true}, false);
}

static bool x86_pte_needs_flush(const struct kernel *kernel, pte_t old, pte_t updated)
{
    return old & PTE_READ &&
           ((old ^ updated) & PTE_WRITE || old & ~updated & (PTE_READ | PTE_DIRTY));
}

const struct arch_ops x86_ops = {
    .merges_vmas = true,
    .batches_remote_only = true,
    .swaps_huge_pages = true,
    .protects_huge_in_place = true,
    .boot = x86_boot,
    .switch_mm = switch_mm_irqs_off,
    .leave_lazy = x86_leave_lazy,
    .flush = flush_tlb_mm_range,
    .tlbbatch_add_pending = x86_tlbbatch_add_pending,
    .tlbbatch_flush = x86_tlbbatch_flush,
    .pte_needs_flush = x86_pte_needs_flush,
};
