/* The page cache of shared anonymous memory, of a file, or of a device's buffer. */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/mm.h"

enum mapping_kind {
    MAPPING_SHMEM,  /* goes to swap */
    MAPPING_FILE,   /* is written back, so a page is read-only until its first store */
    MAPPING_DEVICE, /* is mapped by frame number, without references, and never reclaimed */
};

struct cache_slot {
    struct folio *folio;
    uint32_t swap;
    bool evicted; /* a file's page is taken to be cached until reclaim has dropped it */
};

enum { CHUNK_SLOTS = 256 };

struct cache_chunk {
    uint64_t first;
    struct cache_slot slots[CHUNK_SLOTS];
};

struct address_space {
    struct list link;
    enum mapping_kind kind;
    int references;
    struct spinlock i_mmap_lock; /* it only takes time */
    struct task *truncator;
    struct list truncate_waiters;
    GTree *chunks;
    struct cache_slot *last_slots; /* of the chunk that was last used */
    uint64_t last_first;           /* its first index; at the start, one that no page has */
};

/* It has one reference. */
struct address_space *mapping_new(struct kernel *kernel, enum mapping_kind kind);

/* Pays for linking or unlinking a VMA, in turn with all who map the file. NULL is free. */
void work_on_i_mmap(struct context *context, struct address_space *mapping);

/* The last reference frees every page. It lets no other CPU run. */
void mapping_put(struct context *context, struct address_space *mapping);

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

/* The page of `slot`, which is at that index: brought in if need be, locked and held. */
struct folio *filemap_get_locked(struct context *context, struct address_space *mapping,
                                 struct cache_slot *slot, uint64_t index);

/* Caches those of a file's pages that were never evicted, as if they had always been there. */
void filemap_read_ahead(struct context *context, struct address_space *mapping, uint64_t first,
                        uint64_t pages);

bool filemap_has_pages(struct kernel *kernel, struct address_space *mapping, uint64_t first,
                       uint64_t pages);

/* Takes the cache's reference away, so the caller needs one of its own. */
struct cache_slot *filemap_remove_folio(struct kernel *kernel, struct folio *folio);

/* Starts writing a locked, dirty folio to swap or to its file. False if it has nowhere to go. */
bool filemap_writepage(struct context *context, struct folio *folio);
