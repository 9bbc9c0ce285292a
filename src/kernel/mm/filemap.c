#include "kernel/mm/filemap.h"

#include "kernel/mm/disk.h"
#include "kernel/mm/memcontrol.h"
#include "kernel/mm/swap.h"
#include "util/compare.h"

static int compare_indices(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return COMPARE(a, b);
}

struct address_space *mapping_new(struct context *context, enum mapping_kind kind)
{
    struct kernel *kernel = kernel_of(context);
    struct address_space *mapping = kernel_new(kernel, mapping_slab, struct address_space);

    *mapping = (struct address_space){.kind = kind,
                                      .references = 1,
                                      .i_mmap_lock = rmap_lock_new(context, LOCK_I_MMAP),
                                      .least_size = NOT_SIZED,
                                      .chunks = g_tree_new(compare_indices),
                                      .last_first = -(uint64_t)CHUNK_SLOTS};
    list_init(&mapping->truncate_waiters);
    list_add_before(&kernel->mappings, &mapping->link);
    return mapping;
}

/* Only shared anonymous memory is ever freed, so each folio has one slot. */
static int free_chunk(void *key, void *value, void *data)
{
    struct cache_chunk *chunk = value;
    struct context *context = data;

    for (struct cache_slot *slot = chunk->slots; slot < chunk->slots + CHUNK_SLOTS; slot++) {
        if (slot->folio) {
            current(context)->unpaid_cache_removals += !(slot->folio->flags & PG_RESERVED);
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
    rmap_lock_put(kernel_of(context), mapping->i_mmap_lock);
    list_remove(&mapping->link);
    slab_put(&kernel_of(context)->mapping_slab, mapping);
}

struct cache_chunk *mapping_chunk(const struct address_space *mapping, uint64_t index)
{
    return g_tree_lookup(mapping->chunks, &(uint64_t){index - index % CHUNK_SLOTS});
}

void mapping_seek(struct kernel *kernel, struct address_space *mapping, uint64_t index)
{
    uint64_t first = index - index % CHUNK_SLOTS;
    struct cache_chunk *chunk = mapping_chunk(mapping, index);

    if (!chunk) {
        chunk = kernel_new(kernel, chunk_slab, struct cache_chunk);
        chunk->mapping = mapping;
        chunk->first = first;
        list_init(&chunk->dirty_link);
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

PER_PAGE void add_to_page_cache(struct kernel *kernel, struct address_space *mapping,
                                uint64_t index, struct folio *folio)
{
    struct cache_slot *slots = mapping_slot(kernel, mapping, index);
    bool is_file = mapping->kind == MAPPING_FILE;

    for (int i = 0; i < folio_nr_pages(folio); i++) {
        slots[i] = (struct cache_slot){
            folio, .is_hole = slots[i].is_hole ||
                              (index + i >= mapping->least_size && !slots[i].shadow.memcg)};
        *page_has_data(kernel, folio->pfn + i) |= is_file;
    }
    if (is_file) {
        folio->flags |= PG_FILE;
        kernel->resident.file_pages += folio_nr_pages(folio);
    }
    folio->mapping = mapping;
    folio->index = index;
    folio->rmap_lock = mapping->i_mmap_lock;
    folio_get(folio);
}

/* Half of the work on the cache's tree is taken to be under its lock. */
static void work_on_page_cache(struct context *context, struct address_space *mapping)
{
    ps_t half = context->costs[COST_PAGE_CACHE] / 2;

    mapping->references++;
    work_time(context, cost_of(context, COST_PAGE_CACHE, 1) - half);
    work_locked(context, &mapping->i_pages_lock, LOCK_PAGE_CACHE, half);
    mapping_put(context, mapping);
}

static bool is_assumed_cached(const struct kernel *kernel, const struct address_space *mapping,
                              const struct cache_slot *slot, uint64_t index)
{
    return !kernel->has_had_limit && !slot->folio && !slot->shadow.memcg && !slot->is_hole &&
           index < mapping->least_size;
}

void filemap_assume_cached(struct context *context, struct address_space *mapping, uint64_t first,
                           uint64_t end)
{
    struct kernel *kernel = kernel_of(context);

    for (uint64_t index = first; index < end; index++) {
        const struct cache_slot *slot = mapping_slot(kernel, mapping, index);

        if (!is_assumed_cached(kernel, mapping, slot, index))
            continue;

        struct folio *folio = folio_alloc(context, current_memcg(context), 0, ALLOC_INSIST);

        if (is_assumed_cached(kernel, mapping, slot, index)) {
            /* If it is a program, it has run before. */
            folio->flags |= PG_DCACHE_CLEAN;
            add_to_page_cache(kernel, mapping, index, folio);
            lruvec_add_folio(kernel, folio, false);
        }
        folio_put(context, folio);
    }
}

struct folio *filemap_add_folio(struct context *context, struct address_space *mapping,
                                uint64_t index, int order, enum alloc_effort effort)
{
    struct kernel *kernel = kernel_of(context);
    const struct cache_slot *slot = mapping_slot(kernel, mapping, index);
    bool is_device = mapping->kind == MAPPING_DEVICE;
    struct folio *folio = is_device ? reserved_folio_alloc(context, 0)
                                    : folio_alloc(context, current_memcg(context), order, effort);
    struct shadow shadow = slot->shadow;

    if (!folio)
        return NULL;
    if (slot->swap || filemap_has_pages(kernel, mapping, index, folio_nr_pages(folio))) {
        folio_put(context, folio);
        return NULL;
    }
    folio->flags |= PG_LOCKED;
    add_to_page_cache(kernel, mapping, index, folio);
    if (!is_device) {
        workingset_refault(context, folio, &shadow);
        work_on_page_cache(context, mapping);
        folio_add_lru(context, folio);
    }
    return folio;
}

void filemap_read_folios(struct context *context, struct address_space *mapping, uint64_t first,
                         uint64_t end)
{
    struct kernel *kernel = kernel_of(context);
    uint64_t holes = 0;

    for (uint64_t index = first; index < end; index++)
        holes += mapping_slot(kernel, mapping, index)->is_hole;
    if (holes)
        work_on_pages(context, COST_PAGE_CLEAR, holes);
    if (holes < end - first)
        work(context, COST_SWAP_READ);

    ps_t ends = holes < end - first ? submit_file_io(context, (int64_t)(end - first - holes)) : 0;

    while (first < end) {
        struct folio *folio = mapping_slot(kernel, mapping, first)->folio;

        first += folio_nr_pages(folio);
        folio->flags |= PG_READING;
        folio->io_ends = ends;
        folio_unlock(context, folio);
    }
}

static PER_PAGE void delete_from_page_cache(struct kernel *kernel, struct folio *folio,
                                            struct cache_slot left)
{
    struct cache_slot *slots = mapping_slot(kernel, folio->mapping, folio->index);

    folio_account_cleaned(folio);
    if (folio->flags & PG_FILE)
        kernel->resident.file_pages -= folio_nr_pages(folio);
    for (int i = 0; i < folio_nr_pages(folio); i++)
        slots[i] = left;
    folio->mapping = NULL;
    folio->references--;
}

void filemap_remove_folio(struct context *context, struct folio *folio, struct cache_slot left)
{
    struct address_space *mapping = folio->mapping;

    delete_from_page_cache(kernel_of(context), folio, left);
    if (mapping->kind != MAPPING_DEVICE)
        work_on_page_cache(context, mapping);
}

bool shmem_writeout(struct context *context, struct folio *folio)
{
    struct kernel *kernel = kernel_of(context);

    if (consult(context->machine, P_SWAP) == SWAP_NONE)
        return false;
    add_to_swap(kernel, folio);
    swap_duplicate(kernel, folio->swap);
    delete_from_page_cache(kernel, folio, (struct cache_slot){.swap = folio->swap});
    swap_writepage(context, folio);
    return true;
}
