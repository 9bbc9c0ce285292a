/* Reclaim, after mm/vmscan.c. A folio is written or freed only after its deferred flush. */
#pragma once

#include "kernel/mm/folio.h"

/*
 * Tries to free a list of isolated folios, and puts the rest back. MADV_PAGEOUT ignores that they
 * were used lately. Returns the pages that it freed.
 */
int64_t shrink_folio_list(struct context *context, struct folio_queue *folios,
                          bool ignore_references);

/* pressure.c */

/* Bounds resident memory, in pages; 0 lifts the bound. */
void set_memory_limit(struct context *context, int64_t pages);

bool is_at_memory_limit(const struct kernel *kernel);

/* Whether one more page fits, or reclaim has something to work on. */
bool may_get_page(const struct kernel *kernel);

/* Reclaims until one more page fits. For a large folio it does not reclaim, and may return false.
 */
bool make_room(struct context *context, int order);
