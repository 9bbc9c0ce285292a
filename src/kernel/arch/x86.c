/*
 * x86-64, after arch/x86/mm/tlb.c. Every flush advances the address space's generation, and each
 * CPU knows which one it has caught up with; so a lazy CPU can be skipped and catch up later.
 */
#include "kernel/arch/x86.h"
#include "hw/vcpu.h"

#include "kernel/mm/pgtable.h"
#include "kernel/sched/smp.h"
#include "kernel/tlb/mmu_context.h"

#define TRIM_INTERVAL SECOND

static void *x86_boot(struct machine *machine)
{
    return arena_alloc(&machine->arena, sizeof(struct x86_state) +
                                            sizeof(struct tlb_state) * (size_t)machine->cpu_count);
}

static void init_new_context(struct kernel *kernel, struct mm *mm)
{
    mm->next_trim_cpumask = kernel->machine->engine.running->now + TRIM_INTERVAL;
}

static struct tlb_state *this_tlbstate(const struct context *context)
{
    return cpu_tlbstate(kernel_of(context), context->cpu->id);
}

static bool has_global_asid_loaded(const struct context *context)
{
    return this_tlbstate(context)->loaded_asid >= DYNAMIC_ASIDS;
}

/* Of a dynamic ASID. Broadcasts keep a global one up to date. */
static uint64_t *loaded_tlb_gen(const struct context *context)
{
    struct tlb_state *state = this_tlbstate(context);

    return &state->slots[state->loaded_asid].tlb_gen;
}

/* With KPTI an address space has a PCID for user mode and one for the kernel. */
static int pcids_of_mm(const struct context *context)
{
    return setting(context->machine, P_KPTI) ? 2 : 1;
}

/* Writes CR3 so that it invalidates the loaded PCID. Returns the time that takes. */
static ps_t flush_tlb_local(struct context *context)
{
    count_many(context, N_CR3_WRITE, pcids_of_mm(context));
    count_many(context, N_CR3_FLUSH, pcids_of_mm(context));
    mmu_invalidate(context, invalidate_asid(context->cpu->asid));
    *loaded_tlb_gen(context) = this_rq(context)->loaded->tlb_gen;
    return pcids_of_mm(context) * context->costs[COST_FLUSH_ALL];
}

struct new_asid {
    int asid;
    bool need_flush;
};

static struct new_asid choose_new_asid(const struct context *context, const struct mm *next)
{
    struct tlb_state *state = this_tlbstate(context);
    int asid;

    if (!setting(context->machine, P_PCID))
        return (struct new_asid){0, true};
    if (mm_global_asid(next))
        return (struct new_asid){mm_global_asid(next), false};
    for (asid = 0; asid < DYNAMIC_ASIDS; asid++)
        if (state->slots[asid].space == next->space)
            return (struct new_asid){asid, state->slots[asid].tlb_gen != next->tlb_gen};
    asid = state->next_asid;
    state->next_asid = (asid + 1) % DYNAMIC_ASIDS;
    state->slots[asid].space = next->space;
    return (struct new_asid){asid, true};
}

/* Returns the time of its flush, if it needs one. */
static ps_t load_new_mm_cr3(struct context *context, struct mm *next)
{
    struct new_asid chosen = choose_new_asid(context, next);

    this_tlbstate(context)->loaded_asid = chosen.asid;
    mmu_load(context, &next->root, next->space,
             hardware_pcid(context->machine, context->cpu->sibling_index, chosen.asid));
    if (chosen.need_flush)
        return flush_tlb_local(context);
    count(context, N_CR3_WRITE);
    return 0;
}

/* Returns the time that it takes. */
static ps_t leave_cpumask(struct context *context, struct mm *mm)
{
    cpumask_clear(&mm->cpumask, context->cpu->id);
    return cacheline_claim(context, &mm->mask_line);
}

static ps_t switch_mm_irqs_off(struct context *context, struct mm *previous, struct mm *next)
{
    ps_t time =
        previous && !consult(context->machine, P_LAZY_MASK) ? leave_cpumask(context, previous) : 0;

    return time + load_new_mm_cr3(context, next);
}

static bool mm_needs_global_asid(const struct context *context, const struct mm *mm)
{
    return mm_global_asid(mm) && !has_global_asid_loaded(context);
}

static ps_t x86_leave_lazy(struct context *context, struct mm *mm)
{
    if (mm_needs_global_asid(context, mm))
        return load_new_mm_cr3(context, mm);
    return has_global_asid_loaded(context) || *loaded_tlb_gen(context) == mm->tlb_gen
               ? 0
               : flush_tlb_local(context);
}

static void leave_mm(struct context *context, struct mm *mm)
{
    ps_t time = consult(context->machine, P_LAZY_MASK) ? 0 : leave_cpumask(context, mm);

    count(context, N_CR3_WRITE);
    count_many(context, N_CR3_FLUSH, !setting(context->machine, P_PCID));
    unload_mm(context);
    spend_time(context, time);
    work(context, COST_MM_SWITCH);
}

/* Brings the loaded dynamic ASID up to the address space's generation. */
static void catch_up(struct context *context, const struct flush_tlb_info *info,
                     const struct mm *mm)
{
    uint64_t *tlb_gen = loaded_tlb_gen(context);

    if (*tlb_gen == mm->tlb_gen || (info->mm && info->tlb_gen <= *tlb_gen))
        return;

    /* Whoever flushed last has the line that holds the generation. */
    ps_t fetch = cacheline_read(context, &mm->mask_line);

    /* A range will do only if it is the one flush that this CPU lacks. */
    if (info->whole || info->tlb_gen != *tlb_gen + 1 || info->tlb_gen != mm->tlb_gen) {
        work_time(context, fetch + flush_tlb_local(context));
        return;
    }

    struct invalidation what =
        invalidate_pages(context->cpu->asid, info->start, info->strides, info->stride_shift);

    what.walks = WALKS_ALL;
    mmu_invalidate(context, what);
    *tlb_gen = info->tlb_gen;
    count_many(context, N_INVLPG, (int64_t)info->strides);
    count_many(context, N_INVPCID, (pcids_of_mm(context) - 1) * (int64_t)info->strides);
    work_time(context,
              fetch + cost_of(context, COST_FLUSH_PAGE, pcids_of_mm(context) * info->strides));
}

static void flush_tlb_func(struct context *context, const void *argument)
{
    const struct flush_tlb_info *info = argument;
    const struct rq *rq = this_rq(context);
    struct mm *loaded = rq->loaded;

    if (info->mm && info->mm != loaded) {
        if (cpumask_test(&info->mm->cpumask, context->cpu->id))
            work_time(context, leave_cpumask(context, info->mm));
    } else if (loaded && mm_needs_global_asid(context, loaded)) {
        load_new_mm_cr3(context, loaded);
        work(context, COST_MM_SWITCH);
    } else if (loaded && !has_global_asid_loaded(context)) {
        if (rq->mm)
            catch_up(context, info, loaded);
        else
            leave_mm(context, loaded);
    }
}

/* A CPU that has gone to init_mm does not count as lazy. */
static bool should_flush_tlb(struct context *sender, const struct rq *rq, const void *argument)
{
    const struct flush_tlb_info *info = argument;

    /* kvm_flush_tlb_multi(). One that is preempted after this test still holds the flush up. */
    if (unlikely(rq->cpu->vcpu.is_preempted) && consult(sender->machine, P_PV_TLB_FLUSH)) {
        vcpu_defer_flush(sender, rq->cpu);
        return false;
    }
    if (info->lazy_too)
        return true;
    if (rq->loaded && !rq->mm)
        return false;
    return !info->mm || (rq->loaded == info->mm && !(rq->switching && info->skips_switching)) ||
           info->trim_cpumask;
}

static bool should_trim_cpumask(const struct context *context, struct mm *mm)
{
    if (now(context) <= mm->next_trim_cpumask)
        return false;
    mm->next_trim_cpumask = now(context) + TRIM_INTERVAL;
    return true;
}

/* Returns whether it reached another CPU. */
static bool native_flush_tlb_multi(struct context *context, const struct cpumask *cpus,
                                   const struct flush_tlb_info *info)
{
    return smp_call_function_many(
        context, cpus,
        &(struct smp_call){flush_tlb_func, should_flush_tlb, info, N_IPI_FLUSH, true});
}

static void flush_by_ipis(struct context *context, const struct cpumask *cpus,
                          const struct flush_tlb_info *info)
{
    if (cpumask_any_but(cpus, context->cpu->id)) {
        bool sent = native_flush_tlb_multi(context, cpus, info);

        count_flush(context, sent);
        count_many(context, N_LAZY_SKIPS, !sent);
    } else if (cpus->weight) {
        count_flush(context, false);
        local_irq_disable(context);
        flush_tlb_func(context, info);
        local_irq_enable(context);
    }
}

/* A broadcast reaches every CPU, whichever a policy has chosen. */
static void broadcast_tlb_flush(struct context *context, const struct flush_tlb_info *info)
{
    struct mm *mm = info->mm;

    count_flush(context, context->machine->cpu_count > 1);
    invlpgb_flush_user_nosync(context, info);
    mm->in_asid_transition =
        mm->in_asid_transition && mm_has_dynamic_asid_loaded(kernel_of(context), mm);
    if (mm->in_asid_transition)
        native_flush_tlb_multi(context, &mm->cpumask, info);
    tlbsync(context);
}

static uint64_t inc_mm_tlb_gen(struct context *context, struct mm *mm)
{
    uint64_t tlb_gen = ++mm->tlb_gen;

    cacheline_atomic(context, &mm->mask_line);
    return tlb_gen;
}

static void flush_tlb_mm_range(struct context *context, const struct tlb_flush *flush)
{
    struct mm *mm = flush->mm;
    bool local = !cpumask_any_but(flush->cpus, context->cpu->id);
    /* Only a gather knows its stride, and whether lazy CPUs could walk into a freed table. */
    bool by_gather = flush->kind == FLUSH_GATHERED || flush->kind == FLUSH_FULLMM;
    bool tables = by_gather ? flush->tables : flush->kind != FLUSH_PAGE;
    vpn_t pages = flush->end - flush->start;
    struct flush_tlb_info info = {
        .mm = mm,
        .start = flush->start,
        .strides = by_gather ? stride_count(flush) : pages,
        .stride_shift = by_gather ? flush->stride_shift : 0,
    };

    info.whole = flushes_everything(flush) ||
                 above_ceiling(context, flush, pages >> info.stride_shift, local);
    info.tlb_gen = inc_mm_tlb_gen(context, mm);
    if (mm_global_asid(mm)) {
        info.lazy_too = true;
        broadcast_tlb_flush(context, &info);
        return;
    }
    info.trim_cpumask = !local && should_trim_cpumask(context, mm);
    info.skips_switching = !local && !guarded(context, SWITCHING_CPUS);
    info.lazy_too = tables && guarded(context, LAZY_FREED_TABLES);
    flush_by_ipis(context, flush->cpus, &info);
    if (!local)
        consider_global_asid(context, mm);
}

static void x86_tlbbatch_add_pending(struct context *context, const struct tlb_flush *flush,
                                     struct cpumask *batch_cpus)
{
    inc_mm_tlb_gen(context, flush->mm);
    cpumask_add(batch_cpus, flush->cpus);
}

static void x86_tlbbatch_flush(struct context *context, const struct tlb_flush *flush)
{
    if (has_invlpgb(kernel_of(context))) {
        count_flush(context, context->machine->cpu_count > 1);
        invlpgb_flush_all_nonglobals(context);
    } else {
        flush_by_ipis(context, flush->cpus, &(struct flush_tlb_info){.whole = true});
    }
}

static bool x86_pte_needs_flush(const struct kernel *kernel, pte_t old, pte_t updated)
{
    return old & PTE_READ && ((old ^ updated) & (PTE_WRITE | PTE_EXEC | PTE_PKEY) ||
                              old & ~updated & (PTE_READ | PTE_DIRTY));
}

static bool x86_flushes_by_ipi(const struct machine *machine)
{
    return !setting(machine, P_PV_TLB_FLUSH) &&
           !(setting(machine, P_INVLPGB) && setting(machine, P_USES_INVLPGB));
}

const struct arch_ops x86_ops = {
    .merges_vmas = true,
    .batches_remote_only = true,
    .swaps_large_folios = true,
    .protects_huge_in_place = true,
    .shares_pmd_tables = true,
    .flushes_by_ipi = x86_flushes_by_ipi,
    .boot = x86_boot,
    .init_context = init_new_context,
    .destroy_context = mm_free_global_asid,
    .switch_mm = switch_mm_irqs_off,
    .leave_lazy = x86_leave_lazy,
    .leave_mm = leave_mm,
    .flush = flush_tlb_mm_range,
    .tlbbatch_add_pending = x86_tlbbatch_add_pending,
    .tlbbatch_flush = x86_tlbbatch_flush,
    .pte_needs_flush = x86_pte_needs_flush,
};
