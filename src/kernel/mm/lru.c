#include "kernel/mm/folio.h"

PER_PAGE void lru_link(struct kernel *kernel, struct page *folio, enum lru_list list)
{
    struct node *node = &kernel->nodes[folio->node];

    folio->flags |= PG_LRU;
    folio_set_lru_list(folio, list);
    list_add_before(&node->lists[list], &folio->lru);
    node->folios[list]++;
}

PER_PAGE void lru_unlink(struct kernel *kernel, struct page *folio)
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

G_GNUC_NO_INLINE void lru_add_drain(struct context *context)
{
    struct rq *rq = this_rq(context);
    int pending = rq->lru_pending;

    rq->lru_pending = 0;
    work_on_lru(context, context->cpu->socket, pending, pending);
}

PER_PAGE void folio_add_lru(struct context *context, struct page *folio)
{
    struct kernel *kernel = kernel_of(context);

    lru_link(kernel, folio, LRU_INACTIVE);
    if (unlikely(++this_rq(context)->lru_pending == kernel->folio_batch_size) ||
        folio_is_large(folio))
        lru_add_drain(context);
}

PER_PAGE bool folio_isolate_lru(struct kernel *kernel, struct page *folio,
                                struct folio_queue *queue)
{
    if (!(folio->flags & PG_LRU))
        return false;
    lru_unlink(kernel, folio);
    folio->references++;
    push_folio(queue, folio);
    return true;
}
