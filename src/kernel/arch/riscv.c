/* RISC-V, after arch/riscv/mm/tlbflush.c and context.c. */
#include "hw/mmu.h"
#include "hw/sbi.h"
#include "hw/vcpu.h"
#include "kernel/arch/arch.h"
#include "kernel/arch/asid.h"
#include "kernel/interference.h"
#include "kernel/sched/smp.h"

/* Linux uses ASIDs only if there are more than twice as many as CPUs. */
static uint32_t usable_asids(const struct machine *machine)
{
    uint32_t asids = 1U << setting(machine, P_ASID_BITS);

    return asids > 2U * (uint32_t)machine->cpu_count ? asids : 0;
}

static bool riscv_flushes_by_ipi(const struct machine *machine)
{
    return setting(machine, P_REMOTE_FENCE) == FENCE_IPI;
}

/* A kernel that fences through firmware has no interrupt controller of its own for IPIs either. */
static bool riscv_wakes_by_firmware(const struct machine *machine)
{
    return setting(machine, P_REMOTE_FENCE) == FENCE_SBI;
}

static const char *riscv_transport_needs(const struct machine *machine, enum mmusim_transport via)
{
    int64_t fence = setting(machine, P_REMOTE_FENCE);

    if (via == MMUSIM_VIA_IPI && fence == FENCE_SBI)
        return "machine.remote_fence=ipi";
    if (via == MMUSIM_VIA_BROADCAST && fence != FENCE_BROADCAST)
        return "machine.remote_fence=broadcast";
    return via == MMUSIM_VIA_MULTICAST ? NEEDS_MULTICAST : NULL;
}

static int64_t fence_route(struct machine *machine, enum mmusim_transport via)
{
    int64_t usual = consult(machine, P_REMOTE_FENCE);

    return via == MMUSIM_VIA_FIRMWARE ? FENCE_SBI : via == MMUSIM_VIA_IPI ? FENCE_IPI : usual;
}

static int asid_operand(const struct kernel *kernel, const struct mm *mm)
{
    return usable_asids(kernel->machine) || behaves(kernel, FENCE_NAMES_ASID_ZERO) ? mm_asid(mm)
                                                                                   : ALL_ASIDS;
}

static struct sfence apply_errata(const struct kernel *kernel, struct sfence fence)
{
    if (setting(kernel->machine, P_CIP_1200) &&
        (behaves(kernel, CIP_1200_PATCHES_ALL) || fence.asid == ALL_ASIDS))
        return (struct sfence){ALL_ASIDS, .whole = true};
    return fence;
}

static bool has_svinval(const struct kernel *kernel)
{
    return behaves(kernel, USES_SVINVAL) && consult(kernel->machine, P_SVINVAL);
}

/* Svinval: one sinval.vma for each entry, between two barriers. */
static void local_sinval_vma(struct context *context, struct sfence fence)
{
    mmu_invalidate(context, sfence_effect(fence));
    count_many(context, N_SINVAL, (int64_t)fence.count);
    spend(context, COST_LOCAL_BARRIER);
    work_many(context, COST_SINVAL, fence.count);
}

static PER_PAGE void local_flush_tlb_range_asid(struct context *context, struct sfence fence)
{
    fence = apply_errata(kernel_of(context), fence);
    if (!fence.whole && fence.count > 1 && has_svinval(kernel_of(context)))
        local_sinval_vma(context, fence);
    else
        sfence_vma(context, fence, N_SFENCE_VA_ASID);
}

static void ipi_flush_tlb_range_asid(struct context *context, const void *fence)
{
    local_flush_tlb_range_asid(context, *(const struct sfence *)fence);
}

/* KVM is a guest's firmware, and does not wait for a hart that is not running. */
static uint64_t running_harts(struct context *context, int base, uint64_t harts)
{
    for (uint64_t left = harts; left; left &= left - 1) {
        struct cpu *hart = &context->machine->cpus[base + __builtin_ctzll(left)];

        if (hart->vcpu.is_preempted) {
            vcpu_defer_flush(context, hart);
            harts -= left & -left;
        }
    }
    return harts;
}

/* One call names a window of 64 harts, from the lowest that is left. */
static void sbi_remote_fence(struct context *context, const struct cpumask *cpus,
                             struct sfence fence)
{
    for (int base = cpumask_next(cpus, 0); base >= 0; base = cpumask_next(cpus, base + 64)) {
        int word = base / 64;
        int shift = base % 64;
        uint64_t harts = cpus->words[word] >> shift;

        if (shift && word + 1 < cpus->word_count)
            harts |= cpus->words[word + 1] << (64 - shift);
        if (is_overcommitted(context->machine))
            harts = running_harts(context, base, harts);
        if (harts)
            add_interference_time(context, sbi_remote_sfence_vma(context, base, harts, fence));
    }
}

/* A what-if: the hart sends its fences to all others, and waits for their answers. */
static void broadcast_sfence_vma(struct context *context, struct sfence fence)
{
    uint64_t instructions = fence.whole ? 1 : fence.count;

    count_many(context, N_SFENCE_BROADCAST, (int64_t)instructions);
    broadcast_invalidation(context, sfence_effect(fence), instructions);
    mmu_await_broadcasts(context);
}

/* Linux's __flush_tlb_range(): every fence of user memory comes here, to be given its route. */
static void riscv_flush_tlb_range(struct context *context, const struct tlb_flush *flush,
                                  struct sfence fence)
{
    bool remote =
        flush->transport == MMUSIM_VIA_BROADCAST || cpumask_any_but(flush->cpus, context->cpu->id);

    if (!remote && !flush->cpus->weight)
        return;
    count_flush(context, remote);
    if (remote && fence_route(context->machine, flush->transport) == FENCE_SBI) {
        /* Firmware is not told the stride, and applies its own limit. */
        fence.count = flush->end - flush->start;
        fence.stride_shift = 0;
        sbi_remote_fence(context, flush->cpus, fence);
        return;
    }
    fence = apply_errata(kernel_of(context), fence);
    if (!fence.whole && fence.count > 1)
        fence.whole = above_ceiling(context, flush, fence.count, !remote);
    if (remote && fence_route(context->machine, flush->transport) == FENCE_BROADCAST)
        broadcast_sfence_vma(context, fence);
    else if (remote)
        smp_call_function_many(
            context, flush->cpus,
            &(struct smp_call){ipi_flush_tlb_range_asid, NULL, &fence, N_IPI_FLUSH, true});
    else
        local_flush_tlb_range_asid(context, fence);
}

static void riscv_flush(struct context *context, const struct tlb_flush *flush)
{
    /* A fence with an address need not touch the walk cache, so freed tables take the ASID's. */
    bool whole =
        flushes_everything(flush) || flush->cause == CAUSE_COLLAPSE ||
        (flush->kind == FLUSH_GATHERED && flush->tables && guarded(context, FREED_TABLES_FENCE));

    riscv_flush_tlb_range(context, flush,
                          (struct sfence){asid_operand(kernel_of(context), flush->mm), whole,
                                          flush->start, stride_count(flush), flush->stride_shift});
}

static void riscv_tlbbatch_add_pending(struct context *context, const struct tlb_flush *flush,
                                       struct cpumask *batch_cpus)
{
    cpumask_add(batch_cpus, flush->cpus);
}

static void riscv_tlbbatch_flush(struct context *context, const struct tlb_flush *flush)
{
    riscv_flush_tlb_range(context, flush, (struct sfence){ALL_ASIDS, .whole = true});
}

static ps_t fence_at_switch(struct context *context, int asid)
{
    struct sfence fence = apply_errata(kernel_of(context), (struct sfence){asid, .whole = true});

    mmu_invalidate(context, invalidate_asid(ALL_ASIDS));
    count(context, fence.asid == ALL_ASIDS ? N_SFENCE_ALL : N_SFENCE_ASID);
    return cost_of(context, COST_FLUSH_ALL, 1);
}

static ps_t riscv_switch_mm(struct context *context, struct mm *previous, struct mm *next)
{
    uint32_t asids = usable_asids(context->machine);

    /* With ASIDs the entries stay behind, so the CPU must stay in the mask. */
    if (previous && (!asids || !guarded(context, KEEP_MASK_WITH_ASIDS)))
        cpumask_clear(&previous->cpumask, context->cpu->id);
    if (!asids) {
        mmu_load(context, &next->root, next->space, 0);
        return fence_at_switch(context, asid_operand(kernel_of(context), next));
    }

    bool must_flush = asid_activate(context, next, asids);

    mmu_load(context, &next->root, next->space, mm_asid(next));
    return must_flush ? fence_at_switch(context, ALL_ASIDS) : 0;
}

/* Without Svvptc a hart may have cached the entries while they were invalid. */
static void riscv_update_mmu_cache_range(struct context *context, const struct mm *mm, vpn_t page,
                                         vpn_t count)
{
    if (setting(context->machine, P_SVVPTC))
        return;

    bool names_asid = behaves(kernel_of(context), FAULT_FENCE_NAMES_ASID);
    int asid = names_asid ? mm_asid(mm) : ALL_ASIDS;
    IN_FUNCTION(context, UPDATE_MMU_CACHE);

    if (names_asid && has_svinval(kernel_of(context)))
        local_sinval_vma(context, (struct sfence){asid, false, page, count, 0});
    else
        for (vpn_t i = 0; i < count; i++)
            local_flush_tlb_range_asid(context, (struct sfence){asid, false, page + i, 1, 0});
}

static void riscv_access_flags_set(struct context *context, const struct access_update *update)
{
    if (!setting(context->machine, P_SVVPTC))
        riscv_update_mmu_cache_range(context, update->mm, update->page, 1);
    else if (update->changed || update->write)
        flush_tlb_page(context, CAUSE_ACCESS_FLAGS, update->mm, update->page, update->change);
}

static void ipi_remote_fence_i(struct context *context, const void *unused)
{
    work(context, COST_ICACHE_FLUSH);
}

/* fence.i affects only its own hart. Those that join the mask later are not modelled. */
static void riscv_flush_icache(struct context *context, const struct mm *mm, uint64_t pages)
{
    struct kernel *kernel = kernel_of(context);
    const struct cpumask *cpus =
        consult(kernel->machine, P_FENCE_I_BY_MASK) ? &mm->cpumask : &kernel->online_cpus;

    if (cpumask_any_but(cpus, context->cpu->id) &&
        consult(kernel->machine, P_REMOTE_FENCE) == FENCE_SBI) {
        sbi_remote_fence(context, cpus, (struct sfence){.is_fence_i = true});
    } else {
        work(context, COST_ICACHE_FLUSH);
        smp_call_function_many(context, cpus,
                               &(struct smp_call){ipi_remote_fence_i, .counter = N_IPI_ICACHE});
    }
}

const struct arch_ops riscv_ops = {
    .modify_makes_young = PTE_VALID,
    .swaps_large_folios = true,
    .shares_pmd_tables = true,
    .flushes_by_ipi = riscv_flushes_by_ipi,
    .wakes_by_firmware = riscv_wakes_by_firmware,
    .transport_needs = riscv_transport_needs,
    .switch_mm = riscv_switch_mm,
    .flush = riscv_flush,
    .tlbbatch_add_pending = riscv_tlbbatch_add_pending,
    .tlbbatch_flush = riscv_tlbbatch_flush,
    .update_mmu_cache_range = riscv_update_mmu_cache_range,
    .flush_icache = riscv_flush_icache,
    .access_flags_set = riscv_access_flags_set,
};
