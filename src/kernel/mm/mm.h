/* An address space and its VMAs. The VMAs change only under mmap_lock, held to write. */
#pragma once

#include "kernel/mm/rmap_lock.h"
#include "kernel/mm/vma_tree.h"

enum vm_flags {
    VM_NONE = 0,
    VM_READ = 1 << 0,
    VM_WRITE = 1 << 1,
    VM_SHARED = 1 << 2,
    VM_HUGEPAGE = 1 << 3,
    VM_ACCOUNT = 1 << 4, /* it keeps otherwise equal neighbours apart, which changes flush counts */
    VM_PFNMAP = 1 << 5,
    VM_EXEC = 1 << 6,
    VM_NOHUGEPAGE = 1 << 7,
    VM_LOCKED = 1 << 8,
    VM_LOCKONFAULT = 1 << 9,
    VM_DONTCOPY = 1 << 10,
    VM_WIPEONFORK = 1 << 11,
    VM_SEQ_READ = 1 << 12,
    VM_RAND_READ = 1 << 13,
    VM_HUGETLB = 1 << 14,
    VM_PKEY_SHIFT = 16,
    VM_PKEY = 31 << VM_PKEY_SHIFT,
    VM_ACCESS_FLAGS = VM_READ | VM_WRITE | VM_EXEC,
    VM_LOCKED_MASK = VM_LOCKED | VM_LOCKONFAULT,
};

struct page_range {
    vpn_t start, end;
};

/* Of the last fault that read from swap: its page or slot, its window, and the hits since. */
struct swap_ra_state {
    uint64_t last;
    int window, hits;
};

/* See numa_balancing.h. */
struct numa_vma {
    ps_t next_scan; /* 0 until a scan has come to it */
    ps_t pids_reset;
    uint64_t pids_active[2]; /* the threads that had hinting faults in it, before and since then */
    int start_scan_seq, prev_scan_seq;
};

struct numa_mm {
    ps_t next_scan; /* 0 after an exec */
    vpn_t scan_offset;
    int scan_seq;
    int64_t rss;               /* as it was last counted, or 0 */
    struct numa_faults *group; /* the sum over its threads that share pages, or NULL */
    int group_tasks;
};

struct vma {
    struct list link;
    struct mm *mm;
    vpn_t start, end;
    struct vma_node node;
    uint64_t pgoff;
    unsigned flags;
    /* Valid, readable and writable as for any page; private and file pages get more one by one. */
    pte_t page_prot;
    uint32_t anon_vma;             /* 0 until it has had a private page */
    struct rmap_lock *anon_root;   /* from then on; a counted reference */
    struct address_space *mapping; /* NULL for private anonymous memory */
    uint64_t serial;               /* in order of creation, from 1 */
    unsigned length_bits;          /* its place in the kernel's i_mmap */
    struct swap_ra_state swap_ra;
    struct numa_vma numa;

    struct cacheline lock_line;
    int readers;
    uint64_t lock_seq; /* write-locked while it equals the mm's */
    struct task *waiting_writer;
};

struct mm {
    struct list link;
    uint32_t space; /* never reused, unlike an ASID */
    struct root_table root;
    struct list vmas;
    struct vma *vma_root, *last_found;
    struct rmap_table {
        struct listed_rmap **chains;
        size_t size, used;
    } listed_rmaps; /* its places in the folios that have several */

    struct mem_cgroup *memcg;
    struct list memcg_link;
    /* By node: whether ageing has ever walked it, and whether a CPU has switched to it since. */
    uint64_t lru_gen_walked, lru_gen_used;

    struct rwsem mmap_lock;
    uint64_t lock_seq;
    int users, count;
    bool has_program; /* a resident anchor stands for pages that exit must gather too */
    struct cacheline count_line;
    const struct cpu *forked_on; /* whose cache has what fork wrote, or NULL */

    struct cpumask cpumask;
    struct cacheline mask_line; /* also holds tlb_gen */
    uint64_t context_id;        /* its ASID or PID; x86 has the next five instead */
    uint64_t tlb_gen;
    ps_t next_trim_cpumask;
    int global_asid;
    uint64_t *global_tlb_gens; /* for each CPU, once a policy has withheld a broadcast */
    bool in_asid_transition;
    int open_gathers;
    struct cacheline gather_line;
    struct deferral *deferral; /* the flushes that a policy has put off, or NULL */
    char *policy_data;         /* what a policy keeps for it, or NULL */
    uint64_t unmaps_deferred, unmaps_flushed;
    struct numa_mm numa;
};

enum { ASID_MASK = 0xffff };

/* The tag that the address space has or last had. */
static inline int mm_asid(const struct mm *mm)
{
    return (int)(mm->context_id & ASID_MASK);
}

/* The end of user space, in bytes. */
#define USER_ADDRESS_LIMIT (UINT64_C(1) << 47)

static inline struct vma *vma_at(const struct mm *mm, struct list *node)
{
    return node == &mm->vmas ? NULL : container_of(node, struct vma, link);
}

static inline struct vma *vma_next(const struct vma *vma)
{
    return vma_at(vma->mm, vma->link.next);
}

static inline struct vma *vma_prev(const struct vma *vma)
{
    return vma_at(vma->mm, vma->link.prev);
}

static inline uint64_t page_index(const struct vma *vma, vpn_t page)
{
    return vma->pgoff + (page - vma->start);
}

/* Whether a use of one of its pages says that the page will be used again. */
static inline bool vma_has_recency(unsigned vm_flags)
{
    return !(vm_flags & (VM_SEQ_READ | VM_RAND_READ));
}

#define for_each_vma_in(each, mm, first, limit)                                        \
    for (struct vma * (each) = find_vma(mm, first); (each) && (each)->start < (limit); \
         (each) = vma_next(each))

/* vma.c */

/* The first VMA that ends after this page, or NULL. */
struct vma *find_vma(struct mm *mm, vpn_t page);

static inline struct vma *vma_lookup(struct mm *mm, vpn_t page)
{
    struct vma *vma = find_vma(mm, page);

    return vma && vma->start <= page ? vma : NULL;
}

bool range_is_mapped(struct mm *mm, vpn_t start, vpn_t end);

void vma_set_flags(struct vma *vma, unsigned flags);

/* Links a copy of `model` into its mm, write-locked. */
struct vma *vma_insert(struct kernel *kernel, const struct vma *model);
void vma_detach(struct vma *vma);

/* Frees a detached VMA, and its shared memory if that was the last mapping. */
void vma_free(struct context *context, struct vma *vma);

/* Cuts a VMA down to its part in [start, end); the rest become VMAs of their own. */
struct vma *vma_isolate(struct context *context, struct vma *vma, vpn_t start, vpn_t end);

/* Either may be NULL. */
bool vma_can_merge(const struct vma *lower, const struct vma *upper);

/* Joins a VMA with those neighbours that continue it. Returns the result. */
struct vma *vma_merge(struct context *context, struct vma *vma);

/* Gives the VMA's part in [start, end) other flags, and returns the VMA that then holds it. */
struct vma *vma_modify_flags(struct context *context, struct vma *vma, vpn_t start, vpn_t end,
                             unsigned flags);

void anon_vma_prepare(struct context *context, struct vma *vma);

/* Pays for linking the VMA into the trees of the reverse map, or for unlinking it. */
void work_on_rmap_trees(struct context *context, const struct vma *vma);

/* vma_lock.c */

/* The VMA over a page, read-locked without mmap_lock; or NULL. */
struct vma *lock_vma_under_rcu(struct context *context, struct mm *mm, vpn_t page);
void vma_end_read(struct context *context, struct vma *vma);
void vma_start_write(struct context *context, struct vma *vma);

/* Both release every VMA that was write-locked. */
void mmap_write_unlock(struct context *context, struct mm *mm);
void mmap_write_downgrade(struct context *context, struct mm *mm);
