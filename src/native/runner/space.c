#include "native/runner/space.h"

#include <sys/mman.h>

#include "util/heap.h"

static char *map_anchor(const struct space *space, struct board *board, int64_t address, int rights)
{
    char *anchor = mmap(space->start + (address - FIRST_ANCHOR), board->system.page_size, rights,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

    return anchor == MAP_FAILED ? NULL : anchor;
}

void space_begin(struct space *space, struct board *board)
{
    const volatile char *anchor = map_anchor(space, board, FIRST_ANCHOR, PROT_READ);

    if (!anchor)
        board_fail_call(board, 0, "mmap");
    /* The page of zeros needs tables, but fork does not copy them. */
    (void)*anchor;
    space_forget_regions(space);
    space->slots = (struct slots){0};
}

struct native_region *space_region(struct space *space, struct name name)
{
    struct named *_Atomic *place = named_place(&space->regions, name);

    if (!*place)
        *place =
            heap_copy(&(struct native_region){.named.name = name}, sizeof(struct native_region));
    return (struct native_region *)*place;
}

void space_assign_slot(struct space *space, struct board *board, struct native_region *region,
                       int64_t size, int64_t line)
{
    int64_t page_size = board->system.page_size;
    struct slot slot =
        slots_take(&space->slots, size, page_size / (int64_t)sizeof(uint64_t) * page_size);

    if (slot.start - FIRST_ANCHOR + 2 * slot.half > space->room)
        board_cannot(board, line, "regions that take so many addresses");
    /* If the trace has mapped something there, that will do as well. */
    if (slot.anchor)
        map_anchor(space, board, slot.anchor, PROT_NONE);
    region->slot = space->start + (slot.start - FIRST_ANCHOR);
    region->half = slot.half;
}

static struct named *copy_regions(const struct named *root)
{
    struct named *copy = root ? heap_copy(root, sizeof(struct native_region)) : NULL;

    for (int i = 0; copy && i < NAMED_CHILDREN; i++)
        copy->children[i] = copy_regions(root->children[i]);
    return copy;
}

struct space space_copy(const struct space *space)
{
    struct space copy = *space;

    copy.regions = copy_regions(space->regions);
    return copy;
}

static void free_regions(struct named *root)
{
    for (int i = 0; root && i < NAMED_CHILDREN; i++)
        free_regions(root->children[i]);
    heap_free(root);
}

void space_forget_regions(struct space *space)
{
    free_regions(atomic_exchange(&space->regions, NULL));
}
