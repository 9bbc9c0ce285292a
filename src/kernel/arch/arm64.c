/* arm64, after arch/arm64/include/asm/tlbflush.h. There is no mask: every TLBI is broadcast. */
#include "hw/mmu.h"
#include "kernel/arch/arch.h"
#include "kernel/arch/asid.h"

enum { MAX_RANGE_SCALE = 3, MAX_RANGE_UNITS = 32, MAX_RANGE_PAGES = 1 << 21 };

/* With KPTI each TLBI is repeated for the user half of the ASID pair. */
static void tlbi(struct context *context, enum counter operation, uint64_t instructions,
                 struct invalidation what)
{
    instructions <<= setting(context->machine, P_KPTI) != 0;
    count_many(context, operation, (int64_t)instructions);
    broadcast_invalidation(context, what, instructions);
}

static void dsb_ish(struct context *context)
{
    count(context, N_DSB_ISH);
    mmu_await_broadcasts(context);
}

static void tlbi_sync(struct context *context)
{
    dsb_ish(context);
    if (setting(context->machine, P_REPEAT_TLBI)) {
        count(context, N_TLBI_VALE1IS);
        broadcast_invalidation(context, invalidate_pages(0, 0, 1, 0), 1);
        dsb_ish(context);
    }
}

static void flush_asid(struct context *context, const struct mm *mm)
{
    tlbi(context, N_TLBI_ASIDE1IS, 1, invalidate_asid(mm_asid(mm)));
    tlbi_sync(context);
}

static void tlbi_pages(struct context *context, const struct mm *mm, vpn_t first, uint64_t strides,
                       int stride_shift, bool last_level, bool as_range)
{
    struct invalidation what = invalidate_pages(mm_asid(mm), first, strides, stride_shift);

    what.walks = last_level ? WALKS_KEPT : WALKS_IN_RANGE;
    if (as_range)
        tlbi(context, last_level ? N_TLBI_RVALE1IS : N_TLBI_RVAE1IS, 1, what);
    else
        tlbi(context, last_level ? N_TLBI_VALE1IS : N_TLBI_VAE1IS, strides, what);
}

/* One operation at each scale, of up to 32 units of 2^(5 * scale + 1) pages; then an odd page. */
static void tlbi_by_ranges(struct context *context, const struct mm *mm, vpn_t start, vpn_t end,
                           bool last_level)
{
    for (int scale = MAX_RANGE_SCALE; scale >= 0; scale--) {
        int unit_shift = 5 * scale + 1;
        uint64_t pages = MIN((end - start) >> unit_shift, MAX_RANGE_UNITS) << unit_shift;

        if (pages)
            tlbi_pages(context, mm, start, pages, 0, last_level, true);
        start += pages;
    }
    if (start < end)
        tlbi_pages(context, mm, start, 1, 0, last_level, false);
}

static void flush_range(struct context *context, const struct tlb_flush *flush, bool last_level)
{
    vpn_t stride = (vpn_t)1 << flush->stride_shift;
    vpn_t start = flush->start & -stride;
    vpn_t end = (flush->end + stride - 1) & -stride;
    uint64_t strides = (end - start) >> flush->stride_shift;
    bool by_ranges = setting(context->machine, P_TLBI_RANGE);

    if (above_ceiling(context, flush, by_ranges ? end - start : strides, false) ||
        end - start > MAX_RANGE_PAGES) {
        flush_asid(context, flush->mm);
        if (!kernel_of(context)->version.waits_twice_above_ceiling)
            return;
    } else if (by_ranges) {
        tlbi_by_ranges(context, flush->mm, start, end, last_level);
    } else {
        tlbi_pages(context, flush->mm, start, strides, flush->stride_shift, last_level, false);
    }
    tlbi_sync(context);
}

/* Linux has no such flush of user memory, but a policy may choose this CPU alone. */
static void flush_locally(struct context *context, const struct tlb_flush *flush)
{
    uint64_t strides = stride_count(flush);
    bool whole = flushes_everything(flush) || above_ceiling(context, flush, strides, false);
    struct invalidation what =
        invalidate_pages(mm_asid(flush->mm), flush->start, strides, flush->stride_shift);
    uint64_t instructions = (whole ? 1 : strides) << setting(context->machine, P_KPTI);

    what.walks = WALKS_IN_RANGE;
    mmu_invalidate(context, whole ? invalidate_asid(what.asid) : what);
    count_flush(context, false);
    count_many(context, N_TLBI_LOCAL, (int64_t)instructions);
    spend_many(context, whole ? COST_FLUSH_ALL : COST_BROADCAST_ISSUE, instructions);
    work(context, COST_BROADCAST_BARRIER);
}

static void arm64_flush(struct context *context, const struct tlb_flush *flush)
{
    /* A dead address space's ASID is not reused before a rollover, so its leaves can stay. */
    if (flush->kind == FLUSH_FULLMM && !flush->tables)
        return;
    if (flush->cpus_chosen && !cpumask_any_but(flush->cpus, context->cpu->id)) {
        flush_locally(context, flush);
        return;
    }
    count_flush(context, context->machine->cpu_count > 1);
    if (flushes_everything(flush))
        flush_asid(context, flush->mm);
    else
        flush_range(context, flush, !flush->tables && flush->kind != FLUSH_PMD_RANGE);
}

static void flush_tlb_page_nosync(struct context *context, const struct tlb_flush *flush)
{
    IN_FUNCTION(context, FLUSH_TLB);

    count_flush(context, context->machine->cpu_count > 1);
    tlbi_pages(context, flush->mm, flush->start, 1, 0, true, false);
}

static void arm64_tlbbatch_add_pending(struct context *context, const struct tlb_flush *flush,
                                       struct cpumask *batch_cpus)
{
    flush_tlb_page_nosync(context, flush);
}

static void arm64_tlbbatch_flush(struct context *context, const struct tlb_flush *flush)
{
    tlbi_sync(context);
}

static ps_t arm64_switch_mm(struct context *context, struct mm *previous, struct mm *next)
{
    const struct machine *machine = context->machine;
    bool must_flush = asid_activate(
        context, next, 1U << setting(machine, P_ASID_BITS) >> setting(machine, P_KPTI));

    mmu_load(context, &next->root, next->space, mm_asid(next));
    if (!must_flush)
        return 0;
    count(context, N_TLBI_VMALLE1);
    mmu_invalidate(context, invalidate_asid(ALL_ASIDS));
    return context->costs[COST_FLUSH_ALL];
}

static void arm64_access_flags_set(struct context *context, struct mm *mm, vpn_t page, bool write,
                                   bool changed)
{
    if (write && changed)
        flush_tlb_page(context, CAUSE_ACCESS_FLAGS, mm, page);
}

const struct arch_ops arm64_ops = {
    .swaps_huge_pages = true,
    .prefaults_old = true,
    .switch_mm = arm64_switch_mm,
    .flush = arm64_flush,
    .tlbbatch_add_pending = arm64_tlbbatch_add_pending,
    .tlbbatch_flush = arm64_tlbbatch_flush,
    .access_flags_set = arm64_access_flags_set,
    .flush_young = flush_tlb_page_nosync,
};
