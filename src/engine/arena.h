/*
 * Memory that lives as long as a run. A run can end inside any fiber, with no unwinding, so what
 * the model allocates belongs to the arena and not to a stack frame.
 */
#pragma once

#include <glib.h>

struct arena {
    GPtrArray *blocks;
    char *next;
    size_t left;
    size_t bytes; /* handed out, and what its owner counts against the same budget */
};

void arena_init(struct arena *arena);
void arena_release(struct arena *arena);

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size);

#define arena_new(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))

/*
 * Objects of one type. A fresh one is zeroed, and a returned one keeps its contents and its type:
 * like RCU in the kernel, that lets code that waited for an object's lock look at it again.
 */
struct slab {
    struct slab_link {
        struct slab_link *next;
    } * spare;
};

static inline void *slab_get(struct slab *slab, struct arena *arena, size_t size)
{
    struct slab_link *link = slab->spare;

    if (link)
        slab->spare = link->next;
    else
        link = arena_alloc(arena, sizeof(*link) + size);
    return link + 1;
}

static inline void slab_put(struct slab *slab, void *object)
{
    struct slab_link *link = (struct slab_link *)object - 1;

    link->next = slab->spare;
    slab->spare = link;
}
