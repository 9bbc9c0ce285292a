/* The page cache of shared anonymous memory, of a file, or of a device's buffer. */
#pragma once

#include "kernel/mm/mm.h"
#include "kernel/mm/readahead.h"

enum mapping_kind {
    MAPPING_SHMEM,   /* goes to swap */
    MAPPING_FILE,    /* is written back, so a page is read-only until its first store */
    MAPPING_DEVICE,  /* is mapped by frame number, without references, and never reclaimed */
    MAPPING_HUGETLB, /* has a slot for each huge page, which is never reclaimed */
};

/* A large folio is in the slot of each of its pages. */
struct cache_slot {
    struct folio *folio;
    struct shadow shadow; /* of a file's page that reclaim has evicted */
    uint32_t swap;
    bool is_hole; /* a file's page has been truncated, and has nothing on the disk */
};

/* No folio is larger than a chunk. */
enum { CHUNK_SHIFT = 8, CHUNK_SLOTS = 1 << CHUNK_SHIFT };

struct cache_chunk {
    struct address_space *mapping;
    uint64_t first;
    struct list dirty_link; /* from the first store until the flusher comes to it */
    struct cache_slot slots[CHUNK_SLOTS];
};

#define NOT_SIZED UINT64_MAX

struct address_space {
    struct list link;
    enum mapping_kind kind;
    int references;
    struct rmap_lock *i_mmap_lock;
    struct spinlock i_pages_lock; /* it only takes time */
    uint64_t size;       /* in pages; until ftruncate, as far as any fault's mapping has reached */
    uint64_t least_size; /* that ftruncate has given it, or NOT_SIZED; beyond that are holes */
    struct file_ra_state ra;
    struct mem_cgroup *owner; /* whose flusher writes it */
    struct task *truncator;
    struct list truncate_waiters;
    GTree *chunks;
    struct cache_slot *last_slots; /* of the chunk that was last used */
    uint64_t last_first;           /* its first index; at the start, one that no page has */
};

/* It has one reference. */
struct address_space *mapping_new(struct context *context, enum mapping_kind kind);

/* The last reference frees every page. It lets no other CPU run. */
void mapping_put(struct context *context, struct address_space *mapping);

/* NULL if no slot of it has been asked for. */
struct cache_chunk *mapping_chunk(const struct address_space *mapping, uint64_t index);

/* Makes the last used chunk the one that has this index. */
void mapping_seek(struct kernel *kernel, struct address_space *mapping, uint64_t index);

/* A slot stays where it is for as long as the mapping lives. Those of one chunk lie together. */
static inline struct cache_slot *mapping_slot(struct kernel *kernel, struct address_space *mapping,
                                              uint64_t index)
{
    if (index - mapping->last_first >= CHUNK_SLOTS)
        mapping_seek(kernel, mapping, index);
    return &mapping->last_slots[index - mapping->last_first];
}

/* How many of `pages` slots from this index on lie together. */
static inline uint64_t slots_in_chunk(uint64_t index, uint64_t pages)
{
    return MIN(pages, CHUNK_SLOTS - index % CHUNK_SLOTS);
}

/* The first slot from `*index` on and before `end` that has a page or a swap entry, or NULL. */
struct cache_slot *mapping_next_slot(struct address_space *mapping, uint64_t *index, uint64_t end);

/* The slot's page, locked and held; NULL if the slot changed while the lock was awaited. */
struct folio *filemap_lock_slot(struct context *context, const struct cache_slot *slot);

bool filemap_has_pages(struct kernel *kernel, struct address_space *mapping, uint64_t first,
                       uint64_t pages);

/*
 * Until the run's first limit, a page of a file counts as cached if nothing has taken it out. This
 * gives those of a range their folios, as if they had always been there.
 */
void filemap_assume_cached(struct context *context, struct address_space *mapping, uint64_t first,
                           uint64_t end);

/* The slots are empty. The cache takes a reference of its own. */
void add_to_page_cache(struct kernel *kernel, struct address_space *mapping, uint64_t index,
                       struct folio *folio);

/*
 * A new folio in the cache, locked and held. NULL if memory is short, or a slot was filled
 * meanwhile.
 */
struct folio *filemap_add_folio(struct context *context, struct address_space *mapping,
                                uint64_t index, int order, enum alloc_effort effort);

/* Starts one read for the new folios that fill a range of a file, and unlocks them. */
void filemap_read_folios(struct context *context, struct address_space *mapping, uint64_t first,
                         uint64_t end);

/*
 * Leaves `left` in its slots. It takes the cache's reference away, so the caller needs one of its
 * own.
 */
void filemap_remove_folio(struct context *context, struct folio *folio, struct cache_slot left);

/* Starts writing a locked, dirty folio of shared memory. False if there is no swap. */
bool shmem_writeout(struct context *context, struct folio *folio);
