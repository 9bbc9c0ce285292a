/* All that the shared kernel model knows of an architecture. Optional operations may be NULL. */
#pragma once

#include "kernel/interference.h"
#include "kernel/sched/smp.h"
#include "kernel/tlb/tlbflush.h"

/* A fault has added rights to so many entries, or found that they already had them. */
struct access_update {
    struct mm *mm;
    vpn_t page, entries;
    bool huge, write, changed;
    struct pte_change change;
};

struct arch_ops {
    bool merges_vmas;            /* a gather flushes at its end, not after each VMA */
    bool gathers_by_size;        /* a gather flushes when the page size changes */
    bool batches_remote_only;    /* reclaim defers a flush only if another CPU is in the mask */
    bool batches_in_flight;      /* a batch is broadcast as it grows; only the wait is put off */
    bool broadcasts_when_alone;  /* Linux broadcasts even if no other CPU is in the mask */
    bool swaps_large_folios;     /* otherwise reclaim splits them */
    bool flushes_huge_zap;       /* clearing a huge PMD flushes at once, beside the gather */
    bool ages_huge_in_place;     /* clearing a huge PMD's accessed bit needs no flush */
    bool protects_huge_in_place; /* mprotect needs no flush while the PMD is invalid */
    bool flushes_inaccessible;   /* a PROT_NONE entry is flushed like any other */
    bool prefaults_old;          /* with hardware accessed bits, fault-around leaves them clear */
    bool shares_pmd_tables;      /* between the hugetlb mappings of different processes */
    bool has_exec_folios;        /* a program is read in folios that can share a TLB entry */
    pte_t modify_makes_young;    /* a new protection with one of these bits sets the accessed bit */

    /* Optional: whether each flush interrupts the kernel, and so waits for lockless walkers. */
    bool (*flushes_by_ipi)(const struct machine *machine);

    /* Optional: whether the IPI that wakes an idle CPU is relayed by firmware. */
    bool (*wakes_by_firmware)(const struct machine *machine);

    /* The keys that would give the machine one of a policy's transports, or NULL if it has that. */
    const char *(*transport_needs)(const struct machine *machine, enum mmusim_transport via);

    /* Optional: returns the architecture's own state. */
    void *(*boot)(struct machine *machine);

    /* Optional. */
    void (*init_context)(struct kernel *kernel, struct mm *mm);
    void (*destroy_context)(struct kernel *kernel, struct mm *mm);

    /*
     * Loads `next`, whose mask already has this CPU; `previous` may be NULL. The optional
     * leave_lazy is for a lazy CPU that returns to the address space that it kept. Both let no
     * other CPU run, and return the time that they took.
     */
    ps_t (*switch_mm)(struct context *context, struct mm *previous, struct mm *next);
    ps_t (*leave_lazy)(struct context *context, struct mm *mm);

    /* Optional: a lazy CPU goes to init_mm, before an idle state that empties its TLB. */
    void (*leave_mm)(struct context *context, struct mm *loaded);

    void (*flush)(struct context *context, const struct tlb_flush *flush);

    /* Needed where kernel.local_upgrade_flush may be on. */
    void (*flush_local)(struct context *context, const struct tlb_flush *flush);

    /* Needed where kernel.batched_unmap may be on. */
    void (*tlbbatch_add_pending)(struct context *context, const struct tlb_flush *flush,
                                 struct cpumask *batch_cpus);
    void (*tlbbatch_flush)(struct context *context, const struct tlb_flush *flush);

    /* Optional: reclaim has cleared accessed bits. */
    void (*flush_young)(struct context *context, const struct tlb_flush *flush);

    /* Optional: whether mprotect's change of an entry needs a flush. Without it, always. */
    bool (*pte_needs_flush)(const struct kernel *kernel, pte_t old, pte_t updated);

    /* Optional: a fault has filled so many entries. */
    void (*update_mmu_cache_range)(struct context *context, const struct mm *mm, vpn_t page,
                                   vpn_t count);

    /* Optional: a folio of so many pages has become executable for the first time. */
    void (*flush_icache)(struct context *context, const struct mm *mm, uint64_t pages);

    /* Optional: the rest of ptep_set_access_flags(), or flush_tlb_fix_spurious_fault(). */
    void (*access_flags_set)(struct context *context, const struct access_update *update);
};

#define NEEDS_FIRMWARE "machine.arch=riscv"
#define NEEDS_MULTICAST "machine.tlbi_domain_cpus on arm64, or machine.rar on x86"

extern const struct arch_ops riscv_ops, arm64_ops, radix_ops, hash_ops, x86_ops;

static inline void count_flush(struct context *context, bool reaches_others)
{
    count(context, reaches_others ? N_SHOOTDOWNS : N_LOCAL_FLUSHES);
    add_interference(context, (struct interference){.shootdowns = reaches_others, .flushes = 1});
}

/* For an architecture that has no flush IPI of its own: each of the flush's CPUs runs `function`.
 */
static inline void flush_on_each_cpu(struct context *context, const struct tlb_flush *flush,
                                     void (*function)(struct context *context, const void *flush))
{
    count_flush(context, smp_call_function_many(
                             context, flush->cpus,
                             &(struct smp_call){function, NULL, flush, N_IPI_FLUSH, true}));
}
