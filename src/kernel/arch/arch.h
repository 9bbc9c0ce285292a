/* All that the shared kernel model knows of an architecture. Optional operations may be NULL. */
#pragma once

#include "kernel/tlb/tlbflush.h"
#include "kernel/toll.h"

struct arch_ops {
    bool merges_vmas;            /* a gather flushes at its end, not after each VMA */
    bool gathers_by_size;        /* a gather flushes when the page size changes */
    bool batches_remote_only;    /* reclaim defers a flush only if another CPU is in the mask */
    bool swaps_huge_pages;       /* otherwise reclaim splits them */
    bool flushes_huge_zap;       /* clearing a huge PMD flushes at once, beside the gather */
    bool protects_huge_in_place; /* mprotect needs no flush while the PMD is invalid */
    bool flushes_inaccessible;   /* a PROT_NONE entry is flushed like any other */
    bool prefaults_old;          /* with hardware accessed bits, fault-around leaves them clear */

    /* Optional: whether freed tables take a gather's page slots, not a batch of their own. */
    bool (*gathers_tables_as_pages)(const struct machine *machine);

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

    void (*flush)(struct context *context, const struct tlb_flush *flush);

    /* Needed where kernel.batched_unmap may be on. */
    void (*batch_add)(struct context *context, struct unmap_batch *batch, struct mm *mm,
                      vpn_t page);
    void (*batch_flush)(struct context *context, struct unmap_batch *batch);

    /* Optional: whether mprotect's change of an entry needs a flush. Without it, always. */
    bool (*pte_needs_flush)(const struct kernel *kernel, pte_t old, pte_t updated);

    /* Optional: a fault has filled an entry. */
    void (*update_mmu_cache)(struct context *context, vpn_t page);

    /* Optional: a fault has added rights to an entry, or found that it already had them. */
    void (*access_flags_set)(struct context *context, struct mm *mm, vpn_t page, bool write,
                             bool changed);

    /* Optional: reclaim has cleared an accessed bit. */
    void (*young_cleared)(struct context *context, struct mm *mm, vpn_t page);
};

extern const struct arch_ops riscv_ops, arm64_ops, radix_ops, hash_ops, x86_ops;

static inline void count_flush(struct context *context, bool reaches_others)
{
    if (likely(reaches_others)) {
        count(context, N_SHOOTDOWNS);
        add_toll(context, 1, 0);
    } else {
        count(context, N_LOCAL_FLUSHES);
    }
}
