/*
 * Walkers that take no lock, and only keep interrupts off. The rule: a table that such a walker may
 * have entered is neither freed nor reused before the walk ends. An IPI to its CPU waits for that,
 * and so does an RCU grace period. After mm/mmu_gather.c.
 */
#pragma once

#include "kernel/arch/arch.h"
#include "kernel/mm/mm.h"

void lockless_walk_begin(struct context *context);
void lockless_walk_end(struct context *context);

/* The walk follows a pointer to the table of this level over `page`, in no time. */
void lockless_walk_enter(struct context *context, struct page_table *table, enum table_level level,
                         vpn_t page);

/* Whether the walk's table is still linked where it found it. */
bool lockless_walk_is_current(const struct kernel *kernel, const struct lockless_walk *walk);

/* The walk is about to read its table. False if the checker convicts that. */
bool lockless_walk_may_read(struct context *context);

/* Tells the checker that whoever entered the table by an unlinked entry must have left by now. */
static inline void note_table_reused(struct context *context, struct page_table *table)
{
    table->freed = checker_mark(&context->machine->checker, context->line);
}

/* Otherwise the flush's IPI keeps the walkers out. */
static inline bool frees_tables_by_rcu(const struct kernel *kernel)
{
    return !behaves(kernel, GATHERS_TABLES_AS_PAGES) ||
           !(kernel->arch->flushes_by_ipi && kernel->arch->flushes_by_ipi(kernel->machine));
}

/* Frees a flushed table. A grace period is as short as it may be, which is the harder test. */
void tlb_remove_table_free(struct context *context, const struct mm *mm, struct page_table *table);

/* Returns when every walk that was under way has ended. */
void tlb_remove_table_sync_one(struct context *context);
