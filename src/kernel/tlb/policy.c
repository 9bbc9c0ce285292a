#include "kernel/tlb/policy.h"

#include "kernel/tlb/deferral.h"
#include "kernel/tlb/mmu_context.h"

#define LONGEST_CHARGE SECOND

void policy_start(struct kernel *kernel, const struct mmusim_policy *ops)
{
    struct machine *machine = kernel->machine;

    kernel->policy = arena_new(&machine->arena, struct policy, 1);
    kernel->policy->ops = ops;
    if (ops->create)
        kernel->policy->state = ops->create(consult(machine, P_POLICY_ARGUMENT));
    list_init(&kernel->policy->deferrals);
    machine->checker.accepts_late_revocation = ops->accepts_late_revocation;
}

void policy_stop(struct kernel *kernel)
{
    struct policy *policy = kernel->policy;

    while (!list_empty(&policy->deferrals))
        deferral_free(container_of(list_pop(&policy->deferrals), struct deferral, link));
    for_each_node(node, &kernel->mms)
        g_free(container_of(node, struct mm, link)->policy_data);
    if (policy->ops->destroy)
        policy->ops->destroy(policy->state);
}

static void flush_locally(struct context *context, struct mm *mm)
{
    uint64_t words[MAX_CPUS / 64] = {0};
    struct cpumask this_cpu = {words};
    IN_FUNCTION(context, FLUSH_TLB);

    cpumask_set(&this_cpu, context->cpu->id);
    issue_flush(context, &(struct tlb_flush){FLUSH_MM, CAUSE_POLICY, mm, .tables = true,
                                             .cpus = &this_cpu, .cpus_chosen = true});
}

/* Does what any function of the policy may ask for. The caller keeps `mm` alive. */
static void serve_request(struct context *context, struct mm *mm,
                          const struct mmusim_request *request)
{
    if (request->time_ns)
        work_time(context, (ps_t)MIN(request->time_ns, LONGEST_CHARGE / NS) * NS);
    if (request->flush_local) {
        count(context, N_POLICY_REQUESTED);
        flush_locally(context, mm);
    }
}

static void choose_cpus(struct context *context, struct mm *mm, struct cpumask *chosen,
                        const struct mmusim_flush *view, const struct mmusim_space *space)
{
    const struct kernel *kernel = kernel_of(context);
    const struct policy *policy = kernel->policy;

    for_each_cpu(id, &mm->cpumask) {
        struct mmusim_cpu cpu = describe_cpu(kernel, mm, id);

        if (id == context->cpu->id || policy->ops->wants_cpu(policy->state, view, space, &cpu))
            cpumask_set(chosen, id);
        else
            count(context, N_POLICY_SKIPPED);
    }
}

/* `flush` is merged, unless it is one that nothing waits for. */
static void carry_out(struct context *context, struct tlb_flush flush,
                      const struct mmusim_flush *view, const struct mmusim_space *space)
{
    const struct kernel *kernel = kernel_of(context);
    uint64_t words[MAX_CPUS / 64] = {0};
    struct cpumask chosen = {words, flush.mm->cpumask.word_count, 0};

    if (kernel->policy->ops->wants_cpu &&
        (flush.kind != FLUSH_YOUNG || kernel->arch->flush_young)) {
        choose_cpus(context, flush.mm, &chosen, view, space);
        flush.cpus = &chosen;
        flush.cpus_chosen = true;
    }
    if (is_unawaited(&flush))
        issue_flush(context, &flush);
    else
        settle_flush(context, &flush);
}

static struct mmusim_decision decide(struct context *context, const struct mmusim_flush *view,
                                     const struct mmusim_space *space)
{
    const struct policy *policy = kernel_of(context)->policy;
    struct mmusim_decision decision = {MMUSIM_FLUSH_AS_LINUX};

    count(context, N_POLICY_ASKED);
    if (policy->ops->decide)
        decision = policy->ops->decide(policy->state, view, space);
    if ((unsigned)decision.action > MMUSIM_FLUSH_DROPPED)
        machine_fail(context->machine, ERROR_INPUT,
                     "policy '%s' chose the action %d; return one of enum mmusim_action",
                     policy->ops->name, (int)decision.action);
    return decision;
}

/*
 * The page that reclaim or migration has unmapped, if its flush can wait: no CPU can store through
 * the entry, and its contents can change only after a fault or a call in this address space.
 */
static struct gathered deferrable_unmap(const struct kernel *kernel, const struct tlb_flush *flush)
{
    pte_t old = flush->change.before;

    if (!kernel->policy->ops->sees_reclaim ||
        (flush->cause != CAUSE_RECLAIM && flush->cause != CAUSE_MIGRATION) ||
        !pte_maps_folio(old) || old & (PTE_WRITE | PTE_DIRTY))
        return (struct gathered){0};

    struct folio *folio = pte_folio(kernel, old);
    bool plain = (folio->flags & (PG_ANON | PG_LAZYFREE)) == PG_ANON && !folio_test_large(folio);

    return (struct gathered){plain ? folio : NULL, .address = flush->start};
}

/* What it takes to do a flush now, with all that was put off before it. */
static struct tlb_flush merged_flush(const struct tlb_flush *flush)
{
    struct tlb_flush merged = *flush;

    if (is_unawaited(flush))
        merged.kind = FLUSH_GATHERED;
    merge_deferred(&merged);
    return merged;
}

static void ask(struct context *context, const struct tlb_flush *flush, bool is_overdue)
{
    const struct kernel *kernel = kernel_of(context);
    struct tlb_flush merged = merged_flush(flush);
    struct gathered unmapped = is_overdue ? (struct gathered){0} : deferrable_unmap(kernel, flush);
    struct mmusim_request request = {0};
    struct mmusim_space space = describe_space(context, flush->mm, &request);
    struct mmusim_flush view = describe_flush(kernel, &merged);

    view.batched = flush->kind == FLUSH_BATCH_ADD;
    view.can_defer |= unmapped.folio || flush->kind == FLUSH_YOUNG;

    struct mmusim_decision decision = decide(context, &view, &space);

    mmgrab(flush->mm);
    if (decision.action == MMUSIM_FLUSH_DEFERRED && view.can_defer) {
        defer_flush(context, &merged, unmapped, decision.within_ns);
    } else if (decision.action == MMUSIM_FLUSH_DROPPED && !is_overdue) {
        count(context, N_POLICY_DROPPED);
        report_flush(context, flush, FLUSH_DROPPED);
    } else if (decision.action == MMUSIM_FLUSH_RANGED || decision.action == MMUSIM_FLUSH_FULL) {
        merged.extent = decision.action == MMUSIM_FLUSH_FULL ? EXTENT_FULL : EXTENT_RANGED;
        carry_out(context, merged, &view, &space);
    } else {
        carry_out(context, is_unawaited(flush) ? *flush : merged, &view, &space);
    }
    serve_request(context, flush->mm, &request);
    mmdrop(context, flush->mm);
}

/* The teardown of an address space is not the policy's business. */
static void ask_unless_exiting(struct context *context, const struct tlb_flush *flush,
                               bool is_overdue)
{
    if (flush->mm->users) {
        ask(context, flush, is_overdue);
    } else {
        struct tlb_flush merged = merged_flush(flush);

        settle_flush(context, &merged);
    }
}

void policy_flush(struct context *context, const struct tlb_flush *flush)
{
    if (flush->kind == FLUSH_BATCH || flush->kind == FLUSH_LOCAL ||
        (is_unawaited(flush) &&
         !(kernel_of(context)->policy->ops->sees_reclaim && flush->mm->users)))
        issue_flush(context, flush);
    else
        ask_unless_exiting(context, flush, false);
}

void policy_flush_deferred(struct context *context, struct mm *mm)
{
    struct tlb_flush flush = mm->deferral->flush;
    IN_FUNCTION(context, FLUSH_TLB);

    /* It is merged with itself, so its entries must not count twice. */
    flush.entries = 0;
    flush.can_defer = false;
    ask_unless_exiting(context, &flush, true);
}

/* What a hook has asked for. */
static void finish_hook(struct context *context, struct mm *mm,
                        const struct mmusim_request *request)
{
    mmgrab(mm);
    serve_request(context, mm, request);
    if (request->flush_deferred && mm->deferral) {
        count(context, N_POLICY_REQUESTED);
        /* A flush that another CPU has begun may not be done, and its range is no longer known. */
        if (mm->deferral->under_way) {
            mm->deferral->flush.kind = FLUSH_MM;
            mm->deferral->flush.change = (struct pte_change){0};
        }
        policy_flush_deferred(context, mm);
    }
    mmdrop(context, mm);
}

void policy_switch_in(struct context *context, struct mm *mm)
{
    const struct policy *policy = kernel_of(context)->policy;

    if (!policy->ops->switch_in)
        return;

    struct mmusim_request request = {0};
    struct mmusim_space space = describe_space(context, mm, &request);

    policy->ops->switch_in(policy->state, &space);
    finish_hook(context, mm, &request);
}

void policy_fault(struct context *context, struct mm *mm, vpn_t page, bool write, bool writable)
{
    const struct policy *policy = kernel_of(context)->policy;

    if (!policy->ops->fault)
        return;

    struct mmusim_fault fault = {page << context->machine->geometry.page_shift, write, writable};
    struct mmusim_request request = {0};
    struct mmusim_space space = describe_space(context, mm, &request);

    policy->ops->fault(policy->state, &fault, &space);
    finish_hook(context, mm, &request);
}

void policy_reuse_frame(struct context *context)
{
    const struct policy *policy = kernel_of(context)->policy;
    const struct deferral *due =
        policy->ops->reuse_frame ? next_deferral(kernel_of(context)) : NULL;

    if (!due || !due->held_pages)
        return;

    struct mm *mm = due->flush.mm;
    struct mmusim_request request = {0};
    struct mmusim_space space = describe_space(context, mm, &request);

    policy->ops->reuse_frame(policy->state, due->held_pages, &space);
    finish_hook(context, mm, &request);
}
