#include "kernel/mm/vmscan.h"

#include "kernel/mm/filemap.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

/* One call of shrink_folio_list(): where its folios have gone so far. */
struct shrink {
    struct scan_control *sc; /* NULL for MADV_PAGEOUT */
    struct reclaim_stat stat;
    struct folio_queue unused, kept;
    struct folio_queue dirty_files, unwritten; /* these are still locked */
    int64_t unused_count, unwritten_count;
};

/* CONFIG_THP_SWAP, without which a large folio is split before it goes to swap. */
static bool has_thp_swap(const struct kernel *kernel)
{
    return kernel->arch->swaps_large_folios && setting(kernel->machine, P_PAGE_SIZE) == 4096;
}

static bool prepare_swap(struct context *context, struct folio *folio, struct folio_queue *folios)
{
    struct kernel *kernel = kernel_of(context);

    if (folio_test_large(folio) &&
        (!folio_held_only_once(folio) ||
         ((!has_thp_swap(kernel) || folio_test_partially_mapped(kernel, folio)) &&
          !split_folio(context, folio, folios))))
        return false;
    add_to_swap(kernel, folio);
    return true;
}

static enum folio_verdict pageout(struct context *context, struct folio *folio)
{
    /* A CPU could still store through an entry whose flush is in the batch. */
    try_to_unmap_flush_dirty(context);
    if (!folio_held_only_once(folio))
        return KEEP;
    if (folio->flags & PG_FILE && folio->mapping) {
        write_file_folio(context, folio);
        return RECLAIM;
    }
    if (folio->mapping)
        return shmem_writeout(context, folio) ? RECLAIM : ACTIVATE;
    /* With no cache and no entry left, it goes when it is put back. */
    if (!(folio->flags & PG_SWAPCACHE) || folio_free_swap(context, folio))
        return KEEP;
    swap_writepage(context, folio);
    return RECLAIM;
}

static PER_PAGE enum folio_verdict remove_mapping(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);

    if (!folio_held_only_once(folio) || folio_under_io(context, folio))
        return KEEP;
    if (folio->mapping) {
        filemap_remove_folio(context, folio,
                             (struct cache_slot){.shadow = workingset_eviction(kernel, folio)});
    } else if (folio->flags & PG_SWAPCACHE) {
        struct shadow shadow = workingset_eviction(kernel, folio);
        struct swap_slot *run = swap_slot(kernel, folio->swap);

        for (int i = 0; i < folio_nr_pages(folio); i++)
            run[i].shadow = shadow;
        delete_from_swap_cache(kernel, folio);
    }
    return RECLAIM;
}

static enum folio_verdict write_and_remove(struct context *context, struct shrink *shrink,
                                           struct folio *folio)
{
    enum folio_verdict verdict = pageout(context, folio);

    if (verdict != RECLAIM)
        return verdict;
    shrink->stat.written += folio_nr_pages(folio);
    return remove_mapping(context, folio);
}

/* Single writes make poor use of a disk, so only kswapd does one, and only as a last resort. */
static bool may_write_file(const struct kernel *kernel, const struct scan_control *sc,
                           const struct folio *folio)
{
    return sc && sc->reclaimer == RECLAIMER_KSWAPD && sc->met_only_dirty &&
           folio->flags & PG_RECLAIM && behaves(kernel, RECLAIM_WRITES_FILES);
}

static enum folio_verdict shrink_folio(struct context *context, struct shrink *shrink,
                                       struct folio *folio, struct folio_queue *folios)
{
    const struct kernel *kernel = kernel_of(context);
    enum folio_verdict verdict;

    work(context, COST_RECLAIM_PAGE);
    if (folio_under_io(context, folio))
        return KEEP;
    if (folio->flags & PG_FILE && folio->flags & PG_DIRTY)
        shrink->stat.unqueued_dirty += folio_nr_pages(folio);
    if (shrink->sc &&
        (verdict = kernel->lru->check_references(context, folio, shrink->sc)) != RECLAIM)
        return verdict;
    if ((folio->flags & (PG_ANON | PG_LAZYFREE | PG_SWAPCACHE)) == PG_ANON &&
        (consult(context->machine, P_SWAP) == SWAP_NONE || !prepare_swap(context, folio, folios)))
        return ACTIVATE;
    if (folio->mapcount && !try_to_unmap(context, folio, CAUSE_RECLAIM))
        return CULL;
    if (folio->mapcount)
        return ACTIVATE;
    if (!(folio->flags & PG_DIRTY))
        return remove_mapping(context, folio);
    if (folio->flags & PG_FILE && folio->mapping && !may_write_file(kernel, shrink->sc, folio))
        return LEAVE_TO_WRITEBACK;
    if (current(context)->batch.writable && consult(context->machine, P_BATCHED_WRITEOUT))
        return WRITE_AFTER_FLUSH;
    return write_and_remove(context, shrink, folio);
}

static void flush_and_free(struct context *context, struct folio_queue *unused, enum counter reason)
{
    try_to_unmap_flush(context, reason);
    folios_put(context, unused);
    pay_for_frees(context);
}

static void keep(struct shrink *shrink, struct folio *folio, enum folio_verdict verdict)
{
    folio->flags |= verdict == CULL ? PG_UNEVICTABLE : verdict == ACTIVATE ? PG_ACTIVE : 0;
    push_folio(&shrink->kept, folio);
}

/*
 * Dirty pages of files stay locked until the batch is flushed, so that writeback cannot overtake
 * it.
 */
static void unlock_dirty_files(struct context *context, struct shrink *shrink)
{
    while (!folio_queue_empty(&shrink->dirty_files)) {
        struct folio *folio = pop_folio(&shrink->dirty_files);

        folio->flags |= PG_RECLAIM;
        keep(shrink, folio, ACTIVATE);
        folio_unlock(context, folio);
    }
}

/* Takes a locked folio to where its verdict sends it. */
static void sort_folio(struct context *context, struct shrink *shrink, struct folio *folio,
                       enum folio_verdict verdict)
{
    if (verdict == LEAVE_TO_WRITEBACK || verdict == WRITE_AFTER_FLUSH) {
        push_folio(verdict == WRITE_AFTER_FLUSH ? &shrink->unwritten : &shrink->dirty_files, folio);
        shrink->unwritten_count += verdict == WRITE_AFTER_FLUSH;
        return;
    }
    if (verdict != RECLAIM) {
        keep(shrink, folio, verdict);
        folio_unlock(context, folio);
        return;
    }
    folio_unlock(context, folio);
    shrink->stat.reclaimed += folio_nr_pages(folio);
    push_folio(&shrink->unused, folio);
    if (++shrink->unused_count == consult(context->machine, P_RECLAIM_BATCH) ||
        (folio_test_large(folio) && behaves(kernel_of(context), FREES_LARGE_FOLIOS_ALONE))) {
        flush_and_free(context, &shrink->unused, N_BATCH_FLUSH_FULL);
        shrink->unused_count = 0;
    }
}

/* kernel.batched_writeout: the flush before the first of these writes serves them all. */
static void write_batch(struct context *context, struct shrink *shrink)
{
    for (; shrink->unwritten_count; shrink->unwritten_count--) {
        struct folio *folio = pop_folio(&shrink->unwritten);

        sort_folio(context, shrink, folio, write_and_remove(context, shrink, folio));
    }
}

/* Leaves in `folios` those that it could not free. */
static struct reclaim_stat shrink_folio_list(struct context *context, struct folio_queue *folios,
                                             struct scan_control *sc)
{
    struct shrink shrink = {sc};
    IN_FUNCTION(context, SHRINK_FOLIO_LIST);

    folio_queue_init(&shrink.unused);
    folio_queue_init(&shrink.kept);
    folio_queue_init(&shrink.dirty_files);
    folio_queue_init(&shrink.unwritten);
    omit_flushes_of(context, OMIT_RECLAIM);
    while (!folio_queue_empty(folios)) {
        struct folio *folio = pop_folio(folios);

        if (folio_trylock(folio))
            sort_folio(context, &shrink, folio, shrink_folio(context, &shrink, folio, folios));
        else
            keep(&shrink, folio, KEEP);
        if (shrink.unwritten_count == setting(context->machine, P_RECLAIM_BATCH))
            write_batch(context, &shrink);
    }
    write_batch(context, &shrink);
    flush_and_free(context, &shrink.unused, N_BATCH_FLUSH_END);
    omit_flushes_of(context, OMIT_NONE);
    unlock_dirty_files(context, &shrink);
    while (!folio_queue_empty(&shrink.kept))
        push_folio(folios, pop_folio(&shrink.kept));
    return shrink.stat;
}

struct reclaim_stat evict_folio_list(struct context *context, struct folio_queue *folios,
                                     int64_t taken, struct scan_control *sc)
{
    static const enum counter counters[] = {[RECLAIMER_KSWAPD] = N_PGSTEAL_KSWAPD,
                                            [RECLAIMER_DIRECT] = N_PGSTEAL_DIRECT,
                                            [RECLAIMER_PROACTIVE] = N_PGSTEAL_PROACTIVE};
    struct reclaim_stat stat = shrink_folio_list(context, folios, sc);

    count_many(context, counters[sc->reclaimer], stat.reclaimed);
    kernel_of(context)->pages_evicted += stat.reclaimed;
    sc->nr_scanned += taken;
    sc->nr_reclaimed += stat.reclaimed;
    if (stat.unqueued_dirty == taken) {
        sc->met_only_dirty = true;
        wakeup_flusher_threads(context);
    }
    return stat;
}

/* Each run of folios from one node is reclaimed apart, and so has its own flush. */
void reclaim_pages(struct context *context, struct folio_queue *folios)
{
    struct folio_queue run;

    folio_queue_init(&run);
    while (!folio_queue_empty(folios)) {
        for (int node = folios->first->node;
             !folio_queue_empty(folios) && folios->first->node == node;)
            push_folio(&run, pop_folio(folios));
        shrink_folio_list(context, &run, NULL);
        while (!folio_queue_empty(&run)) {
            struct folio *folio = pop_folio(&run);

            folio_add_lru(context, folio);
            folio_put(context, folio);
        }
    }
    pay_for_frees(context);
}
