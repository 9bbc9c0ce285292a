#include "kernel/mm/swap.h"

#include "kernel/mm/disk.h"
#include "kernel/mm/memcontrol.h"

PER_PAGE void add_to_swap(struct kernel *kernel, struct folio *folio)
{
    assert_rule(folio->flags & PG_LOCKED);
    folio->swap = swap_alloc(kernel, folio->order);

    struct swap_slot *run = swap_slot(kernel, folio->swap);

    for (int i = 0; i < folio_nr_pages(folio); i++)
        run[i].folio = folio;
    folio->flags |= PG_SWAPCACHE | PG_DIRTY;
    folio_get(folio);
}

PER_PAGE void swap_free(struct kernel *kernel, uint32_t slot)
{
    swap_slot(kernel, slot)->entries--;
    swap_release_if_unused(kernel, slot);
}

void free_swap_and_cache(struct context *context, uint32_t slot)
{
    struct kernel *kernel = kernel_of(context);
    struct folio *folio = swap_slot(kernel, slot)->folio;

    swap_free(kernel, slot);
    if (folio) {
        folio_get(folio);
        free_swap_cache(context, folio);
        folio_put(context, folio);
    }
}

PER_PAGE void delete_from_swap_cache(struct kernel *kernel, struct folio *folio)
{
    struct swap_slot *run = swap_slot(kernel, folio->swap);

    for (int i = 0; i < folio_nr_pages(folio); i++) {
        run[i].folio = NULL;
        if (!run[i].entries)
            swap_release_if_unused(kernel, folio->swap + i);
    }
    folio->flags &= ~PG_SWAPCACHE;
    folio_ref_add(folio, -1);
}

bool folio_free_swap(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);

    if (!(folio->flags & PG_SWAPCACHE) || folio_under_io(context, folio))
        return false;
    for (int i = folio_nr_pages(folio) - 1; i >= 0; i--)
        if (swap_slot(kernel, folio->swap + i)->entries)
            return false;
    delete_from_swap_cache(kernel, folio);
    folio->flags |= PG_DIRTY;
    return true;
}

PER_PAGE void swap_writepage(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);
    struct swap_slot *run = swap_slot(kernel, folio->swap);
    const bool *has_data = page_has_data(kernel, folio->pfn);
    int pages = folio_nr_pages(folio);
    bool on_device = false;

    for (int i = 0; i < pages && !on_device; i++)
        on_device = has_data[i];
    on_device = on_device || !behaves(kernel, SWAP_HAS_ZEROMAP);
    for (int i = 0; i < pages; i++) {
        run[i].has_data = has_data[i];
        run[i].on_device = on_device;
    }
    /*
     * Reclaim may have isolated a folio before MADV_FREE could mark it, and then writes it with no
     * flush, for its PTE is clean. A store that is lost so came before that call returned.
     */
    if (!(folio->flags & PG_GIVEN_UP))
        checker_frames_cleaned(&context->machine->checker, folio->pfn, pages, context->line);
    folio->flags &= ~(PG_DIRTY | PG_READING);
    if (on_device) {
        count_many(context, N_PSWPOUT, pages);
        work_many(context, COST_SWAP_WRITE, pages);
        folio->io_ends = submit_swap_io(context, pages);
    }
}

static void swap_read_folio(struct context *context, struct folio *folio, uint32_t first)
{
    struct kernel *kernel = kernel_of(context);
    struct swap_slot *run = swap_slot(kernel, first);
    int pages = folio_nr_pages(folio);

    for (int i = 0; i < pages; i++) {
        run[i].folio = folio;
        *page_has_data(kernel, folio->pfn + i) = run[i].has_data;
    }
    folio->swap = first;
    folio->flags |= PG_SWAPCACHE | PG_LOCKED | PG_READING;
    folio_get(folio);
    workingset_refault(context, folio, &run->shadow);
    if (run->on_device) {
        count_many(context, N_PSWPIN, pages);
        work_many(context, COST_SWAP_READ, pages);
        folio->io_ends = submit_swap_io(context, pages);
    } else {
        work_on_pages(context, COST_PAGE_CLEAR, pages);
    }
    folio_add_lru(context, folio);
    folio_unlock(context, folio);
}

PER_PAGE bool swap_cache_lock_folio(struct context *context, struct folio *folio, uint32_t slot)
{
    folio_lock(context, folio);
    if (folio->flags & PG_READING)
        folio_wait_io(context, folio);
    if (swap_slot(kernel_of(context), slot)->folio == folio)
        return true;
    folio_unlock_put(context, folio);
    return false;
}

static bool can_read_run(const struct kernel *kernel, uint32_t number, int order)
{
    const struct swap_slot *run = swap_slot(kernel, number >> order << order);

    for (int i = 0; i < 1 << order; i++)
        if (run[i].folio || !run[i].entries || run[i].on_device != run->on_device)
            return false;
    return true;
}

/* A page goes back to the cgroup that it was evicted from. */
static struct folio *alloc_swap_folio(struct context *context, uint32_t slot, int order,
                                      enum alloc_effort effort)
{
    struct kernel *kernel = kernel_of(context);
    uint16_t id = swap_slot(kernel, slot)->shadow.memcg;

    if (order && !can_read_run(kernel, slot, order))
        return NULL;

    struct folio *folio = folio_alloc(
        context, id ? memcg_with_id(kernel, id) : current_memcg(context), order, effort);

    /* The run may have changed while the folio was allocated. */
    if (folio && !can_read_run(kernel, slot, order)) {
        folio_put(context, folio);
        return NULL;
    }
    return folio;
}

PER_PAGE struct swapped_in swap_cache_read_folio(struct context *context, uint32_t slot,
                                                 unsigned orders, enum alloc_effort effort)
{
    struct kernel *kernel = kernel_of(context);
    struct swap_slot *wanted = swap_slot(kernel, slot);
    struct folio *folio = NULL;

    if (!wanted->entries)
        return (struct swapped_in){0};
    wanted->readers++;
    for (int order = 1; order && !folio && !wanted->folio;) {
        order = take_highest_order(&orders);
        folio = alloc_swap_folio(context, slot, order, order ? ALLOC_IF_FREE : effort);
    }
    wanted->readers--;
    if (folio) {
        swap_read_folio(context, folio, slot >> folio->order << folio->order);
        return (struct swapped_in){folio, true};
    }
    if (wanted->folio)
        folio_get(wanted->folio);
    swap_release_if_unused(kernel, slot);
    return (struct swapped_in){wanted->folio};
}
