/* What the system calls share. */
#pragma once

#include "kernel/revocation.h"
#include "kernel/syscalls.h"

struct syscall_frame {
    struct context *context;
    enum stall kind;
    ps_t start;
};

static inline struct syscall_frame enter_syscall(struct context *context, enum stall kind)
{
    struct syscall_frame frame = {context, kind, now(context)};

    work(context, COST_SYSCALL);
    return frame;
}

static inline void leave_syscall(const struct syscall_frame *frame)
{
    pay_for_frees(frame->context);
    record_stall(frame->context, frame->kind, now(frame->context) - frame->start);
}

/* The rest of the enclosing block is a system call. */
#define IN_SYSCALL(context, function, kind)                                              \
    IN_FUNCTION(context, function);                                                      \
    __attribute__((cleanup(leave_syscall), unused)) struct syscall_frame syscall_frame = \
        enter_syscall(context, STALL_##kind)

/* The kernel places mappings from here down. A real program has its libraries just above. */
#define MMAP_BASE UINT64_C(0x7f0000000000)

#define NOT_MAPPED "part of the range is not mapped"

/* mlock.c: faults in the locked parts of the range, under mmap_lock. False at one without rights.
 */
bool mm_populate(struct context *context, struct page_range range);

/* mmap.c; the caller holds mmap_lock to write. */

/* The highest gap that fits, or 0. */
vpn_t get_unmapped_area(const struct kernel *kernel, struct mm *mm, vpn_t pages, unsigned vm_flags,
                        const struct address_space *mapping);

/* `start` if the pages from there are free, or else 0. */
vpn_t take_hint(const struct kernel *kernel, struct mm *mm, vpn_t start, vpn_t pages);

/* With `may_downgrade`, returns whether the lock is now held to read. */
bool do_munmap(struct context *context, struct mm *mm, struct page_range range, bool may_downgrade);

/* Adds a VMA where nothing is mapped, and merges it with its neighbours. */
void add_vma(struct context *context, const struct vma *model);
