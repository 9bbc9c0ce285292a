/* RISC-V, after arch/riscv/mm/tlbflush.c and context.c. */
#include "hw/mmu.h"
#include "hw/sbi.h"
#include "kernel/arch/arch.h"
#include "kernel/arch/asid.h"
#include "kernel/sched/smp.h"

/* Linux uses ASIDs only if there are more than twice as many as CPUs. */
static uint32_t usable_asids(const struct machine *machine)
{
    uint32_t asids = 1U << setting(machine, P_ASID_BITS);

    return asids > 2U * (uint32_t)machine->cpu_count ? asids : 0;
}

static bool routes_by_ipi(const struct machine *machine)
{
    return setting(machine, P_REMOTE_FENCE) == FENCE_IPI;
}

/* Without ASIDs 6.12 names ASID 0, and 6.1 names none. */
static int asid_operand(const struct kernel *kernel, const struct mm *mm)
{
    return usable_asids(kernel->machine) || kernel->since_6_12 ? mm_asid(mm) : ALL_ASIDS;
}

/* CIP-1200 patches every form in 6.12, and only the address-only one in 6.1. */
static struct sfence apply_errata(const struct kernel *kernel, struct sfence fence)
{
    if (setting(kernel->machine, P_CIP_1200) && (kernel->since_6_12 || fence.asid == ALL_ASIDS))
        return (struct sfence){ALL_ASIDS, .whole = true};
    return fence;
}

static PER_PAGE void local_fence(struct context *context, struct sfence fence)
{
    fence = apply_errata(kernel_of(context), fence);
    if (!fence.whole && fence.count > 1 && setting(context->machine, P_SVINVAL)) {
        mmu_invalidate(context, sfence_effect(fence));
        count_many(context, N_SINVAL, (int64_t)fence.count);
        spend(context, COST_LOCAL_BARRIER);
        work_many(context, COST_SINVAL, fence.count);
    } else {
        sfence_vma(context, fence, N_SFENCE_VA_ASID);
    }
}

static void fence_in_ipi(struct context *context, const void *fence)
{
    local_fence(context, *(const struct sfence *)fence);
}

/* One call names a window of 64 harts, from the lowest that is left. */
static void fence_through_firmware(struct context *context, const struct cpumask *cpus,
                                   struct sfence fence)
{
    for (int base = cpumask_next(cpus, 0); base >= 0; base = cpumask_next(cpus, base + 64)) {
        int word = base / 64;
        int shift = base % 64;
        uint64_t harts = cpus->words[word] >> shift;

        if (shift && word + 1 < cpus->word_count)
            harts |= cpus->words[word + 1] << (64 - shift);
        sbi_remote_sfence_vma(context, base, harts, fence);
        add_firmware_toll(context, base, harts);
    }
}

static void send_fence(struct context *context, const struct tlb_flush *flush, struct sfence fence)
{
    bool remote = cpumask_any_but(flush->cpus, context->cpu->id);

    if (!flush->cpus->weight)
        return;
    count_flush(context, remote);
    if (remote && consult(context->machine, P_REMOTE_FENCE) == FENCE_SBI) {
        /* Firmware is not told the stride, and applies its own limit. */
        fence.count = flush->end - flush->start;
        fence.stride_shift = 0;
        fence_through_firmware(context, flush->cpus, fence);
        return;
    }
    fence = apply_errata(kernel_of(context), fence);
    if (!fence.whole && fence.count > 1)
        fence.whole = above_ceiling(context, flush, fence.count, !remote);
    if (remote)
        smp_call_function_many(context, flush->cpus,
                               &(struct smp_call){fence_in_ipi, NULL, &fence, N_IPI_FLUSH, true});
    else
        local_fence(context, fence);
}

static void riscv_flush(struct context *context, const struct tlb_flush *flush)
{
    /* A fence with an address need not touch the walk cache, so freed tables take the ASID's. */
    bool whole = flushes_everything(flush) || (flush->kind == FLUSH_GATHERED && flush->tables);

    send_fence(context, flush,
               (struct sfence){asid_operand(kernel_of(context), flush->mm), whole, flush->start,
                               stride_count(flush), flush->stride_shift});
}

static void riscv_batch_add(struct context *context, struct unmap_batch *batch, struct mm *mm,
                            vpn_t page)
{
    cpumask_add(&batch->cpus, &mm->cpumask);
}

static void riscv_batch_flush(struct context *context, struct unmap_batch *batch)
{
    send_fence(context, &(struct tlb_flush){FLUSH_MM, .cpus = &batch->cpus},
               (struct sfence){ALL_ASIDS, .whole = true});
}

static ps_t fence_at_switch(struct context *context, int asid)
{
    struct sfence fence = apply_errata(kernel_of(context), (struct sfence){asid, .whole = true});

    mmu_invalidate(context, invalidate_asid(ALL_ASIDS));
    count(context, fence.asid == ALL_ASIDS ? N_SFENCE_ALL : N_SFENCE_ASID);
    return context->costs[COST_FLUSH_ALL];
}

static ps_t riscv_switch_mm(struct context *context, struct mm *previous, struct mm *next)
{
    uint32_t asids = usable_asids(context->machine);

    /* With ASIDs the entries stay behind, so the CPU must stay in the mask. */
    if (previous && (!asids || !guarded(context, KEEP_MASK_WITH_ASIDS)))
        cpumask_clear(&previous->cpumask, context->cpu->id);
    if (!asids) {
        mmu_load(context, &next->root, next->space, context->cpu->sibling_index);
        return fence_at_switch(context, asid_operand(kernel_of(context), next));
    }

    bool must_flush = asid_activate(context, next, asids);

    mmu_load(context, &next->root, next->space, mm_asid(next));
    return must_flush ? fence_at_switch(context, ALL_ASIDS) : 0;
}

/* Without Svvptc a hart may have cached the entry while it was invalid. */
static void riscv_update_mmu_cache(struct context *context, vpn_t page)
{
    if (setting(context->machine, P_SVVPTC))
        return;

    IN_FUNCTION(context, UPDATE_MMU_CACHE);

    local_fence(context, (struct sfence){ALL_ASIDS, false, page, 1, 0});
}

static void riscv_access_flags_set(struct context *context, struct mm *mm, vpn_t page, bool write,
                                   bool changed)
{
    if (!setting(context->machine, P_SVVPTC))
        riscv_update_mmu_cache(context, page);
    else if (changed || write)
        flush_tlb_page(context, mm, page);
}

const struct arch_ops riscv_ops = {
    .swaps_huge_pages = true,
    .gathers_tables_as_pages = routes_by_ipi,
    .switch_mm = riscv_switch_mm,
    .flush = riscv_flush,
    .batch_add = riscv_batch_add,
    .batch_flush = riscv_batch_flush,
    .update_mmu_cache = riscv_update_mmu_cache,
    .access_flags_set = riscv_access_flags_set,
};
