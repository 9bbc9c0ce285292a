/*
 * Flush policies: your own answer to "how should this be flushed, and on which CPUs?".
 *
 * A policy is a table of functions. It calls nothing in mmusim, so a shared object that holds one
 * needs this header and no library. The key kernel.flush_policy selects it by name.
 *
 * Runs go on side by side, so keep all state in what create() returns. The functions take no
 * simulated time, and must depend on nothing but their arguments if results are to repeat. Later
 * releases may add fields to the end of what mmusim passes in.
 */
#ifndef MMUSIM_POLICY_H
#define MMUSIM_POLICY_H

#include <stdint.h>

#include "mmusim.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MMUSIM_POLICY_VERSION 1

/* A pending invalidation. It includes all that was deferred before in this address space. */
struct mmusim_flush {
    bool whole;          /* the kernel wants every address flushed; the next three are then 0 */
    uint64_t start, end; /* in bytes */
    uint64_t entries;    /* the invalidations that a ranged flush takes */
    bool frees_tables;   /* page tables were freed or moved */
    bool can_defer;      /* false if the kernel is about to rely on the flush */

    uint64_t deferred_flushes; /* how many it includes that were deferred */
    uint64_t held_pages;       /* the frames and tables that wait for those */
};

/* The address space and its surroundings. */
struct mmusim_space {
    uint64_t id;          /* from 1, and never reused in a run */
    int users;            /* its threads */
    int cpus_in_mask;     /* where its entries may be cached */
    int cpus_running;     /* those of them that run it now */
    int this_cpu;         /* the one that flushes */
    int cpu_count;        /* of the machine */
    uint64_t page_size;   /* in bytes */
    uint64_t ceiling;     /* the kernel's, in entries, for a flush that reaches that mask */
    uint64_t tlb_entries; /* of this CPU's largest TLB */
    uint64_t now_ns;
};

enum mmusim_cpu_state {
    MMUSIM_CPU_RUNNING, /* a thread of this address space */
    MMUSIM_CPU_IDLE,    /* no user thread: it is idle, or runs a kernel thread */
    MMUSIM_CPU_OTHER    /* another process */
};

struct mmusim_cpu {
    int id, cluster, socket;
    enum mmusim_cpu_state state;
};

enum mmusim_action {
    MMUSIM_FLUSH_AS_LINUX, /* the kernel's ceiling decides */
    MMUSIM_FLUSH_RANGED,   /* entry by entry, unless the flush is `whole` */
    MMUSIM_FLUSH_FULL,     /* the whole address space */
    MMUSIM_FLUSH_DEFERRED  /* later, with its frames held; as Linux if it cannot be deferred */
};

struct mmusim_decision {
    enum mmusim_action action;
    /* For a deferred flush: when it goes ahead at the latest. 0 is 1 ms, and the most is 1 s. */
    uint64_t within_ns;
};

struct mmusim_policy {
    int version;      /* MMUSIM_POLICY_VERSION */
    const char *name; /* letters, digits, '-', '_' and '.' */

    /* Counts accesses after a revoking call has returned in tlb.late_hits, not as violations. */
    bool accepts_late_revocation;

    /* Each function is optional. `argument` is the key kernel.flush_policy_argument. */
    void *(*create)(int64_t argument);
    void (*destroy)(void *state);

    struct mmusim_decision (*decide)(void *state, const struct mmusim_flush *flush,
                                     const struct mmusim_space *space);

    /* Asked about each other CPU of the mask, when a flush goes ahead. False leaves it out. */
    bool (*wants_cpu)(void *state, const struct mmusim_flush *flush,
                      const struct mmusim_space *space, const struct mmusim_cpu *cpu);
};

/* A shared object for --load-policy defines this. */
MMUSIM_API extern const struct mmusim_policy mmusim_exported_policy;

/* Lets kernel.flush_policy select a policy of the calling program. It must outlive `config`. */
MMUSIM_API bool mmusim_config_add_policy(mmusim_config *config, const struct mmusim_policy *policy,
                                         mmusim_error **error);

#ifdef __cplusplus
}
#endif

#endif
