/*
 * The system calls of the running thread, on page numbers. One that a real kernel could refuse
 * returns the reason, or NULL for success.
 */
#pragma once

#include "kernel/mm/filemap.h"

struct mmap_request {
    vpn_t start;  /* replaces what is there; 0 lets the kernel choose, and is then filled in */
    bool is_hint; /* the kernel chooses if something is at `start` */
    vpn_t pages;
    unsigned flags;                /* VM_ACCESS_FLAGS, VM_SHARED, VM_HUGEPAGE and VM_HUGETLB */
    struct address_space *mapping; /* NULL for anonymous memory */
    uint64_t pgoff;
};

const char *sys_mmap(struct context *context, struct mmap_request *request);
const char *sys_munmap(struct context *context, struct page_range range);
const char *sys_brk(struct context *context, vpn_t old_break, vpn_t new_break);

enum { NO_PKEY = -1 };

const char *sys_mprotect(struct context *context, struct page_range range, unsigned access_flags,
                         int pkey);

/* `flags` are of VM_LOCKED_MASK, and 0 unlocks. */
const char *sys_mlock(struct context *context, struct page_range range, unsigned flags);

enum mremap_flags { MREMAP_TO_HINT = 1, MREMAP_KEEPS_SOURCE = 2 /* MREMAP_DONTUNMAP */ };

/* Moves a range to `*to`; if that is 0, resizes it in place or where the kernel chooses. */
const char *sys_mremap(struct context *context, struct page_range from, vpn_t pages, vpn_t *to,
                       unsigned flags);

enum advice { ADVISE_DONTNEED, ADVISE_FREE, ADVISE_PAGEOUT, ADVISE_COLD, ADVISE_DONTNEED_LOCKED };

struct advised_range {
    struct page_range range;
    enum advice advice;
};

const char *sys_madvise(struct context *context, struct advised_range range);
const char *sys_process_madvise(struct context *context, const struct advised_range *ranges,
                                size_t count);

/* madvise() with advice that only sets and clears flags of the VMAs. */
const char *sys_madvise_flags(struct context *context, struct page_range range, unsigned set,
                              unsigned cleared);

const char *sys_madvise_collapse(struct context *context, struct page_range range);

enum { ANY_NODE = -1 };

/* Moves the pages that are on other nodes; or with ANY_NODE all, to new frames on the caller's. */
const char *sys_move_pages(struct context *context, struct page_range range, int node);

const char *sys_get_user_pages_fast(struct context *context, struct page_range range, bool write);
const char *sys_mincore(struct context *context, struct page_range range);
void sys_read_maps(struct context *context);
void sys_membarrier(struct context *context);

/* No call of Linux: it maps pages with no fault, or unmaps those of files and zeros with no flush.
 */
void assume_entries(struct context *context, struct page_range range, bool are_present);

/* These act on part of a file or of shared memory, whoever maps it. */
void sys_writeback(struct context *context, struct address_space *mapping, uint64_t first,
                   uint64_t end);
void sys_truncate(struct context *context, struct address_space *mapping, uint64_t first,
                  uint64_t end);
void sys_ftruncate(struct context *context, struct address_space *mapping, uint64_t size);

/* Each returns the address space for the new task, which is one of its users. */
struct mm *sys_clone_thread(struct context *context); /* or vfork */
struct mm *sys_fork(struct context *context);

/* A kernel thread trades its mmgrab() of `mm` for a use of it. False if it has no user left. */
bool kthread_use_mm(struct context *context, struct mm *mm);

/* Both give the thread an empty address space; the first is part of a vfork's work. */
void exec_mmap(struct context *context);
void sys_exec(struct context *context);

/* The thread's last call. The last user of an address space tears it down. */
void sys_exit(struct context *context);

/*
 * Stands for the program's own memory: a page that is mapped for free, and keeps the page tables
 * above it alive when its neighbours go. If `resident`, it has its tables from the start.
 */
void map_anchor(struct kernel *kernel, struct mm *mm, vpn_t page, bool resident);
