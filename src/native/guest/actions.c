/* The runner's platform for single actions. A guest has its kernel to itself, and every right. */
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "native/guest/guest.h"

/* A child does not inherit the vDSO. */
int64_t platform_clock_ns(void)
{
    struct timespec now;

    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * (SECOND / NS) + now.tv_nsec;
}

const struct action *platform_next_action(struct worker *worker, ps_t now)
{
    struct cursor *cursor = worker->cursor;

    heap_catch_up();

    const struct action *action = cursor_step(cursor, now);

    if (cursor->evaluator.failure)
        platform_fail(worker->board, true, cursor->next->action.line, cursor->evaluator.failure);
    return action;
}

char *platform_place(struct worker *worker, const struct action *action,
                     struct native_region *region, int64_t size)
{
    return action->placement == PLACE_AT ? (char *)action->address : NULL;
}

/* The node that has the fewest of the pages. */
static int emptiest_node(const int *nodes, int64_t pages)
{
    int64_t counts[MAX_GUEST_CPUS + 1] = {0};
    int emptiest = 0;

    for (int64_t page = 0; page < pages; page++)
        if (nodes[page] >= 0)
            counts[nodes[page]]++;
    for (int node = 1; node < THE_RUN->nodes; node++)
        if (counts[node] <= counts[emptiest])
            emptiest = node;
    return emptiest;
}

/* A page only moves to another node, and each change of the target starts a new batch. */
bool platform_migrate(struct worker *worker, const struct action *action, char *start)
{
    int64_t pages = action->pages, page_size = worker->board->system.page_size;

    /* move_pages itself skips what is not mapped. */
    if (msync(start, pages * page_size, MS_ASYNC) != 0)
        return false;

    char **addresses = heap_alloc(pages * (sizeof *addresses + 2 * sizeof(int)));
    int *nodes = (int *)(addresses + pages), *targets = nodes + pages;

    for (int64_t page = 0; page < pages; page++)
        addresses[page] = start + page * page_size;

    bool moved = syscall(SYS_move_pages, 0, pages, addresses, NULL, nodes, 0) >= 0;
    int target = emptiest_node(nodes, pages);

    for (int64_t page = 0; page < pages; page++)
        targets[page] = action->sets_node ? (int)action->count
                                          : (target + (nodes[page] == target)) % THE_RUN->nodes;
    moved = moved &&
            syscall(SYS_move_pages, 0, pages, addresses, targets, nodes, MPOL_MF_MOVE_ALL) >= 0;
    heap_free(addresses);
    return moved;
}
