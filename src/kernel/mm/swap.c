#include "kernel/mm/swap.h"

static uint32_t add_slot(struct kernel *kernel)
{
    if (++kernel->swap_count >= kernel->swap_capacity) {
        check_room_for_pages(kernel->machine, 2 * sizeof(struct swap_slot) * kernel->swap_count);
        kernel->swap_capacity = 2 * kernel->swap_count + TABLE_ENTRIES;
        kernel->swap_slots = g_renew(struct swap_slot, kernel->swap_slots, kernel->swap_capacity);
    }
    return kernel->swap_count;
}

static uint32_t slot_alloc(struct kernel *kernel)
{
    uint32_t slot = kernel->first_free_swap;

    if (!slot)
        return add_slot(kernel);
    kernel->first_free_swap = kernel->swap_slots[slot].entries;
    return slot;
}

static void release_if_unused(struct kernel *kernel, uint32_t number)
{
    struct swap_slot *slot = &kernel->swap_slots[number];

    if (!slot->entries && !slot->page && !slot->readers) {
        slot->entries = kernel->first_free_swap;
        kernel->first_free_swap = number;
    }
}

void add_to_swap(struct kernel *kernel, struct page *folio)
{
    for_each_page_of(page, kernel, folio) {
        page->swap = slot_alloc(kernel);
        kernel->swap_slots[page->swap] = (struct swap_slot){.page = page};
    }
    folio->flags |= PG_SWAPCACHE | PG_DIRTY;
    folio_get(folio);
}

void swap_free(struct kernel *kernel, uint32_t slot)
{
    kernel->swap_slots[slot].entries--;
    release_if_unused(kernel, slot);
}

void free_swap_and_cache(struct context *context, uint32_t slot)
{
    struct kernel *kernel = kernel_of(context);
    struct page *page = kernel->swap_slots[slot].page;

    swap_free(kernel, slot);
    if (page) {
        folio_get(page->folio);
        free_swap_cache(context, page->folio);
        folio_put(context, page->folio);
    }
}

void delete_from_swap_cache(struct kernel *kernel, struct page *folio)
{
    for_each_page_of(page, kernel, folio) {
        kernel->swap_slots[page->swap].page = NULL;
        release_if_unused(kernel, page->swap);
    }
    folio->flags &= ~PG_SWAPCACHE;
    folio->references--;
}

bool folio_free_swap(struct context *context, struct page *folio)
{
    struct kernel *kernel = kernel_of(context);

    if (!(folio->flags & PG_SWAPCACHE) || now(context) < folio->written_at)
        return false;
    for (int i = folio_pages(kernel, folio) - 1; i >= 0; i--)
        if (kernel->swap_slots[folio[i].swap].entries)
            return false;
    delete_from_swap_cache(kernel, folio);
    folio->flags |= PG_DIRTY;
    return true;
}

/* False for a synchronous device, which is done already. */
static bool start_disk(const struct context *context, struct page *folio)
{
    if (setting(context->machine, P_SWAP) != SWAP_ASYNC)
        return false;
    folio->written_at = now(context) + context->costs[COST_DISK_LATENCY];
    return true;
}

void swap_writepage(struct context *context, struct page *folio)
{
    struct kernel *kernel = kernel_of(context);
    int pages = folio_pages(kernel, folio);
    bool on_device = !kernel->version.swap_has_zeromap;

    for (int i = 0; i < pages; i++)
        on_device |= *page_has_data(kernel, &folio[i]);
    for (int i = 0; i < pages; i++) {
        struct swap_slot *slot = &kernel->swap_slots[folio[i].swap];

        slot->has_data = *page_has_data(kernel, &folio[i]);
        slot->on_device = on_device;
        checker_frame_cleaned(&context->machine->checker, folio[i].pfn, context->line);
    }
    folio->flags &= ~PG_DIRTY;
    if (on_device) {
        count_many(context, N_PSWPOUT, pages);
        work_many(context, COST_SWAP_WRITE, (uint64_t)pages);
        start_disk(context, folio);
    }
}

static void swap_read_folio(struct context *context, struct page *folio, uint32_t number)
{
    struct kernel *kernel = kernel_of(context);
    struct swap_slot *slot = &kernel->swap_slots[number];

    slot->page = folio;
    folio->swap = number;
    folio->flags |= PG_SWAPCACHE | PG_LOCKED;
    folio_get(folio);
    *page_has_data(kernel, folio) = slot->has_data;
    if (slot->on_device) {
        count(context, N_PSWPIN);
        work(context, COST_SWAP_READ);
        if (start_disk(context, folio))
            folio_wait_writeback(context, folio);
    } else {
        work_on_pages(context, COST_PAGE_CLEAR, 1);
    }
    folio_add_lru(context, folio);
}

/* The cached page, if it still is that once its folio is locked. */
static struct page *lock_cached_page(struct context *context, uint32_t slot)
{
    struct kernel *kernel = kernel_of(context);
    struct page *page = kernel->swap_slots[slot].page;
    struct page *folio = page->folio;

    folio_get(folio);
    folio_lock(context, folio);
    if (kernel->swap_slots[slot].page == page && page->folio == folio)
        return page;
    folio_unlock_put(context, folio);
    return NULL;
}

/* Ends the caller's count as a reader, unless it returns NULL because the slot has changed. */
static struct page *read_into_new_page(struct context *context, uint32_t number)
{
    struct page *fresh = folio_alloc(context, false);
    struct swap_slot *slot = &kernel_of(context)->swap_slots[number];

    if (slot->page || !slot->entries) {
        folio_put(context, fresh);
        return NULL;
    }
    /* The locked folio keeps the slot from here on. */
    slot->readers--;
    swap_read_folio(context, fresh, number);
    return fresh;
}

struct swapped_in swapin_page(struct context *context, uint32_t slot)
{
    struct kernel *kernel = kernel_of(context);
    struct page *page = NULL;

    kernel->swap_slots[slot].readers++;
    while (!page && kernel->swap_slots[slot].entries) {
        if (kernel->swap_slots[slot].page)
            page = lock_cached_page(context, slot);
        else if ((page = read_into_new_page(context, slot)))
            return (struct swapped_in){page, .was_read = true};
    }
    kernel->swap_slots[slot].readers--;
    release_if_unused(kernel, slot);
    return (struct swapped_in){page};
}
