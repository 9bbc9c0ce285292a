#include "kernel/mm/frames.h"
#include "kernel/mm/vmscan.h"
#include "kernel/tlb/policy.h"

/* Pages move between a CPU's free list and its zone in batches. */
enum { PCP_BATCH = 63, PCP_HIGH = 6 * PCP_BATCH };

void page_alloc_init(struct kernel *kernel)
{
    struct machine *machine = kernel->machine;

    kernel->nodes = arena_new(&machine->arena, struct pglist_data, machine->socket_count);
    for (int node = 0; node < machine->socket_count; node++)
        for (int list = 0; list < LRU_LIST_COUNT; list++)
            list_init(&kernel->nodes[node].lists[list]);
    list_init(&kernel->folio_waiters);
    frames_init(kernel);
}

void account_resident(struct context *context)
{
    struct kernel *kernel = kernel_of(context);

    if (kernel->resident.pages > kernel->resident.peak && context->window.open)
        kernel->resident.peak = kernel->resident.pages;
}

static void add_resident(struct context *context, int64_t pages)
{
    struct kernel *kernel = kernel_of(context);

    kernel->resident.pages += pages;
    kernel->resident.absent_page_time += pages * (page_time_t)(uint64_t)measured_now(context);
    if (pages > 0)
        account_resident(context);
}

static struct folio *take_frames(struct context *context, int order)
{
    struct kernel *kernel = kernel_of(context);
    struct folio *folio = frames_alloc(kernel, order);

    for (int i = 0; i < 1 << order; i++)
        *page_has_data(kernel, folio->pfn + i) = kernel->frames.exclusive[folio->pfn + i] = false;
    folio->flags = 0;
    folio->node = (uint16_t)context->cpu->socket;
    folio->references = 1;
    folio->written_at = 0;
    return folio;
}

struct folio *device_page_alloc(struct context *context)
{
    struct folio *page = take_frames(context, 0);

    page->flags = PG_DEVICE;
    return page;
}

static void work_on_zone(struct context *context, uint64_t pages)
{
    work_locked(context, &kernel_of(context)->nodes[context->cpu->socket].zone_lock, LOCK_ZONE,
                COST_ZONE_PAGE, pages);
}

struct folio *folio_alloc(struct context *context, int order)
{
    struct kernel *kernel = kernel_of(context);

    assert_earliest(context);
    if (unlikely(kernel->policy))
        policy_reuse_frame(context);
    if (kernel->resident.limit && !make_room(context, order))
        return NULL;

    struct folio *folio = take_frames(context, order);
    struct rq *rq = this_rq(context);

    add_resident(context, folio_nr_pages(folio));
    if (order) {
        work_on_zone(context, 1);
    } else if (rq->spare_pages-- == 0) {
        rq->spare_pages = PCP_BATCH - 1;
        work_on_zone(context, PCP_BATCH);
    }
    work(context, COST_PAGE_ALLOC);
    return folio;
}

void folio_free(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);

    g_assert(folio->mapcount == 0 && !folio->mapping &&
             !(folio->flags & (PG_SWAPCACHE | PG_LOCKED)));
    if (folio->flags & PG_LRU) {
        lru_unlink(kernel, folio);
        current(context)->unpaid_lru_removals++;
    }
    if (unlikely(folio->flushes_owed)) {
        kernel->resident.unflushed++;
        return;
    }
    if (!(folio->flags & PG_DEVICE)) {
        add_resident(context, -folio_nr_pages(folio));
        current(context)->unpaid_frees++;
    }
    checker_frames_freed(&context->machine->checker, folio->pfn, folio_nr_pages(folio),
                         context->line);
    frames_free(kernel, folio);
}

void folios_put(struct context *context, struct folio_queue *queue)
{
    while (!folio_queue_empty(queue))
        folio_put(context, pop_folio(queue));
}

void pay_for_frees(struct context *context)
{
    struct task *task = current(context);
    int64_t folios = task->unpaid_frees;

    if (!folios)
        return;
    work_on_lru(context, context->cpu->socket, task->unpaid_lru_removals,
                kernel_of(context)->version.folio_batch_size);
    task->unpaid_frees = task->unpaid_lru_removals = 0;
    work_many(context, COST_PAGE_FREE, (uint64_t)folios);

    struct rq *rq = this_rq(context);

    for (rq->spare_pages += (int)folios; rq->spare_pages > PCP_HIGH; rq->spare_pages -= PCP_BATCH)
        work_on_zone(context, PCP_BATCH);
}
