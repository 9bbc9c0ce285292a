#include "kernel/mm/frames.h"
#include "kernel/mm/vmscan.h"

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

static struct page *take_frames(struct context *context, bool huge)
{
    struct kernel *kernel = kernel_of(context);
    struct page *folio = huge ? frames_alloc_block(kernel) : frames_alloc(kernel);
    int pages = huge ? (int)kernel->geometry.pmd_pages : 1;

    for (int i = 0; i < pages; i++) {
        folio[i].flags = 0;
        folio[i].folio = folio;
        *page_has_data(kernel, &folio[i]) = false;
    }
    folio->flags = huge ? PG_LARGE : 0;
    folio->node = (uint16_t)context->cpu->socket;
    folio->references = 1;
    return folio;
}

struct page *device_page_alloc(struct context *context)
{
    struct page *page = take_frames(context, false);

    page->flags = PG_DEVICE;
    return page;
}

static void work_on_zone(struct context *context, uint64_t pages)
{
    work_locked(context, &kernel_of(context)->nodes[context->cpu->socket].zone_lock, LOCK_ZONE,
                COST_ZONE_PAGE, pages);
}

struct page *folio_alloc(struct context *context, bool huge)
{
    struct kernel *kernel = kernel_of(context);

    assert_earliest(context);
    if (kernel->resident.limit && !make_room(context, huge))
        return NULL;

    struct page *folio = take_frames(context, huge);
    struct rq *rq = this_rq(context);

    add_resident(context, huge ? (int64_t)kernel->geometry.pmd_pages : 1);
    if (huge) {
        work_on_zone(context, 1);
    } else if (rq->spare_pages-- == 0) {
        rq->spare_pages = PCP_BATCH - 1;
        work_on_zone(context, PCP_BATCH);
    }
    work(context, COST_PAGE_ALLOC);
    return folio;
}

static void free_frames(struct context *context, struct page *folio, bool huge)
{
    struct machine *machine = context->machine;
    int pages = huge ? (int)machine->geometry.pmd_pages : 1;

    for (int i = 0; i < pages; i++)
        checker_frame_freed(&machine->checker, folio->pfn + i, context->line);
    if (huge)
        frames_free_block(kernel_of(context), folio);
    else
        frames_free(kernel_of(context), folio);
    if (!(folio->flags & PG_DEVICE)) {
        add_resident(context, -pages);
        current(context)->unpaid_frees++;
    }
}

static void free_folio(struct context *context, struct page *folio)
{
    g_assert(folio->mapcount == 0 && !folio->mapping &&
             !(folio->flags & (PG_SWAPCACHE | PG_LOCKED)));
    /* Here and not when it is taken again, since it seldom needs a store. */
    if (folio->written_at)
        folio->written_at = 0;
    if (folio->flags & PG_LRU) {
        lru_unlink(kernel_of(context), folio);
        current(context)->unpaid_lru_removals++;
    }
    if (folio_is_large(folio))
        free_frames(context, folio, true);
    else
        free_frames(context, folio, false);
}

void folio_free(struct context *context, struct page *folio)
{
    free_folio(context, folio);
}

void folios_put(struct context *context, struct folio_queue *queue)
{
    *queue->end = NULL;
    for (struct page *folio = queue->first, *next; folio; folio = next) {
        next = folio->next_queued;
        if (--folio->references == 0)
            free_folio(context, folio);
    }
    folio_queue_init(queue);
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
