/* The swap cache, and reading and writing its folios. */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/swapfile.h"

/* Gives a locked folio slots that no entry names yet, and marks it dirty. */
void add_to_swap(struct kernel *kernel, struct folio *folio);

static inline void swap_duplicate(struct kernel *kernel, uint32_t slot)
{
    swap_slot(kernel, slot)->entries++;
}

/* An entry that named the slot is gone. */
void swap_free(struct kernel *kernel, uint32_t slot);

/* The same, and drops the cached folio if nothing needs it now. It lets no other CPU run. */
void free_swap_and_cache(struct context *context, uint32_t slot);

/* These take the cache's reference away, so the caller needs one of its own. */
void delete_from_swap_cache(struct kernel *kernel, struct folio *folio);

/* Leaves the swap cache if no entry names the folio's slots; it is then dirty again. */
bool folio_free_swap(struct context *context, struct folio *folio);

/* The same, for a folio that the caller has not locked and is about to put. */
static inline void free_swap_cache(struct context *context, struct folio *folio)
{
    if ((folio->flags & (PG_SWAPCACHE | PG_LOCKED)) == PG_SWAPCACHE && !folio->mapcount)
        folio_free_swap(context, folio);
}

/* Writes a locked folio of the swap cache. On a disk it is then under writeback. */
void swap_writepage(struct context *context, struct folio *folio);

struct swapped_in {
    struct folio *folio; /* NULL once no entry names the slot */
    bool was_read;
};

/*
 * The folio that has the slot's page, locked and held. If none has, it reads one, of the highest of
 * `orders` whose whole run is on swap and nowhere else, or of one page.
 */
struct swapped_in swapin_folio(struct context *context, uint32_t slot, unsigned orders);
