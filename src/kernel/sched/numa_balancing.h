/*
 * Automatic NUMA balancing, after kernel/sched/fair.c. Paced by its CPU time, a thread makes part
 * of its address space inaccessible. The hinting faults that follow show who uses each page, may
 * migrate it, and set the pace of the next scans. Threads are not moved.
 */
#pragma once

#include "kernel/mm/folio.h"
#include "kernel/mm/mm.h"

static inline bool numa_balancing_is_on(struct machine *machine)
{
    return machine->socket_count > 1 && consult(machine, P_NUMA_BALANCING);
}

/* numa_scan.c */

/* `creator` is NULL for the first task. */
void init_numa_balancing(struct context *creator, struct task *task);

/* The task has run until its scan is due. It holds no lock. */
void task_tick_numa(struct context *context);

void set_scan_period(struct context *context, ps_t period);

/* In how many scans the address space's pages are covered once. */
int64_t task_nr_scan_windows(struct context *context);
ps_t task_scan_min(struct context *context);

/* Stands for a thread's id in a folio and in a VMA's sets. It is never 0. */
static inline uint8_t numa_pid(const struct context *context)
{
    return (uint8_t)(context->thread % UINT8_MAX + 1);
}

static inline uint64_t numa_pid_bit(const struct context *context)
{
    return UINT64_C(1) << numa_pid(context) % 64;
}

/* numa_placement.c. None of it lets another CPU run. */

struct hinting_fault {
    int node, pages;  /* where the folio is afterwards */
    uint8_t last_pid; /* of the folio's last such fault, or 0 */
    bool was_local, is_writable, failed_to_migrate;
};

void task_numa_fault(struct context *context, const struct hinting_fault *fault);

/* Notes this fault in the folio. */
bool should_numa_migrate_memory(struct context *context, struct folio *folio);

ps_t task_scan_start(struct context *context);

/* The task has come from a CPU of that other node. */
void update_scan_period(struct context *context, int from);

/* It is about to leave its address space. */
void task_numa_free(struct context *context);
