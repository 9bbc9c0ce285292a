/*
 * Page faults, after mm/memory.c. A handler looks at the entry without a lock, prepares what it
 * needs, and gives up if the entry has changed once it has the lock: the access is then tried
 * again.
 */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/pgtable.h"

/* Returns false where a real process would get SIGSEGV. */
bool do_page_fault(struct context *context, vpn_t page, bool write);

/* The rest is for the handlers. */

enum fault_result {
    FAULT_DONE,
    FAULT_RETRY,    /* under mmap_lock */
    FAULT_FALLBACK, /* to base pages */
    FAULT_SIGSEGV,
};

struct vm_fault {
    struct context *context;
    struct kernel *kernel;
    struct vma *vma;
    bool write, under_vma_lock;
    struct pte_ref ref; /* its `pte` is set while `table` is locked */
    struct page_table *table;
    pte_t orig_pte;
};

/* Whether the VMA can take private pages now; the first time, that needs mmap_lock. */
bool vmf_anon_prepare(struct vm_fault *vmf);

/* Locks the PTE's table if the entry is still orig_pte. */
bool vmf_lock_pte(struct vm_fault *vmf);

/* The entry for a private folio that the fault has just filled. It takes the reference. */
pte_t vmf_adopt_anon_folio(struct vm_fault *vmf, struct page *folio);

/* file_fault.c: the entry is empty, in shared memory, a file or a device. */
enum fault_result do_fault(struct vm_fault *vmf);
