/*
 * The kernel model: its state as a whole, and on each CPU.
 *
 * It follows Linux under its own function names. Addresses are page numbers. A
 * function that takes a context may let other CPUs run, unless it says otherwise; one that does not
 * take a context never does.
 */
#pragma once

#include "hw/interrupt.h"
#include "kernel/locking/spinlock.h"

struct mm;
struct folio;

/* Folios that wait for the LRU lock. Without kernel.lru_batches they are only counted. */
struct folio_batch {
    int count;
    struct folio **folios; /* each with a reference */
    struct lruvec *lruvec; /* of the last */
};

enum lru_batch { BATCH_ADD, BATCH_DEACTIVATE, BATCH_LAZYFREE, BATCH_ACTIVATE, LRU_BATCH_COUNT };

/* Pages that a CPU has charged to a cgroup in advance. */
struct memcg_stock {
    struct mem_cgroup *memcg;
    int64_t pages;
};

/* See lockless.h. */
struct lockless_walk {
    uint64_t number; /* in the order in which walks began */
    const struct mm *mm;
    struct page_table *table; /* the last that it has entered; NULL between walks */
    enum table_level level;
    vpn_t page;
    stamp_t entered;
    struct cacheline line;
};

/* One CPU's share of the kernel. */
struct rq {
    struct cpu *cpu;
    struct task *current; /* NULL when idle */
    struct list waiting;
    int waiting_count, movable_count;
    int core_load; /* on a core's first CPU: how many of its CPUs have a task */
    ps_t slice_start, slice_end;
    ps_t numa_work_at; /* when its task will have run long enough for a scan, or NEVER */
    int short_idles;   /* how many idle periods in a row were too short for a deep state */

    struct mm *mm;       /* of the running thread; NULL makes the CPU lazy */
    struct mm *borrowed; /* active_mm of a lazy CPU */
    struct mm *loaded;   /* in the translation registers; NULL is init_mm */
    struct mm *arriving; /* while a policy prepares the switch to it */
    bool switching;      /* it has loaded them, and is still paying for the switch */

    struct list calls;
    struct cacheline call_line;

    struct folio_batch lru_batches[LRU_BATCH_COUNT];
    struct memcg_stock stock;
    int spare_pages;      /* on the per-CPU free list */
    int spare_growth;     /* what demand has added to the most that this list keeps */
    int64_t cached_pages; /* that it has freed so lately that the caches still hold them */
    struct lockless_walk walk;
};

/* The largest folio is a huge page of 8,192 pages. */
enum { ORDER_COUNT = 14 };

/* A node: one socket's memory. */
struct pglist_data {
    int id;
    struct spinlock zone_lock;
    struct frame_block
        *partial[ORDER_COUNT]; /* its blocks that have room, by their folios' order */
    struct task *kswapd;
    int kswapd_failures;
    guint last_shrunk; /* the id of a cgroup */
    uint64_t streams;  /* CPUs that are clearing or copying pages */
};

/* See frames.h. */
struct frames {
    /* By frame number. */
    struct folio **folios;
    bool *exclusive;
    pfn_t end, capacity;

    struct frame_block **blocks, *empty;
    struct slab folio_slab;
};

/* See disk.h. */
struct disk {
    ps_t free_at, last_ends;
};

__extension__ typedef __int128 page_time_t;

struct kernel {
    struct machine *machine;
    const struct arch_ops *arch;
    void *arch_state;      /* what arch->boot() returned */
    struct policy *policy; /* a user's, or NULL */
    struct geometry geometry;
    struct rq *rqs;

    struct list tasks, mms, mappings;
    struct spinlock tasklist_lock;
    struct rwsem *membarrier_mutex;
    int threads_started;
    struct cpumask online_cpus, idle_cpus, idle_cores, overloaded;
    int next_placement;

    struct pglist_data *nodes;
    const struct lru_ops *lru;
    GPtrArray *memcgs;
    struct list dying_memcgs; /* which have no process, but may still have pages */
    uint16_t migrations;      /* the number of the last call that moved pages */
    int lru_disable_count;    /* while it is not 0, no folio waits in a batch */
    struct frames frames;
    struct list folio_waiters;
    struct {
        int64_t pages, limit, peak;
        int64_t watermark_gap;
        int64_t file_pages, dirty_pages; /* in the cache of files on the disk */
        int64_t unflushed; /* those that would be free, had a policy not deferred their unmap */
        /* On the windows' clock: how far the integral of pages falls short of pages times now. */
        page_time_t absent_page_time;
    } resident;
    int64_t pages_evicted;
    bool has_had_limit; /* from then on, a page of a file that no fault has needed is on the disk */

    struct swap_device *swap;
    struct disk disk;

    struct {
        struct cpumask cpus;
        uint64_t walks;
        struct list tables; /* that wait for those to end */
    } lockless;
    struct {
        struct task *task;
        bool is_scanning;
        uint32_t space;      /* the next scan goes on in this address space, or else in the next */
        struct list *passed; /* in `mms`, its head or one with a lower number than that */
        vpn_t page;
    } khugepaged;
    struct {
        GHashTable *seen; /* NULL unless the run is to keep them; see mm/large_pages.h */
        uint64_t fingerprint;
    } large_pages;
    struct interference numa_interference, host_interference;

    struct asid_allocator *asids; /* on the architectures that have one */
    uint32_t spaces, anon_vmas;
    bool has_mlocked; /* until then, no one need look for VM_LOCKED */
    bool has_hugetlb; /* the same for VM_HUGETLB */
    uint64_t rmap_walks;
    GTree *i_mmap;
    uint64_t vmas_made;
    struct slab task_slab, mm_slab, vma_slab, table_slab, large_table_slab, rmap_slab, call_slab;
    struct slab mapping_slab, chunk_slab, part_slab, rmap_lock_slabs[2];
};

struct kernel *kernel_boot(struct machine *machine);
void kernel_free(struct kernel *kernel);

static inline struct kernel *kernel_of(const struct context *context)
{
    return context->kernel;
}

static inline struct rq *this_rq(const struct context *context)
{
    return context->cpu->rq;
}

static inline struct pglist_data *this_node(const struct context *context)
{
    return &kernel_of(context)->nodes[context->cpu->socket];
}

#define kernel_new(kernel, slab, type) \
    ((type *)slab_get(&(kernel)->slab, &(kernel)->machine->arena, sizeof(type)))

/* Whether this Linux has a behaviour of versions.def. */
#define behaves(kernel, behaviour) consult((kernel)->machine, P_##behaviour)

/* Whether the fix for one of Linux's historical races is in place. */
#define guarded(context, guard) guard_is_on(context, P_GUARD_##guard)

static inline bool guard_is_on(struct context *context, enum param guard)
{
    if (consult(context->machine, guard))
        return true;
    notify_observer(context, (struct event){.kind = EVENT_UNGUARDED, .guard = guard});
    return false;
}

/*
 * Fails the run before pages, tables or swap slots outgrow the host. `more` is about to be needed.
 */
static inline void check_room_for_pages(struct machine *machine, uint64_t more)
{
    check_host_memory(machine, more, "touch fewer pages");
}
