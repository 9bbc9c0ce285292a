/*
 * The funnel that every flush goes through on its way to the architecture. When a flush returns,
 * no CPU can use the translations that it named, unless a user's policy has decided otherwise.
 */
#pragma once

#include "kernel/mm/mm.h"

enum flush_kind {
    FLUSH_PAGE,      /* flush_tlb_page() */
    FLUSH_RANGE,     /* flush_tlb_range() */
    FLUSH_PMD_RANGE, /* flush_pmd_tlb_range() */
    FLUSH_GATHERED,  /* tlb_flush() of a range */
    FLUSH_FULLMM,    /* tlb_flush() at exit, or of a gather that overlapped another */
    FLUSH_MM,        /* flush_tlb_mm() */
};

struct tlb_flush {
    enum flush_kind kind;
    struct mm *mm;
    vpn_t start, end;
    int stride_shift;           /* the smallest level that changed */
    bool huge_entries;          /* of a gather that keeps to one page size */
    bool tables;                /* page tables were freed or moved */
    uint64_t entries;           /* how many changed, for an MMU that invalidates them one by one */
    const struct cpumask *cpus; /* the mm's own mask, unless a policy has chosen */
    bool can_defer;             /* a gather holds all that the stale entries can reach */
    enum { EXTENT_BY_CEILING, EXTENT_RANGED, EXTENT_FULL } extent;
};

/* `cpus` is filled in here. */
void flush_tlb(struct context *context, struct tlb_flush flush);

/* Tells the observer, if there is one. */
void report_flush(struct context *context, const struct tlb_flush *flush, enum flush_fate fate);

static inline void flush_tlb_page(struct context *context, struct mm *mm, vpn_t page)
{
    flush_tlb(context, (struct tlb_flush){FLUSH_PAGE, mm, page, page + 1, .entries = 1});
}

static inline void flush_tlb_range(struct context *context, struct mm *mm, vpn_t start, vpn_t end)
{
    flush_tlb(context, (struct tlb_flush){FLUSH_RANGE, mm, start, end, .tables = true,
                                          .entries = end - start});
}

/* Of the huge page that starts at `start`. */
static inline void flush_pmd_tlb_range(struct context *context, struct mm *mm, vpn_t start)
{
    const struct geometry *geometry = &context->machine->geometry;

    flush_tlb(context, (struct tlb_flush){FLUSH_PMD_RANGE, mm, start, start + geometry->pmd_pages,
                                          geometry->pmd_shift, true, .entries = 1});
}

static inline void flush_tlb_mm(struct context *context, struct mm *mm, uint64_t entries)
{
    flush_tlb(context, (struct tlb_flush){FLUSH_MM, mm, .entries = entries});
}

static inline bool flushes_everything(const struct tlb_flush *flush)
{
    return flush->kind == FLUSH_MM || flush->kind == FLUSH_FULLMM || flush->extent == EXTENT_FULL;
}

/* The strides that cover a flush's range. */
static inline uint64_t stride_count(const struct tlb_flush *flush)
{
    return (flush->end - flush->start + ((vpn_t)1 << flush->stride_shift) - 1) >>
           flush->stride_shift;
}

/* Whether so many entries are too many to flush one by one. */
bool above_ceiling(struct context *context, const struct tlb_flush *flush, uint64_t entries,
                   bool local);

/* Batched unmap, after mm/rmap.c. A folio is not freed or written while its flush is put off. */

bool should_defer_flush(struct context *context, const struct mm *mm);
void set_tlb_ubc_flush_pending(struct context *context, struct mm *mm, vpn_t page, pte_t old);

/* `reason` is counted if there was anything to flush. */
void try_to_unmap_flush(struct context *context, enum counter reason);
void try_to_unmap_flush_dirty(struct context *context);

void pay_batched_flush(struct context *context, struct mm *mm);

/* An empty PTE may hide a flush that reclaim still owes. Call it under the table's lock. */
static inline void flush_tlb_batched_pending(struct context *context, struct mm *mm)
{
    if (mm->unmaps_deferred != mm->unmaps_flushed)
        pay_batched_flush(context, mm);
}

/* From here until it is called with OMIT_NONE, kernel.omit_flush may drop this task's flushes. */
static inline void omit_flushes_of(struct context *context, int64_t operation)
{
    current(context)->omits_flushes = setting(context->machine, P_OMIT_FLUSH) == operation &&
                                      consult(context->machine, P_OMIT_FLUSH) != OMIT_NONE;
}
