/*
 * Visits the folios that a range maps, one page table at a time, for the calls that act on whole
 * folios. A large folio that the range covers only in part is split first, or else passed over.
 */
#pragma once

#include "kernel/tlb/mmu_gather.h"

struct folio_walk {
    struct mmu_gather *tlb;
    bool splits_all;    /* it takes no large folio, even a whole one */
    bool takes_shared;  /* also folios that have other mappings */
    bool drops_swapped; /* swap entries are emptied */

    /* Under the table's lock, with a run of PTEs or with one huge PMD. */
    void (*visit)(struct folio_walk *walk, struct folio *folio, struct pte_ref first,
                  vpn_t entries);

    /* Optional: after each table, without its lock. */
    void (*table_done)(struct folio_walk *walk);

    struct folio_queue isolated;
    int64_t isolated_count;
    bool passed_over; /* a folio was left as it was */
};

void walk_folios(struct folio_walk *walk, vpn_t start, vpn_t end);

/* Clears accessed or dirty bits of what `visit` was given, and notes the flush that this needs. */
void folio_walk_clear(struct folio_walk *walk, struct pte_ref first, vpn_t entries, pte_t bits);
