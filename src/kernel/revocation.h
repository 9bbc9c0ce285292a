/*
 * Tells the checker what access a call has taken away. No path can leave that out: a gather or a
 * flush whose cause takes access away marks its task, and cond_resched() stops a task that is still
 * marked when its call is over.
 */
#pragma once

#include "kernel/mm/mm.h"

/* It has no default, so a new cause does not compile until it is listed. */
static inline void expect_revocation(struct context *context, enum flush_cause cause)
{
    switch (cause) {
    case CAUSE_MUNMAP:
    case CAUSE_DONTNEED:
    case CAUSE_LAZYFREE:
    case CAUSE_MPROTECT:
    case CAUSE_MREMAP:
    case CAUSE_FORK:
    case CAUSE_COPY_ON_WRITE:
    case CAUSE_TRUNCATE:
        current(context)->owes_revocation = true;
        break;
    /* These promise a program nothing. The checker sees what they free or clean. */
    case CAUSE_EXIT:
    case CAUSE_ACCESS_FLAGS:
    case CAUSE_CONTPTE:
    case CAUSE_SPLIT:
    case CAUSE_RECLAIM:
    case CAUSE_AGING:
    case CAUSE_MIGRATION:
    case CAUSE_WRITEBACK:
    case CAUSE_BATCH_DEBT:
    case CAUSE_COLLAPSE:
    case CAUSE_NUMA_HINT:
    case CAUSE_POLICY:
        break;
    }
}

/* For a call that may turn out to take nothing away. */
static inline void note_nothing_revoked(struct context *context)
{
    current(context)->owes_revocation = false;
}

/* What was cached up to `cached_until` may now be used only as the VM_ACCESS_FLAGS `left` allow. */
static inline void note_revoked(struct context *context, const struct mm *mm,
                                struct page_range range, unsigned left, stamp_t cached_until)
{
    note_nothing_revoked(context);
    if (!(left & VM_WRITE))
        checker_revoked(&context->machine->checker, (struct revocation){{.line = context->line},
                                                                        cached_until,
                                                                        mm->space,
                                                                        left & VM_READ,
                                                                        range.start,
                                                                        range.end});
}

/* The same for all that is cached now, for a call that keeps faults out until it returns. */
static inline void note_revoked_now(struct context *context, const struct mm *mm,
                                    struct page_range range, unsigned left)
{
    note_revoked(context, mm, range, left, context->machine->checker.stamp);
}
