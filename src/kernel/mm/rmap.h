/*
 * The reverse map. Where Linux searches the VMAs that might map a page, each page here lists the
 * entries that do. A record comes and goes under the lock of its entry's table, and a huge mapping
 * has one, on the folio's first page. Whoever walks the records holds the folio's lock.
 */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/pgtable.h"

static inline int page_mapcount(const struct page *page)
{
    return page->rmap_count;
}

/* The caller sees to the folio's reference. */
void rmap_add(struct kernel *kernel, struct page *page, struct mm *mm, vpn_t address);
void rmap_remove(struct kernel *kernel, struct page *page, const struct mm *mm, vpn_t address);

/* An entry has moved; one that maps no folio is ignored. */
void rmap_move(struct kernel *kernel, pte_t pte, struct mm *mm, vpn_t from, vpn_t to);

/* A mapping that this walk has not visited, which it then has; or NULL. */
const struct rmap *rmap_next_unvisited(struct page *page, uint64_t walk);

/* rmap_walk.c */

/* Replaces each mapping by a swap entry or by nothing. It stops at a reused lazy-free page. */
void try_to_unmap(struct context *context, struct page *folio, enum flush_cause cause);

/* Turns each mapping into a migration entry, on which faults wait for the folio's lock. */
void try_to_migrate(struct context *context, struct page *folio, enum flush_cause cause,
                    bool may_defer);

/* Points the migration entries of `page` at `target`: itself, its copy, or NULL for zeros. */
void remove_migration_ptes(struct context *context, struct page *page, struct page *target);

/* Clears the accessed bits, and returns how many mappings had one. */
int folio_referenced(struct context *context, struct page *folio);

/* Makes each mapping clean and read-only, before writeback. */
void folio_mkclean(struct context *context, struct page *folio);
