#include "kernel/mm/frames.h"

#include <string.h>

struct frame_block {
    struct page *freed; /* the last to come back; they are taken again before any fresh one */
    pfn_t first, fresh;
    uint32_t used;
    struct frame_block *next, *prev; /* among the partly used; `next` also chains the empty ones */
};

static void add_descriptions(struct kernel *kernel)
{
    struct machine *machine = kernel->machine;
    struct frames *frames = &kernel->frames;
    uint32_t count = frames->described / PAGE_BLOCK;

    if (count == frames->capacity) {
        size_t most = (size_t)(frames->capacity = count + count / 4 + 4) * PAGE_BLOCK;

        frames->descriptions = g_renew(struct page *, frames->descriptions, frames->capacity);
        frames->blocks =
            g_renew(struct frame_block *, frames->blocks, most >> kernel->geometry.pmd_shift);
        machine->frame_has_data = g_renew(bool, machine->frame_has_data, most);
    }
    frames->descriptions[count] = arena_new(&machine->arena, struct page, PAGE_BLOCK);
    memset(machine->frame_has_data + (size_t)count * PAGE_BLOCK, 0, PAGE_BLOCK);
    checker_cover_frames(&machine->checker, (count + 1) * PAGE_BLOCK);
}

/* No further than needed, for a short run spends most of its time on fresh host memory. */
static void describe_below(struct kernel *kernel, pfn_t end)
{
    for (struct frames *frames = &kernel->frames; frames->described < end; frames->described++) {
        if (frames->described % PAGE_BLOCK == 0) {
            check_room_for_pages(kernel->machine, 0);
            add_descriptions(kernel);
        }
        pfn_to_page(kernel, frames->described)->pfn = frames->described;
    }
}

void frames_init(struct kernel *kernel)
{
    /* The zero pages are never mapped as folios, so their descriptions stay blank. */
    add_descriptions(kernel);
    kernel->frames.described = kernel->frames.end = (pfn_t)kernel->geometry.pmd_pages;
}

void frames_release(struct kernel *kernel)
{
    for (pfn_t block = 1; block < kernel->frames.end >> kernel->geometry.pmd_shift; block++)
        g_free(kernel->frames.blocks[block]);
    g_free(kernel->frames.descriptions);
    g_free(kernel->frames.blocks);
}

static struct frame_block *take_empty_block(struct kernel *kernel)
{
    struct frames *frames = &kernel->frames;
    struct frame_block *block = frames->empty;

    if (block) {
        frames->empty = block->next;
        return block;
    }
    describe_below(kernel, frames->end + 1);
    block = g_new0(struct frame_block, 1);
    block->first = frames->end;
    frames->blocks[block->first >> kernel->geometry.pmd_shift] = block;
    frames->end += (pfn_t)kernel->geometry.pmd_pages;
    return block;
}

static struct frame_block *block_of(const struct kernel *kernel, const struct page *page)
{
    return kernel->frames.blocks[page->pfn >> kernel->geometry.pmd_shift];
}

struct page *frames_alloc_block(struct kernel *kernel)
{
    struct frame_block *block = take_empty_block(kernel);
    pfn_t first = block->first, size = (pfn_t)kernel->geometry.pmd_pages;

    /* After a split its frames come back one by one. */
    *block = (struct frame_block){.first = first, .fresh = first + size, .used = size};
    describe_below(kernel, first + size);
    return pfn_to_page(kernel, first);
}

void frames_free_block(struct kernel *kernel, const struct page *first)
{
    struct frame_block *block = block_of(kernel, first);

    block->next = kernel->frames.empty;
    kernel->frames.empty = block;
}

static void list_partial(struct frames *frames, struct frame_block *block)
{
    block->next = frames->partial;
    block->prev = NULL;
    if (block->next)
        block->next->prev = block;
    frames->partial = block;
}

static void unlist_partial(struct frames *frames, const struct frame_block *block)
{
    if (block->next)
        block->next->prev = block->prev;
    *(block->prev ? &block->prev->next : &frames->partial) = block->next;
}

static struct page *count_taken(struct kernel *kernel, struct frame_block *block, struct page *page)
{
    if (++block->used == kernel->geometry.pmd_pages)
        unlist_partial(&kernel->frames, block);
    return page;
}

static struct page *take_fresh_frame(struct kernel *kernel)
{
    struct frame_block *block = kernel->frames.partial;

    if (!block) {
        block = take_empty_block(kernel);
        *block = (struct frame_block){.first = block->first, .fresh = block->first};
        list_partial(&kernel->frames, block);
    }
    describe_below(kernel, block->fresh + 1);
    return count_taken(kernel, block, pfn_to_page(kernel, block->fresh++));
}

struct page *frames_alloc(struct kernel *kernel)
{
    struct frame_block *block = kernel->frames.partial;

    if (!block || !block->freed)
        return take_fresh_frame(kernel);

    struct page *page = block->freed;

    block->freed = page->next_queued;
    return count_taken(kernel, block, page);
}

void frames_free(struct kernel *kernel, struct page *page)
{
    struct frame_block *block = block_of(kernel, page);

    page->next_queued = block->freed;
    block->freed = page;
    if (block->used-- == kernel->geometry.pmd_pages)
        list_partial(&kernel->frames, block);
    /* The last partial block stays, or a loop over one page would break up a block each round. */
    if (!block->used && (block->next || block->prev)) {
        unlist_partial(&kernel->frames, block);
        frames_free_block(kernel, page);
    }
}
