#include "kernel/mm/lru.h"

#include "kernel/mm/memcontrol.h"

void lruvec_init(struct kernel *kernel, struct lruvec *lruvec, struct mem_cgroup *memcg, int node)
{
    *lruvec =
        (struct lruvec){.memcg = memcg, .node = node, .state = kernel->lru->new_state(kernel)};
    for (int list = 0; list < LRU_LIST_COUNT; list++)
        list_init(&lruvec->lists[list]);
}

int64_t lruvec_pages_of(const struct lruvec *lruvec, enum lru_type type)
{
    int64_t pages = 0;

    for (int age = 0; age < LRU_AGES; age++)
        pages += lruvec->pages[lru_list(type, age)];
    return pages;
}

static void link_folio(struct folio *folio, int list, bool as_oldest)
{
    struct list *head = &folio->lruvec->lists[list];

    folio->flags |= PG_LRU;
    folio->list = (uint8_t)list;
    folio->lruvec->pages[list] += folio_nr_pages(folio);
    list_add_before(as_oldest ? head->next : head, &folio->lru);
}

PER_PAGE void lruvec_add_folio(const struct kernel *kernel, struct folio *folio, bool reclaiming)
{
    link_folio(
        folio,
        folio->flags & PG_UNEVICTABLE
            ? LRU_UNEVICTABLE
            : lru_list(folio_lru_type(folio), kernel->lru->age_for(kernel, folio, reclaiming)),
        reclaiming);
}

PER_PAGE void lruvec_del_folio(struct folio *folio)
{
    folio->flags &= ~PG_LRU;
    folio->lruvec->pages[folio->list] -= folio_nr_pages(folio);
    list_unlink(&folio->lru);
}

void lru_add_split_folio(struct folio *folio, struct folio *page)
{
    page->flags |= PG_LRU;
    page->list = folio->list;
    list_add_before(&folio->lru, &page->lru);
}

/* Gives a folio on the lists other flags, and with them another place. */
static void relink(const struct kernel *kernel, struct folio *folio, unsigned cleared, unsigned set)
{
    lruvec_del_folio(folio);
    folio->flags = (folio->flags & ~cleared) | set;
    lruvec_add_folio(kernel, folio, false);
}

void lru_rescue(const struct kernel *kernel, struct folio *folio)
{
    if (folio->flags & PG_LRU)
        relink(kernel, folio, PG_UNEVICTABLE, 0);
    folio->flags &= ~PG_UNEVICTABLE;
}

void lru_await_writeback(struct folio *folio)
{
    lruvec_del_folio(folio);
    folio->flags &= ~PG_ACTIVE;
    link_folio(folio, LRU_WRITEBACK, false);
}

void lru_rotate_written(const struct context *context, struct lruvec *lruvec)
{
    for (struct folio *folio; (folio = oldest_folio(&lruvec->lists[LRU_WRITEBACK])) &&
                              !folio_under_io(context, folio);) {
        lruvec_del_folio(folio);
        lruvec_add_folio(kernel_of(context), folio, true);
    }
}

struct lruvec *local_lruvec(struct context *context)
{
    return &current_memcg(context)->lruvecs[context->cpu->socket];
}

void work_on_lru(struct context *context, struct lruvec *lruvec, int64_t folios)
{
    if (folios)
        work_locked(context, &lruvec->lock, LOCK_LRU,
                    cost_of(context, COST_LRU_PAGE, (uint64_t)folios));
}

void work_on_lru_in_batches(struct context *context, int64_t folios)
{
    struct lruvec *lruvec = local_lruvec(context);

    for (int64_t batch = setting(context->machine, P_FOLIO_BATCH_SIZE); folios > 0; folios -= batch)
        work_on_lru(context, lruvec, MIN(folios, batch));
}

static void batch_move(const struct kernel *kernel, enum lru_batch kind, struct folio *folio)
{
    if (kind == BATCH_ADD) {
        folio->flags &= ~PG_BATCHED;
        lruvec_add_folio(kernel, folio, false);
    } else if ((folio->flags & (PG_LRU | PG_UNEVICTABLE)) != PG_LRU) {
        /* Reclaim has isolated it meanwhile. */
    } else if (kind == BATCH_ACTIVATE && !(folio->flags & PG_ACTIVE)) {
        relink(kernel, folio, 0, PG_ACTIVE);
    } else if (kind == BATCH_DEACTIVATE) {
        relink(kernel, folio, PG_ACTIVE | PG_REFERENCED, 0);
    } else if (kind == BATCH_LAZYFREE && !(folio->flags & (PG_SWAPCACHE | PG_LAZYFREE))) {
        kernel->lru->clear_refs(kernel, folio);
        relink(kernel, folio, PG_ACTIVE, PG_LAZYFREE);
    }
}

static bool batches_hold_folios(const struct context *context)
{
    return setting(context->machine, P_LRU_BATCHES);
}

static void drain_batch(struct context *context, struct rq *rq, enum lru_batch kind)
{
    struct folio_batch *batch = &rq->lru_batches[kind];
    int count = batch->count;

    batch->count = 0;
    for (int i = 0; batch->folios && i < count; i++) {
        batch_move(kernel_of(context), kind, batch->folios[i]);
        folio_put(context, batch->folios[i]);
    }
    if (kind == BATCH_ADD)
        work_on_lru(context, batch->lruvec, count);
}

static PER_PAGE void folio_batch_add_and_move(struct context *context, struct folio *folio,
                                              enum lru_batch kind)
{
    struct folio_batch *batch = &this_rq(context)->lru_batches[kind];
    int64_t size = setting(context->machine, P_FOLIO_BATCH_SIZE);

    if (batches_hold_folios(context)) {
        if (!batch->folios)
            batch->folios = arena_new(&context->machine->arena, struct folio *, size);
        folio_get(folio);
        batch->folios[batch->count] = folio;
    } else {
        batch_move(kernel_of(context), kind, folio);
    }
    batch->lruvec = folio->lruvec;
    if (++batch->count == size || folio_test_large(folio) || kernel_of(context)->lru_disable_count)
        drain_batch(context, this_rq(context), kind);
}

static void lru_add_drain_cpu(struct context *context, struct rq *rq)
{
    for (enum lru_batch kind = 0; kind < LRU_BATCH_COUNT; kind++)
        if (rq->lru_batches[kind].count)
            drain_batch(context, rq, kind);
}

void lru_add_drain(struct context *context)
{
    lru_add_drain_cpu(context, this_rq(context));
}

/* Linux has each CPU drain its own. */
void lru_add_drain_all(struct context *context)
{
    for (int id = 0; batches_hold_folios(context) && id < context->machine->cpu_count; id++)
        lru_add_drain_cpu(context, &kernel_of(context)->rqs[id]);
}

PER_PAGE void folio_add_lru(struct context *context, struct folio *folio)
{
    const struct kernel *kernel = kernel_of(context);

    if (kernel->lru->mark_faulted && current(context)->in_lru_fault)
        kernel->lru->mark_faulted(kernel, folio);
    folio->flags |= PG_BATCHED;
    folio_batch_add_and_move(context, folio, BATCH_ADD);
}

void folio_activate(struct context *context, struct folio *folio)
{
    if ((folio->flags & (PG_LRU | PG_ACTIVE | PG_UNEVICTABLE)) == PG_LRU)
        folio_batch_add_and_move(context, folio, BATCH_ACTIVATE);
}

void folio_deactivate(struct context *context, struct folio *folio)
{
    const struct kernel *kernel = kernel_of(context);

    if ((folio->flags & (PG_LRU | PG_UNEVICTABLE)) == PG_LRU &&
        kernel->lru->clear_refs(kernel, folio))
        folio_batch_add_and_move(context, folio, BATCH_DEACTIVATE);
}

void folio_mark_lazyfree(struct context *context, struct folio *folio)
{
    if ((folio->flags & (PG_LRU | PG_LAZYFREE)) == PG_LRU)
        folio_batch_add_and_move(context, folio, BATCH_LAZYFREE);
}

bool folio_isolate_lru(struct folio *folio, struct folio_queue *queue)
{
    if (!(folio->flags & PG_LRU))
        return false;
    lruvec_del_folio(folio);
    folio_get(folio);
    push_folio(queue, folio);
    return true;
}

int64_t move_folios_to_lru(struct context *context, struct lruvec *lruvec,
                           struct folio_queue *folios)
{
    int64_t moved = 0, active = 0;

    for (; !folio_queue_empty(folios); moved++) {
        struct folio *folio = pop_folio(folios);

        active += folio->flags & PG_ACTIVE ? folio_nr_pages(folio) : 0;
        lruvec_add_folio(kernel_of(context), folio, false);
        if (folio_test_writeback(context, folio) && !(folio->flags & PG_UNEVICTABLE))
            lru_await_writeback(folio);
        folio_put(context, folio);
    }
    work_on_lru(context, lruvec, moved);
    pay_for_frees(context);
    return active;
}

struct shadow workingset_eviction(const struct kernel *kernel, const struct folio *folio)
{
    return (struct shadow){kernel->lru->eviction(kernel, folio), folio->lruvec->memcg->id,
                           (uint16_t)(folio->node << 1 | ((folio->flags & PG_WORKINGSET) != 0))};
}

void workingset_refault(struct context *context, struct folio *folio, const struct shadow *shadow)
{
    if (!shadow->memcg)
        return;
    count_many(context, folio->flags & PG_FILE ? N_REFAULT_FILE : N_REFAULT_ANON,
               folio_nr_pages(folio));
    kernel_of(context)->lru->refault(context, folio, shadow);
}
