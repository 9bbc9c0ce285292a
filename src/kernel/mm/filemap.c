#include "kernel/mm/filemap.h"

#include "kernel/mm/swap.h"

static int compare_indices(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

struct address_space *mapping_new(struct kernel *kernel, enum mapping_kind kind)
{
    struct address_space *mapping = kernel_new(kernel, mapping_slab, struct address_space);

    *mapping = (struct address_space){.kind = kind,
                                      .references = 1,
                                      .chunks = g_tree_new(compare_indices),
                                      .last_first = -(uint64_t)CHUNK_SLOTS};
    list_init(&mapping->truncate_waiters);
    list_add_before(&kernel->mappings, &mapping->link);
    return mapping;
}

static int free_chunk(void *key, void *value, void *data)
{
    struct cache_chunk *chunk = value;
    struct context *context = data;

    for (struct cache_slot *slot = chunk->slots; slot < chunk->slots + CHUNK_SLOTS; slot++) {
        if (slot->folio) {
            current(context)->unpaid_cache_removals += !(slot->folio->flags & PG_DEVICE);
            slot->folio->mapping = NULL;
            folio_put(context, slot->folio);
        } else if (slot->swap) {
            free_swap_and_cache(context, slot->swap);
        }
        *slot = (struct cache_slot){0};
    }
    slab_put(&kernel_of(context)->chunk_slab, chunk);
    return false;
}

void mapping_put(struct context *context, struct address_space *mapping)
{
    if (--mapping->references)
        return;
    g_tree_foreach(mapping->chunks, free_chunk, context);
    g_tree_unref(mapping->chunks);
    list_remove(&mapping->link);
    slab_put(&kernel_of(context)->mapping_slab, mapping);
}

void work_on_i_mmap(struct context *context, struct address_space *mapping)
{
    /* An interval tree of a few hundred VMAs is eight nodes deep, and a node spans two lines. */
    enum { TREE_LINES = 16 };

    if (!mapping || mapping->kind != MAPPING_FILE)
        return;
    spin_lock(context, &mapping->i_mmap_lock, LOCK_I_MMAP);
    fetch_guarded_lines(context, &mapping->i_mmap_lock, TREE_LINES);
    spin_unlock(context, &mapping->i_mmap_lock, LOCK_I_MMAP);
}

void mapping_seek(struct kernel *kernel, struct address_space *mapping, uint64_t index)
{
    uint64_t first = index - index % CHUNK_SLOTS;
    struct cache_chunk *chunk = g_tree_lookup(mapping->chunks, &first);

    if (!chunk) {
        chunk = kernel_new(kernel, chunk_slab, struct cache_chunk);
        chunk->first = first;
        g_tree_insert(mapping->chunks, &chunk->first, chunk);
    }
    mapping->last_slots = chunk->slots;
    mapping->last_first = first;
}

struct cache_slot *mapping_next_slot(struct address_space *mapping, uint64_t *index, uint64_t end)
{
    uint64_t first = *index - *index % CHUNK_SLOTS;

    for (GTreeNode *node = g_tree_lower_bound(mapping->chunks, &first); node && *index < end;
         node = g_tree_node_next(node)) {
        struct cache_chunk *chunk = g_tree_node_value(node);

        for (*index = MAX(*index, chunk->first); *index < MIN(end, chunk->first + CHUNK_SLOTS);
             ++*index) {
            struct cache_slot *slot = &chunk->slots[*index - chunk->first];

            if (slot->folio || slot->swap)
                return slot;
        }
    }
    return NULL;
}

static void add_to_page_cache(struct address_space *mapping, struct cache_slot *slot,
                              uint64_t index, struct folio *folio)
{
    *slot = (struct cache_slot){.folio = folio};
    folio->mapping = mapping;
    folio->index = index;
    folio_get(folio);
}

struct folio *filemap_lock_slot(struct context *context, const struct cache_slot *slot)
{
    struct folio *folio = slot->folio;

    folio_get(folio);
    folio_lock(context, folio);
    if (slot->folio == folio)
        return folio;
    folio_unlock_put(context, folio);
    return NULL;
}

/* Each of these two returns NULL if the slot changed while it waited. */

static struct folio *shmem_swapin_folio(struct context *context, struct address_space *mapping,
                                        struct cache_slot *slot, uint64_t index)
{
    struct kernel *kernel = kernel_of(context);
    uint32_t swap = slot->swap;
    struct folio *folio = swapin_folio(context, swap, 0).folio;

    if (!folio)
        return NULL;
    folio_wait_writeback(context, folio);
    if (slot->swap != swap) {
        folio_free_swap(context, folio);
        folio_unlock_put(context, folio);
        return NULL;
    }
    add_to_page_cache(mapping, slot, index, folio);
    delete_from_swap_cache(kernel, folio);
    swap_free(kernel, swap);
    folio->flags |= PG_DIRTY;
    return folio;
}

static struct folio *fill_hole(struct context *context, struct address_space *mapping,
                               struct cache_slot *slot, uint64_t index)
{
    struct folio *folio =
        mapping->kind == MAPPING_DEVICE ? device_page_alloc(context) : folio_alloc(context, 0);
    bool evicted = slot->evicted;

    if (slot->folio || slot->swap) {
        folio_put(context, folio);
        return NULL;
    }
    folio->flags |= PG_LOCKED;
    add_to_page_cache(mapping, slot, index, folio);
    if (mapping->kind == MAPPING_SHMEM || evicted)
        work(context, COST_PAGE_CACHE);
    if (mapping->kind == MAPPING_SHMEM)
        work_on_pages(context, COST_PAGE_CLEAR, 1);
    else if (evicted)
        work(context, COST_SWAP_READ);
    *page_has_data(kernel_of(context), folio->pfn) = mapping->kind != MAPPING_SHMEM;
    /* A file's page that was never evicted has been in the cache, and on its list, all along. */
    if (mapping->kind == MAPPING_FILE && !evicted)
        lru_link(kernel_of(context), folio, LRU_INACTIVE);
    else if (mapping->kind != MAPPING_DEVICE)
        folio_add_lru(context, folio);
    return folio;
}

struct folio *filemap_get_locked(struct context *context, struct address_space *mapping,
                                 struct cache_slot *slot, uint64_t index)
{
    struct folio *folio = NULL;

    while (!folio) {
        if (slot->folio)
            folio = filemap_lock_slot(context, slot);
        else if (slot->swap)
            folio = shmem_swapin_folio(context, mapping, slot, index);
        else
            folio = fill_hole(context, mapping, slot, index);
    }
    return folio;
}

void filemap_read_ahead(struct context *context, struct address_space *mapping, uint64_t first,
                        uint64_t pages)
{
    for (uint64_t index = first; index < first + pages; index++) {
        struct cache_slot *slot = mapping_slot(kernel_of(context), mapping, index);
        struct folio *folio =
            slot->folio || slot->evicted ? NULL : fill_hole(context, mapping, slot, index);

        if (folio) {
            folio_unlock_put(context, folio);
        }
    }
}

bool filemap_has_pages(struct kernel *kernel, struct address_space *mapping, uint64_t first,
                       uint64_t pages)
{
    const struct cache_slot *slot = mapping_slot(kernel, mapping, first);

    for (uint64_t end = first + pages; !slot->folio;) {
        if (++first == end)
            return false;
        slot = first % CHUNK_SLOTS ? slot + 1 : mapping_slot(kernel, mapping, first);
    }
    return true;
}

struct cache_slot *filemap_remove_folio(struct kernel *kernel, struct folio *folio)
{
    struct cache_slot *slot = mapping_slot(kernel, folio->mapping, folio->index);

    *slot = (struct cache_slot){.evicted = true};
    folio->mapping = NULL;
    folio->references--;
    return slot;
}

bool filemap_writepage(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);

    if (folio->mapping->kind == MAPPING_FILE) {
        folio->flags &= ~(PG_DIRTY | PG_RECLAIM);
        checker_frames_cleaned(&context->machine->checker, folio->pfn, 1, context->line);
        work(context, COST_SWAP_WRITE);
        return true;
    }
    if (consult(context->machine, P_SWAP) == SWAP_NONE)
        return false;
    add_to_swap(kernel, folio);
    swap_duplicate(kernel, folio->swap);
    filemap_remove_folio(kernel, folio)->swap = folio->swap;
    swap_writepage(context, folio);
    return true;
}
