/*
 * What a thread of a trace does next, with every expression evaluated. Loops, conditions and
 * variables stay inside the cursor, so the simulator and a real kernel run the same actions.
 */
#pragma once

#include <stdbool.h>

#include "util/time.h"

enum action_kind {
    ACTION_PIN,     /* cpu, or ANY_CPU to unpin */
    ACTION_SPAWN,   /* cpu, spins */
    ACTION_THREAD,  /* cpu, body, adopts */
    ACTION_PROCESS, /* cpu, body, empty: a fork */
    ACTION_EXEC,    /* drop the address space for an empty one */
    ACTION_JOIN,    /* stop this thread's spawned ones; wait for all that it started */
    ACTION_FORK_EXIT,
    ACTION_EXIT, /* end the process */
    ACTION_NAME, /* name, count: what reports call this thread, and its id or 0 */

    ACTION_MMAP,     /* name, pages, and the fields from `access` to `address` */
    ACTION_TOUCH,    /* name, first, pages, access */
    ACTION_MPROTECT, /* name, first, pages, access, executes; count is the key if sets_key */
    ACTION_MADVISE,  /* name, first, pages, advice */
    ACTION_MLOCK,    /* name, first, pages, on_fault */
    ACTION_MUNLOCK,  /* name, first, pages; so have the next eight */
    ACTION_MUNMAP,
    ACTION_DONTNEED,
    ACTION_FREE,
    ACTION_PAGEOUT,
    ACTION_MIGRATE, /* count is the node if sets_node */
    ACTION_WRITEBACK,
    ACTION_TRUNCATE,
    ACTION_MINCORE,
    ACTION_GUP,    /* name, first, pages, access */
    ACTION_ASSUME, /* name, first, pages; access is ACCESS_NONE if they are absent */
    ACTION_BRK,    /* name, pages: the size of the heap */
    ACTION_MEMBARRIER,
    ACTION_READ_MAPS,
    ACTION_FTRUNCATE,   /* name, pages: the size of the region's file */
    ACTION_MREMAP,      /* name, pages (0 keeps the size), placement, address */
    ACTION_MOVE,        /* name, first, pages, target, target_first, keeps_source */
    ACTION_BATCH_BEGIN, /* the dontneed and free actions up to BATCH_END are one process_madvise */
    ACTION_BATCH_END,
    ACTION_MEMORY_LIMIT,   /* pages; 0 lifts it */
    ACTION_CGROUP_LIMIT,   /* pages beyond what the cgroup holds; 0 lifts it */
    ACTION_CGROUP_RECLAIM, /* pages */

    ACTION_COMPUTE, /* duration, or count cycles */
    ACTION_SLEEP,   /* duration */
    ACTION_BARRIER, /* name, count threads */
    ACTION_POST,    /* name: write a byte to that pipe */
    ACTION_WAIT,    /* name: read one */
    ACTION_LOCK,    /* name: a mutex */
    ACTION_UNLOCK,

    ACTION_OP, /* count */
    ACTION_MEASURE_BEGIN,
    ACTION_MEASURE_END,
};

enum { ACTION_KIND_COUNT = ACTION_MEASURE_END + 1 };

enum { ANY_CPU = -1 };
enum access { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE };
enum backing { BACKING_ANONYMOUS, BACKING_FILE, BACKING_TMPFS, BACKING_DEVICE };

enum range_advice {
    ADVICE_HUGEPAGE,
    ADVICE_NOHUGEPAGE,
    ADVICE_DONTFORK,
    ADVICE_DOFORK,
    ADVICE_WIPEONFORK,
    ADVICE_KEEPONFORK,
    ADVICE_NORMAL,
    ADVICE_RANDOM,
    ADVICE_SEQUENTIAL,
    ADVICE_COLD,
    ADVICE_DONTNEED_LOCKED,
    ADVICE_COLLAPSE,
};

enum { MAX_PROTECTION_KEY = 31 };

enum placement {
    PLACE_OWN_TABLES,
    PLACE_KERNEL, /* mremap stays in place if it can */
    PLACE_AT,
    PLACE_NEAR,   /* at `address` if that is free, and else as PLACE_KERNEL */
    PLACE_WITHIN, /* over the pages of the region from `first` on */
};

/* `buffer[3]`: a small number for the word, and the index, which is 0 if it has none. */
struct name {
    int32_t word;
    int64_t index;
};

/* For a struct name, and so for a hash table of anything that begins with one. */
static inline unsigned name_hash(const void *key)
{
    const struct name *name = key;

    /* All bits count, because an index can be an address. */
    return ((uint64_t)name->index * 31 + name->word) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static inline int name_equal(const void *left, const void *right)
{
    const struct name *a = left, *b = right;

    return a->word == b->word && a->index == b->index;
}

struct cursor;

struct action {
    enum action_kind kind;
    int64_t line;
    bool repeats;         /* the line is in a loop of this thread */
    struct name name;     /* regions belong to a process; all else to the run */
    int64_t first, pages; /* neither is negative, and their sum is below 2^47 bytes */
    bool may_fail;        /* `try`: count a refusal and go on */
    bool sets_key, sets_node, on_fault, keeps_source;
    enum range_advice advice;

    enum access access;
    bool executes, shared, huge, hugetlb;
    enum backing backing;
    union {
        struct name file, target;
    };
    union {
        int64_t file_page, target_first; /* where in the file, or in the target, it starts */
    };
    enum placement placement;
    uint64_t address; /* page-aligned */

    int cpu; /* within the machine, or ANY_CPU */
    bool spins;
    bool empty;          /* the new process has no memory, as after vfork and exec */
    bool on_exit;        /* the post is a quiet one, and happens once its thread has ended */
    bool quiet;          /* the post or wait only orders threads, and is no system call */
    bool adopts;         /* a kernel thread, which uses the address space once it runs */
    struct cursor *body; /* the receiver frees it */
    int64_t count;
    ps_t duration; /* at most TIME_LIMIT */
};

static inline bool sets_limit(const struct action *action)
{
    return action->kind == ACTION_MEMORY_LIMIT || action->kind == ACTION_CGROUP_LIMIT;
}

/* The end of a remedy for a refused call. Of the kinds of mmap, only `within` takes `try`. */
static inline const char *try_advice(const struct action *action)
{
    return action->kind == ACTION_MMAP && action->placement != PLACE_WITHIN
               ? ""
               : ", or end the line with `try`";
}
