#include "engine/fiber.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COLOURS = 61, PREFETCHED_LINES = 8 };

#ifdef WITH_ASAN
#include <sanitizer/asan_interface.h>

enum { STACK_SIZE = 256 << 10 };
#else
/* The most threads that a trace may have then fit in 1 GiB of address space. */
enum { STACK_SIZE = 48 << 10 };

#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#define GUARD_SIZE ((size_t)getpagesize())

/* A search makes many short runs, and mapping their stacks anew would take half of its time. */
enum { MOST_SPARE_STACKS = 512 };

static void unmap_stack(void *mapping)
{
    munmap(mapping, GUARD_SIZE + STACK_SIZE);
}

/* Those of this host thread. */
static GPtrArray *spare_stacks(void)
{
    static GPrivate spares = G_PRIVATE_INIT((GDestroyNotify)g_ptr_array_unref);

    if (!g_private_get(&spares))
        g_private_set(&spares, g_ptr_array_new_with_free_func(unmap_stack));
    return g_private_get(&spares);
}

static char *map_stack(void)
{
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    if (mprotect(mapping + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) != 0) {
        unmap_stack(mapping);
        return NULL;
    }
    return mapping;
}

bool fiber_init(struct fiber *fiber, void (*entry)(void *), void *argument, unsigned colour)
{
    GPtrArray *spares = spare_stacks();
    char *mapping = spares->len ? g_ptr_array_steal_index(spares, spares->len - 1) : map_stack();

    if (!mapping)
        return false;
    *fiber = (struct fiber){
        .entry = entry,
        .argument = argument,
        .stack = mapping + GUARD_SIZE,
        .stack_size = STACK_SIZE - colour % COLOURS * CACHE_LINE,
    };
    fiber_prepare(fiber);
    return true;
}

void fiber_release(struct fiber *fiber)
{
    ASAN_UNPOISON_MEMORY_REGION(fiber->stack, STACK_SIZE);
    if (spare_stacks()->len < MOST_SPARE_STACKS)
        g_ptr_array_add(spare_stacks(), fiber->stack - GUARD_SIZE);
    else
        unmap_stack(fiber->stack - GUARD_SIZE);
}

__attribute__((no_sanitize_address)) void fiber_prefetch(const struct fiber *fiber)
{
    /* A load, because each stack has a page of its own and a prefetch may not fill the TLB. */
    (void)*(const volatile char *)fiber->frame;
    for (int line = 1; line < PREFETCHED_LINES; line++)
        __builtin_prefetch(fiber->frame + line * CACHE_LINE);
}
