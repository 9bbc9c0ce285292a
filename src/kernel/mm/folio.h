/*
 * A folio is 2^order pages with one description. It has a reference for each entry that maps it,
 * one for the cache that it is in, and one for each holder. A page is named by its frame number.
 */
#pragma once

#include "kernel/mm/writeback.h"

enum folio_flags {
    PG_ANON = 1 << 0,
    PG_DIRTY = 1 << 1,
    PG_LOCKED = 1 << 2,
    PG_WAITERS = 1 << 3,
    PG_LRU = 1 << 4,
    PG_REFERENCED = 1 << 5,
    PG_SWAPCACHE = 1 << 6,
    PG_LAZYFREE = 1 << 7,
    PG_RESERVED = 1 << 8,  /* it is a device's or from the hugetlb pool, and not resident memory */
    PG_BATCHED = 1 << 9,   /* it is new, and still in a CPU's batch */
    PG_GIVEN_UP = 1 << 10, /* by MADV_FREE, and no store is known since; only the checker cares */
    PG_RECLAIM = 1 << 11,  /* reclaim has left it to writeback, and nothing has dirtied it since */
    PG_READAHEAD = PG_RECLAIM, /* its use leads to the next read; as in Linux, it is the same bit */
    PG_ACTIVE = 1 << 12,
    PG_WORKINGSET = 1 << 13, /* it has been active */
    PG_UNEVICTABLE = 1 << 14,
    PG_FILE = 1 << 15,         /* of a file on the disk */
    PG_READING = 1 << 16,      /* its last transfer was a read */
    PG_DCACHE_CLEAN = 1 << 17, /* instruction fetch sees what it holds */
};

/* What is remembered of a folio that reclaim has evicted. */
struct shadow {
    uint32_t token;               /* the LRU's */
    uint16_t memcg;               /* 0 if there is no shadow */
    uint16_t node_and_workingset; /* GCC would copy bit-fields through memory */
};

static inline int shadow_node(const struct shadow *shadow)
{
    return shadow->node_and_workingset >> 1;
}

static inline bool shadow_is_workingset(const struct shadow *shadow)
{
    return shadow->node_and_workingset & 1;
}

/* One place at which an address space maps a folio. See rmap.h. */
struct rmap {
    struct mm *mm;
    vpn_t address; /* where the folio's first page lies, or would lie */
    uint64_t walk; /* the last that visited it */
    int entries;
};

/* Those of shared memory and of devices are never large. */
struct folio {
    pfn_t pfn;
    uint32_t flags;
    uint16_t node;
    uint16_t counted_on; /* the CPU whose cache has its counts */
    uint16_t migration;  /* the number of the call that moved it here, or 0 */
    /* Not bytes: for all that the compiler knows, a store to one changes any other object too. */
    uint16_t order;
    uint16_t list;      /* of its lruvec, while it is on one */
    uint16_t refs;      /* further uses that the multi-generational LRU has counted */
    uint16_t last_pid;  /* of the thread that had the last hinting fault on it, or 0 */
    uint16_t last_node; /* where that ran */
    int references, mapcount;
    uint32_t swap; /* the slot of its first page, while it is in the swap cache */
    int rmap_count;
    int flushes_owed; /* for its unmaps that a policy has deferred; it is not freed before them */
    union {
        struct rmap only; /* most folios have one mapping, which then needs no list */
        struct list list;
    } rmaps;
    union {
        struct list lru;
        struct folio *next_queued; /* in a folio_queue, or among the free frames */
    };
    struct address_space *mapping;
    uint64_t index;
    struct rmap_lock *rmap_lock; /* of its mapping or its anon_vma, once it has had one */
    struct lruvec *lruvec;       /* of its cgroup and node; NULL if it is reserved */
    ps_t io_ends;                /* its read or write */
};

/* Folios that are on no LRU list, first in, first out. It must not be copied. */
struct folio_queue {
    struct folio *first, **end;
};

static inline void folio_queue_init(struct folio_queue *queue)
{
    queue->end = &queue->first;
}

static inline bool folio_queue_empty(const struct folio_queue *queue)
{
    return queue->end == &queue->first;
}

static inline void push_folio(struct folio_queue *queue, struct folio *folio)
{
    *queue->end = folio;
    queue->end = &folio->next_queued;
}

static inline struct folio *pop_folio(struct folio_queue *queue)
{
    struct folio *folio = queue->first;

    queue->first = folio->next_queued;
    if (queue->end == &folio->next_queued)
        queue->end = &queue->first;
    return folio;
}

/* The body may let other CPUs run, but must leave the folio in the queue. */
#define for_each_queued(each, queue)                                                       \
    for (struct folio * (each) = folio_queue_empty(queue) ? NULL : (queue)->first; (each); \
         (each) = (queue)->end == &(each)->next_queued ? NULL : (each)->next_queued)

/* The frame is in use, and is not the zero page's. */
static inline struct folio *pfn_folio(const struct kernel *kernel, pfn_t pfn)
{
    return kernel->frames.folios[pfn];
}

static inline struct folio *pte_folio(const struct kernel *kernel, pte_t pte)
{
    return pfn_folio(kernel, pte_pfn(pte));
}

static inline bool folio_test_large(const struct folio *folio)
{
    return unlikely(folio->order > 0);
}

static inline int folio_nr_pages(const struct folio *folio)
{
    return folio_test_large(folio) ? 1 << folio->order : 1;
}

/* A store has been allowed, or a dirty entry of it has been taken away. */
static inline void folio_mark_dirty(struct folio *folio)
{
    if ((folio->flags & (PG_FILE | PG_DIRTY)) == PG_FILE && folio->mapping)
        folio_account_dirtied(folio);
    folio->flags = (folio->flags & ~(PG_GIVEN_UP | PG_RECLAIM)) | PG_DIRTY;
}

/* Whether the caller's reference is the only one beside those of its mappings and its cache. */
static inline bool folio_held_only_once(const struct folio *folio)
{
    return folio->references ==
           folio->mapcount + 1 + (folio->mapping || folio->flags & PG_SWAPCACHE);
}

static inline bool *page_has_data(const struct kernel *kernel, pfn_t pfn)
{
    return &kernel->machine->frame_has_data[pfn];
}

/*
 * Linux's PageAnonExclusive: no other process maps the page. A huge mapping uses its first page's.
 */
static inline bool page_anon_exclusive(const struct kernel *kernel, pfn_t pfn)
{
    return kernel->frames.exclusive[pfn];
}

static inline void set_pages_anon_exclusive(const struct kernel *kernel, pfn_t first, vpn_t pages,
                                            bool exclusive)
{
    for (vpn_t i = 0; i < pages; i++)
        kernel->frames.exclusive[first + i] = exclusive;
}

/* Takes the highest order out of a set of them; 0 once it is empty. */
static inline int take_highest_order(unsigned *orders)
{
    int order = (int)g_bit_storage(*orders) - 1;

    *orders &= ~(1U << order);
    return order;
}

/* page_alloc.c */

void page_alloc_init(struct kernel *kernel);

/* How far an allocation goes under a limit. */
enum alloc_effort {
    ALLOC_INSIST,  /* it reclaims until it succeeds, or ends the run as out of memory */
    ALLOC_TRY,     /* it reclaims once */
    ALLOC_IF_FREE, /* it does not reclaim */
};

/* A folio with one reference that is charged to `memcg`, or NULL. */
struct folio *folio_alloc_node(struct context *context, int node, struct mem_cgroup *memcg,
                               int order, enum alloc_effort effort);

/* Whoever touches a page first gets it on its own node. */
static inline struct folio *folio_alloc(struct context *context, struct mem_cgroup *memcg,
                                        int order, enum alloc_effort effort)
{
    return folio_alloc_node(context, context->cpu->socket, memcg, order, effort);
}

/* The same for the target of a migration, to which the original's cgroup has no objection. */
struct folio *folio_alloc_like(struct context *context, int node, const struct folio *original);

/* A PG_RESERVED folio. It lets no other CPU run. */
struct folio *reserved_folio_alloc(struct context *context, int order);

/* Pays for clearing or copying so many pages. The CPUs of a socket share its memory's bandwidth. */
void work_on_pages(struct context *context, enum cost cost_of_4k, uint64_t pages);

/* Pays what reading or writing so many pages of the folio adds, if it is on another node. */
void work_on_distance(struct context *context, const struct folio *folio, uint64_t pages);

/* Pays as if the copy were on this node. The caller holds both folios. */
void copy_user_page(struct context *context, pfn_t to, pfn_t from);

/*
 * Pays for a sweep over `entries` of a table that map `runs` folios, each run at `cost`. It reads
 * their descriptions, which have left the caches if the pages have.
 */
void work_on_ptes(struct context *context, const struct page_table *table, enum cost cost,
                  uint64_t runs, uint64_t entries);

/* The time to get the counts of a file's page from the CPU that last mapped or unmapped it. */
static inline ps_t folio_claim_counts(struct context *context, struct folio *folio)
{
    const struct cpu *last = &context->machine->cpus[folio->counted_on];

    folio->counted_on = (uint16_t)context->cpu->id;
    return last == context->cpu ? 0 : cost_of(context, line_distance(last, context->cpu), 1);
}

void folio_free(struct context *context, struct folio *folio);

/* Changes how many references a folio has that keeps at least one. */
static inline void folio_ref_add(struct folio *folio, int references)
{
    assert_costly_rule(folio->references > 0 && folio->references + references > 0);
    folio->references += references;
}

/* The caller has found it by way of something that holds it. */
static inline void folio_get(struct folio *folio)
{
    folio_ref_add(folio, 1);
}

/* It lets no other CPU run; pay_for_frees() settles the time. */
static inline void folio_put(struct context *context, struct folio *folio)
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

static inline bool folio_trylock(struct folio *folio)
{
    bool was_free = !(folio->flags & PG_LOCKED);

    folio->flags |= PG_LOCKED;
    return was_free;
}

/* Returns after the next unlock, and does not look at the folio again. */
void folio_wait_locked(struct context *context, struct folio *folio);
void folio_sleep_for_io(struct context *context, const struct folio *folio);
void folio_wake_waiters(struct context *context, struct folio *folio);

static inline bool folio_under_io(const struct context *context, const struct folio *folio)
{
    return now(context) < folio->io_ends;
}

static inline bool folio_test_writeback(const struct context *context, const struct folio *folio)
{
    return folio_under_io(context, folio) && !(folio->flags & PG_READING);
}

/* Linux keeps a folio locked until it has been read, so a read counts as a lock that is held. */
static inline bool folio_test_locked(const struct context *context, const struct folio *folio)
{
    return folio->flags & PG_LOCKED ||
           (folio_under_io(context, folio) && folio->flags & PG_READING);
}

static inline void folio_wait_io(struct context *context, const struct folio *folio)
{
    if (folio_under_io(context, folio))
        folio_sleep_for_io(context, folio);
}

/* The caller holds a reference. */
static inline void folio_lock(struct context *context, struct folio *folio)
{
    while (!folio_trylock(folio))
        folio_wait_locked(context, folio);
}

static inline void folio_unlock(struct context *context, struct folio *folio)
{
    assert_costly_rule(folio->references > 0);
    assert_rule(folio->flags & PG_LOCKED);
    folio->flags &= ~PG_LOCKED;
    if (folio->flags & PG_WAITERS)
        folio_wake_waiters(context, folio);
}

static inline void folio_unlock_put(struct context *context, struct folio *folio)
{
    folio_unlock(context, folio);
    folio_put(context, folio);
}
