#include "kernel/mm/swapfile.h"

void swapon(struct kernel *kernel)
{
    struct swap_device *swap = kernel->swap =
        arena_new(&kernel->machine->arena, struct swap_device, 1);

    list_init(&swap->empty);
    for (int order = 0; order < ORDER_COUNT; order++)
        list_init(&swap->nonfull[order]);
}

void swapoff(struct kernel *kernel)
{
    g_free(kernel->swap->clusters);
}

static bool is_unused(const struct swap_slot *slot)
{
    return !slot->entries && !slot->folio && !slot->readers;
}

/* Takes the first free run from `slot` to the end of its cluster. Returns 0 if there is none. */
static PER_PAGE uint32_t alloc_swap_scan_cluster(struct kernel *kernel, uint32_t slot)
{
    struct swap_cluster *cluster = swap_cluster(kernel, slot);
    uint32_t size = 1U << cluster->order, end = cluster->first + CLUSTER_SLOTS;

    list_remove(&cluster->link);
    for (; slot < end; slot += size) {
        const struct swap_slot *run = &cluster->slots[slot - cluster->first];
        uint32_t unused = 0;

        while (unused < size && is_unused(&run[unused]))
            unused++;
        if (unused == size) {
            cluster->used += (int)size;
            kernel->swap->next[cluster->order] = slot + size < end ? slot + size : 0;
            return slot;
        }
    }
    return 0;
}

/* The device has no end. Its first slot is its header. */
static void add_cluster(struct kernel *kernel)
{
    struct swap_device *swap = kernel->swap;

    check_room_for_pages(kernel->machine, 0);

    struct swap_cluster *cluster = arena_new(&kernel->machine->arena, struct swap_cluster, 1);

    cluster->first = swap->cluster_count * CLUSTER_SLOTS;
    cluster->used = (int)(cluster->slots[0].entries = cluster->first == 0);
    list_add_before(cluster->used ? &swap->nonfull[0] : &swap->empty, &cluster->link);
    swap->clusters =
        g_renew(struct swap_cluster *, swap->clusters, 1U << g_bit_storage(swap->cluster_count));
    swap->clusters[swap->cluster_count++] = cluster;
}

uint32_t swap_alloc(struct kernel *kernel, int order)
{
    struct swap_device *swap = kernel->swap;
    uint32_t next = swap->next[order], slot = 0;

    if (next && swap_cluster(kernel, next)->used && swap_cluster(kernel, next)->order == order)
        slot = alloc_swap_scan_cluster(kernel, next);
    while (!slot) {
        const struct list *list =
            list_empty(&swap->nonfull[order]) ? &swap->empty : &swap->nonfull[order];

        if (list_empty(list)) {
            add_cluster(kernel);
            continue;
        }

        struct swap_cluster *cluster = container_of(list->next, struct swap_cluster, link);

        cluster->order = order;
        slot = alloc_swap_scan_cluster(kernel, cluster->first);
    }
    return slot;
}

PER_PAGE void swap_release_if_unused(struct kernel *kernel, uint32_t slot)
{
    struct swap_cluster *cluster = swap_cluster(kernel, slot);

    if (!is_unused(swap_slot(kernel, slot)))
        return;
    if (--cluster->used == 0) {
        list_remove(&cluster->link);
        list_add_before(&kernel->swap->empty, &cluster->link);
    } else if (list_empty(&cluster->link)) {
        list_add_before(&kernel->swap->nonfull[cluster->order], &cluster->link);
    }
}
