#include "kernel/mm/folio.h"

void lru_link(struct kernel *kernel, struct page *folio, enum lru_list list)
{
    struct pglist_data *node = &kernel->nodes[folio->node];

    folio->flags |= PG_LRU;
    folio_set_lru_list(folio, list);
    list_add_before(&node->lists[list], &folio->lru);
    node->folios[list]++;
}

void lru_unlink(struct kernel *kernel, struct page *folio)
{
    folio->flags &= ~PG_LRU;
    list_unlink(&folio->lru);
    kernel->nodes[folio->node].folios[folio_lru_list(folio)]--;
}

void work_on_lru(struct context *context, int node, int64_t folios, int64_t batch)
{
    for (; folios > 0; folios -= batch)
        work_locked(context, &kernel_of(context)->nodes[node].lru_lock, LOCK_LRU, COST_LRU_PAGE,
                    (uint64_t)MIN(folios, batch));
}

void lru_add_drain(struct context *context)
{
    struct rq *rq = this_rq(context);
    int pending = rq->lru_pending;

    rq->lru_pending = 0;
    work_on_lru(context, context->cpu->socket, pending, pending);
}

void folio_add_lru(struct context *context, struct page *folio)
{
    struct kernel *kernel = kernel_of(context);

    lru_link(kernel, folio, LRU_INACTIVE);
    if (++this_rq(context)->lru_pending == kernel->version.folio_batch_size ||
        folio_is_large(folio))
        lru_add_drain(context);
}

bool folio_isolate_lru(struct kernel *kernel, struct page *folio, struct folio_queue *queue)
{
    if (!(folio->flags & PG_LRU))
        return false;
    lru_unlink(kernel, folio);
    folio_get(folio);
    push_folio(queue, folio);
    return true;
}
