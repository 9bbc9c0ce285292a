#include "sim/rehearsal.h"

#include "kernel/mm/huge_memory.h"
#include "sim/layout.h"
#include "workload/scout.h"

/* A scout that has found no growth in so many actions is in a steady loop. */
enum { PATIENCE = 4096 };

/* Sums of so many, over all threads, still fit an integer. */
#define MOST_STEPS (INT64_C(1) << 46)

enum contents { UNMAPPED, PRIVATE, HUGE, SHARED, OF_FILE };

/* A region as a scout sees it. One that it has mapped itself lies above all real addresses. */
struct foreseen_region {
    struct name name;
    vpn_t start, pages;
    int mapped_by; /* a thread's number */
    enum contents contents : 8;
    bool shares_tables;
};

enum { FORESEEN_REGION_BYTES = sizeof(struct foreseen_region) + TABLE_ENTRY_OVERHEAD };

void rehearsal_init(struct rehearsal *rehearsal, struct run *run, unsigned counted)
{
    *rehearsal = (struct rehearsal){.run = run,
                                    .counted = counted,
                                    .regions = name_table_new(),
                                    .next_address = to_pages(run, USER_ADDRESS_LIMIT)};
    footprint_init(&rehearsal->footprint, run->machine->geometry);
}

void rehearsal_finish(struct rehearsal *rehearsal)
{
    footprint_clear(&rehearsal->footprint);
    g_clear_pointer(&rehearsal->regions, g_hash_table_unref);
}

/* What the footprint may take for itself: with the regions, no more than the run has left. */
static uint64_t room(const struct rehearsal *rehearsal)
{
    const struct machine *machine = rehearsal->run->machine;
    uint64_t used = machine->arena.bytes +
                    (uint64_t)g_hash_table_size(rehearsal->regions) * FORESEEN_REGION_BYTES;

    return machine->host_bytes - MIN(used, machine->host_bytes);
}

bool may_release(const struct action *action)
{
    switch (action->kind) {
    case ACTION_MMAP:
        return action->placement == PLACE_AT || action->placement == PLACE_WITHIN;
    case ACTION_TOUCH:
    case ACTION_MPROTECT:
    case ACTION_MIGRATE:
    case ACTION_WRITEBACK:
    case ACTION_BATCH_BEGIN:
    case ACTION_PIN:
    case ACTION_SPAWN:
    case ACTION_FORK_EXIT:
    case ACTION_COMPUTE:
    case ACTION_SLEEP:
    case ACTION_JOIN:
    case ACTION_BARRIER:
    case ACTION_POST:
    case ACTION_WAIT:
    case ACTION_OP:
    case ACTION_MEASURE_BEGIN:
    case ACTION_MEASURE_END:
        return false;
    default:
        return true;
    }
}

static bool may_be_passed_over(const struct action *action)
{
    return !may_release(action) && action->kind != ACTION_MMAP;
}

static enum contents contents_of(const struct machine *machine, bool of_file, unsigned vm_flags)
{
    if (of_file)
        return OF_FILE;
    if (vm_flags & VM_SHARED)
        return SHARED;
    return thp_enabled(machine, vm_flags) ? HUGE : PRIVATE;
}

static struct foreseen_region *find_foreseen(const struct rehearsal *rehearsal, struct name name)
{
    return g_hash_table_size(rehearsal->regions) ? g_hash_table_lookup(rehearsal->regions, &name)
                                                 : NULL;
}

/* What a name means then depends on the order in which the threads run. */
static bool mapped_by_another(const struct rehearsal *rehearsal,
                              const struct foreseen_region *region)
{
    return region && region->mapped_by != rehearsal->thread->task->context.thread;
}

/* The process's region as it is now. It has no pages if there is none. */
static struct foreseen_region present_region(struct thread *thread, const struct action *action)
{
    const struct region *region = find_named_region(thread, action->name);

    if (!region)
        return (struct foreseen_region){0};

    const struct vma *vma = vma_lookup(thread->task->mm, region->start + (vpn_t)action->first);
    bool of_file = vma && vma->mapping && vma->mapping->kind != MAPPING_SHMEM;

    return (struct foreseen_region){
        region->name, region->start, region->pages,
        .contents = vma ? contents_of(thread->run->machine, of_file, vma->flags) : UNMAPPED};
}

static bool foresee_mmap(struct rehearsal *rehearsal, const struct action *action)
{
    const struct machine *machine = rehearsal->run->machine;
    struct foreseen_region *region = find_foreseen(rehearsal, action->name);
    bool shares_tables = action->placement != PLACE_OWN_TABLES;
    vpn_t alignment = shares_tables ? 1 : machine->geometry.pmd_pages;

    if (mapped_by_another(rehearsal, region))
        return false;
    if (!region) {
        region = g_new(struct foreseen_region, 1);
        region->name = action->name;
        g_hash_table_add(rehearsal->regions, region);
        if (!find_named_region(rehearsal->thread, action->name))
            rehearsal->name_bytes += NAME_BYTES;
    }
    *region = (struct foreseen_region){
        action->name,
        .start = (rehearsal->next_address + alignment - 1) & -alignment,
        .pages = (vpn_t)action->pages,
        .mapped_by = rehearsal->thread->task->context.thread,
        .contents =
            contents_of(machine, action->backing != BACKING_ANONYMOUS,
                        (action->shared ? VM_SHARED : 0) | (action->huge ? VM_HUGEPAGE : 0)),
        .shares_tables = shares_tables,
    };
    rehearsal->next_address = (region->start + region->pages + alignment - 1) & -alignment;
    return true;
}

static unsigned holdings_of_touch(const struct rehearsal *rehearsal, const struct action *action,
                                  const struct foreseen_region *region)
{
    unsigned holdings = 0;

    if (action->may_fail || region->contents == UNMAPPED)
        return 0;
    if (region->contents != HUGE)
        holdings = region->shares_tables ? HOLDS_ENTRY : HOLDS_TABLE;
    /* A file's pages may be those of another region too. */
    if (region->contents == SHARED ||
        (region->contents != OF_FILE && action->access == ACCESS_WRITE))
        holdings |= rehearsal->run->kernel->resident.limit ? HOLDS_SLOT : HOLDS_SLOT | HOLDS_FRAME;
    return holdings & rehearsal->counted;
}

/* False if what follows the action is in doubt. */
static bool foresee_on_range(struct rehearsal *rehearsal, const struct action *action)
{
    const struct foreseen_region *foreseen = find_foreseen(rehearsal, action->name);
    struct foreseen_region region =
        foreseen ? *foreseen : present_region(rehearsal->thread, action);

    if (mapped_by_another(rehearsal, foreseen))
        return false;
    if ((vpn_t)(action->first + action->pages) > region.pages)
        return action->may_fail;

    vpn_t start = region.start + (vpn_t)action->first, end = start + (vpn_t)action->pages;

    if (action->kind == ACTION_TOUCH) {
        footprint_add(&rehearsal->footprint, start, end,
                      holdings_of_touch(rehearsal, action, &region),
                      rehearsal->run->machine->host_bytes, room(rehearsal));
        rehearsal->steps += action->pages;
        return true;
    }
    footprint_remove(&rehearsal->footprint, start, end,
                     action->kind == ACTION_MUNMAP    ? HOLDS_ALL
                     : action->kind == ACTION_PAGEOUT ? HOLDS_FRAME
                                                      : HOLDS_FRAME | HOLDS_SLOT);
    return true;
}

static bool foresee(struct rehearsal *rehearsal, const struct action *action)
{
    switch (action->kind) {
    case ACTION_MMAP:
        return !may_release(action) && rehearsal->counted == HOLDS_ALL &&
               foresee_mmap(rehearsal, action);
    case ACTION_TOUCH:
    case ACTION_MUNMAP:
    case ACTION_DONTNEED:
    case ACTION_FREE:
    case ACTION_PAGEOUT:
        return foresee_on_range(rehearsal, action);
    default:
        return !may_release(action) || action->kind == ACTION_BATCH_END;
    }
}

/* Returns whether the threads hold more than ever before. */
static bool note_need(struct rehearsal *rehearsal, const struct action *action)
{
    uint64_t bytes = rehearsal->footprint.bytes + rehearsal->name_bytes;
    uint64_t slot_bytes = rehearsal->footprint.slot_bytes;

    /* The budget checks the swap slots when their array grows, and does not count them after. */
    if (MAX(bytes, slot_bytes) > rehearsal->peak) {
        rehearsal->peak = MAX(bytes, slot_bytes);
        rehearsal->line_of_peak = action->line;
    }
    if (bytes + slot_bytes <= rehearsal->most_held)
        return false;
    rehearsal->most_held = bytes + slot_bytes;
    return true;
}

static bool goes_on(const struct rehearsal *rehearsal)
{
    return rehearsal->peak <= rehearsal->run->machine->host_bytes &&
           rehearsal->footprint.own_bytes < room(rehearsal);
}

void rehearse(struct rehearsal *rehearsal, struct thread *thread, bool past_releases)
{
    if (!thread->cursor || !thread->task || !thread->task->mm || thread->task->must_stop)
        return;

    struct scout *scout = scout_new(thread->cursor, may_be_passed_over);
    struct action rest_of_touch = thread->touch ? *thread->touch : (struct action){0};
    const struct action *action = thread->touch ? &rest_of_touch : scout_next(scout, false);

    rehearsal->thread = thread;
    rest_of_touch.first += rest_of_touch.pages - (int64_t)thread->pages_to_touch;
    rest_of_touch.pages = (int64_t)thread->pages_to_touch;
    for (int idle = 0; action && idle < PATIENCE && goes_on(rehearsal);
         action = scout_next(scout, idle == 0)) {
        if ((!past_releases && may_release(action)) || !foresee(rehearsal, action))
            break;
        idle = note_need(rehearsal, action) ? 0 : idle + 1;
        rehearsal->steps = MIN(rehearsal->steps + 1, MOST_STEPS);
    }
    scout_free(scout);
}
