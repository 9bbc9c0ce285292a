/*
 * A context is a thread or an interrupt handler, running on a CPU.
 *
 * The rule: shared state is touched only while the context is the earliest. spend() adds private
 * work to its clock and breaks that; meet() restores it. Every other function that takes a context
 * expects it and returns with it restored, so other CPUs may have run in between. With
 * run.sync_every_cost, spend() yields too, and a result that then changes shows a broken rule.
 */
#pragma once

#include "hw/machine.h"
#include "util/error.h"
#include "util/rule.h"

struct context {
    struct machine *machine;
    struct kernel *kernel;
    struct cpu *cpu;
    /* These are chosen at each meeting with the queue, and hold until the next. */
    const ps_t *costs;
    struct ledger *ledger;     /* for what happens now */
    struct ledger *cpu_ledger; /* for spans on the windows' clock */
    struct window window;

    struct critical_path *critical;      /* NULL unless the run keeps them */
    const struct call_tree *known_calls; /* none if it is observed, so that each is noted */
    path_t path;
    bool syncs_every_cost, observed;

    bool waiting;     /* for wake_at; otherwise it is working, and an interrupt delays the work */
    bool interrupted; /* by a higher level */
    ps_t wake_at, work_left;
    ps_t stolen, stolen_in_window;
    ps_t stall_seen;
    struct broadcast_sum broadcasts_recorded;

    enum run_level level;
    int thread;
    int64_t line;
    struct actor actor;
};

/* Gives a zeroed context its fiber. A thread's context is then started by cpu_attach(). */
void context_init(struct machine *machine, struct context *context, enum run_level level,
                  void (*entry)(void *));

/* Ends the run with an error, at the trace line of the running context. */
G_NORETURN G_GNUC_PRINTF(3, 4) void machine_fail(struct machine *machine, enum error_code code,
                                                 const char *format, ...);

/* Ends the run, and names `remedy`, unless the budget of host memory has room for `more` bytes. */
void check_host_memory(struct machine *machine, uint64_t more, const char *remedy);

static inline ps_t now(const struct context *context)
{
    return context->actor.now;
}

static inline void assert_earliest(const struct context *context)
{
    assert_costly_rule(engine_is_earliest(&context->machine->engine, &context->actor));
}

/* The clock that runs only inside measurement windows. */
static inline ps_t measured_now(const struct context *context)
{
    return window_time(&context->window, now(context));
}

static inline void count_many(struct context *context, enum counter counter, int64_t amount)
{
    context->ledger->counts[counter] += amount;
}

static inline void count(struct context *context, enum counter counter)
{
    count_many(context, counter, 1);
}

void yield_after_spending(struct context *context, ps_t time);

static inline void advance_clock(struct context *context, ps_t time)
{
    context->actor.now += time;
    context->ledger->time[context->path] += time;
}

static inline void spend_time(struct context *context, ps_t time)
{
    advance_clock(context, time);
    if (unlikely(context->syncs_every_cost) && time)
        yield_after_spending(context, time);
}

#define MOST_WORK (TIME_LIMIT / 64)

ps_t saturated_product(ps_t cost, uint64_t times);

/* What `times` of a cost take. It saturates, so that no trace can overflow the clock. */
static inline ps_t time_of(const struct context *context, enum cost cost, uint64_t times)
{
    /* No cost is above a second. */
    if (likely(times <= MOST_WORK / SECOND))
        return context->costs[cost] * (ps_t)times;
    return saturated_product(context->costs[cost], times);
}

/* Books time that the context is held up for on its critical path, and returns it. */
static inline ps_t booked(const struct context *context, enum cost cost, ps_t time)
{
    if (unlikely(context->critical)) {
        context->critical->paid.of[cost] += (uint64_t)(time & context->window.open);
        context->critical->bookings++;
    }
    return time;
}

/* Books a wait that ends at `until`: up to `most_latency` of it as a latency, the rest as a queue.
 */
static inline void book_wait(const struct context *context, ps_t until, enum cost latency,
                             ps_t most_latency, enum cost queue)
{
    ps_t wait = MAX(until - now(context), 0);

    booked(context, queue, wait - booked(context, latency, MIN(wait, most_latency)));
}

/* For time that the caller is going to spend, so it is booked. */
static inline ps_t cost_of(const struct context *context, enum cost cost, uint64_t times)
{
    return booked(context, cost, time_of(context, cost, times));
}

/* For a delay of the wake-up or interrupt that the caller sends next. It holds up the receiver. */
static inline ps_t delay_of(const struct context *context, enum cost cost)
{
    if (unlikely(context->critical))
        context->machine->critical->in_flight.of[cost] += (uint64_t)context->costs[cost];
    return context->costs[cost];
}

static inline void spend(struct context *context, enum cost cost)
{
    spend_time(context, cost_of(context, cost, 1));
}

static inline void spend_many(struct context *context, enum cost cost, uint64_t times)
{
    spend_time(context, cost_of(context, cost, times));
}

/* `worked` is the time that the context has just spent. */
void meet_queue(struct context *context, ps_t worked);

static inline void meet(struct context *context)
{
    if (unlikely(now(context) >= context->actor.horizon))
        meet_queue(context, 0);
}

/* These three spend and then meet. */
static inline void work_time(struct context *context, ps_t time)
{
    advance_clock(context, time);
    if (unlikely(now(context) >= context->actor.horizon))
        meet_queue(context, time);
}

static inline void work_many(struct context *context, enum cost cost, uint64_t times)
{
    work_time(context, cost_of(context, cost, times));
}

static inline void work(struct context *context, enum cost cost)
{
    work_time(context, cost_of(context, cost, 1));
}

/* Chooses its costs, ledgers and window again, after it has itself changed what decides them. */
static inline void context_refresh(struct context *context)
{
    context->costs = context->cpu->core->costs;
    context->window = context->machine->window;
    context->cpu_ledger = context->cpu->ledger;
    context->ledger = context->window.open ? context->cpu_ledger : context->machine->unmeasured;
}

/*
 * Keeps the CPU, without events, until context_wake() or `deadline`. Returns the time that it had
 * for itself, which is less than the time that passed if it was interrupted.
 */
ps_t context_spin(struct context *context, ps_t deadline);

/* The same for useful work, which the broadcasts of other CPUs delay. */
ps_t context_compute(struct context *context, ps_t duration);

/* Ends a spin at `time`, unless it ends earlier. It has no effect on a context that is working. */
void context_wake(struct context *context, ps_t time);

/* Something that one context spins for and another finishes. */
struct completion {
    struct context *waiter;
    ps_t time;
};

static inline struct completion completion_for(struct context *waiter)
{
    return (struct completion){waiter, NEVER};
}

static inline void complete(struct completion *completion, ps_t time)
{
    completion->time = time;
    context_wake(completion->waiter, time);
}

static inline void spin_for(const struct completion *completion)
{
    while (now(completion->waiter) < completion->time)
        context_spin(completion->waiter, completion->time);
}

/* Puts a parked thread on a free CPU, to run at `time`. */
void cpu_attach(struct cpu *cpu, struct context *thread, ps_t time);

/* Takes the running thread off its CPU. It must park next. */
void cpu_detach(struct context *thread);

/* Parks a thread that has no CPU. Returns whether it has one now, or reached `deadline`. */
bool context_park(struct context *thread, ps_t deadline);

/* A thread's fiber begins with this. */
void context_arrive(struct context *thread);

/* For how long the run's schedule holds things up here; 0 in a run without one. */
static inline ps_t scheduled_hold(struct context *context, enum hold_kind kind)
{
    const struct machine *machine = context->machine;

    return unlikely(machine->perturb) ? machine->choose_hold(machine->perturb_data, context, kind)
                                      : 0;
}

void record_stall(struct context *context, enum stall kind, ps_t duration);
void notify_observer(struct context *context, struct event event);

static inline void notify_mark(struct context *context, int cpu, const char *label)
{
    notify_observer(context, (struct event){.kind = EVENT_MARK, .peer = cpu, .label = label});
}

/* Time spent until the end of the enclosing block belongs to `function`. */
#define IN_FUNCTION(context, function)                                                         \
    __attribute__((cleanup(leave_function), unused)) struct call_frame call_frame_##function = \
        enter_function(context, FN_##function)

struct call_frame {
    struct context *context;
    path_t caller;
};

/* For a call that is the first of its path, or that an observer is to be told of. */
path_t note_call(struct context *context, enum function function);
void notify_leave(struct context *context, path_t path);

static inline struct call_frame enter_function(struct context *context, enum function function)
{
    struct call_frame frame = {context, context->path};
    path_t path = context->known_calls->child[function][context->path];

    context->path = likely(path) ? path : note_call(context, function);
    return frame;
}

static inline void leave_function(const struct call_frame *frame)
{
    if (unlikely(frame->context->observed))
        notify_leave(frame->context, frame->context->path);
    frame->context->path = frame->caller;
}
