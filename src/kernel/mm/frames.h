/*
 * Physical frames, in blocks the size of a huge page. A block gives out folios of one order. When
 * all its frames have come back it can serve any order, so a long run needs no more frames than its
 * peak. None of this lets another CPU run.
 */
#pragma once

#include "kernel/mm/folio.h"

/* What the host needs for each frame, beside its folio's description. */
enum { FRAME_BYTES = sizeof(struct folio *) + 2 * sizeof(bool) };

void frames_init(struct kernel *kernel);
void frames_release(struct kernel *kernel);

/* Only `pfn` and `order` of the description are set. */
struct folio *frames_alloc(struct kernel *kernel, int order);
void frames_free(struct kernel *kernel, struct folio *folio);

/* Shrinks a large folio to its first page, and gives each other page a zeroed description. */
void frames_split(struct kernel *kernel, struct folio *folio);
