#include "kernel/tlb/policy.h"

#include "kernel/sched/sched.h"
#include "kernel/tlb/mmu_context.h"

#define USUAL_DEFERRAL MS
#define LONGEST_DEFERRAL SECOND

struct policy {
    const struct mmusim_policy *ops;
    void *state;
    struct list deferrals;
    struct task *worker; /* does the flushes whose time is up */
    ps_t worker_wakes_at;
};

/* What an address space is owed. It lasts until no flush of it is put off or under way. */
struct deferral {
    struct list link;
    struct tlb_flush flush; /* all that is put off, as one */
    uint64_t put_off;       /* how many flushes that stands for; 0 once it has begun */
    ps_t deadline;
    int under_way;
    GArray *held;    /* of struct gathered */
    guint held_from; /* the items before this wait only for flushes that have begun */
    uint64_t held_pages;
};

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

static void deferral_free(struct deferral *deferral)
{
    deferral->flush.mm->deferral = NULL;
    list_remove(&deferral->link);
    g_array_unref(deferral->held);
    g_free(deferral);
}

void policy_stop(struct kernel *kernel)
{
    struct policy *policy = kernel->policy;

    while (!list_empty(&policy->deferrals))
        deferral_free(container_of(list_pop(&policy->deferrals), struct deferral, link));
    if (policy->ops->destroy)
        policy->ops->destroy(policy->state);
}

static struct mmusim_flush describe_flush(const struct kernel *kernel,
                                          const struct tlb_flush *flush)
{
    const struct deferral *deferral = flush->mm->deferral;
    struct mmusim_flush view = {
        .whole = flushes_everything(flush),
        .frees_tables = flush->tables,
        .can_defer = flush->can_defer,
        .deferred_flushes = deferral ? deferral->put_off : 0,
        .held_pages = deferral ? deferral->held_pages : 0,
    };

    if (!view.whole) {
        view.start = flush->start << kernel->geometry.page_shift;
        view.end = flush->end << kernel->geometry.page_shift;
        view.entries = stride_count(flush);
    }
    return view;
}

static struct mmusim_space describe_space(const struct context *context, const struct mm *mm)
{
    const struct machine *machine = context->machine;
    const int *entries = context->cpu->core->kind->tlb_shape.entries;
    bool local = !cpumask_any_but(&mm->cpumask, context->cpu->id) &&
                 param_table[P_LOCAL_FLUSH_CEILING].architectures & 1U << setting(machine, P_ARCH);
    struct mmusim_space view = {
        .id = mm->space,
        .users = mm->users,
        .cpus_in_mask = mm->cpumask.weight,
        .this_cpu = context->cpu->id,
        .cpu_count = machine->cpu_count,
        .page_size = (uint64_t)setting(machine, P_PAGE_SIZE),
        .ceiling = (uint64_t)setting(machine, local ? P_LOCAL_FLUSH_CEILING : P_FLUSH_CEILING),
        .tlb_entries = (uint64_t)MAX(entries[0], entries[1]),
        .now_ns = (uint64_t)(now(context) / NS),
    };

    for_each_cpu(id, &mm->cpumask)
        view.cpus_running += kernel_of(context)->rqs[id].mm == mm;
    return view;
}

static struct mmusim_cpu describe_cpu(const struct rq *rq, const struct mm *mm)
{
    enum mmusim_cpu_state state = rq->mm == mm ? MMUSIM_CPU_RUNNING
                                  : rq->mm     ? MMUSIM_CPU_OTHER
                                               : MMUSIM_CPU_IDLE;

    return (struct mmusim_cpu){rq->cpu->id, rq->cpu->cluster, rq->cpu->socket, state};
}

static bool is_plain_range(const struct tlb_flush *flush)
{
    return flush->kind == FLUSH_GATHERED || flush->kind == FLUSH_PAGE;
}

/* Makes `flush` cover an earlier one too. */
static void merge(struct tlb_flush *flush, const struct tlb_flush *earlier)
{
    flush->tables |= earlier->tables;
    flush->entries += earlier->entries;
    if (is_plain_range(flush) && is_plain_range(earlier) &&
        flush->huge_entries == earlier->huge_entries) {
        flush->kind = FLUSH_GATHERED;
        flush->start = MIN(flush->start, earlier->start);
        flush->end = MAX(flush->end, earlier->end);
        flush->stride_shift = MIN(flush->stride_shift, earlier->stride_shift);
    } else if (flush->kind != FLUSH_FULLMM) {
        flush->kind = FLUSH_MM;
    }
}

/* The one that is due first, or NULL. */
static struct deferral *next_due(const struct policy *policy)
{
    struct deferral *first = NULL;

    for_each_node(node, &policy->deferrals) {
        struct deferral *deferral = container_of(node, struct deferral, link);

        if (deferral->put_off && (!first || deferral->deadline < first->deadline))
            first = deferral;
    }
    return first;
}

static void flush_overdue(struct context *context, struct deferral *deferral)
{
    struct tlb_flush flush = deferral->flush;
    IN_FUNCTION(context, FLUSH_TLB);

    /* It is merged with itself, so its entries must not count twice. */
    flush.entries = 0;
    flush.can_defer = false;
    policy_flush(context, flush);
}

static void run_worker(struct context *context)
{
    struct policy *policy = kernel_of(context)->policy;

    for (;;) {
        struct deferral *due = next_due(policy);

        if (due && due->deadline <= now(context)) {
            flush_overdue(context, due);
            cond_resched(context);
        } else {
            policy->worker_wakes_at = due ? due->deadline : NEVER;
            sleep_on(context, policy->worker_wakes_at, NULL);
        }
    }
}

static void set_alarm(struct context *context, ps_t deadline)
{
    struct kernel *kernel = kernel_of(context);
    struct policy *policy = kernel->policy;

    if (!policy->worker) {
        policy->worker = task_new(kernel, NULL, -1, run_worker, NULL);
        task_start(kernel, context, policy->worker);
    } else if (deadline < policy->worker_wakes_at) {
        policy->worker_wakes_at = deadline;
        wake_up(context, policy->worker);
    }
}

static void defer(struct context *context, const struct tlb_flush *flush, uint64_t within_ns)
{
    struct mm *mm = flush->mm;
    ps_t within = within_ns ? (ps_t)MIN(within_ns, LONGEST_DEFERRAL / NS) * NS : USUAL_DEFERRAL;

    if (!mm->deferral) {
        mmgrab(mm);
        mm->deferral = g_new0(struct deferral, 1);
        mm->deferral->held = g_array_new(false, false, sizeof(struct gathered));
        list_add_before(&kernel_of(context)->policy->deferrals, &mm->deferral->link);
    }

    struct deferral *deferral = mm->deferral;

    if (deferral->put_off++ == 0) {
        deferral->deadline = NEVER;
        deferral->held_from = deferral->held->len;
    }
    deferral->flush = *flush;
    deferral->deadline = MIN(deferral->deadline, now(context) + within);
    count(context, N_POLICY_DEFERRED);
    report_flush(context, flush, FLUSH_DEFERRED);
    set_alarm(context, deferral->deadline);
}

static uint64_t pages_in(const struct gathered *items, size_t count)
{
    uint64_t pages = 0;

    for (size_t i = 0; i < count; i++)
        pages += items[i].folio ? (uint64_t)items[i].references : 1;
    return pages;
}

void policy_hold(struct mm *mm, const struct gathered *items, size_t count)
{
    g_array_append_vals(mm->deferral->held, items, (guint)count);
    mm->deferral->held_pages += pages_in(items, count);
}

/* Every flush that has begun is done, so what waited only for those can go. */
static void release(struct context *context, struct mm *mm)
{
    struct deferral *deferral = mm->deferral;
    guint count = deferral->put_off ? deferral->held_from : deferral->held->len;
    g_autofree struct gathered *items = g_memdup2(deferral->held->data, count * sizeof(*items));

    if (deferral->put_off) {
        g_array_remove_range(deferral->held, 0, count);
        deferral->held_from = 0;
        deferral->held_pages -= pages_in(items, count);
        mmgrab(mm);
    } else {
        deferral_free(deferral);
    }
    free_gathered(context, mm, items, count);
    mmdrop(context, mm);
}

static void choose_cpus(struct context *context, const struct mm *mm, struct cpumask *chosen,
                        const struct mmusim_flush *view, const struct mmusim_space *space)
{
    const struct kernel *kernel = kernel_of(context);
    const struct policy *policy = kernel->policy;

    for_each_cpu(id, &mm->cpumask) {
        struct mmusim_cpu cpu = describe_cpu(&kernel->rqs[id], mm);

        if (id == context->cpu->id || policy->ops->wants_cpu(policy->state, view, space, &cpu))
            cpumask_set(chosen, id);
        else
            count(context, N_POLICY_SKIPPED);
    }
}

static void carry_out(struct context *context, const struct tlb_flush *flush)
{
    struct deferral *deferral = flush->mm->deferral;
    bool settles = deferral && deferral->put_off;

    if (settles) {
        deferral->put_off = 0;
        deferral->under_way++;
    }
    report_flush(context, flush, FLUSH_BEGUN);
    kernel_of(context)->arch->flush(context, flush);
    if (settles && --deferral->under_way == 0)
        release(context, flush->mm);
}

static struct mmusim_decision decide(struct context *context, const struct mmusim_flush *view,
                                     const struct mmusim_space *space)
{
    const struct policy *policy = kernel_of(context)->policy;
    struct mmusim_decision decision = {MMUSIM_FLUSH_AS_LINUX};

    if (policy->ops->decide)
        decision = policy->ops->decide(policy->state, view, space);
    if ((unsigned)decision.action > MMUSIM_FLUSH_DEFERRED)
        machine_fail(context->machine, ERROR_INPUT,
                     "policy '%s' chose the action %d; return one of enum mmusim_action",
                     policy->ops->name, (int)decision.action);
    return decision;
}

void policy_flush(struct context *context, struct tlb_flush flush)
{
    const struct kernel *kernel = kernel_of(context);
    struct mm *mm = flush.mm;

    if (mm->deferral && mm->deferral->put_off)
        merge(&flush, &mm->deferral->flush);
    /* The teardown of an address space is not the policy's business. */
    if (!mm->users) {
        carry_out(context, &flush);
        return;
    }

    struct mmusim_flush view = describe_flush(kernel, &flush);
    struct mmusim_space space = describe_space(context, mm);
    struct mmusim_decision decision = decide(context, &view, &space);
    uint64_t words[MAX_CPUS / 64] = {0};
    struct cpumask chosen = {words, mm->cpumask.word_count, 0};

    if (decision.action == MMUSIM_FLUSH_DEFERRED && flush.can_defer) {
        defer(context, &flush, decision.within_ns);
        return;
    }
    if (decision.action == MMUSIM_FLUSH_RANGED)
        flush.extent = EXTENT_RANGED;
    else if (decision.action == MMUSIM_FLUSH_FULL)
        flush.extent = EXTENT_FULL;
    if (kernel->policy->ops->wants_cpu) {
        choose_cpus(context, mm, &chosen, &view, &space);
        flush.cpus = &chosen;
        flush.cpus_chosen = true;
    }
    carry_out(context, &flush);
}

bool policy_flush_deferred(struct context *context)
{
    const struct policy *policy = kernel_of(context)->policy;
    struct deferral *due = next_due(policy);

    if (due)
        flush_overdue(context, due);
    return !list_empty(&policy->deferrals);
}
