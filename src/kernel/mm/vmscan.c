#include "kernel/mm/vmscan.h"

#include "kernel/mm/filemap.h"
#include "kernel/mm/huge_memory.h"
#include "kernel/mm/rmap.h"
#include "kernel/mm/swap.h"
#include "kernel/tlb/tlbbatch.h"

/* One call of shrink_folio_list(): where its folios have gone so far. */
struct shrink {
    struct folio_queue unused, kept;
    struct folio_queue dirty_files, unwritten; /* these are still locked */
    int64_t unused_count, unwritten_count, reclaimed;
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
    if (folio->mapping)
        return filemap_writepage(context, folio) ? RECLAIM : ACTIVATE;
    /* With no cache and no entry left, it goes when it is put back. */
    if (!(folio->flags & PG_SWAPCACHE) || folio_free_swap(context, folio))
        return KEEP;
    swap_writepage(context, folio);
    return RECLAIM;
}

static enum folio_verdict remove_mapping(struct context *context, struct folio *folio)
{
    if (!folio_held_only_once(folio) || now(context) < folio->written_at)
        return KEEP;
    if (folio->mapping)
        filemap_remove_folio(kernel_of(context), folio);
    else if (folio->flags & PG_SWAPCACHE)
        delete_from_swap_cache(kernel_of(context), folio);
    return RECLAIM;
}

static enum folio_verdict write_and_remove(struct context *context, struct folio *folio)
{
    enum folio_verdict verdict = pageout(context, folio);

    return verdict == RECLAIM ? remove_mapping(context, folio) : verdict;
}

static enum folio_verdict shrink_folio(struct context *context, struct folio *folio,
                                       struct folio_queue *folios, bool ignore_references)
{
    const struct lru_ops *lru = kernel_of(context)->lru;
    enum folio_verdict verdict;

    work(context, COST_RECLAIM_PAGE);
    if (now(context) < folio->written_at)
        return KEEP;
    if (!ignore_references && (verdict = lru->check_references(context, folio)) != RECLAIM)
        return verdict;
    if ((folio->flags & (PG_ANON | PG_LAZYFREE | PG_SWAPCACHE)) == PG_ANON) {
        if (consult(context->machine, P_SWAP) == SWAP_NONE)
            return CULL;
        if (!prepare_swap(context, folio, folios))
            return ACTIVATE;
    }
    if (folio->mapcount && !try_to_unmap(context, folio, CAUSE_RECLAIM))
        return CULL;
    if (folio->mapcount)
        return ACTIVATE;
    if (!(folio->flags & PG_DIRTY))
        return remove_mapping(context, folio);
    if (folio->mapping && folio->mapping->kind == MAPPING_FILE &&
        (ignore_references || !behaves(kernel_of(context), RECLAIM_WRITES_FILES)))
        return LEAVE_TO_WRITEBACK;
    if (current(context)->batch.writable && consult(context->machine, P_BATCHED_WRITEOUT))
        return WRITE_AFTER_FLUSH;
    return write_and_remove(context, folio);
}

static void flush_and_free(struct context *context, struct folio_queue *unused, enum counter reason)
{
    try_to_unmap_flush(context, reason);
    folios_put(context, unused);
    pay_for_frees(context);
}

/*
 * Dirty pages of files stay locked until the batch is flushed, so that writeback cannot overtake
 * it. There is no flusher thread: under memory pressure the reclaimer then does its work.
 */
static void unlock_dirty_files(struct context *context, struct folio_queue *dirty,
                               struct folio_queue *kept, bool writes)
{
    while (!folio_queue_empty(dirty)) {
        struct folio *folio = pop_folio(dirty);

        if (writes)
            filemap_writepage(context, folio);
        else
            folio->flags |= PG_RECLAIM;
        folio_unlock(context, folio);
        folio_set_lru_list(folio, writes ? LRU_INACTIVE : LRU_ACTIVE);
        push_folio(kept, folio);
    }
}

/* MADV_PAGEOUT puts them back one by one, through its CPU's batch. */
static void put_back(struct context *context, struct folio_queue *kept, bool one_by_one)
{
    int64_t folios = 0;

    while (!folio_queue_empty(kept)) {
        struct folio *folio = pop_folio(kept);

        if (now(context) < folio->written_at && !folio->mapcount)
            folio_set_lru_list(folio, LRU_WRITEBACK);
        if (one_by_one)
            folio_add_lru(context, folio);
        else
            lru_link(kernel_of(context), folio, folio_lru_list(folio));
        folios += !one_by_one;
        folio_put(context, folio);
    }
    work_on_lru_in_batches(context, folios);
    pay_for_frees(context);
}

static void keep(struct shrink *shrink, struct folio *folio, enum folio_verdict verdict)
{
    folio_set_lru_list(folio, verdict == CULL       ? LRU_UNEVICTABLE
                              : verdict == ACTIVATE ? LRU_ACTIVE
                                                    : LRU_INACTIVE);
    push_folio(&shrink->kept, folio);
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
    shrink->reclaimed += folio_nr_pages(folio);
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

        sort_folio(context, shrink, folio, write_and_remove(context, folio));
    }
}

int64_t shrink_folio_list(struct context *context, struct folio_queue *folios,
                          bool ignore_references)
{
    struct shrink shrink = {0};
    IN_FUNCTION(context, SHRINK_FOLIO_LIST);

    folio_queue_init(&shrink.unused);
    folio_queue_init(&shrink.kept);
    folio_queue_init(&shrink.dirty_files);
    folio_queue_init(&shrink.unwritten);
    omit_flushes_of(context, OMIT_RECLAIM);
    while (!folio_queue_empty(folios)) {
        struct folio *folio = pop_folio(folios);

        if (folio_trylock(folio))
            sort_folio(context, &shrink, folio,
                       shrink_folio(context, folio, folios, ignore_references));
        else
            keep(&shrink, folio, KEEP);
        if (shrink.unwritten_count == setting(context->machine, P_RECLAIM_BATCH))
            write_batch(context, &shrink);
    }
    write_batch(context, &shrink);
    flush_and_free(context, &shrink.unused, N_BATCH_FLUSH_END);
    omit_flushes_of(context, OMIT_NONE);
    unlock_dirty_files(context, &shrink.dirty_files, &shrink.kept, !ignore_references);
    put_back(context, &shrink.kept, ignore_references);
    return shrink.reclaimed;
}
