/* The waits that only another thread's action can end, and the deadlocks that they allow. */
#include <inttypes.h>

#include "sim/run.h"

enum { MAX_WAITS_DESCRIBED = 24 };

struct mutex {
    struct meeting meeting; /* its count is the number of the thread that holds it, or 0 */
    struct cacheline line;
};

static bool is_child_of(const struct thread *thread, const struct thread *parent)
{
    return !thread->is_bystander && (thread->parent == parent || thread->process->parent == parent);
}

static void describe_join(GString *text, const struct thread *parent)
{
    int left = parent->children - parent->bystanders;

    for_each_thread(thread, parent->run) {
        if (thread->task && is_child_of(thread, parent)) {
            g_string_append_printf(text, "waits for thread %d", thread->task->context.thread);
            break;
        }
    }
    if (left > 1)
        g_string_append_printf(text, " and %d more", left - 1);
    g_string_append(text, " to end");
}

static void describe_wait(GString *text, struct thread *thread)
{
    const struct task *task = thread->task;
    const struct meeting *meeting = thread->meeting;

    g_string_append_printf(text, "thread %d, on CPU %d at %s:%" PRId64 ", ", task->context.thread,
                           task->context.cpu->id, trace_file_name(thread->run->input->trace),
                           task->context.line);
    if (thread->blocked == BLOCKED_IN_JOIN)
        describe_join(text, thread);
    else if (thread->blocked == BLOCKED_AT_BARRIER)
        g_string_append_printf(
            text, "waits at barrier %s, which has %" PRId64 " of its %" PRId64 " threads",
            name_text(thread->run, meeting->name), meeting->count, meeting->parties);
    else if (thread->blocked == BLOCKED_ON_PIPE)
        g_string_append_printf(text, "waits for a post to %s",
                               name_text(thread->run, meeting->name));
    else if (thread->blocked == BLOCKED_ON_MUTEX)
        g_string_append_printf(text, "waits for mutex %s, held by thread %" PRId64,
                               name_text(thread->run, meeting->name), meeting->count);
    else
        g_string_append_printf(text, "waits for %s", task->waits_for ? task->waits_for : "a CPU");
    if (task->lock_holder && *task->lock_holder)
        g_string_append_printf(text, ", held by thread %d", (*task->lock_holder)->context.thread);
    g_string_append_c(text, '\n');
}

void describe_waits(struct run *run)
{
    int waiting = 0;

    run->deadlock = g_string_new(NULL);
    for_each_thread(thread, run) {
        if (thread->task && !thread->is_bystander && ++waiting <= MAX_WAITS_DESCRIBED)
            describe_wait(run->deadlock, thread);
    }
    if (waiting > MAX_WAITS_DESCRIBED)
        g_string_append_printf(run->deadlock, "and %d more threads\n",
                               waiting - MAX_WAITS_DESCRIBED);
}

void check_for_deadlock(struct context *context)
{
    struct run *run = thread_of(context)->run;

    if (!run->active_threads && !run->over) {
        describe_waits(run);
        end_run(context, SIM_DEADLOCKED);
    }
}

void block(struct context *context, int reason, struct meeting *meeting)
{
    struct thread *thread = thread_of(context);

    if (current(context)->must_stop)
        return;
    thread->blocked = reason;
    thread->meeting = meeting;
    if (meeting)
        list_add_before(&meeting->waiters, &thread->blocked_link);
    thread->run->active_threads--;
    check_for_deadlock(context);
    while (thread->blocked)
        sleep_on(context, NEVER, NULL);
}

void unblock(struct thread *thread, const struct thread *waker, struct list *woken)
{
    thread->slept = waker->slept;
    list_remove(&thread->blocked_link);
    thread->blocked = BLOCKED_NOT;
    thread->run->active_threads++;
    wake_later(thread->task, woken);
}

static struct meeting *meeting_named(struct run *run, GHashTable *table, struct name name)
{
    size_t size = table == run->mutexes ? sizeof(struct mutex) : sizeof(struct meeting);
    struct meeting *meeting = name_table_get(run, table, name, size);

    if (!meeting->waiters.next)
        list_init(&meeting->waiters);
    return meeting;
}

static void release_waiters(struct context *context, struct meeting *meeting, int64_t most)
{
    struct list woken;

    list_init(&woken);
    for (; most > 0 && !list_empty(&meeting->waiters); most--)
        unblock(container_of(meeting->waiters.next, struct thread, blocked_link),
                thread_of(context), &woken);
    wake_up_all(context, &woken);
}

void wait_at_barrier(struct context *context, const struct action *action)
{
    struct run *run = thread_of(context)->run;
    struct meeting *barrier = meeting_named(run, run->barriers, action->name);
    IN_FUNCTION(context, FUTEX);

    work(context, COST_SYSCALL);
    if (barrier->count && barrier->parties != action->count)
        trace_fail(context,
                   "barrier %s is for %" PRId64 " threads here, but others wait there for %" PRId64
                   "; give them all the same number",
                   name_text(run, action->name), action->count, barrier->parties);
    barrier->parties = action->count;
    if (++barrier->count < barrier->parties) {
        block(context, BLOCKED_AT_BARRIER, barrier);
    } else {
        barrier->count = 0;
        release_waiters(context, barrier, barrier->parties);
    }
}

/* A thread mostly writes to one pipe and reads from another, and remembers those two. */
static struct meeting *pipe_named(struct thread *thread, const struct action *action)
{
    struct meeting **last = &thread->last_pipes[action->kind == ACTION_POST];

    if (action->quiet)
        return meeting_named(thread->run, thread->run->pipes, action->name);
    if (!*last || !name_equal(&(*last)->name, &action->name)) {
        *last = meeting_named(thread->run, thread->run->pipes, action->name);
        (*last)->remembered = true;
    }
    return *last;
}

static struct meeting *enter_pipe(struct context *context, const struct action *action)
{
    if (!action->quiet) {
        spend(context, COST_SYSCALL);
        work(context, COST_PIPE);
    }
    return pipe_named(thread_of(context), action);
}

/* A recording names a pipe for each pair of threads that it ever had, so idle ones must go. */
static void forget_if_idle(struct run *run, struct name name)
{
    struct meeting *pipe = meeting_named(run, run->pipes, name);

    if (!pipe->remembered && !pipe->count && list_empty(&pipe->waiters))
        name_table_remove(run, run->pipes, name);
}

static void defer_post(struct context *context, const struct action *action)
{
    struct thread *thread = thread_of(context);

    if (thread->posts_on_exit)
        trace_fail(context, "this thread has a post on_exit already; give it only one");
    thread->posts_on_exit = true;
    thread->exit_pipe = action->name;
}

void post_to_pipe(struct context *context, const struct action *action)
{
    if (action->on_exit) {
        defer_post(context, action);
        return;
    }

    IN_FUNCTION(context, PIPE);
    struct meeting *pipe = enter_pipe(context, action);

    if (list_empty(&pipe->waiters))
        pipe->count++;
    else
        release_waiters(context, pipe, 1);
}

void post_on_exit(struct context *context)
{
    const struct thread *thread = thread_of(context);

    if (thread->posts_on_exit && !thread->run->over)
        post_to_pipe(context, &(struct action){
                                  .kind = ACTION_POST, .name = thread->exit_pipe, .quiet = true});
}

void wait_on_pipe(struct context *context, const struct action *action)
{
    IN_FUNCTION(context, PIPE);
    struct meeting *pipe = enter_pipe(context, action);

    if (pipe->count)
        pipe->count--;
    else
        block(context, BLOCKED_ON_PIPE, pipe);
    if (action->quiet)
        forget_if_idle(thread_of(context)->run, action->name);
}

static struct mutex *mutex_named(struct context *context, struct name name)
{
    struct run *run = thread_of(context)->run;

    return container_of(meeting_named(run, run->mutexes, name), struct mutex, meeting);
}

/* As in the C library, a waiter that is woken must compete with those that have just come. */
void lock_mutex(struct context *context, const struct action *action)
{
    struct mutex *mutex = mutex_named(context, action->name);

    cacheline_atomic(context, &mutex->line);
    while (mutex->meeting.count && !current(context)->must_stop) {
        IN_FUNCTION(context, FUTEX);

        work(context, COST_SYSCALL);
        if (mutex->meeting.count)
            block(context, BLOCKED_ON_MUTEX, &mutex->meeting);
        cacheline_atomic(context, &mutex->line);
    }
    if (!mutex->meeting.count)
        mutex->meeting.count = context->thread;
}

void unlock_mutex(struct context *context, const struct action *action)
{
    struct mutex *mutex = mutex_named(context, action->name);

    if (mutex->meeting.count != context->thread)
        trace_fail(context, "this thread does not hold %s; put a lock before this line",
                   name_text(thread_of(context)->run, action->name));
    cacheline_atomic(context, &mutex->line);
    mutex->meeting.count = 0;
    if (!list_empty(&mutex->meeting.waiters)) {
        IN_FUNCTION(context, FUTEX);

        work(context, COST_SYSCALL);
        release_waiters(context, &mutex->meeting, 1);
    }
}
