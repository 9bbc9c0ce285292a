/*
 * Refuses a run early if it is sure to outgrow the host's memory. Scouts run ahead of the threads,
 * without the kernel, and add up the least that their actions will take. Whatever is in doubt is
 * left out, so no run that fits is refused, and the budget still catches the others when they get
 * there.
 */
#include "kernel/huge_memory.h"
#include "sim/footprint.h"
#include "sim/layout.h"
#include "workload/scout.h"

/* A scout that has found no new peak in so many actions is in a steady loop. */
enum { PATIENCE = 4096 };

/* A region as a scout sees it. One that it has mapped itself lies above all real addresses. */
struct foreseen_region {
    struct name name;
    vpn_t start, pages;
    enum { UNMAPPED, PRIVATE, HUGE, SHARED, OF_FILE } contents;
    bool shares_tables;
};

struct forecast {
    struct context *context;
    struct run *run;
    unsigned counted; /* of enum holding */
    struct footprint footprint;
    GHashTable *regions;
    uint64_t name_bytes; /* of the regions that the process does not have yet */
    vpn_t next_address;
    uint64_t peak;
    int64_t line_of_peak, actions;
};

/* Whether all that was touched before the action is still held after it. */
static bool keeps_memory(const struct action *action)
{
    switch (action->kind) {
    case ACTION_MMAP:
        return action->placement != PLACE_AT && action->placement != PLACE_WITHIN;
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
    case ACTION_POST:
    case ACTION_OP:
    case ACTION_MEASURE_BEGIN:
    case ACTION_MEASURE_END:
        return true;
    default:
        return false;
    }
}

/* A wait releases nothing, but it may never end. */
static bool may_release(const struct action *action)
{
    return !keeps_memory(action) && action->kind != ACTION_JOIN && action->kind != ACTION_BARRIER &&
           action->kind != ACTION_WAIT;
}

static bool is_skippable(const struct action *action)
{
    return keeps_memory(action) && action->kind != ACTION_MMAP;
}

static int contents_of(const struct machine *machine, bool of_file, unsigned vm_flags)
{
    if (of_file)
        return OF_FILE;
    if (vm_flags & VM_SHARED)
        return SHARED;
    return thp_enabled(machine, vm_flags) ? HUGE : PRIVATE;
}

/* False if the action's range lies in no region. */
static bool find_region(const struct forecast *forecast, const struct action *action,
                        struct foreseen_region *found)
{
    struct context *context = forecast->context;
    const struct foreseen_region *foreseen =
        g_hash_table_size(forecast->regions) ? g_hash_table_lookup(forecast->regions, &action->name)
                                             : NULL;
    const struct region *region =
        foreseen ? NULL : find_named_region(thread_of(context), action->name);

    if (foreseen) {
        *found = *foreseen;
    } else if (region) {
        const struct vma *vma =
            vma_lookup(current(context)->mm, region->start + (vpn_t)action->first);

        *found = (struct foreseen_region){region->name, region->start, region->pages, UNMAPPED};
        if (vma)
            found->contents = contents_of(
                context->machine, vma->mapping && vma->mapping->kind != MAPPING_SHMEM, vma->flags);
    }
    return (foreseen || region) && (vpn_t)(action->first + action->pages) <= found->pages;
}

static void foresee_mmap(struct forecast *forecast, const struct action *action)
{
    const struct machine *machine = forecast->run->machine;
    struct foreseen_region *region = g_hash_table_lookup(forecast->regions, &action->name);

    if (!region) {
        region = g_new(struct foreseen_region, 1);
        region->name = action->name;
        g_hash_table_add(forecast->regions, region);
        if (!find_named_region(thread_of(forecast->context), action->name))
            forecast->name_bytes += NAME_BYTES;
    }
    region->shares_tables = action->placement != PLACE_OWN_TABLES;
    region->start = forecast->next_address;
    if (!region->shares_tables)
        region->start = pmd_start(&machine->geometry, region->start) + machine->geometry.pmd_pages;
    region->pages = (vpn_t)action->pages;
    region->contents =
        contents_of(machine, action->backing != BACKING_ANONYMOUS,
                    (action->shared ? VM_SHARED : 0) | (action->huge ? VM_HUGEPAGE : 0));
    forecast->next_address = region->start + region->pages;
}

static unsigned holdings_of_touch(const struct forecast *forecast, const struct action *action,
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
        holdings |= forecast->run->kernel->resident.limit ? HOLDS_SLOT : HOLDS_SLOT | HOLDS_FRAME;
    return holdings & forecast->counted;
}

/* False if what follows the action is in doubt. */
static bool foresee_on_range(struct forecast *forecast, const struct action *action)
{
    struct foreseen_region region;

    if (!find_region(forecast, action, &region))
        return action->may_fail;

    vpn_t start = region.start + (vpn_t)action->first, end = start + (vpn_t)action->pages;

    if (action->kind == ACTION_TOUCH) {
        footprint_add(&forecast->footprint, start, end,
                      holdings_of_touch(forecast, action, &region),
                      forecast->run->machine->host_bytes);
        return true;
    }
    footprint_remove(&forecast->footprint, start, end,
                     action->kind == ACTION_MUNMAP    ? HOLDS_ALL
                     : action->kind == ACTION_PAGEOUT ? HOLDS_FRAME
                                                      : HOLDS_FRAME | HOLDS_SLOT);
    return true;
}

static bool foresee(struct forecast *forecast, const struct action *action)
{
    switch (action->kind) {
    case ACTION_MMAP:
        if (!keeps_memory(action) || forecast->counted != HOLDS_ALL)
            return false;
        foresee_mmap(forecast, action);
        return true;
    case ACTION_TOUCH:
    case ACTION_MUNMAP:
    case ACTION_DONTNEED:
    case ACTION_FREE:
    case ACTION_PAGEOUT:
        return foresee_on_range(forecast, action);
    default:
        return keeps_memory(action) || action->kind == ACTION_BATCH_END;
    }
}

static bool reached_new_peak(struct forecast *forecast, const struct action *action)
{
    uint64_t bytes = forecast->footprint.bytes + forecast->name_bytes;

    if (bytes <= forecast->peak)
        return false;
    forecast->peak = bytes;
    forecast->line_of_peak = action->line;
    return true;
}

static bool goes_on(const struct forecast *forecast)
{
    const struct machine *machine = forecast->run->machine;

    return forecast->peak <= machine->host_bytes &&
           forecast->footprint.own_bytes <= machine->host_bytes / 2;
}

static void scout_thread(struct forecast *forecast, const struct thread *thread)
{
    struct scout *scout = scout_new(thread->cursor, is_skippable);
    struct action rest_of_touch = thread->touch ? *thread->touch : (struct action){0};
    const struct action *action = thread->touch ? &rest_of_touch : scout_next(scout, false);

    rest_of_touch.first += rest_of_touch.pages - (int64_t)thread->pages_to_touch;
    rest_of_touch.pages = (int64_t)thread->pages_to_touch;
    for (int idle = 0; action && idle < PATIENCE && goes_on(forecast) && foresee(forecast, action);
         action = scout_next(scout, idle == 0)) {
        idle = reached_new_peak(forecast, action) ? 0 : idle + 1;
        forecast->actions++;
    }
    scout_free(scout);
}

static const struct thread *starter_of(const struct thread *thread)
{
    return thread->parent ? thread->parent : thread->process->parent;
}

static bool waits_for(const struct thread *waiter, const struct thread *thread)
{
    while (thread && thread != waiter)
        thread = starter_of(thread);
    return thread && waiter->blocked == BLOCKED_IN_JOIN;
}

static bool others_may_release(const struct thread *self)
{
    for_each_node(node, &self->run->threads) {
        const struct thread *thread = container_of(node, struct thread, link);

        if (thread != self && thread->cursor && !waits_for(thread, self) &&
            cursor_may_come_to(thread->cursor, may_release))
            return true;
    }
    return false;
}

static int64_t forecast_holdings(struct context *context, unsigned counted)
{
    const struct thread *self = thread_of(context);
    struct run *run = self->run;
    struct forecast forecast = {context, run, counted, .regions = name_table_new(),
                                .next_address = to_pages(run, USER_ADDRESS_LIMIT)};

    footprint_init(&forecast.footprint, run->machine->geometry);
    scout_thread(&forecast, self);
    /* What threads touch adds up, in whatever order they run, only if none releases any. */
    if (self->parent && !cursor_may_come_to(self->cursor, may_release)) {
        for_each_node(node, &run->threads) {
            const struct thread *thread = container_of(node, struct thread, link);

            if (thread != self && thread->cursor && thread->parent == self->parent)
                scout_thread(&forecast, thread);
        }
    }
    footprint_clear(&forecast.footprint);
    g_hash_table_unref(forecast.regions);
    if (forecast.peak > run->machine->host_bytes) {
        context->line = forecast.line_of_peak;
        if (forecast.name_bytes > forecast.peak / 2)
            charge_memory(run, forecast.peak, FEWER_NAMES);
        check_host_memory(run->machine, forecast.peak);
    }
    return forecast.actions;
}

int64_t forecast_memory(struct context *context)
{
    if (current(context)->must_stop || others_may_release(thread_of(context)))
        return 0;
    /* Tables alone come first, since a scout can then pass over most pages of each. */
    forecast_holdings(context, HOLDS_TABLE);
    return forecast_holdings(context, HOLDS_ALL);
}
