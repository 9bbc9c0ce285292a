/*
 * A pass is a thread's run of accesses to resident pages, none of which can
 * fault or use a stale entry. Such accesses concern no other core, so they make no events. The
 * thread falls behind the queue, and they are carried out late, in order, and with the result that
 * they would have had on time.
 *
 * The rule: whoever changes what a pass depends on, or reads what it changes, first calls one of
 * the functions below. A pass depends on its PTEs, its core's TLB and costs, the window, the
 * checker's stamp, the resident pages, and on interrupts, broadcasts and the scheduler leaving it
 * alone. run.sync_every_cost turns passes off, and so shows a broken rule.
 */
#pragma once

#include "hw/fabric.h"

/* Fewer pages than this cost the host less as events. */
enum { SHORTEST_PASS = 8 };

/* Whether a pass would spare the thread meetings with the queue, or keep a loop going. */
static inline bool pass_would_pay(const struct context *context, vpn_t pages)
{
    return unlikely(context->cpu->tlb->loops) ||
           (context->actor.horizon < now(context) + SHORTEST_PASS * context->costs[COST_ACCESS] &&
            pages >= SHORTEST_PASS && !context->syncs_every_cost);
}

/* Accesses as many of the pages as it can, each before `limit`, and returns how many. */
vpn_t pass_over(struct context *context, vpn_t first, vpn_t end, bool write, ps_t limit);

/* These bring passes up to the present, after which they go on. */
void catch_up_passes(struct machine *machine, struct core *core);
void catch_up_all_passes(struct machine *machine);

/* These also end them: each thread is then at work until its next access. */
void end_passes(struct machine *machine, struct core *core);
void end_all_passes(struct machine *machine);

/* These also have the next pass look at its pages again. */
void forget_passes(struct machine *machine, struct core *core);
void forget_passes_over(struct machine *machine, struct page_table *table);

/* A core's TLB is about to be used. */
static inline void before_tlb_use(struct context *context)
{
    if (unlikely(context->cpu->core->passes))
        catch_up_passes(context->machine, context->cpu->core);
    if (unlikely(context->cpu->tlb->broadcasts_seen != context->machine->fabric.sent))
        mmu_deliver_broadcasts(context->machine, context->cpu, now(context));
}

/* A table's entries change only between these two. */
static inline void begin_table_change(struct context *context, struct page_table *table)
{
    if (unlikely(!list_empty(&table->watches)))
        forget_passes_over(context->machine, table);
    table->changing = true;
}

static inline void end_table_change(struct page_table *table)
{
    table->changing = false;
}
