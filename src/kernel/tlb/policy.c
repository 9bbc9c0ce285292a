#include "kernel/tlb/policy.h"

#include "kernel/arch/arch.h"
#include "kernel/tlb/deferral.h"
#include "kernel/tlb/mmu_context.h"

struct batched_flush {
    const struct task *task;
    struct mm *mm; /* with a reference */
    struct mmusim_flush view;
};

static const char *const transport_names[] = {
    [MMUSIM_VIA_IPI] = "MMUSIM_VIA_IPI",
    [MMUSIM_VIA_FIRMWARE] = "MMUSIM_VIA_FIRMWARE",
    [MMUSIM_VIA_BROADCAST] = "MMUSIM_VIA_BROADCAST",
    [MMUSIM_VIA_MULTICAST] = "MMUSIM_VIA_MULTICAST",
};

void policy_start(struct kernel *kernel, const struct mmusim_policy *ops)
{
    struct machine *machine = kernel->machine;

    kernel->policy = arena_new(&machine->arena, struct policy, 1);
    kernel->policy->ops = ops;
    if (ops->create)
        kernel->policy->state = ops->create(consult(machine, P_POLICY_ARGUMENT));
    for (enum mmusim_transport via = 0; via <= MMUSIM_VIA_MULTICAST; via++)
        if (via <= MMUSIM_VIA_LOCAL || !kernel->arch->transport_needs(machine, via))
            kernel->policy->transports |= 1U << via;
    kernel->policy->batched = g_array_new(false, false, sizeof(struct batched_flush));
    deferrals_init(&kernel->policy->deferrals);
    machine->checker.accepts_late_revocation = ops->accepts_late_revocation;
}

void policy_stop(struct kernel *kernel)
{
    struct policy *policy = kernel->policy;

    deferrals_clear(&policy->deferrals);
    for_each_node(node, &kernel->mms)
        g_free(container_of(node, struct mm, link)->policy_data);
    g_array_unref(policy->batched);
    if (policy->ops->destroy)
        policy->ops->destroy(policy->state);
}

static void choose_cpus(struct context *context, const struct hook *hook, struct cpumask *chosen,
                        const struct mmusim_flush *view)
{
    const struct kernel *kernel = kernel_of(context);
    const struct policy *policy = kernel->policy;

    for_each_cpu(id, &hook->mm->cpumask) {
        struct mmusim_cpu cpu = describe_cpu(kernel, hook->mm, id);

        if (id == context->cpu->id ||
            policy->ops->wants_cpu(policy->state, view, &hook->space, &cpu))
            cpumask_set(chosen, id);
        else
            count(context, N_POLICY_SKIPPED);
        accept_mask(context, hook);
    }
}

static enum mmusim_transport route(struct context *context, const struct hook *hook,
                                   const struct mmusim_flush *view, int other_cpus)
{
    const struct kernel *kernel = kernel_of(context);
    const struct policy *policy = kernel->policy;
    enum mmusim_transport via = policy->ops->route(policy->state, view, &hook->space, other_cpus);

    accept_mask(context, hook);
    if ((unsigned)via > MMUSIM_VIA_MULTICAST)
        machine_fail(context->machine, ERROR_POLICY,
                     "policy '%s' chose the transport %d; return one of enum mmusim_transport",
                     policy->ops->name, (int)via);
    if (!(policy->transports & 1U << via))
        machine_fail(context->machine, ERROR_POLICY,
                     "policy '%s' chose %s, which this machine lacks; it needs %s",
                     policy->ops->name, transport_names[via],
                     kernel->arch->transport_needs(context->machine, via));
    count_many(context, N_POLICY_ROUTED, via != MMUSIM_VIA_LINUX);
    return via;
}

/* `flush` is merged, unless it is one that nothing waits for. */
static void carry_out(struct context *context, struct tlb_flush flush,
                      const struct mmusim_flush *view, const struct hook *hook, bool was_asked)
{
    const struct kernel *kernel = kernel_of(context);
    const struct mmusim_policy *ops = kernel->policy->ops;
    bool travels = flush.kind != FLUSH_YOUNG || kernel->arch->flush_young;
    int self = context->cpu->id;
    uint64_t words[MAX_CPUS / 64] = {0};
    struct cpumask chosen = {words};

    if (travels && was_asked && ops->wants_cpu) {
        choose_cpus(context, hook, &chosen, view);
        flush.cpus = &chosen;
        flush.cpus_chosen = true;
    }

    bool here = cpumask_test(flush.cpus, self);
    int other_cpus = flush.cpus->weight - here;

    if (travels && ops->route)
        flush.transport = route(context, hook, view, other_cpus);
    if (flush.transport == MMUSIM_VIA_LOCAL) {
        count_many(context, N_POLICY_SKIPPED, other_cpus);
        cpumask_clear_all(&chosen);
        if (here)
            cpumask_set(&chosen, self);
        flush.cpus = &chosen;
        flush.cpus_chosen = true;
    }
    if (is_unawaited(&flush))
        issue_flush(context, &flush);
    else
        settle_flush(context, &flush);
}

static void tell_flush_done(struct context *context, struct mm *mm, const struct mmusim_flush *view)
{
    const struct policy *policy = kernel_of(context)->policy;
    struct hook hook;

    begin_hook(&hook, context, mm);
    policy->ops->flush_done(policy->state, view, &hook.space);
    accept_mask(context, &hook);
    serve_request(context, &hook);
}

/* Other tasks may add and remove theirs meanwhile. */
static void tell_batch_done(struct context *context)
{
    GArray *all = kernel_of(context)->policy->batched;

    for (guint i = 0; i < all->len;) {
        struct batched_flush done = g_array_index(all, struct batched_flush, i++);

        if (done.task == current(context)) {
            g_array_remove_index(all, i - 1);
            tell_flush_done(context, done.mm, &done.view);
            mmdrop(context, done.mm);
            i = 0;
        }
    }
}

static void go_ahead(struct context *context, const struct tlb_flush *flush,
                     const struct mmusim_flush *view, const struct hook *hook)
{
    const struct policy *policy = kernel_of(context)->policy;

    carry_out(context, *flush, view, hook, true);
    if (policy->ops->flush_done && flush->kind == FLUSH_BATCH_ADD) {
        mmgrab(flush->mm);
        g_array_append_vals(policy->batched,
                            &(struct batched_flush){current(context), flush->mm, *view}, 1);
    } else if (policy->ops->flush_done && !view->unawaited) {
        tell_flush_done(context, flush->mm, view);
    }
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
        machine_fail(context->machine, ERROR_POLICY,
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
    struct mmusim_flush view = describe_flush(kernel, &merged, flush->kind);
    struct hook hook;

    begin_hook(&hook, context, flush->mm);
    view.can_defer |= unmapped.folio || view.unawaited;

    struct mmusim_decision decision = decide(context, &view, &hook.space);

    accept_mask(context, &hook);
    mmgrab(flush->mm);
    if (decision.action == MMUSIM_FLUSH_DEFERRED && view.can_defer) {
        defer_flush(context, &merged, unmapped, decision.within_ns);
    } else if (decision.action == MMUSIM_FLUSH_DROPPED && !is_overdue) {
        count(context, N_POLICY_DROPPED);
        report_flush(context, flush, FLUSH_DROPPED);
    } else if (decision.action == MMUSIM_FLUSH_RANGED || decision.action == MMUSIM_FLUSH_FULL) {
        merged.extent = decision.action == MMUSIM_FLUSH_FULL ? EXTENT_FULL : EXTENT_RANGED;
        go_ahead(context, &merged, &view, &hook);
    } else {
        go_ahead(context, is_unawaited(flush) ? flush : &merged, &view, &hook);
    }
    serve_request(context, &hook);
    mmdrop(context, flush->mm);
}

/* Only the route is the policy's business. */
static void ask_for_route(struct context *context, const struct tlb_flush *flush)
{
    struct tlb_flush merged = is_unawaited(flush) ? *flush : merged_flush(flush);
    struct mmusim_flush view = describe_flush(kernel_of(context), &merged, flush->kind);
    struct hook hook;

    view.can_defer = false;
    begin_hook(&hook, context, flush->mm);
    mmgrab(flush->mm);
    carry_out(context, merged, &view, &hook, false);
    serve_request(context, &hook);
    mmdrop(context, flush->mm);
}

void policy_flush(struct context *context, const struct tlb_flush *flush)
{
    if (flush->kind == FLUSH_BATCH) {
        issue_flush(context, flush);
        tell_batch_done(context);
    } else if (flush->kind == FLUSH_LOCAL) {
        issue_flush(context, flush);
    } else if (flush->mm->users &&
               (!is_unawaited(flush) || kernel_of(context)->policy->ops->sees_reclaim)) {
        ask(context, flush, false);
    } else {
        ask_for_route(context, flush);
    }
}

void policy_flush_deferred(struct context *context, struct mm *mm)
{
    struct tlb_flush flush = mm->deferral->flush;
    IN_FUNCTION(context, FLUSH_TLB);

    /* It is merged with itself, so its entries must not count twice. */
    flush.entries = 0;
    flush.can_defer = false;
    if (mm->users)
        ask(context, &flush, true);
    else
        ask_for_route(context, &flush);
}
