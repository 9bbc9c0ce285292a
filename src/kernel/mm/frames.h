/*
 * Physical frames, in blocks the size of a huge page. A block whose frames all come back can be a
 * huge page again, so a long run needs no more frames than its peak. None of this lets another CPU
 * run.
 */
#pragma once

#include "kernel/mm/folio.h"

void frames_init(struct kernel *kernel);
void frames_release(struct kernel *kernel);

/* These give a frame's description, or that of a block's first: as it was freed, or else zeroed. */
struct page *frames_alloc(struct kernel *kernel);
struct page *frames_alloc_block(struct kernel *kernel);

void frames_free(struct kernel *kernel, struct page *page);
void frames_free_block(struct kernel *kernel, const struct page *first);
