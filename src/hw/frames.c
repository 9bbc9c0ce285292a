#include "hw/frames.h"

#include <string.h>

static uint32_t add_block(struct frames *frames)
{
    uint32_t block = frames->block_count++;
    size_t size = (size_t)1 << frames->block_shift;

    if (block == frames->block_capacity) {
        frames->block_capacity += frames->block_capacity / 4 + 4;
        frames->blocks = g_renew(struct frame_block, frames->blocks, frames->block_capacity);
        frames->next_free = g_renew(pfn_t, frames->next_free, size * frames->block_capacity);
        frames->has_data = g_renew(bool, frames->has_data, size * frames->block_capacity);
    }
    frames->blocks[block] = (struct frame_block){0};
    memset(frames->has_data + block * size, 0, size);
    return block;
}

void frames_init(struct frames *frames, int block_shift)
{
    *frames = (struct frames){.block_shift = block_shift};
    add_block(frames);
}

void frames_release(struct frames *frames)
{
    g_free(frames->blocks);
    g_free(frames->next_free);
    g_free(frames->has_data);
}

static void list_partial(struct frames *frames, uint32_t block)
{
    frames->blocks[block].next = frames->first_partial;
    frames->blocks[block].prev = 0;
    frames->blocks[frames->first_partial].prev = block;
    frames->first_partial = block;
}

static void unlist_partial(struct frames *frames, uint32_t block)
{
    const struct frame_block *gone = &frames->blocks[block];

    frames->blocks[gone->next].prev = gone->prev;
    if (gone->prev)
        frames->blocks[gone->prev].next = gone->next;
    else
        frames->first_partial = gone->next;
}

pfn_t frames_alloc_block(struct frames *frames)
{
    uint32_t block = frames->first_empty;

    if (block)
        frames->first_empty = frames->blocks[block].next;
    else
        block = add_block(frames);
    frames->blocks[block].free_count = 0;
    return block << frames->block_shift;
}

void frames_free_block(struct frames *frames, pfn_t first)
{
    uint32_t block = first >> frames->block_shift;

    frames->blocks[block].next = frames->first_empty;
    frames->first_empty = block;
}

G_GNUC_NO_INLINE static void break_up_block(struct frames *frames)
{
    pfn_t first = frames_alloc_block(frames);
    uint32_t block = first >> frames->block_shift;
    uint32_t size = 1U << frames->block_shift;

    for (pfn_t frame = first; frame < first + size; frame++)
        frames->next_free[frame] = frame + 1;
    frames->blocks[block].first_free = first;
    frames->blocks[block].free_count = size;
    list_partial(frames, block);
}

PER_PAGE pfn_t frames_alloc(struct frames *frames)
{
    if (unlikely(!frames->first_partial))
        break_up_block(frames);

    struct frame_block *block = &frames->blocks[frames->first_partial];
    pfn_t frame = block->first_free;

    block->first_free = frames->next_free[frame];
    if (unlikely(--block->free_count == 0))
        unlist_partial(frames, frames->first_partial);
    return frame;
}

PER_PAGE void frames_free(struct frames *frames, pfn_t frame)
{
    uint32_t number = frame >> frames->block_shift;
    struct frame_block *block = &frames->blocks[number];

    frames->next_free[frame] = block->first_free;
    block->first_free = frame;
    if (unlikely(block->free_count++ == 0))
        list_partial(frames, number);
    /* The last partial block stays, or a loop over one page would break up a block each round. */
    if (block->free_count == 1U << frames->block_shift && (block->next || block->prev)) {
        unlist_partial(frames, number);
        frames_free_block(frames, frame);
    }
}
