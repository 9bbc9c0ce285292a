/*
 * The slots of the swap device, after mm/swapfile.c. A folio gets an aligned run of them, one for
 * each page. A slot lives while an entry names it or a folio caches it. Slot 0 is none.
 */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/mm.h"

struct swap_slot {
    struct folio *folio;
    struct shadow shadow;
    uint32_t entries;
    uint16_t readers; /* faults that are bringing it in, and keep it from being reused */
    bool has_data;
    bool on_device; /* a folio of zeros may be only noted */
};

enum { CLUSTER_SLOTS = 512 };

/* It serves folios of one order. Where pages land in it decides which can be read back as one. */
struct swap_cluster {
    struct list
        link; /* among the empty ones, or those in which a slot was freed since their scan */
    uint32_t first;
    int used, order;
    struct swap_slot slots[CLUSTER_SLOTS];
};

struct swap_device {
    struct swap_cluster **clusters;
    uint32_t cluster_count;
    struct list empty, nonfull[ORDER_COUNT];
    uint32_t next[ORDER_COUNT]; /* where the last scan of each order stopped, or 0 */
    struct swap_ra_state ra;    /* of shared memory */
};

void swapon(struct kernel *kernel);
void swapoff(struct kernel *kernel);

static inline struct swap_cluster *swap_cluster(const struct kernel *kernel, uint32_t slot)
{
    return kernel->swap->clusters[slot / CLUSTER_SLOTS];
}

/* Those of one run lie together, and a slot stays where it is. */
static inline struct swap_slot *swap_slot(const struct kernel *kernel, uint32_t slot)
{
    return &swap_cluster(kernel, slot)->slots[slot % CLUSTER_SLOTS];
}

/* Returns the first of a run. The caller must put them to use at once. */
uint32_t swap_alloc(struct kernel *kernel, int order);

/* Frees a slot that has just lost a user, if that was its last. */
void swap_release_if_unused(struct kernel *kernel, uint32_t slot);
