/*
 * Physical frames, in blocks the size of a huge page. A block whose frames all come back can be a
 * huge page again, so a long run needs no more frames than its peak.
 */
#pragma once

#include "hw/page_table.h"

struct frames {
    int block_shift;
    uint32_t block_count, block_capacity;
    struct frame_block {
        pfn_t first_free;
        uint32_t free_count;
        uint32_t next, prev; /* among the partly used blocks; `next` also chains the empty ones */
    } * blocks;
    uint32_t first_partial, first_empty;
    pfn_t *next_free;
    bool *has_data; /* ever stored to: Linux treats pages of zeros differently */
};

/* Block 0 is never handed out. It is the huge zero page, and its first frame the zero page. */
enum { ZERO_FRAME = 0 };

void frames_init(struct frames *frames, int block_shift);
void frames_release(struct frames *frames);
pfn_t frames_alloc(struct frames *frames);
pfn_t frames_alloc_block(struct frames *frames);
void frames_free(struct frames *frames, pfn_t frame);
void frames_free_block(struct frames *frames, pfn_t first);
