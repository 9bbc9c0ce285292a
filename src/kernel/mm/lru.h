/*
 * The lists of folios that reclaim chooses from. They change at once, and their lock is then taken
 * for the time that the change would take.
 */
#pragma once

#include "kernel/mm/folio.h"

struct page_vma_mapped_walk;
struct scan_control;

enum lru_type { LRU_ANON, LRU_FILE, LRU_TYPES };

/* Each type has a list for each age: inactive and active, or four generations. */
enum { LRU_AGES = 4 };

enum {
    LRU_WRITEBACK = LRU_TYPES * LRU_AGES, /* they are the next to go, once they are written */
    LRU_UNEVICTABLE,
    LRU_LIST_COUNT
};

/* The folios of one cgroup on one node. */
struct lruvec {
    struct spinlock lock;
    struct mem_cgroup *memcg;
    int node;
    struct list lists[LRU_LIST_COUNT]; /* oldest first */
    int64_t pages[LRU_LIST_COUNT];
    void *state; /* the LRU's own */
};

enum folio_verdict { KEEP, ACTIVATE, CULL, RECLAIM, LEAVE_TO_WRITEBACK, WRITE_AFTER_FLUSH };

/* All that the kernel knows of the order in which folios are evicted. */
struct lru_ops {
    void *(*new_state)(struct kernel *kernel);

    /* The age at which a folio joins the lists. `reclaiming` asks for the oldest. */
    int (*age_for)(const struct kernel *kernel, struct folio *folio, bool reclaiming);

    /* Of a folio that is on the lists, or has just left them. */
    bool (*is_active)(const struct folio *folio);

    /* Optional: a fault has brought the folio in. */
    void (*mark_faulted)(const struct kernel *kernel, struct folio *folio);

    /* A mapping of a cached folio has gone, and had been used. */
    void (*mark_accessed)(struct context *context, struct folio *folio);

    /* MADV_COLD and MADV_FREE: forgets the folio's uses. Returns whether it could be older. */
    bool (*clear_refs)(const struct kernel *kernel, struct folio *folio);

    /* Clears the accessed bits of a run of PTEs, and returns whether any was set. */
    bool (*clear_young)(const struct page_vma_mapped_walk *walk, vpn_t count,
                        const struct scan_control *sc);

    /* KEEP, ACTIVATE or RECLAIM, for a locked folio that reclaim has isolated. */
    enum folio_verdict (*check_references)(struct context *context, struct folio *folio,
                                           const struct scan_control *sc);

    /* The token of a folio's shadow, and what becomes of the folio that takes its place. */
    uint32_t (*eviction)(const struct kernel *kernel, const struct folio *folio);
    void (*refault)(struct context *context, struct folio *folio, const struct shadow *shadow);

    /* Ages and evicts folios, as hard as the priority says. */
    void (*shrink_lruvec)(struct context *context, struct lruvec *lruvec, struct scan_control *sc);

    /* Optional: a round of reclaim is over, at all its priorities. */
    void (*snapshot_refaults)(struct lruvec *lruvec);
};

extern const struct lru_ops classic_lru_ops, lru_gen_ops;

static inline enum lru_type folio_lru_type(const struct folio *folio)
{
    return folio->flags & (PG_FILE | PG_LAZYFREE) ? LRU_FILE : LRU_ANON;
}

static inline int lru_list(enum lru_type type, int age)
{
    return (int)type * LRU_AGES + age;
}

static inline struct folio *oldest_folio(const struct list *list)
{
    return list_empty(list) ? NULL : container_of(list->next, struct folio, lru);
}

void lruvec_init(struct kernel *kernel, struct lruvec *lruvec, struct mem_cgroup *memcg, int node);
int64_t lruvec_pages_of(const struct lruvec *lruvec, enum lru_type type);

/* As the newest of its age, or if `reclaiming` as the next to go. */
void lruvec_add_folio(const struct kernel *kernel, struct folio *folio, bool reclaiming);
void lruvec_del_folio(struct folio *folio);

/* A page that was split off joins its folio's list, beside it. */
void lru_add_split_folio(struct folio *folio, struct folio *page);

/* An unevictable folio gets another look from reclaim. */
void lru_rescue(const struct kernel *kernel, struct folio *folio);

/* A folio whose write has begun becomes the next to go when that ends. */
void lru_await_writeback(struct folio *folio);
void lru_rotate_written(const struct context *context, struct lruvec *lruvec);

/* These go by way of this CPU's batches. The caller pays for the lock, except in the first. */
void folio_add_lru(struct context *context, struct folio *folio);
void folio_activate(struct context *context, struct folio *folio);
void folio_deactivate(struct context *context, struct folio *folio);
void folio_mark_lazyfree(struct context *context, struct folio *folio);

/* Empties this CPU's batches; or, if they hold folios, those of all CPUs. */
void lru_add_drain(struct context *context);
void lru_add_drain_all(struct context *context);

/* What munmap, MADV_DONTNEED and exit begin with. */
static inline void lru_add_drain_before_zap(struct context *context)
{
    if (consult(context->machine, P_LRU_DRAIN))
        lru_add_drain(context);
}

/* The lruvec of the running thread's new folios. */
struct lruvec *local_lruvec(struct context *context);

/* Pays for moving so many folios: under one hold of the lock, or one hold for each batch. */
void work_on_lru(struct context *context, struct lruvec *lruvec, int64_t folios);
void work_on_lru_in_batches(struct context *context, int64_t folios);

/* Moves a folio from its list to the queue, with a reference; false if it is on none. */
bool folio_isolate_lru(struct folio *folio, struct folio_queue *queue);

/* Puts isolated folios back on the lruvec. Returns the pages of those that were marked active. */
int64_t move_folios_to_lru(struct context *context, struct lruvec *lruvec,
                           struct folio_queue *folios);

/* What reclaim leaves in a folio's place, and what it means for the folio that is read back. */
struct shadow workingset_eviction(const struct kernel *kernel, const struct folio *folio);
void workingset_refault(struct context *context, struct folio *folio, const struct shadow *shadow);
