/* The simulated hardware: its topology, its costs and the state that its CPUs share. */
#pragma once

#include "engine/engine.h"
#include "hw/critical_path.h"
#include "hw/ledger.h"
#include "hw/tlb.h"
#include "schema/observer.h"
#include "schema/schedule.h"
#include "util/list.h"
#include "util/rng.h"

struct context;
struct kernel;
struct burst;
struct rq;

/* What a CPU runs. A higher level interrupts a lower one. */
enum run_level { RUN_THREAD, RUN_KERNEL_INTERRUPT, RUN_FIRMWARE, RUN_HOST, RUN_LEVEL_COUNT };

struct core {
    int busy_threads;
    int burst_count;
    const ps_t *costs; /* its kind's, for that many busy threads */
    const struct core_kind {
        int index;
        bool sets_dirty; /* its walker marks a writable entry dirty without a fault */
        struct tlb_shape tlb_shape;
        ps_t (*costs)[COST_COUNT]; /* by the number of busy threads */
    } * kind;
    struct cpu *cpus;
    int cpu_count;
    struct burst *bursts[MAX_SMT];
};

struct cpu {
    int id, cluster, socket;
    int sibling_index;
    struct core *core;
    struct rq *rq;         /* the kernel's data for it */
    struct ledger *ledger; /* NULL until the CPU first runs something */

    /* The translation registers. */
    struct tlb *tlb; /* NULL until it, or a sibling that shares it, loads an address space */
    struct root_table *root;
    uint32_t space; /* names the address space to the checker; hardware knows only the ASID */
    int asid;

    ps_t broadcasts_done; /* when the last that it has sent completes */
    ps_t domain_free_at;  /* when its part of the fabric has carried what was sent to domains */
    struct burst *burst;  /* NULL until its first */
    struct context *active[RUN_LEVEL_COUNT];
    struct interrupt_line {
        struct context *handler;
        bool pending;
        int masked;
        ps_t arrival;
    } lines[RUN_LEVEL_COUNT];
    /* See vcpu.h. */
    struct vcpu {
        ps_t used, since; /* what it has run beyond its share, as of that time */
        bool is_preempted, flush_owed;
        uint32_t returns; /* from preemptions */
    } vcpu;
};

struct broadcast_sum {
    int64_t count;
    ps_t stall;
};

struct machine {
    struct engine engine;
    struct window window;
    struct settings settings;
    struct geometry geometry;
    int cpu_count, cluster_count, socket_count, smt;
    int busy_cpus, *busy_on_socket;
    ps_t all_clusters_latency; /* for a cache line to visit every cluster, or NEVER */
    struct cpu *cpus;
    struct arena arena;
    int64_t resident_pages;
    bool *frame_has_data; /* ever stored to: Linux treats pages of zeros differently */
    struct checker checker;
    struct cpumask tlb_holders[ASID_BUCKETS];
    struct list bursts;

    struct fabric {
        ps_t free_at, latency;
        ps_t domains_free_at;                 /* the latest of the CPUs' */
        ps_t socket_latency, cluster_latency; /* the parts of that within a socket and a cluster */
        ps_t stall_total; /* what all broadcasts so far took from each CPU that was busy */
        struct broadcast_sum measured; /* the same within the windows */
        uint64_t sent, landed; /* broadcasts so far, and those of them that every TLB has had */
        struct sent_broadcast *latest; /* a ring that has those in between */
        uint64_t ring_size;
        GArray *held;      /* those that a schedule holds back instead; NULL until the first */
        uint64_t released; /* the held ones that have landed, and those to domains */
    } fabric;
    struct rng jitter;
    struct sbi *sbi;
    struct rar_target *rar; /* for each CPU; NULL until the first request */
    struct slab rar_actions;
    void (*interrupt_handlers[RUN_LEVEL_COUNT])(struct context *context);
    struct kernel *kernel;

    struct call_tree *calls;
    const struct call_tree *no_calls; /* it stays empty */
    struct ledger *unmeasured;        /* takes what happens outside the windows */
    struct critical_paths *critical;  /* NULL unless the run is to keep them */
    const struct observer *observer;
    /* Optional: may spend a context's time whenever it meets the queue. */
    void (*perturb)(void *data, struct context *context);
    /* With it: how long to hold a broadcast or a migration, or 0 for not at all. */
    ps_t (*choose_hold)(void *data, struct context *context, enum hold_kind kind);
    void *perturb_data;
    uint64_t requests_sent, requests_handled; /* in the whole run */
    uint32_t thread_contexts;
    bool consulted[PARAM_COUNT];
    size_t host_bytes; /* the most that the arena may grow to */
    GError *failure;
    int64_t failure_line;
};

/* `settings` must be resolved. `observer` may be NULL. */
struct machine *machine_new(const struct settings *settings, const struct observer *observer);
void machine_free(struct machine *machine);

static inline void cpu_open_ledger(struct machine *machine, struct cpu *cpu)
{
    if (!cpu->ledger)
        cpu->ledger = arena_new(&machine->arena, struct ledger, 1);
}

static inline int64_t setting(const struct machine *machine, enum param param)
{
    return machine->settings.value[param];
}

/* The same, for a parameter whose user is warned if it never made a difference. */
static inline int64_t consult(struct machine *machine, enum param param)
{
    machine->consulted[param] = true;
    return setting(machine, param);
}

/*
 * From half to one and a half times a delay that threads contend for, as the seed has it. With
 * fixed delays, loops fall into lockstep, and their rate jumps at a tiny change of a cost.
 */
static inline ps_t jittered(struct machine *machine, ps_t delay)
{
    return delay - delay / 2 + (ps_t)rng_below(&machine->jitter, (uint64_t)(delay | 1));
}

/* A broadcast's round trip among the CPUs from `first` to `last`. */
ps_t fabric_latency(const struct machine *machine, const struct cpu *first, const struct cpu *last);

/* What so many cycles of core work take on this CPU, with its SMT siblings as busy as now. */
ps_t machine_cycles(const struct machine *machine, const struct cpu *cpu, int64_t cycles);
