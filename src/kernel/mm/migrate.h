/* Page migration, after mm/migrate.c. A page is copied only once no TLB can store to it. */
#pragma once

#include "kernel/mm/folio.h"

/* Moves isolated folios to a node, and returns how many pages did move. It needs no mmap_lock. */
int64_t migrate_pages(struct context *context, int node, struct folio_queue *folios);
