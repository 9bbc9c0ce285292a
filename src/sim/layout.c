#include "sim/layout.h"

/*
 * A region with tables of its own has a slot of two halves, between which mremap moves it. The
 * first three lie where the reference rig has them. An anchor at the start of each gigabyte keeps
 * the tables above them alive, as a real program's other memory does.
 */
#define ANCHOR_ADDRESS (64 * GIB)
#define RIG_SLOT_SIZE (GIB / 4)
#define SLOTS_END (INT64_C(1) << 46)

enum { RIG_SLOTS = 3 };

void regions_reset(struct run *run, struct process *process, struct mm *mm)
{
    name_table_empty(run, process->regions);
    process->rig_slots_used = 0;
    process->next_slot = to_pages(run, ANCHOR_ADDRESS + GIB);
    map_anchor(run->kernel, mm, to_pages(run, ANCHOR_ADDRESS), true);
}

void regions_inherit(struct run *run, struct process *child, const struct process *parent)
{
    GHashTableIter iterator;
    void *entry;

    g_hash_table_iter_init(&iterator, parent->regions);
    while (g_hash_table_iter_next(&iterator, &entry, NULL)) {
        const struct region *region = entry;
        struct region *copy = name_table_get(run, child->regions, region->name, sizeof(*copy));

        *copy = *region;
    }
    child->rig_slots_used = parent->rig_slots_used;
    child->next_slot = parent->next_slot;
}

void assign_slot(struct context *context, struct region *region, vpn_t pages)
{
    const struct run *run = thread_of(context)->run;
    struct process *process = thread_of(context)->process;
    vpn_t table = run->machine->geometry.pmd_pages;
    vpn_t gigabyte = to_pages(run, GIB);

    if (process->rig_slots_used < RIG_SLOTS && pages <= to_pages(run, RIG_SLOT_SIZE / 2)) {
        region->slot = to_pages(run, ANCHOR_ADDRESS + ++process->rig_slots_used * RIG_SLOT_SIZE);
        region->half = to_pages(run, RIG_SLOT_SIZE / 2);
        return;
    }
    /* One empty table between regions keeps them from merging. */
    region->half = (pages + 2 * table - 1) & -table;

    vpn_t used = process->next_slot % gigabyte;

    if (used && used + 2 * region->half > gigabyte)
        process->next_slot += gigabyte - used;
    if (process->next_slot + 2 * table + 2 * region->half > to_pages(run, SLOTS_END))
        trace_fail(context,
                   "no room is left for page tables of this region's own; map less, or add "
                   "`anywhere` to let the kernel place it");
    if (process->next_slot % gigabyte == 0) {
        map_anchor(run->kernel, current(context)->mm, process->next_slot, false);
        process->next_slot += 2 * table;
    }
    region->slot = process->next_slot;
    process->next_slot += 2 * region->half;
}
