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

static uint64_t *loaded_tlb_gen(const struct context *context)
{
    return tlb_gen_on(this_rq(context), kernel_of(context));
}

/* Writes CR3 so that it invalidates a PCID. This and the next return the time that they take. */
static ps_t invalidate_pcid(struct context *context, int pcid)
{
    count_many(context, N_CR3_WRITE, pcids_of_mm(context));
    count_many(context, N_CR3_FLUSH, pcids_of_mm(context));
    mmu_invalidate(context, invalidate_asid(pcid));
    return cost_of(context, COST_FLUSH_ALL, (uint64_t)pcids_of_mm(context));
}

static ps_t invalidate_range(struct context *context, int pcid, const struct flush_tlb_info *info)
{
    struct invalidation what =
        invalidate_pages(pcid, info->start, info->strides, info->stride_shift);

    what.walks = WALKS_ALL;
    mmu_invalidate(context, what);
    count_many(context, N_INVLPG, (int64_t)info->strides);
    count_many(context, N_INVPCID, (pcids_of_mm(context) - 1) * (int64_t)info->strides);
    return cost_of(context, COST_FLUSH_PAGE, pcids_of_mm(context) * info->strides);
}

static ps_t flush_tlb_local(struct context *context)
{
    *loaded_tlb_gen(context) = this_rq(context)->loaded->tlb_gen;
    return invalidate_pcid(context, context->cpu->asid);
}

/* The dynamic ASID that this CPU keeps for it, or -1. */
static int find_slot(const struct context *context, const struct mm *mm)
{
    for (int asid = 0; asid < DYNAMIC_ASIDS; asid++)
        if (this_tlbstate(context)->slots[asid].space == mm->space)
            return asid;
    return -1;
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
        return (struct new_asid){mm_global_asid(next),
                                 next->global_tlb_gens &&
                                     next->global_tlb_gens[context->cpu->id] != next->tlb_gen};
    if ((asid = find_slot(context, next)) >= 0)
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
    return !loaded_tlb_gen(context) || *loaded_tlb_gen(context) == mm->tlb_gen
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

/* Brings the loaded ASID up to the address space's generation. */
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
    *tlb_gen = info->tlb_gen;
    work_time(context, fetch + invalidate_range(context, context->cpu->asid, info));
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
    } else if (loaded && loaded_tlb_gen(context)) {
        if (rq->mm)
            catch_up(context, info, loaded);
        else
            leave_mm(context, loaded);
    }
}

/* A CPU that has gone to init_mm does not count as lazy. */
bool should_flush_tlb(struct context *sender, const struct rq *rq, const void *argument)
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

static void flush_this_cpu(struct context *context, const struct flush_tlb_info *info)
{
    local_irq_disable(context);
    flush_tlb_func(context, info);
    local_irq_enable(context);
}

static void flush_cpus(struct context *context, const struct cpumask *cpus,
                       const struct flush_tlb_info *info)
{
    if (cpumask_any_but(cpus, context->cpu->id)) {
        bool sent =
            (info->by_rar ? rar_flush_tlb_multi : native_flush_tlb_multi)(context, cpus, info);

        if (info->by_rar && !sent && cpumask_test(cpus, context->cpu->id))
            flush_this_cpu(context, info);
        count_flush(context, sent);
        count_many(context, N_LAZY_SKIPS, !sent);
        add_interference(context, (struct interference){.lazy_skips = !sent});
    } else if (cpus->weight) {
        count_flush(context, false);
        flush_this_cpu(context, info);
    }
}

/* A policy's own flush changes no entry, and so no generation. The tables need not be loaded. */
static void flush_for_policy(struct context *context, const struct flush_tlb_info *info)
{
    const struct cpu *cpu = context->cpu;
    int asid = mm_global_asid(info->mm) ? mm_global_asid(info->mm) : find_slot(context, info->mm);
    int pcid = cpu->space == info->mm->space ? cpu->asid
               : asid < 0                    ? -1
                          : hardware_pcid(context->machine, cpu->sibling_index, asid);

    count_flush(context, false);
    if (pcid >= 0)
        work_time(context, info->whole ? invalidate_pcid(context, pcid)
                                       : invalidate_range(context, pcid, info));
}

/* A broadcast reaches every CPU, whichever a policy has chosen. */
static void broadcast_tlb_flush(struct context *context, const struct flush_tlb_info *info)
{
    struct mm *mm = info->mm;

    count_flush(context, context->machine->cpu_count > 1);
    for (int id = 0; mm->global_tlb_gens && id < context->machine->cpu_count; id++)
        mm->global_tlb_gens[id] += mm->global_tlb_gens[id] + 1 == info->tlb_gen;
    invlpgb_flush_user_nosync(context, info);
    mm->in_asid_transition =
        mm->in_asid_transition && mm_has_dynamic_asid_loaded(kernel_of(context), mm);
    if (mm->in_asid_transition)
        native_flush_tlb_multi(context, &mm->cpumask, info);
    tlbsync(context);
}

static bool may_broadcast(const struct tlb_flush *flush)
{
    return flush->transport == MMUSIM_VIA_LINUX || flush->transport == MMUSIM_VIA_BROADCAST;
}

static uint64_t inc_mm_tlb_gen(struct context *context, const struct tlb_flush *flush)
{
    struct mm *mm = flush->mm;

    if (unlikely(!may_broadcast(flush)))
        withhold_broadcast(kernel_of(context), mm);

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
        .by_rar = flush->transport == MMUSIM_VIA_MULTICAST,
        .start = flush->start,
        .strides = by_gather ? stride_count(flush) : pages,
        .stride_shift = by_gather ? flush->stride_shift : 0,
    };

    info.whole = flushes_everything(flush) ||
                 above_ceiling(context, flush, pages >> info.stride_shift, local);
    if (unlikely(flush->cause == CAUSE_POLICY)) {
        flush_for_policy(context, &info);
        return;
    }
    if (unlikely(flush->transport == MMUSIM_VIA_BROADCAST))
        demand_global_asid(context, mm);
    info.tlb_gen = inc_mm_tlb_gen(context, flush);
    if (mm_global_asid(mm) && may_broadcast(flush)) {
        info.lazy_too = true;
        broadcast_tlb_flush(context, &info);
        return;
    }
    info.trim_cpumask = !local && !info.by_rar && should_trim_cpumask(context, mm);
    info.skips_switching = !local && !guarded(context, SWITCHING_CPUS);
    info.lazy_too = tables && guarded(context, LAZY_FREED_TABLES);
    flush_cpus(context, flush->cpus, &info);
    if (!local && may_broadcast(flush))
        consider_global_asid(context, mm);
}

static void x86_tlbbatch_add_pending(struct context *context, const struct tlb_flush *flush,
                                     struct cpumask *batch_cpus)
{
    inc_mm_tlb_gen(context, flush);
    cpumask_add(batch_cpus, flush->cpus);
}

static void x86_tlbbatch_flush(struct context *context, const struct tlb_flush *flush)
{
    if (has_invlpgb(kernel_of(context)) && may_broadcast(flush)) {
        count_flush(context, context->machine->cpu_count > 1);
        invlpgb_flush_all_nonglobals(context);
    } else {
        flush_cpus(context, flush->cpus,
                   &(struct flush_tlb_info){.whole = true,
                                            .by_rar = flush->transport == MMUSIM_VIA_MULTICAST});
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

static const char *x86_transport_needs(const struct machine *machine, enum mmusim_transport via)
{
    if (via == MMUSIM_VIA_BROADCAST &&
        !(setting(machine, P_INVLPGB) && setting(machine, P_USES_INVLPGB) &&
          !setting(machine, P_KPTI)))
        return "machine.invlpgb=true, with kernel.uses_invlpgb as in 7.3 and without kernel.kpti";
    if (via == MMUSIM_VIA_MULTICAST && !setting(machine, P_RAR))
        return "machine.rar=true";
    return via == MMUSIM_VIA_FIRMWARE ? NEEDS_FIRMWARE : NULL;
}

const struct arch_ops x86_ops = {
    .merges_vmas = true,
    .batches_remote_only = true,
    .swaps_large_folios = true,
    .protects_huge_in_place = true,
    .shares_pmd_tables = true,
    .flushes_by_ipi = x86_flushes_by_ipi,
    .transport_needs = x86_transport_needs,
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
