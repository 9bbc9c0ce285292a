/* arm64, after arch/arm64/include/asm/tlbflush.h. Linux broadcasts, and ignores the mask. */
#include "hw/mmu.h"
#include "kernel/arch/arch.h"
#include "kernel/arch/asid.h"
#include "kernel/mm/pgtable.h"

enum { MAX_RANGE_SCALE = 3, MAX_RANGE_UNITS = 32, MAX_RANGE_PAGES = 1 << 21, LPA2_BASE_SHIFT = 16 };

/* A TLBI by address, in its two forms. */
struct tlbi_op {
    enum counter page, range;
    enum walk_scope walks;
    bool broadcast;
};

static const struct tlbi_op vae1is = {N_TLBI_VAE1IS, N_TLBI_RVAE1IS, WALKS_IN_RANGE, true};
static const struct tlbi_op vale1is = {N_TLBI_VALE1IS, N_TLBI_RVALE1IS, WALKS_KEPT, true};
static const struct tlbi_op vale1 = {N_TLBI_VALE1, N_TLBI_RVALE1, WALKS_KEPT, false};
static const struct tlbi_op vae1 = {N_TLBI_LOCAL, N_TLBI_LOCAL, WALKS_IN_RANGE, false};

static const char *arm64_transport_needs(const struct machine *machine, enum mmusim_transport via)
{
    if (via == MMUSIM_VIA_MULTICAST && !setting(machine, P_TLBI_DOMAIN_CPUS))
        return "machine.tlbi_domain_cpus";
    return via == MMUSIM_VIA_FIRMWARE ? NEEDS_FIRMWARE : NULL;
}

static PER_PAGE void broadcast_tlbi(struct context *context, const struct tlb_flush *flush,
                                    uint64_t instructions, struct invalidation what)
{
    struct machine *machine = context->machine;

    if (unlikely(flush->transport == MMUSIM_VIA_MULTICAST)) {
        struct domain domain = smallest_domain(context->cpu, machine, flush->cpus);

        if (domain.end - domain.first < machine->cpu_count) {
            count_many(context, N_TLBI_TO_DOMAIN, (int64_t)instructions);
            multicast_invalidation(context, what, instructions, domain);
            return;
        }
    }
    broadcast_invalidation(context, what, instructions);
}

/* With KPTI each TLBI is repeated for the user half of the ASID pair. */
static PER_PAGE void tlbi(struct context *context, const struct tlb_flush *flush,
                          enum counter operation, bool broadcast, uint64_t instructions,
                          struct invalidation what)
{
    instructions <<= setting(context->machine, P_KPTI) != 0;
    count_many(context, operation, (int64_t)instructions);
    /* A hypervisor has local TLBIs broadcast, because it may move a virtual CPU. */
    if (broadcast || setting(context->machine, P_GUEST)) {
        broadcast_tlbi(context, flush, instructions, what);
    } else {
        mmu_invalidate(context, what);
        work_many(context, what.whole ? COST_FLUSH_ALL : COST_BROADCAST_ISSUE, instructions);
    }
}

static void dsb_nsh(struct context *context)
{
    count(context, N_DSB_NSH);
    if (setting(context->machine, P_GUEST))
        mmu_await_broadcasts(context);
    else
        work(context, COST_BROADCAST_BARRIER);
}

static void dsb_ish(struct context *context)
{
    count(context, N_DSB_ISH);
    mmu_await_broadcasts(context);
}

static void tlbi_sync(struct context *context, const struct tlb_flush *flush)
{
    dsb_ish(context);
    if (setting(context->machine, P_REPEAT_TLBI)) {
        count(context, N_TLBI_VALE1IS);
        broadcast_tlbi(context, flush, 1, invalidate_pages(0, 0, 1, 0));
        dsb_ish(context);
    }
}

static void flush_asid(struct context *context, const struct tlb_flush *flush)
{
    tlbi(context, flush, N_TLBI_ASIDE1IS, true, 1, invalidate_asid(mm_asid(flush->mm)));
    tlbi_sync(context, flush);
}

static void tlbi_pages(struct context *context, const struct tlbi_op *op,
                       const struct tlb_flush *flush, vpn_t first, uint64_t strides,
                       int stride_shift, bool as_range)
{
    struct invalidation what = invalidate_pages(mm_asid(flush->mm), first, strides, stride_shift);

    what.walks = op->walks;
    tlbi(context, flush, as_range ? op->range : op->page, op->broadcast, as_range ? 1 : strides,
         what);
}

/*
 * With range TLBIs: one at each scale, of up to 32 units of 2^(5 * scale + 1) pages; then the rest.
 */
static void flush_tlb_range_op(struct context *context, const struct tlbi_op *op,
                               const struct tlb_flush *flush, vpn_t start, vpn_t end,
                               int stride_shift)
{
    const struct kernel *kernel = kernel_of(context);
    bool has_ranges = end - start > 1 && setting(kernel->machine, P_TLBI_RANGE);

    /* With LPA2 a range cannot name a base between multiples of 64 KiB. */
    if (has_ranges && behaves(kernel, USES_LPA2) && consult(kernel->machine, P_LPA2)) {
        vpn_t alignment = (vpn_t)1 << (LPA2_BASE_SHIFT - kernel->geometry.page_shift);
        vpn_t unaligned = MIN(-start % alignment, end - start);

        if (unaligned)
            tlbi_pages(context, op, flush, start, unaligned, 0, false);
        start += unaligned;
    }
    for (int scale = MAX_RANGE_SCALE; has_ranges && scale >= 0; scale--) {
        int unit_shift = 5 * scale + 1;
        uint64_t pages = MIN((end - start) >> unit_shift, MAX_RANGE_UNITS) << unit_shift;

        if (pages)
            tlbi_pages(context, op, flush, start, pages, 0, true);
        start += pages;
    }
    if (start < end)
        tlbi_pages(context, op, flush, start, (end - start) >> stride_shift, stride_shift, false);
}

/* Issues nothing and returns false if the whole ASID is the cheaper flush. */
static bool flush_unless_long(struct context *context, const struct tlb_flush *flush,
                              const struct tlbi_op *op)
{
    vpn_t stride = (vpn_t)1 << flush->stride_shift;
    vpn_t start = flush->start & -stride;
    vpn_t end = (flush->end + stride - 1) & -stride;
    uint64_t entries =
        (end - start) >> (setting(context->machine, P_TLBI_RANGE) ? 0 : flush->stride_shift);

    if (above_ceiling(context, flush, entries, false) || end - start > MAX_RANGE_PAGES)
        return false;
    flush_tlb_range_op(context, op, flush, start, end, flush->stride_shift);
    return true;
}

static void arm64_flush_tlb_range(struct context *context, const struct tlb_flush *flush,
                                  const struct tlbi_op *op)
{
    if (!flush_unless_long(context, flush, op)) {
        flush_asid(context, flush);
        if (!behaves(kernel_of(context), WAITS_TWICE_ABOVE_CEILING))
            return;
    }
    tlbi_sync(context, flush);
}

static void arm64_flush_local(struct context *context, const struct tlb_flush *flush)
{
    count_flush(context, false);
    flush_tlb_range_op(context, &vale1, flush, flush->start, flush->end, flush->stride_shift);
    dsb_nsh(context);
}

/* Linux flushes no address space CPU by CPU, but kernel.local_tlbi or a policy may. */
static void flush_here(struct context *context, const void *argument)
{
    const struct tlb_flush *flush = argument;

    if (flushes_everything(flush) || !flush_unless_long(context, flush, &vae1))
        tlbi(context, flush, N_TLBI_LOCAL, false, 1,
             invalidate_asid(flush->mm ? mm_asid(flush->mm) : ALL_ASIDS));
    dsb_nsh(context);
}

static bool is_kept_local(const struct context *context, const struct tlb_flush *flush)
{
    return (consult(context->machine, P_LOCAL_TLBI) || flush->cpus_chosen) &&
           flush->transport <= MMUSIM_VIA_LOCAL && !cpumask_any_but(flush->cpus, context->cpu->id);
}

static void arm64_flush(struct context *context, const struct tlb_flush *flush)
{
    /* A dead address space's ASID is not reused before a rollover, so its leaves can stay. */
    if (flush->kind == FLUSH_FULLMM && !flush->tables &&
        !(flush->unshared_tables && behaves(kernel_of(context), EXIT_FLUSHES_UNSHARED)))
        return;
    if (unlikely(flush->transport == MMUSIM_VIA_IPI)) {
        flush_on_each_cpu(context, flush, flush_here);
        return;
    }
    if (is_kept_local(context, flush)) {
        count_flush(context, false);
        flush_here(context, flush);
        return;
    }
    count_flush(context, context->machine->cpu_count > 1);
    if (flushes_everything(flush))
        flush_asid(context, flush);
    else
        arm64_flush_tlb_range(
            context, flush,
            flush->tables || flush->unshared_tables || flush->kind == FLUSH_PMD_RANGE ? &vae1is
                                                                                      : &vale1is);
}

static void flush_tlb_range_nosync(struct context *context, const struct tlb_flush *flush)
{
    IN_FUNCTION(context, FLUSH_TLB);
    bool local = is_kept_local(context, flush);

    if (unlikely(flush->transport == MMUSIM_VIA_IPI)) {
        flush_on_each_cpu(context, flush, flush_here);
        return;
    }
    count_flush(context, !local && context->machine->cpu_count > 1);
    if (local)
        flush_tlb_range_op(context, &vale1, flush, flush->start, flush->end, 0);
    else if (flush->end - flush->start > 1 &&
             above_ceiling(context, flush, flush->end - flush->start, false))
        flush_asid(context, flush);
    else
        flush_tlb_range_op(context, &vale1is, flush, flush->start, flush->end, 0);
}

static void arm64_tlbbatch_add_pending(struct context *context, const struct tlb_flush *flush,
                                       struct cpumask *batch_cpus)
{
    if (unlikely(flush->transport == MMUSIM_VIA_IPI))
        cpumask_add(batch_cpus, flush->cpus);
    else
        flush_tlb_range_nosync(context, flush);
}

static void arm64_tlbbatch_flush(struct context *context, const struct tlb_flush *flush)
{
    if (unlikely(flush->cpus->weight))
        flush_on_each_cpu(context, flush, flush_here);
    if (likely(flush->transport != MMUSIM_VIA_IPI))
        tlbi_sync(context, flush);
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
    return cost_of(context, COST_FLUSH_ALL, 1);
}

/* An entry that only lacked its accessed bit cannot have been cached. */
static void arm64_access_flags_set(struct context *context, const struct access_update *update)
{
    struct tlb_flush flush = {update->entries > 1 ? FLUSH_RANGE : FLUSH_PAGE,
                              CAUSE_ACCESS_FLAGS,
                              update->mm,
                              update->page,
                              update->page + update->entries,
                              .entries = update->entries,
                              .change = update->change};

    if (!update->write)
        return;
    if (consult(context->machine, P_LOCAL_UPGRADE_FLUSH)) {
        flush.kind = FLUSH_LOCAL;
        flush.stride_shift = update->huge ? context->machine->geometry.pmd_shift : 0;
        /* A spurious fault needs only one page of a block named. */
        flush.end = flush.start + ((update->changed ? update->entries : 1) << flush.stride_shift);
    } else if (!update->changed) {
        return;
    }
    flush_tlb(context, &flush);
}

/* The write bit is one of the hardware's, whether or not the entry is dirty. */
static bool arm64_pte_needs_flush(const struct kernel *kernel, pte_t old, pte_t updated)
{
    return !consult(kernel->machine, P_SKIP_UNCHANGED_PTES) ||
           (old & PTE_VALID && (old ^ updated) & (PTE_VALID | PTE_WRITE | PTE_EXEC | PTE_PKEY));
}

/* The hardware carries the maintenance of each line to the other CPUs. */
static void arm64_flush_icache(struct context *context, const struct mm *mm, uint64_t pages)
{
    work_many(context, COST_ICACHE_FLUSH, pages << (context->machine->geometry.page_shift - 12));
}

const struct arch_ops arm64_ops = {
    .batches_in_flight = true,
    .broadcasts_when_alone = true,
    .swaps_large_folios = true,
    .prefaults_old = true,
    .shares_pmd_tables = true,
    .transport_needs = arm64_transport_needs,
    .switch_mm = arm64_switch_mm,
    .flush = arm64_flush,
    .flush_local = arm64_flush_local,
    .pte_needs_flush = arm64_pte_needs_flush,
    .tlbbatch_add_pending = arm64_tlbbatch_add_pending,
    .tlbbatch_flush = arm64_tlbbatch_flush,
    .access_flags_set = arm64_access_flags_set,
    .flush_icache = arm64_flush_icache,
    .has_exec_folios = true,
    .flush_young = flush_tlb_range_nosync,
};
