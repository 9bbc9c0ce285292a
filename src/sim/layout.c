#include "sim/layout.h"

#define SLOTS_END (INT64_C(1) << 46)

void regions_reset(struct run *run, struct process *process, struct mm *mm)
{
    name_table_empty(run, process->regions);
    process->slots = (struct slots){0};
    map_anchor(run->kernel, mm, to_pages(run, FIRST_ANCHOR), true);
}

void regions_inherit(struct run *run, struct process *child, const struct process *parent,
                     struct mm *mm)
{
    GHashTableIter iterator;
    void *entry;

    g_hash_table_iter_init(&iterator, parent->regions);
    while (g_hash_table_iter_next(&iterator, &entry, NULL)) {
        const struct region *region = entry;
        struct region *copy = name_table_get(run, child->regions, region->name, sizeof(*copy));

        *copy = *region;
    }
    child->slots = parent->slots;
    /* A child that runs at all faults some of its program in. */
    map_anchor(run->kernel, mm, to_pages(run, FIRST_ANCHOR), true);
}

void assign_slot(struct context *context, struct region *region, vpn_t pages)
{
    const struct run *run = thread_of(context)->run;
    const struct geometry *geometry = &run->machine->geometry;
    struct slot slot =
        slots_take(&thread_of(context)->process->slots, (int64_t)(pages << geometry->page_shift),
                   (int64_t)(geometry->pmd_pages << geometry->page_shift));

    if (slot.start + 2 * slot.half > SLOTS_END)
        trace_fail(context,
                   "no room is left for page tables of this region's own; map fewer, or add "
                   "`anywhere` to an mmap to let the kernel place it");
    if (slot.anchor)
        map_anchor(run->kernel, current(context)->mm, to_pages(run, slot.anchor), false);
    region->slot = to_pages(run, slot.start);
    region->half = to_pages(run, slot.half);
}
