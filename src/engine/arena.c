#include "engine/arena.h"

#include <stdint.h>
#include <sys/mman.h>

/* Large enough that the C library maps it, so pages that stay unused cost nothing. */
enum { BLOCK_SIZE = 1 << 20, ALIGNMENT = 16 };

/* A large run misses in the host's own TLB at every event, unless its memory is in huge pages. */
enum { LARGE_RUN = 4 << 20, LARGE_BLOCK_SIZE = 16 << 20, HUGE_PAGE = 2 << 20 };

void arena_init(struct arena *arena)
{
    *arena = (struct arena){.blocks = g_ptr_array_new_with_free_func(g_free)};
}

void arena_release(struct arena *arena)
{
    g_ptr_array_unref(arena->blocks);
}

static void *new_block(struct arena *arena, size_t size)
{
    void *block = g_malloc0(size);

    g_ptr_array_add(arena->blocks, block);
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    arena->bytes += size;
    if (size > BLOCK_SIZE / 4)
        return new_block(arena, size);
    if (size > arena->left) {
        arena->left = arena->bytes < LARGE_RUN ? BLOCK_SIZE : LARGE_BLOCK_SIZE;
        arena->next = new_block(arena, arena->left);
        if (arena->left == LARGE_BLOCK_SIZE)
            madvise(arena->next + -(uintptr_t)arena->next % HUGE_PAGE, LARGE_BLOCK_SIZE - HUGE_PAGE,
                    MADV_HUGEPAGE);
    }
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}
