#include "sim/witness.h"

#include "kernel/arch/asid.h"
#include "kernel/mm/pgtable.h"
#include "sim/perturb.h"

enum { GUARDS_KEPT = 64 };

/* What the suspect CPU holds for the address: a TLB entry, or a pointer to a table. */
struct cached {
    bool present;
    stamp_t stamp;
    pte_t pte;
    pfn_t frame;
    const struct page_table *table;
};

/* All that it knows of that one entry. */
struct trail {
    struct cached cached;
    bool stale, caused;
    int batched_by; /* a thread */
    uint64_t revocations_seen;
};

struct witness {
    struct observer observer;
    struct story *story;
    struct run *run;
    struct trail trail;
    bool in_mask; /* the suspect CPU, in that of the address space */
    int asid;     /* of the address space */
    bool used, finished;
    struct open_flush {
        bool open;
        enum miss miss; /* should it miss */
    } flushes[MAX_CPUS];
};

static struct context *running(const struct witness *witness)
{
    return container_of(witness->run->machine->engine.running, struct context, actor);
}

static vpn_t suspect_page(const struct witness *witness)
{
    return witness->story->violation.address >> witness->run->machine->geometry.page_shift;
}

static void add_clue(struct witness *witness, enum clue_kind kind, ps_t time, int64_t value)
{
    const struct context *context = running(witness);
    const struct call_tree *calls = context->machine->calls;
    path_t outermost = context->path;

    while (calls->parent[outermost])
        outermost = calls->parent[outermost];

    struct clue clue = {kind,
                        time,
                        context->cpu->id,
                        context->thread,
                        context->line,
                        steps_begun(witness->run->perturbation, context->thread),
                        calls->function[outermost],
                        calls->function[context->path],
                        value};

    g_array_append_val(witness->story->clues, clue);
}

/* NULL once it has been destroyed. */
static struct mm *suspect_mm(const struct witness *witness)
{
    for_each_node(node, &witness->run->kernel->mms) {
        struct mm *mm = container_of(node, struct mm, link);

        if (mm->space == witness->story->violation.cached_space)
            return mm;
    }
    return NULL;
}

static struct cached read_tlb(const struct witness *witness)
{
    const struct violation *violation = &witness->story->violation;
    struct tlb *tlb = witness->run->machine->cpus[violation->cpu].core->tlb;
    vpn_t page = suspect_page(witness);

    if (tlb && violation->by_walk) {
        const struct walk_entry *walk = tlb_find_walk(tlb, violation->asid, page);

        if (walk)
            return (struct cached){true, walk->cached_at, .table = walk->table};
    } else if (tlb) {
        const struct tlb_entry *entry = tlb_find(tlb, violation->asid, page);

        if (entry)
            return (struct cached){true, entry->cached_at, entry->pte,
                                   tlb_entry_frame(tlb, entry, page)};
    }
    return (struct cached){0};
}

/* How the page tables now deny what the violation will do with the entry, or -1. */
static int find_change(const struct witness *witness, struct mm *mm)
{
    const struct kernel *kernel = witness->run->kernel;
    const struct cached *cached = &witness->trail.cached;
    vpn_t page = suspect_page(witness);
    struct page_table *table = find_pte_table(kernel, mm, page);
    bool huge = is_huge_mapped(kernel, mm, page);
    pte_t pte = table ? *pte_in(kernel, table, page) : huge ? find_pmd(kernel, mm, page)->pte : 0;

    if (cached->table)
        return cached->table == table ? -1 : ENTRY_TABLE_UNLINKED;
    if (!(pte & PTE_VALID))
        return pte ? ENTRY_ABSENT : ENTRY_CLEARED;
    if (pte_pfn(pte) + (huge ? page % kernel->geometry.pmd_pages : 0) != cached->frame)
        return ENTRY_REPOINTED;
    if (!witness->story->violation.write || !(cached->pte & ~pte & (PTE_WRITE | PTE_DIRTY)))
        return -1;
    return pte & PTE_WRITE ? ENTRY_CLEAN : ENTRY_READ_ONLY;
}

static bool was_just_revoked(struct witness *witness)
{
    const struct checker *checker = &witness->run->machine->checker;
    const struct violation *violation = &witness->story->violation;
    struct stale_use use = {*violation, witness->trail.cached.stamp, violation->cached_space,
                            .page = suspect_page(witness)};
    bool any_new = witness->trail.revocations_seen != checker->revocation_count;

    witness->trail.revocations_seen = checker->revocation_count;
    return any_new && checker_find_revocation(checker, &use);
}

/* Whether the thing has happened that makes a use of the entry a violation. */
static bool is_doomed(struct witness *witness)
{
    const struct cached *cached = &witness->trail.cached;
    const struct frame_history *frame = &witness->run->machine->checker.frames[cached->frame];

    if (cached->table && !witness->trail.stale)
        return false;
    switch (witness->story->violation.kind) {
    case VIOLATION_FREED_FRAME:
        return frame->freed.stamp > cached->stamp;
    case VIOLATION_LOST_STORE:
        return frame->cleaned.stamp > cached->stamp;
    case VIOLATION_FREED_TABLE:
        return cached->table->freed.stamp > cached->stamp;
    default:
        return was_just_revoked(witness);
    }
}

static void forget(struct witness *witness, unsigned kinds)
{
    GArray *clues = witness->story->clues;

    for (guint i = clues->len; i-- > 0;)
        if (kinds & 1U << g_array_index(clues, struct clue, i).kind)
            g_array_remove_index(clues, i);
}

/* What would keep flushes from reaching the CPU. It may well happen before the entry is cached. */
static void inspect_reach(struct witness *witness, struct mm *mm, ps_t time)
{
    const struct violation *violation = &witness->story->violation;
    bool in_mask = cpumask_test(&mm->cpumask, violation->cpu);

    if (in_mask != witness->in_mask && !witness->trail.stale)
        forget(witness, 1U << CLUE_UNMASKED);
    if (witness->in_mask && !in_mask)
        add_clue(witness, CLUE_UNMASKED, time, 0);
    if (mm_asid(mm) != witness->asid && !witness->trail.stale)
        forget(witness, 1U << CLUE_RETAGGED);
    if (mm_asid(mm) != witness->asid && mm_asid(mm) != violation->asid)
        add_clue(witness, CLUE_RETAGGED, time, mm_asid(mm));
    witness->in_mask = in_mask;
    witness->asid = mm_asid(mm);
}

static void inspect_kernel(struct witness *witness, ps_t time)
{
    struct trail *trail = &witness->trail;
    struct mm *mm = suspect_mm(witness);
    int change = mm && trail->cached.present && !trail->stale ? find_change(witness, mm) : -1;

    if (change >= 0) {
        trail->stale = true;
        add_clue(witness, CLUE_CHANGED, time, change);
    }
    if (mm)
        inspect_reach(witness, mm, time);
    if (trail->cached.present && !trail->caused && is_doomed(witness)) {
        trail->caused = true;
        add_clue(witness, CLUE_CAUSE, time, 0);
    }
}

/* An entry that went unused was harmless, and so was all that happened to it. */
static void start_afresh(struct witness *witness, struct cached cached, ps_t time)
{
    unsigned lasting = 1U << CLUE_DELAYED | 1U << CLUE_PREEMPTED | 1U << CLUE_UNGUARDED;

    if (!witness->in_mask || (witness->asid && witness->asid != witness->story->violation.asid))
        lasting |= 1U << CLUE_UNMASKED | 1U << CLUE_RETAGGED;
    forget(witness, ~lasting);
    for (int cpu = 0; cpu < witness->run->machine->cpu_count; cpu++)
        witness->flushes[cpu].open = false;
    witness->trail = (struct trail){cached};
    if (cached.present)
        add_clue(witness, CLUE_CACHED, time, (cached.pte & PTE_WRITE) != 0);
}

static void inspect(void *data, ps_t time)
{
    struct witness *witness = data;
    const struct cached *known = &witness->trail.cached;

    if (witness->finished)
        return;

    struct cached cached = read_tlb(witness);

    if (!witness->used)
        inspect_kernel(witness, time);
    if (!witness->used && witness->run->machine->checker.violation_count) {
        witness->used = true;
        add_clue(witness, CLUE_USED, witness->story->violation.time, 0);
    }
    if (cached.present == known->present && cached.stamp == known->stamp &&
        cached.pte == known->pte && cached.table == known->table)
        return;
    witness->finished = witness->used;
    if (!witness->used)
        start_afresh(witness, cached, time);
    else if (known->present)
        add_clue(witness, CLUE_DROPPED, time, 0);
}

static enum miss foresee_miss(const struct witness *witness, const struct flush_notice *flush)
{
    const struct violation *violation = &witness->story->violation;
    struct mm *mm = suspect_mm(witness);

    if (mm->context_id && mm_asid(mm) != violation->asid)
        return MISS_OTHER_ASID;
    if (!cpumask_test(&mm->cpumask, violation->cpu))
        return MISS_NOT_IN_MASK;
    if (!cpumask_test(flush->cpus, violation->cpu))
        return MISS_BY_POLICY;
    return witness->run->kernel->rqs[violation->cpu].mm ? MISS_UNEXPLAINED : MISS_LAZY;
}

static void note_flush(struct witness *witness, const struct event *event)
{
    static const enum clue_kind clues[] = {[FLUSH_BEGUN] = CLUE_FLUSHING,
                                           [FLUSH_BATCHED] = CLUE_BATCHED,
                                           [FLUSH_DEFERRED] = CLUE_DEFERRED,
                                           [FLUSH_OMITTED] = CLUE_OMITTED};
    const struct flush_notice *flush = event->flush;
    vpn_t page = suspect_page(witness);
    /* A table is named by a flush of any page under it. */
    vpn_t span = witness->trail.cached.table ? witness->run->kernel->geometry.pmd_pages : 1;

    if (!witness->trail.stale || flush->space != witness->story->violation.cached_space ||
        flush->first_page >= (page & -span) + span || flush->end_page <= (page & -span))
        return;
    add_clue(witness, clues[flush->fate], event->time, 0);
    if (flush->fate == FLUSH_BATCHED)
        witness->trail.batched_by = event->thread;
    if (flush->fate == FLUSH_BEGUN)
        witness->flushes[event->cpu] = (struct open_flush){true, foresee_miss(witness, flush)};
}

static void note_guard(struct witness *witness, const struct event *event)
{
    GArray *clues = witness->story->clues;
    int newer = 0;

    add_clue(witness, CLUE_UNGUARDED, event->time, event->guard);
    for (guint i = clues->len; i-- > 0;)
        if (g_array_index(clues, struct clue, i).kind == CLUE_UNGUARDED && ++newer > GUARDS_KEPT)
            g_array_remove_index(clues, i);
}

static void notify(void *data, const struct event *event)
{
    struct witness *witness = data;
    struct open_flush *flush = &witness->flushes[event->cpu];

    inspect(witness, event->time);
    if (witness->finished)
        return;
    if (event->kind == EVENT_FLUSH) {
        note_flush(witness, event);
    } else if (event->kind == EVENT_UNGUARDED && !witness->used && !witness->trail.caused) {
        note_guard(witness, event);
    } else if (event->kind == EVENT_ENTER && event->function == FN_TRY_TO_UNMAP_FLUSH &&
               event->thread == witness->trail.batched_by) {
        add_clue(witness, CLUE_FLUSHING, event->time, 0);
    } else if (event->kind == EVENT_LEAVE && event->function == FN_FLUSH_TLB && flush->open) {
        flush->open = false;
        add_clue(witness, CLUE_MISSED, event->time, flush->miss);
    }
}

void witness_hold(struct witness *witness, bool preempted, ps_t duration)
{
    ps_t time = now(running(witness));

    inspect(witness, time);
    if (!witness->used)
        add_clue(witness, preempted ? CLUE_PREEMPTED : CLUE_DELAYED, time, duration);
}

struct witness *witness_new(struct story *story, struct run *run)
{
    struct witness *witness = g_new0(struct witness, 1);

    witness->observer = (struct observer){notify, witness, inspect};
    witness->story = story;
    witness->run = run;
    return witness;
}

const struct observer *witness_observer(const struct witness *witness)
{
    return &witness->observer;
}

void witness_free(struct witness *witness)
{
    g_free(witness);
}
