#include "hw/memory.h"
#include "hw/mmu.h"
#include "kernel/mm/frames.h"
#include "kernel/mm/memcontrol.h"
#include "kernel/mm/vmscan.h"
#include "kernel/tlb/policy.h"

/* Pages move between a CPU's free list and its zone in batches. */
enum { PCP_BATCH = 63, PCP_HIGH_MIN = 6 * PCP_BATCH };

/* The lists together may hold an eighth of the memory, and a CPU is taken to have 1 GiB. */
enum { PCP_HIGH_MAX_BYTES = 128 << 20 };

void page_alloc_init(struct kernel *kernel)
{
    struct machine *machine = kernel->machine;

    kernel->nodes = arena_new(&machine->arena, struct pglist_data, machine->socket_count);
    for (int node = 0; node < machine->socket_count; node++)
        kernel->nodes[node].id = node;
    kernel->lru = setting(machine, P_LRU) == LRU_CLASSIC ? &classic_lru_ops : &lru_gen_ops;
    kernel->memcgs = g_ptr_array_new();
    list_init(&kernel->dying_memcgs);
    mem_cgroup_new(kernel);
    list_init(&kernel->folio_waiters);
    frames_init(kernel);
}

void account_resident(struct context *context)
{
    struct kernel *kernel = kernel_of(context);

    if (kernel->resident.pages > kernel->resident.peak && context->window.open)
        kernel->resident.peak = kernel->resident.pages;
}

static PER_PAGE void add_resident(struct context *context, int64_t pages)
{
    struct kernel *kernel = kernel_of(context);

    kernel->resident.pages += pages;
    mmu_set_resident_pages(context, kernel->resident.pages);
    kernel->resident.absent_page_time += pages * (page_time_t)(uint64_t)measured_now(context);
    if (pages > 0)
        account_resident(context);
}

static PER_PAGE struct folio *take_frames(struct context *context, struct pglist_data *node,
                                          int order)
{
    struct kernel *kernel = kernel_of(context);
    struct folio *folio = frames_alloc(kernel, node, order);

    for (int i = 0; i < folio_nr_pages(folio); i++)
        *page_has_data(kernel, folio->pfn + i) = kernel->frames.exclusive[folio->pfn + i] = false;
    folio->flags = folio->migration = folio->refs = folio->last_pid = 0;
    folio->counted_on = (uint16_t)context->cpu->id;
    folio->references = 1;
    folio->io_ends = 0;
    return folio;
}

struct folio *reserved_folio_alloc(struct context *context, int order)
{
    struct folio *folio = take_frames(context, this_node(context), order);

    folio->flags = PG_RESERVED;
    return folio;
}

/* The descriptions of `cold` of the pages have left the caches, and each leads to the next. */
static void work_on_zone(struct context *context, struct pglist_data *node, uint64_t pages,
                         uint64_t cold)
{
    work_locked(context, &node->zone_lock, LOCK_ZONE,
                cost_of(context, COST_ZONE_PAGE, pages) +
                    cost_of(context, COST_MEMORY_LATENCY, cold));
}

static void refill_pcp(struct context *context, struct pglist_data *node)
{
    struct rq *rq = this_rq(context);
    int high_max = PCP_HIGH_MAX_BYTES >> context->machine->geometry.page_shift;

    rq->spare_pages = PCP_BATCH - 1;
    if (behaves(kernel_of(context), PCP_FOLLOWS_DEMAND))
        rq->spare_growth = MIN(rq->spare_growth + PCP_BATCH, high_max - PCP_HIGH_MIN);
    work_on_zone(context, node, PCP_BATCH, (uint64_t)MAX(PCP_BATCH - rq->cached_pages, 0));
}

/* The cgroup has been charged for it, and gets that back if the machine has no room. */
static PER_PAGE struct folio *alloc_pages(struct context *context, struct pglist_data *node,
                                          struct mem_cgroup *memcg, int order,
                                          enum alloc_effort effort)
{
    struct kernel *kernel = kernel_of(context);

    assert_earliest(context);
    if (unlikely(kernel->policy))
        policy_reuse_frame(context);
    if (kernel->resident.limit && !make_room(context, NULL, INT64_C(1) << order, effort)) {
        memcg->usage -= INT64_C(1) << order;
        return NULL;
    }

    struct folio *folio = take_frames(context, node, order);
    struct rq *rq = this_rq(context);

    folio->lruvec = &memcg->lruvecs[folio->node];
    add_resident(context, folio_nr_pages(folio));
    if (order)
        work_on_zone(context, node, 1, !rq->cached_pages);
    else if (rq->spare_pages-- == 0)
        refill_pcp(context, node);
    work_time(context, cost_of(context, COST_PAGE_ALLOC, 1) +
                           cost_of(context, COST_SUBPAGE_ALLOC, (1U << order) - 1));
    return folio;
}

PER_PAGE struct folio *folio_alloc_node(struct context *context, int node, struct mem_cgroup *memcg,
                                        int order, enum alloc_effort effort)
{
    return mem_cgroup_charge(context, memcg, INT64_C(1) << order, effort)
               ? alloc_pages(context, &kernel_of(context)->nodes[node], memcg, order, effort)
               : NULL;
}

struct folio *folio_alloc_like(struct context *context, int node, const struct folio *original)
{
    struct mem_cgroup *memcg = original->lruvec->memcg;

    memcg->usage += folio_nr_pages(original);
    return alloc_pages(context, &kernel_of(context)->nodes[node], memcg, original->order,
                       original->order ? ALLOC_IF_FREE : ALLOC_TRY);
}

void work_on_pages(struct context *context, enum cost cost_of_4k, uint64_t pages)
{
    struct pglist_data *node = this_node(context);
    struct rq *rq = this_rq(context);
    uint64_t units = pages << (context->machine->geometry.page_shift - 12);
    struct call_frame frame =
        enter_function(context, cost_of_4k == COST_PAGE_CLEAR ? FN_CLEAR_PAGE : FN_COPY_PAGE);

    /* The allocator hands out the pages that were freed last. */
    if (rq->cached_pages >= (int64_t)pages) {
        uint64_t cached = cost_of_4k == COST_PAGE_COPY ? 2 * units : units;
        bool gains =
            time_of(context, COST_CACHED_CLEAR, cached) < time_of(context, cost_of_4k, units);

        rq->cached_pages -= (int64_t)pages;
        work_many(context, gains ? COST_CACHED_CLEAR : cost_of_4k, gains ? cached : units);
    } else {
        spend_many(context, COST_MEMORY_SHARE, units * node->streams++);
        work_many(context, cost_of_4k, units);
        node->streams--;
    }
    leave_function(&frame);
}

void work_on_distance(struct context *context, const struct folio *folio, uint64_t pages)
{
    /* The transfers of a page's lines overlap, as far as the core has buffers for them. */
    enum { LINES_IN_FLIGHT = 16, LINE_SHIFT = 6 };

    if (folio->node != context->cpu->socket) {
        IN_FUNCTION(context, COPY_PAGE);

        work_many(context, COST_LINE_REMOTE,
                  (pages << (context->machine->geometry.page_shift - LINE_SHIFT)) /
                      LINES_IN_FLIGHT);
    }
}

void copy_user_page(struct context *context, pfn_t to, pfn_t from)
{
    const struct kernel *kernel = kernel_of(context);

    *page_has_data(kernel, to) = *page_has_data(kernel, from);
    work_on_distance(context, pfn_folio(kernel, from), 1);
    work_on_pages(context, COST_PAGE_COPY, 1);
}

void work_on_ptes(struct context *context, const struct page_table *table, enum cost cost,
                  uint64_t runs, uint64_t entries)
{
    /* The loads of neighbouring descriptions overlap. */
    enum { MISSES_IN_FLIGHT = 8 };
    const struct machine *machine = context->machine;
    ps_t miss =
        miss_time(context, machine->resident_pages << machine->geometry.page_shift, table->node);

    work_time(context,
              cost_of(context, cost, runs) + cost_of(context, COST_SUBPAGE_MAP, entries - runs) +
                  booked(context, COST_MEMORY_LATENCY, (ps_t)entries * miss / MISSES_IN_FLIGHT));
}

PER_PAGE void folio_free(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);

    g_assert(folio->mapcount == 0 && !folio->mapping &&
             !(folio->flags & (PG_SWAPCACHE | PG_LOCKED)));
    if (folio->flags & PG_LRU) {
        lruvec_del_folio(folio);
        current(context)->unpaid_lru_removals++;
    }
    if (unlikely(folio->flushes_owed)) {
        kernel->resident.unflushed++;
        return;
    }
    if (!(folio->flags & PG_RESERVED)) {
        folio->lruvec->memcg->usage -= folio_nr_pages(folio);
        add_resident(context, -folio_nr_pages(folio));
        current(context)->unpaid_frees++;
        current(context)->unpaid_subpages += folio_nr_pages(folio) - 1;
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

/* Half of a CPU's share of the cache holds pages that it freed, and half those that it fills. */
static void note_cached_pages(struct context *context, int64_t pages)
{
    const struct machine *machine = context->machine;
    struct rq *rq = this_rq(context);

    rq->cached_pages =
        MIN(rq->cached_pages + pages, cache_share(machine) / 2 >> machine->geometry.page_shift);
}

void pay_for_frees(struct context *context)
{
    struct task *task = current(context);
    int64_t folios = task->unpaid_frees;

    if (!folios)
        return;

    ps_t time = cost_of(context, COST_PAGE_FREE, (uint64_t)folios) +
                cost_of(context, COST_SUBPAGE_ALLOC, (uint64_t)task->unpaid_subpages) +
                cost_of(context, COST_PAGE_CACHE, (uint64_t)task->unpaid_cache_removals);

    note_cached_pages(context, folios + task->unpaid_subpages);
    work_on_lru_in_batches(context, task->unpaid_lru_removals);
    task->unpaid_frees = task->unpaid_subpages = task->unpaid_lru_removals =
        task->unpaid_cache_removals = 0;
    work_time(context, time);

    struct rq *rq = this_rq(context);

    for (rq->spare_pages += (int)folios; rq->spare_pages > PCP_HIGH_MIN + rq->spare_growth;
         rq->spare_pages -= PCP_BATCH)
        work_on_zone(context, this_node(context), PCP_BATCH, 0);
}
