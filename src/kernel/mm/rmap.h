/*
 * The reverse map. Where Linux searches the VMAs that might map a folio, each folio here lists the
 * places that do, each with the number of its entries; a huge PMD is one entry. That number changes
 * under the lock of the entries' table. Whoever walks the places holds the folio's lock,
 * and that of rmap_lock.h.
 */
#pragma once

#include "kernel/mm/lru.h"
#include "kernel/mm/pgtable.h"

/* Where the folio's first page lies, given one entry that maps it. */
static inline vpn_t folio_address(const struct folio *folio, vpn_t page, pte_t pte)
{
    return page - (pte_pfn(pte) - folio->pfn);
}

/* `address` is that of the folio's first page. The caller sees to the folio's references. */
void folio_add_rmap(struct kernel *kernel, struct folio *folio, struct mm *mm, vpn_t address,
                    int entries);
void folio_remove_rmap(struct kernel *kernel, struct folio *folio, struct mm *mm, vpn_t address,
                       int entries);

/* A run of entries, of which `pte` is the first, has moved. One that maps no folio is ignored. */
void rmap_move(struct kernel *kernel, pte_t pte, int entries, struct mm *mm, vpn_t from, vpn_t to);

/*
 * A place that this walk has not visited since it last gained entries, which it then has; or NULL.
 */
const struct rmap *rmap_next_unvisited(struct folio *folio, uint64_t walk);

/* Whether that page of the folio has an entry at this place. It takes no lock. */
bool rmap_maps_page(const struct kernel *kernel, const struct folio *folio,
                    const struct rmap *place, vpn_t index);

/* Whether a large folio seems to be another process's too, as far as this Linux can tell. */
bool folio_maybe_mapped_shared(const struct kernel *kernel, const struct folio *folio);

/* Whether some page of a mapped folio has no entry. */
bool folio_test_partially_mapped(const struct kernel *kernel, const struct folio *folio);

/* rmap_walk.c */

/*
 * Replaces each mapping by a swap entry or by nothing. It stops at a reused lazy-free page, and
 * reclaim stops at an mlocked one, for which it returns false.
 */
bool try_to_unmap(struct context *context, struct folio *folio, enum flush_cause cause);

/* Turns each mapping into a migration entry, on which faults wait for the folio's lock. */
void try_to_migrate(struct context *context, struct folio *folio, enum flush_cause cause,
                    bool may_defer);

/*
 * Points the migration entries of `folio` at `target`: itself, its copy, or NULL for zeros
 * where they are not mlocked.
 */
void remove_migration_ptes(struct context *context, struct folio *folio, struct folio *target);

struct references {
    int places;        /* at which an accessed bit was set */
    bool is_code;      /* one of those executes a file */
    bool is_contended; /* the lock of the reverse map was busy, so nothing is known */
};

/* Clears the accessed bits, as the LRU does that. */
struct references folio_referenced(struct context *context, struct folio *folio,
                                   const struct scan_control *sc);

/* Makes each mapping clean and read-only, before writeback. */
void folio_mkclean(struct context *context, struct folio *folio);
