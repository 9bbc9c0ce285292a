/*
 * On the host, a trace's regions lie in three zones of addresses that the C library does not reach,
 * so a stray access in a trace can never hit the runner's own memory.
 */
#include <sys/mman.h>

#include "native/host.h"
#include "native/host_run.h"

enum { ZONE_SLOTS, ZONE_PACKED, ZONE_FIXED, ZONE_COUNT };

struct zones {
    int64_t packed;    /* bytes from the top of that zone that have been handed out */
    GHashTable *spare; /* for each size, a stack of extents to use again */
};

/*
 * The kernel fills a gap from one end, so the middle of a huge one stays free. It cannot be kept
 * reserved, because neighbours change which page tables munmap frees.
 */
static void find_free_span(struct space *space)
{
    g_autofree char *maps = host_read_file("/proc/self/maps");
    uint64_t below = 0, widest = 0, gap = 0;

    for (char *line = maps; line && *line; line = strchr(line, '\n'), line += line != NULL) {
        uint64_t start = g_ascii_strtoull(line, &line, 16);

        if (start <= INT64_MAX && start - below > widest) {
            gap = below;
            widest = start - below;
        }
        below = g_ascii_strtoull(line + 1, NULL, 16);
    }
    space->room = INT64_C(1) << (g_bit_storage(widest / 8) - 1);
    space->start = (char *)((gap / space->room + 3) * space->room);
}

void zones_init(struct worker *worker)
{
    struct native_process *process = worker->process;
    struct zones *zones = process->platform = g_new0(struct zones, 1);

    zones->spare = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    process->space.map_flags = MAP_NORESERVE;
    find_free_span(&process->space);
    worker_begin_program(worker);
}

void zones_empty(struct worker *worker)
{
    const struct space *space = &worker->process->space;
    struct zones *zones = worker->process->platform;

    munmap(space->start, ZONE_COUNT * space->room);
    zones->packed = 0;
    g_hash_table_remove_all(zones->spare);
    worker_begin_program(worker);
}

static GPtrArray *spare_extents(struct zones *zones, int64_t size)
{
    GPtrArray *stack = g_hash_table_lookup(zones->spare, GSIZE_TO_POINTER(size));

    if (!stack) {
        stack = g_ptr_array_new();
        g_hash_table_insert(zones->spare, GSIZE_TO_POINTER(size), stack);
    }
    return stack;
}

static _Noreturn void fail_for_room(const struct worker *worker, int64_t line)
{
    board_cannot(worker->board, line, "regions that take so many addresses");
}

/* The kernel's own placement goes downward, with no gaps. */
static char *take_extent(struct worker *worker, int64_t size, int64_t line)
{
    const struct space *space = &worker->process->space;
    struct zones *zones = worker->process->platform;
    GPtrArray *spare = spare_extents(zones, size);

    if (spare->len > 0)
        return g_ptr_array_remove_index(spare, spare->len - 1);
    zones->packed += size;
    if (zones->packed > space->room)
        fail_for_room(worker, line);
    return space->start + (ZONE_PACKED + 1) * space->room - zones->packed;
}

/* What stands for a trace's fixed address is aligned as that is. */
static char *fixed_address(const struct worker *worker, const struct action *action, int64_t size)
{
    const struct space *space = &worker->process->space;
    int64_t offset = (int64_t)(action->address % space->room);

    if (offset + size > space->room)
        fail_for_room(worker, action->line);
    return space->start + ZONE_FIXED * space->room + offset;
}

/* The runner's addresses are its own, so a hint means nothing here. */
char *platform_place(struct worker *worker, const struct action *action,
                     struct native_region *region, int64_t size)
{
    struct native_process *process = worker->process;
    char *base = region->base;

    if (action->kind == ACTION_MREMAP) {
        bool in_extent = !region->in_slot && base == region->extent;

        if (size <=
            (in_extent ? region->extent_size : region->pages * worker->board->system.page_size))
            return base;
        /* One that grew may grow again. */
        size *= 2;
    } else if (action->placement == PLACE_AT) {
        return fixed_address(worker, action, size);
    }
    sem_take(&process->lock);
    /* A region that moves keeps its old addresses, which it leaves only if the call succeeds. */
    if (region->extent && action->kind == ACTION_MMAP)
        g_ptr_array_add(spare_extents(process->platform, region->extent_size), region->extent);
    region->extent = take_extent(worker, size, action->line);
    region->extent_size = size;
    sem_post(&process->lock);
    return region->extent;
}
