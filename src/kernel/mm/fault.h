/*
 * Page faults, after mm/memory.c. A handler looks at the entry without a lock, prepares what it
 * needs, and gives up if the entry has changed once it has the lock: the access is then tried
 * again.
 */
#pragma once

#include "kernel/mm/memcontrol.h"
#include "kernel/mm/pgtable.h"
#include "kernel/syscall_entry.h"

/* Returns false where a real process would get SIGSEGV or SIGBUS. */
bool do_page_fault(struct context *context, vpn_t page, bool write);

/* The faults that an access would take, if any, for a caller that holds mmap_lock to read. */
bool faultin_page(struct context *context, struct vma *vma, vpn_t page, bool write);

/* The same for a read, as part of an earlier fault: it is not counted. */
void prefault_page(struct context *context, struct vma *vma, vpn_t page);

/* The rest is for the handlers. */

enum fault_result {
    FAULT_DONE,
    FAULT_RETRY,    /* under mmap_lock: it needs that, or it has dropped its lock to wait */
    FAULT_FALLBACK, /* to base pages */
    FAULT_SIGSEGV,
    FAULT_SIGBUS, /* past the end of a file */
};

struct vm_fault {
    struct context *context;
    struct kernel *kernel;
    struct vma *vma; /* NULL once its lock has been dropped */
    bool write, under_vma_lock;
    bool may_unlock; /* only a first try drops its lock, so that the second gets through */
    bool is_major, was_tried;
    struct mem_cgroup *dirtied; /* whose file it has made a page dirty in */
    struct pte_ref ref;         /* its `pte` is set while `table` is locked */
    struct page_table *table;
    pte_t orig_pte;

    /* For fault_hooks.h. */
    bool met_gather, told_policy;
    stamp_t told_policy_at;
};

/* Drops the fault's lock before it waits, if it may. It must then end with FAULT_RETRY. */
void maybe_unlock_for_io(struct vm_fault *vmf);

static inline void count_major_fault(struct vm_fault *vmf)
{
    vmf->is_major = true;
    count(vmf->context, N_PGMAJFAULT);
}

/* A large folio is worth reclaiming for only where the process has asked for huge pages. */
static inline enum alloc_effort vma_alloc_effort(const struct vma *vma, int order)
{
    return !order ? ALLOC_INSIST : vma->flags & VM_HUGEPAGE ? ALLOC_TRY : ALLOC_IF_FREE;
}

static inline struct folio *vma_alloc_folio(const struct vm_fault *vmf, int order)
{
    return folio_alloc(vmf->context, vmf->ref.mm->memcg, order, vma_alloc_effort(vmf->vma, order));
}

/* Whether the VMA can take private pages now; the first time, that needs mmap_lock. */
bool vmf_anon_prepare(struct vm_fault *vmf);

/* Locks the PTE's table if the entry is still orig_pte. */
bool vmf_lock_pte(struct vm_fault *vmf);

/* Gives the VMA a new private folio around `page`. Returns the first of its entries, read-only. */
pte_t folio_add_new_anon(struct context *context, const struct vma *vma, vpn_t page,
                         struct folio *folio, int entries);

/* The same for a store's fault. */
pte_t vmf_adopt_folio(struct vm_fault *vmf, struct folio *folio, int entries);

/* Sets a run of entries in the locked table, pays for them, and tells the MMU. */
void install_ptes(struct context *context, struct pte_ref first, pte_t pte, vpn_t count);

/* The orders of kernel.mthp whose aligned block around the fault lies within the VMA. */
unsigned thp_vma_suitable_orders(const struct vm_fault *vmf);

/* The first entry of the aligned block around the fault's. `pte` is the fault's own. */
static inline struct pte_ref vmf_block(const struct vm_fault *vmf, pte_t *pte, int order)
{
    vpn_t index = vmf->ref.page & (((vpn_t)1 << order) - 1);

    return (struct pte_ref){vmf->ref.mm, vmf->ref.page - index, pte - index};
}

/* anon_fault.c: the entry is empty, in private anonymous memory. */
enum fault_result do_anonymous_page(struct vm_fault *vmf);

/* A store to a read-only entry. It is called with the table locked, and unlocks it. */
enum fault_result do_wp_page(struct vm_fault *vmf);

/* numa_fault.c: a PTE or huge PMD is inaccessible. It too unlocks the table. */
enum fault_result do_numa_page(struct vm_fault *vmf);

/* swap_fault.c: the entry names a swap slot. */
enum fault_result do_swap_page(struct vm_fault *vmf);

/* swap_readahead.c: reads the neighbours of that entry too. */
void swap_vma_readahead(struct vm_fault *vmf);

/* file_fault.c: the entry is empty, in shared memory, a file or a device. */
enum fault_result do_fault(struct vm_fault *vmf);

/* A store to a shared mapping has been allowed. */
void fault_dirty_shared_page(struct vm_fault *vmf, struct folio *folio);
