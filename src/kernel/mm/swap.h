/*
 * Swap slots and the swap cache. A slot lives while an entry names it or a page caches it.
 * Slot 0 is none.
 */
#pragma once

#include "kernel/mm/folio.h"

struct swap_slot {
    struct page *page;
    uint32_t entries; /* for a free slot, the next free one */
    uint16_t readers; /* faults that are bringing it in, and keep it from being reused */
    bool has_data;
    bool on_device; /* 6.12 only notes a folio of zeros */
};

/* Gives each page of a locked folio a slot that no entry names yet, and marks the folio dirty. */
void add_to_swap(struct kernel *kernel, struct page *folio);

static inline void swap_duplicate(struct kernel *kernel, uint32_t slot)
{
    kernel->swap_slots[slot].entries++;
}

/* An entry that named the slot is gone. */
void swap_free(struct kernel *kernel, uint32_t slot);

/* The same, and drops the cached folio if nothing needs it now. It lets no other CPU run. */
void free_swap_and_cache(struct context *context, uint32_t slot);

/* These take the cache's reference away, so the caller needs one of its own. */
void delete_from_swap_cache(struct kernel *kernel, struct page *folio);

/* Leaves the swap cache if no entry names the folio's slots; it is then dirty again. */
bool folio_free_swap(struct context *context, struct page *folio);

/* The same, for a folio that the caller has not locked and is about to put. */
static inline void free_swap_cache(struct context *context, struct page *folio)
{
    if ((folio->flags & (PG_SWAPCACHE | PG_LOCKED)) == PG_SWAPCACHE && !folio->mapcount)
        folio_free_swap(context, folio);
}

/* Writes a locked folio of the swap cache. On a disk it is then under writeback. */
void swap_writepage(struct context *context, struct page *folio);

struct swapped_in {
    struct page *page; /* NULL once no entry names the slot */
    bool was_read;
};

/* The slot's page, read if need be, its folio locked and held. */
struct swapped_in swapin_page(struct context *context, uint32_t number);
