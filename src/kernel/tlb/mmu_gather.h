/*
 * The gather, after mm/mmu_gather.c. It collects the range that a call changed and the pages and
 * tables that it unlinked. Its rule: none of them is freed before the range is flushed.
 */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/pgtable.h"

struct gathered {
    struct folio *folio; /* with `references` of its mappings; or NULL for a table */
    struct page_table *table;
    vpn_t address;
    int references;
    bool delays_rmap;
};

struct mmu_gather {
    struct context *context;
    struct mm *mm;
    enum flush_cause cause;
    vpn_t start, end;
    uint64_t entries;
    unsigned cleared_levels;
    struct pte_change change;
    bool fullmm, freed_tables, unshared_tables;
    bool urgent;  /* holding pages does not make its range safe, so no policy may defer the flush */
    bool vma_pfn; /* it has covered a device mapping */
    enum { NO_SIZE_YET, BASE_PAGES, HUGE_PAGES } page_size;

    size_t held, first_delayed;
    bool delays_rmap;
    /* Linux keeps them in a chain of batches, and must flush when the chain is full. */
    int batch, batch_used, tables_batched;
};

/* A task has one gather open at a time. */
struct mmu_gather tlb_gather_mmu(struct context *context, struct mm *mm, enum flush_cause cause);
void tlb_finish_mmu(struct mmu_gather *tlb);

/* Notes that the entries at `level` over these pages have changed. */
static inline void tlb_flush_range(struct mmu_gather *tlb, enum table_level level, vpn_t start,
                                   vpn_t pages, struct pte_change change)
{
    tlb->change = tlb->cleared_levels ? both_changes(tlb->change, change) : change;
    tlb->start = MIN(tlb->start, start);
    tlb->end = MAX(tlb->end, start + pages);
    tlb->entries += level == LEVEL_PTE ? pages : 1;
    tlb->cleared_levels |= 1U << level;
}

/* Takes over the references of unmapped pages. True means that it is full and must be flushed. */
bool tlb_remove_pages(struct mmu_gather *tlb, struct gathered pages);

/* Takes up the slots of pages that the model does not have. */
void tlb_skip_pages(struct mmu_gather *tlb, int pages);

/* Takes a table that was unlinked from an entry at `level`. */
void tlb_remove_table(struct mmu_gather *tlb, struct page_table *table, enum table_level level,
                      vpn_t address);

/* Forgets what has changed, because it is flushed by other means. */
void tlb_discard_range(struct mmu_gather *tlb);

void tlb_change_page_size(struct mmu_gather *tlb, bool huge);
void tlb_end_vma(struct mmu_gather *tlb, unsigned vm_flags);

/* The VMAs that it has covered are about to be unlinked from their files. */
void tlb_free_vmas(struct mmu_gather *tlb);
void tlb_flush_mmu_tlbonly(struct mmu_gather *tlb);

/* Removes the reverse mappings that had to outlive the flush. */
void tlb_flush_rmaps(struct mmu_gather *tlb);

void free_gathered(struct context *context, const struct mm *mm, const struct gathered *held,
                   size_t count);

/* Flushes, then frees. */
void tlb_flush_mmu(struct mmu_gather *tlb);
