/*
 * Pages and folios. A folio is one page, or a huge page's worth, and is named by its first page. It
 * has a reference for each mapping, one for the cache that it is in, and one for each holder.
 */
#pragma once

#include "kernel/kernel.h"

enum page_flags {
    PG_EXCLUSIVE = 1 << 0, /* of a page: no other process maps it. The rest are of a folio. */
    PG_LARGE = 1 << 1,
    PG_ANON = 1 << 2,
    PG_DIRTY = 1 << 3,
    PG_LOCKED = 1 << 4,
    PG_WAITERS = 1 << 5,
    PG_LRU = 1 << 6,
    PG_REFERENCED = 1 << 7,
    PG_SWAPCACHE = 1 << 8,
    PG_LAZYFREE = 1 << 9,
    PG_DEVICE = 1 << 10,
};

/* The flags from this bit up are a folio's LRU list, or the one that it is to go back to. */
enum { PG_LIST_SHIFT = 14 };

/* An entry that maps a page. See rmap.h. */
struct rmap {
    struct mm *mm;
    vpn_t address;
    uint64_t walk; /* the last that visited it */
};

struct page {
    pfn_t pfn;
    uint16_t flags, node;
    struct page *folio;
    union {
        struct rmap only; /* most pages have one mapping, which then needs no list */
        struct list list;
    } rmaps;
    int rmap_count;
    uint32_t swap; /* its slot, while the folio is in the swap cache */

    int references, mapcount;
    union {
        struct list lru;
        struct page *next_queued; /* in a folio_queue, or among the free frames */
    };
    struct address_space *mapping;
    uint64_t index;
    ps_t written_at; /* under writeback until then */
};

/* Folios that are on no LRU list, first in, first out. It must not be copied. */
struct folio_queue {
    struct page *first, **end;
};

static inline void folio_queue_init(struct folio_queue *queue)
{
    queue->end = &queue->first;
}

static inline bool folio_queue_empty(const struct folio_queue *queue)
{
    return queue->end == &queue->first;
}

static inline void push_folio(struct folio_queue *queue, struct page *folio)
{
    *queue->end = folio;
    queue->end = &folio->next_queued;
}

static inline struct page *pop_folio(struct folio_queue *queue)
{
    struct page *folio = queue->first;

    queue->first = folio->next_queued;
    if (queue->end == &folio->next_queued)
        queue->end = &queue->first;
    return folio;
}

/* Descriptions come in blocks that no huge page straddles. */
enum { PAGE_BLOCK = TABLE_ENTRIES };

static inline struct page *pfn_to_page(const struct kernel *kernel, pfn_t pfn)
{
    return &kernel->frames.descriptions[pfn / PAGE_BLOCK][pfn % PAGE_BLOCK];
}

static inline struct page *pte_page(const struct kernel *kernel, pte_t pte)
{
    return pfn_to_page(kernel, pte_pfn(pte));
}

static inline bool folio_is_large(const struct page *folio)
{
    return folio->flags & PG_LARGE;
}

static inline enum lru_list folio_lru_list(const struct page *folio)
{
    return folio->flags >> PG_LIST_SHIFT;
}

static inline void folio_set_lru_list(struct page *folio, enum lru_list list)
{
    folio->flags = (folio->flags & ((1 << PG_LIST_SHIFT) - 1)) | list << PG_LIST_SHIFT;
}

static inline int folio_pages(const struct kernel *kernel, const struct page *folio)
{
    return folio_is_large(folio) ? (int)kernel->geometry.pmd_pages : 1;
}

/* NULL after the last. */
static inline struct page *next_in_folio(const struct kernel *kernel, const struct page *folio,
                                         struct page *page)
{
    return folio_is_large(folio) && page + 1 < folio + kernel->geometry.pmd_pages ? page + 1 : NULL;
}

#define for_each_page_of(page, kernel, folio) \
    for (struct page * (page) = (folio); (page); (page) = next_in_folio(kernel, folio, page))

/* Whether the caller's reference is the only one beside those of its mappings and its cache. */
static inline bool folio_held_only_once(const struct page *folio)
{
    return folio->references ==
           folio->mapcount + 1 + (folio->mapping || folio->flags & PG_SWAPCACHE);
}

static inline bool *page_has_data(const struct kernel *kernel, const struct page *page)
{
    return &kernel->machine->frame_has_data[page->pfn];
}

/* page_alloc.c */

void page_alloc_init(struct kernel *kernel);

/* A folio with one reference. It may reclaim for a base page; for a huge one it may return NULL. */
struct page *folio_alloc(struct context *context, bool huge);

/* A page of a device's own memory, which is not resident memory. It lets no other CPU run. */
struct page *device_page_alloc(struct context *context);

/* Pays for clearing or copying so many pages. The CPUs of a socket share its memory's bandwidth. */
static inline void work_on_pages(struct context *context, enum cost cost_of_4k, uint64_t pages)
{
    struct pglist_data *node = &kernel_of(context)->nodes[context->cpu->socket];
    uint64_t units = pages << (context->machine->geometry.page_shift - 12);

    spend_many(context, COST_MEMORY_SHARE, units * node->streams++);
    work_many(context, cost_of_4k, units);
    node->streams--;
}

void folio_free(struct context *context, struct page *folio);

/* The caller has found it by way of something that holds it. */
static inline void folio_get(struct page *folio)
{
    assert_rule(folio->references > 0);
    folio->references++;
}

/* It lets no other CPU run; pay_for_frees() settles the time. */
static inline void folio_put(struct context *context, struct page *folio)
{
    assert_rule(folio->references > 0);
    if (--folio->references == 0)
        folio_free(context, folio);
}

/* The same for all of a queue. */
void folios_put(struct context *context, struct folio_queue *queue);

void pay_for_frees(struct context *context);

/* Brings the peak of resident memory up to date; due when a window opens. */
void account_resident(struct context *context);

/* folio_lock.c: whoever maps, writes, moves or drops a cached folio holds its lock. */

static inline bool folio_trylock(struct page *folio)
{
    bool was_free = !(folio->flags & PG_LOCKED);

    folio->flags |= PG_LOCKED;
    return was_free;
}

/* Returns after the next unlock, and does not look at the folio again. */
void folio_wait_locked(struct context *context, struct page *folio);
void folio_sleep_until_written(struct context *context, const struct page *folio);
void folio_wake_waiters(struct context *context, struct page *folio);

static inline void folio_wait_writeback(struct context *context, const struct page *folio)
{
    if (now(context) < folio->written_at)
        folio_sleep_until_written(context, folio);
}

/* The caller holds a reference. */
static inline void folio_lock(struct context *context, struct page *folio)
{
    while (!folio_trylock(folio))
        folio_wait_locked(context, folio);
}

static inline void folio_unlock(struct context *context, struct page *folio)
{
    assert_rule(folio->flags & PG_LOCKED && folio->references > 0);
    folio->flags &= ~PG_LOCKED;
    if (folio->flags & PG_WAITERS)
        folio_wake_waiters(context, folio);
}

static inline void folio_unlock_put(struct context *context, struct page *folio)
{
    folio_unlock(context, folio);
    folio_put(context, folio);
}

/* lru.c: the lists change at once, and their lock is taken for the time that it would take. */

void lru_link(struct kernel *kernel, struct page *folio, enum lru_list list);
void lru_unlink(struct kernel *kernel, struct page *folio);

/* Puts a new folio on the inactive list, by way of this CPU's batch. */
void folio_add_lru(struct context *context, struct page *folio);
void lru_add_drain(struct context *context);

/* Pays for moving so many folios on a node's lists, taking the lock once for each `batch`. */
void work_on_lru(struct context *context, int node, int64_t folios, int64_t batch);

/* Moves a folio from its LRU list to the queue, with a reference; false if it is on none. */
bool folio_isolate_lru(struct kernel *kernel, struct page *folio, struct folio_queue *queue);
