#include "hw/context.h"

#include "hw/burst.h"
#include "hw/interrupt.h"
#include "hw/vcpu.h"
#include "util/parallel.h"

void machine_fail(struct machine *machine, enum error_code code, const char *format, ...)
{
    struct actor *running = machine->engine.running;
    va_list arguments;

    va_start(arguments, format);
    machine->failure = g_error_new_valist(MMUSIM_ERROR, (int)code, format, arguments);
    va_end(arguments);
    g_assert(running != &machine->engine.host);
    machine->failure_line = container_of(running, struct context, actor)->line;
    engine_stop(&machine->engine);
}

void check_host_memory(struct machine *machine, uint64_t more, const char *remedy)
{
    uint64_t needed = machine->arena.bytes + more;

    if (needed > machine->host_bytes)
        machine_fail(machine, ERROR_INPUT,
                     "the trace needs more memory than this host can simulate in %zu MiB; %s, or "
                     "give the process more memory",
                     machine->host_bytes >> 20, remedy);
    parallel_await_memory(needed);
}

void context_init(struct machine *machine, struct context *context, enum run_level level,
                  void (*entry)(void *))
{
    /* At one instant the higher level goes first, and threads go by age. */
    uint32_t rank = (uint32_t)(RUN_HOST - level) * MAX_CPUS +
                    (level == RUN_THREAD ? machine->thread_contexts++ : (uint32_t)context->cpu->id);

    context->machine = machine;
    context->kernel = machine->kernel;
    context->known_calls = machine->observer ? machine->no_calls : machine->calls;
    context->level = level;
    context->syncs_every_cost = machine->engine.no_run_ahead;
    context->observed = machine->observer != NULL;
    if (machine->critical)
        critical_path_add(context);
    if (!engine_add(&machine->engine, &context->actor, rank, entry, context))
        machine_fail(machine, ERROR_ENVIRONMENT,
                     "the host has no room for the stack of one more thread; raise ulimit -v or "
                     "vm.max_map_count, or run fewer threads or jobs");
}

ps_t saturated_product(ps_t cost, uint64_t times)
{
    ps_t total;

    return __builtin_mul_overflow(cost, times, &total) ? MOST_WORK : MIN(total, MOST_WORK);
}

static struct histogram *stall_histogram(struct machine *machine, struct ledger *ledger,
                                         enum stall kind)
{
    if (unlikely(!ledger->stalls[kind]))
        ledger->stalls[kind] = arena_new(&machine->arena, struct histogram, 1);
    return ledger->stalls[kind];
}

/* A broadcast makes no event on its victims, so those since the last time count at their mean. */
static void record_broadcasts(struct context *thread)
{
    struct broadcast_sum all = thread->machine->fabric.measured;
    int64_t count = all.count - thread->broadcasts_recorded.count;

    if (count > 0)
        histogram_add_many(stall_histogram(thread->machine, thread->cpu->ledger, STALL_BROADCAST),
                           (all.stall - thread->broadcasts_recorded.stall) / count, count);
    thread->broadcasts_recorded = all;
}

/* Broadcasts that arrive while it is stalled overlap the stall, so one payment settles it all. */
G_GNUC_NO_INLINE static void pay_broadcast_stall(struct context *context)
{
    const struct fabric *fabric = &context->machine->fabric;
    IN_FUNCTION(context, BROADCAST_STALL);

    record_broadcasts(context);
    spend_time(context,
               booked(context, COST_BROADCAST_STALL, fabric->stall_total - context->stall_seen));
    engine_yield(&context->machine->engine);
    context->stall_seen = fabric->stall_total;
    context_refresh(context);
}

void yield_after_spending(struct context *context, ps_t time)
{
    const struct observer *observer = context->machine->observer;

    if (observer && observer->pause)
        observer->pause(observer->data, now(context) - time);
    engine_yield(&context->machine->engine);
}

G_GNUC_NO_INLINE static void meet_in_step(struct context *context, ps_t worked)
{
    struct machine *machine = context->machine;

    yield_after_spending(context, worked);
    if (machine->perturb)
        machine->perturb(machine->perturb_data, context);
}

void meet_queue(struct context *context, ps_t worked)
{
    if (unlikely(context->syncs_every_cost))
        meet_in_step(context, worked);
    engine_yield(&context->machine->engine);
    context_refresh(context);
    if (context->stall_seen != context->machine->fabric.stall_total && context->level == RUN_THREAD)
        pay_broadcast_stall(context);
}

static void wait_until(struct context *context, ps_t deadline)
{
    struct engine *engine = &context->machine->engine;

    context->waiting = true;
    context->wake_at = deadline;
    if (deadline == NEVER)
        engine_park(engine);
    else
        engine_park_until(engine, deadline);
    context->waiting = false;
}

static ps_t hold_cpu(struct context *context, ps_t deadline)
{
    ps_t start = now(context) - context->stolen;
    ps_t measured_start = measured_now(context) - context->stolen_in_window;

    wait_until(context, deadline);
    context_refresh(context);
    context->cpu_ledger->time[context->path] +=
        measured_now(context) - context->stolen_in_window - measured_start;
    return now(context) - context->stolen - start;
}

ps_t context_spin(struct context *context, ps_t deadline)
{
    ps_t own = hold_cpu(context, deadline);

    context->stall_seen = context->machine->fabric.stall_total;
    return own;
}

ps_t context_compute(struct context *context, ps_t duration)
{
    ps_t own = hold_cpu(context, now(context) + duration);

    meet_queue(context, 0);
    return own;
}

void context_wake(struct context *context, ps_t time)
{
    bool ends_wait = context->waiting && time < context->wake_at;

    if (unlikely(context->critical))
        critical_path_signal(context->machine, ends_wait ? &context->critical->paid : NULL);
    if (!ends_wait)
        return;
    context->wake_at = time;
    if (!context->interrupted)
        engine_schedule(&context->machine->engine, &context->actor, time);
}

static void notify_enter(struct context *context, path_t path)
{
    notify_observer(context, (struct event){.kind = EVENT_ENTER,
                                            .function = context->machine->calls->function[path]});
}

void notify_leave(struct context *context, path_t path)
{
    notify_observer(context, (struct event){.kind = EVENT_LEAVE,
                                            .function = context->machine->calls->function[path]});
}

void cpu_attach(struct cpu *cpu, struct context *thread, ps_t time)
{
    g_assert(!cpu->active[RUN_THREAD]);
    engine_cancel(&thread->machine->engine, &thread->actor);
    cpu_open_ledger(thread->machine, cpu);
    cpu->active[RUN_THREAD] = thread;
    thread->cpu = cpu;
    thread->waiting = true;
    thread->wake_at = NEVER;
    thread->interrupted = top_context(cpu) != thread;
    context_wake(thread, time);
}

static void add_busy_threads(struct machine *machine, const struct cpu *cpu, int more)
{
    struct core *core = cpu->core;

    end_bursts(machine, core);
    core->busy_threads += more;
    core->costs = core->kind->costs[core->busy_threads];
    machine->busy_cpus += more;
    machine->busy_on_socket[cpu->socket] += more;
}

void cpu_detach(struct context *thread)
{
    struct machine *machine = thread->machine;

    if (machine->observer)
        for (path_t path = thread->path; path; path = machine->calls->parent[path])
            notify_leave(thread, path);
    record_broadcasts(thread);
    if (is_overcommitted(machine))
        vcpu_halt(thread);
    thread->cpu->active[RUN_THREAD] = NULL;
    add_busy_threads(machine, thread->cpu, -1);
}

static void notify_reentry(struct context *thread, path_t path)
{
    if (path) {
        notify_reentry(thread, thread->machine->calls->parent[path]);
        notify_enter(thread, path);
    }
}

void context_arrive(struct context *thread)
{
    thread->waiting = false;
    add_busy_threads(thread->machine, thread->cpu, 1);
    thread->stall_seen = thread->machine->fabric.stall_total;
    thread->broadcasts_recorded = thread->machine->fabric.measured;
    context_refresh(thread);
    if (is_overcommitted(thread->machine))
        vcpu_run(thread);
    if (thread->machine->observer)
        notify_reentry(thread, thread->path);
}

bool context_park(struct context *thread, ps_t deadline)
{
    /* It may have been given a CPU again already. */
    if (thread->cpu->active[RUN_THREAD] == thread)
        engine_park(&thread->machine->engine);
    else
        wait_until(thread, deadline);
    if (thread->cpu->active[RUN_THREAD] != thread)
        return false;
    context_arrive(thread);
    return true;
}

PER_PAGE void record_stall(struct context *context, enum stall kind, ps_t duration)
{
    histogram_add(stall_histogram(context->machine, context->ledger, kind), duration);
}

void notify_observer(struct context *context, struct event event)
{
    const struct observer *observer = context->machine->observer;

    if (!observer)
        return;
    event.time = now(context);
    event.cpu = context->cpu->id;
    event.thread = context->thread;
    event.line = context->line;
    observer->notify(observer->data, &event);
}

path_t note_call(struct context *context, enum function function)
{
    struct call_tree *calls = context->machine->calls;
    path_t path = calls->child[function][context->path];

    if (!path)
        path = call_tree_add(calls, context->path, function);
    notify_enter(context, path);
    return path;
}
