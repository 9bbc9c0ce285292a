#include "kernel/mm/vmscan.h"

static struct lruvec *folio_lruvec(const struct kernel *kernel, const struct folio *folio)
{
    return &kernel->nodes[folio->node].lruvec;
}

void lru_link(struct kernel *kernel, struct folio *folio, enum lru_list list)
{
    struct lruvec *lruvec = folio_lruvec(kernel, folio);

    folio->flags |= PG_LRU;
    folio_set_lru_list(folio, list);
    list_add_before(list < LRU_WRITEBACK ? kernel->lru->list_for(lruvec, folio)
                                         : &lruvec->lists[list],
                    &folio->lru);
    lruvec->folios[list]++;
}

void lru_unlink(struct kernel *kernel, struct folio *folio)
{
    folio->flags &= ~PG_LRU;
    list_unlink(&folio->lru);
    folio_lruvec(kernel, folio)->folios[folio_lru_list(folio)]--;
}

void lru_move(struct kernel *kernel, struct folio *folio, enum lru_list list)
{
    if (folio->flags & PG_LRU) {
        lru_unlink(kernel, folio);
        lru_link(kernel, folio, list);
    } else {
        folio_set_lru_list(folio, list);
    }
}

void work_on_lru(struct context *context, struct lruvec *lruvec, int64_t folios)
{
    if (folios)
        work_locked(context, &lruvec->lock, LOCK_LRU,
                    cost_of(context, COST_LRU_PAGE, (uint64_t)folios));
}

void work_on_lru_in_batches(struct context *context, int64_t folios)
{
    for (int64_t batch = setting(context->machine, P_FOLIO_BATCH_SIZE); folios > 0; folios -= batch)
        work_on_lru(context, local_lruvec(context), MIN(folios, batch));
}

static bool batches_hold_folios(const struct context *context)
{
    return setting(context->machine, P_LRU_BATCHES);
}

/* Returns whether the batch must be drained now. */
static bool folio_batch_add(struct context *context, struct folio_batch *batch, struct folio *folio)
{
    int64_t size = setting(context->machine, P_FOLIO_BATCH_SIZE);

    if (batches_hold_folios(context)) {
        if (!batch->folios)
            batch->folios = arena_new(&context->machine->arena, struct folio *, size);
        folio_get(folio);
        batch->folios[batch->count] = folio;
    }
    return ++batch->count == size || folio_test_large(folio) ||
           kernel_of(context)->lru_disable_count;
}

static void lru_add(struct kernel *kernel, struct folio *folio)
{
    folio->flags &= ~PG_BATCHED;
    lru_link(kernel, folio, folio_lru_list(folio));
}

static void lru_lazyfree(struct kernel *kernel, struct folio *folio)
{
    if (folio->flags & (PG_SWAPCACHE | PG_LAZYFREE))
        return;
    folio->flags = (folio->flags & ~PG_REFERENCED) | PG_LAZYFREE;
    if (folio->flags & PG_LRU)
        lru_move(kernel, folio, LRU_INACTIVE);
}

/* It lets no other CPU run, and returns how many folios there were. */
static int folio_batch_move_lru(struct context *context, struct folio_batch *batch,
                                void (*move)(struct kernel *, struct folio *))
{
    int count = batch->count;

    batch->count = 0;
    for (int i = 0; batch->folios && i < count; i++) {
        struct folio *folio = batch->folios[i];

        /* One that reclaim has isolated meanwhile is left alone. */
        if (folio->flags & (PG_BATCHED | PG_LRU))
            move(kernel_of(context), folio);
        folio_put(context, folio);
    }
    return count;
}

static void drain_new_folios(struct context *context, struct rq *rq)
{
    work_on_lru(context, &kernel_of(context)->nodes[rq->cpu->socket].lruvec,
                folio_batch_move_lru(context, &rq->lru_add, lru_add));
}

static void lru_add_drain_cpu(struct context *context, struct rq *rq)
{
    folio_batch_move_lru(context, &rq->lru_lazyfree, lru_lazyfree);
    drain_new_folios(context, rq);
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
    if (batches_hold_folios(context))
        folio->flags |= PG_BATCHED;
    else
        lru_add(kernel_of(context), folio);
    if (folio_batch_add(context, &this_rq(context)->lru_add, folio))
        drain_new_folios(context, this_rq(context));
}

void folio_mark_lazyfree(struct context *context, struct folio *folio)
{
    struct folio_batch *batch = &this_rq(context)->lru_lazyfree;

    if (folio->flags & (PG_BATCHED | PG_LAZYFREE))
        return;
    if (!batches_hold_folios(context))
        lru_lazyfree(kernel_of(context), folio);
    if (folio_batch_add(context, batch, folio))
        folio_batch_move_lru(context, batch, lru_lazyfree);
}

bool folio_isolate_lru(struct kernel *kernel, struct folio *folio, struct folio_queue *queue)
{
    if (!(folio->flags & PG_LRU))
        return false;
    lru_unlink(kernel, folio);
    folio_get(folio);
    push_folio(queue, folio);
    return true;
}

int64_t isolate_lru_folios(struct context *context, struct lruvec *lruvec, struct list *list,
                           struct folio_queue *isolated)
{
    int64_t taken = 0;

    for (; taken < SWAP_CLUSTER_MAX && !list_empty(list); taken++) {
        struct folio *oldest = container_of(list->next, struct folio, lru);

        if (folio_lru_list(oldest) == LRU_WRITEBACK && now(context) < oldest->written_at)
            break;
        folio_isolate_lru(kernel_of(context), oldest, isolated);
    }
    work_on_lru(context, lruvec, taken);
    return taken;
}
