/* The lives of the trace's threads and processes. */
#include "kernel/mm/collapse.h"
#include "kernel/mm/memcontrol.h"
#include "kernel/mm/vmscan.h"
#include "kernel/tlb/mmu_context.h"
#include "sim/layout.h"
#include "sim/perturb.h"

static struct process *process_new(struct run *run, struct thread *parent)
{
    struct process *process = slab_get(&run->process_slab, &run->machine->arena, sizeof(*process));

    *process = (struct process){.parent = parent, .regions = name_table_new()};
    list_init(&process->members);
    list_add_before(&run->processes, &process->link);
    return process;
}

static struct thread *thread_new(struct run *run, struct process *process, struct cursor *cursor)
{
    struct thread *thread = slab_get(&run->thread_slab, &run->machine->arena, sizeof(*thread));

    *thread = (struct thread){.run = run, .process = process, .cursor = cursor};
    list_init(&thread->blocked_link);
    list_add_before(&run->threads, &thread->link);
    list_init(&thread->bystander_list);
    list_add_before(&process->members, &thread->member_link);
    process->threads++;
    run->live_threads++;
    run->active_threads++;
    return thread;
}

/* A thread's record outlives it until its children have ended too. */
static void release_if_done(struct thread *thread)
{
    if (!thread->task && !thread->children)
        slab_put(&thread->run->thread_slab, thread);
}

static void report_to_parent(struct thread *parent, const struct thread *child, struct list *woken)
{
    if (parent->awaited == child) {
        parent->awaited = NULL;
        if (parent->task)
            wake_later(parent->task, woken);
    }
}

static void lose_child(struct thread *parent, const struct thread *child, struct list *woken)
{
    if (!parent)
        return;
    report_to_parent(parent, child, woken);
    parent->children--;
    if (parent->blocked == BLOCKED_IN_JOIN && parent->children == parent->bystanders)
        unblock(parent, child, woken);
    release_if_done(parent);
}

/* It lets no other CPU run. */
static void tell_to_stop(struct context *context, struct thread *thread, struct list *woken)
{
    if (thread->is_bystander) {
        thread->is_bystander = false;
        thread->parent->bystanders--;
        list_remove(&thread->bystander_link);
        thread->run->active_threads++;
    }
    if (thread->blocked)
        unblock(thread, thread_of(context), woken);
    thread->slept = thread_of(context)->slept;
    if (thread->task)
        task_stop(context, thread->task, woken);
}

static void stop_all_threads(struct context *context)
{
    struct list woken;

    list_init(&woken);
    for_each_thread(thread, thread_of(context)->run)
        tell_to_stop(context, thread, &woken);
    wake_up_all(context, &woken);
}

/* All threads of the caller's process but `spared`, which may be NULL. */
static void stop_process(struct context *context, const struct thread *spared)
{
    struct list woken;

    list_init(&woken);
    for_each_node(node, &thread_of(context)->process->members) {
        struct thread *thread = container_of(node, struct thread, member_link);

        if (thread != spared)
            tell_to_stop(context, thread, &woken);
    }
    wake_up_all(context, &woken);
}

static void stop_bystanders(struct context *context)
{
    const struct list *bystanders = &thread_of(context)->bystander_list;
    struct list woken;

    list_init(&woken);
    while (!list_empty(bystanders))
        tell_to_stop(context, container_of(bystanders->next, struct thread, bystander_link),
                     &woken);
    wake_up_all(context, &woken);
}

void end_run(struct context *context, enum sim_end end)
{
    struct run *run = thread_of(context)->run;

    if (run->over)
        return;
    set_window(context, false);
    run->over = true;
    run->end = end;
    khugepaged_stop(run->kernel);
    /* Threads that thrash under the limit would never get to where they can stop. */
    if (end != SIM_FINISHED)
        lift_all_limits(run->kernel);
    stop_all_threads(context);
}

void exit_process(struct context *context)
{
    if (thread_of(context)->process->threads > 1)
        stop_process(context, NULL);
    current(context)->must_stop = true;
}

static void await_children(struct context *context)
{
    const struct thread *thread = thread_of(context);

    while (thread->children > thread->bystanders && !current(context)->must_stop)
        block(context, BLOCKED_IN_JOIN, NULL);
}

void join_children(struct context *context)
{
    /* Bystanders stay until the others are done, for they are the others' surroundings. */
    await_children(context);
    if (thread_of(context)->bystanders) {
        stop_bystanders(context);
        await_children(context);
    }
}

static void end_thread(struct context *context)
{
    struct thread *thread = thread_of(context);
    struct process *process = thread->process;
    struct run *run = thread->run;
    struct list woken;

    if (!run->over && current(context)->mm)
        sys_exit(context);
    attribute_interference(context, &(struct action){.kind = ACTION_EXIT, .line = context->line});
    post_on_exit(context);
    rank_sources_of(thread);
    if (--run->live_threads == 0)
        end_run(context, SIM_FINISHED);
    list_init(&woken);
    list_remove(&thread->link);
    list_remove(&thread->member_link);
    g_clear_pointer(&thread->cursor, cursor_free);
    g_clear_pointer(&thread->batch, g_array_unref);
    refund_memory(run, thread->batch_bytes);
    lose_child(thread->parent, thread, &woken);
    if (--process->threads == 0) {
        lose_child(process->parent, thread, &woken);
        name_table_empty(run, process->regions);
        g_hash_table_unref(process->regions);
        list_remove(&process->link);
        slab_put(&run->process_slab, process);
    }
    run->active_threads--;
    check_for_deadlock(context);
    thread->task = NULL;
    release_if_done(thread);
    wake_up_all(context, &woken);
}

static void run_main_thread(struct context *context)
{
    if (!trace_has_windows(thread_of(context)->run->input->trace))
        set_window(context, true);
    interpret(context);
    await_children(context);
    /* Without an `exit`, the process's teardown is no part of the run. */
    if (!current(context)->must_stop)
        end_run(context, SIM_FINISHED);
    end_thread(context);
}

static void run_child(struct context *context)
{
    struct thread *thread = thread_of(context);

    thread->last_op = measured_now(context);
    if (thread->cursor && (!thread->to_adopt || kthread_use_mm(context, thread->to_adopt)))
        interpret(context);
    join_children(context);
    end_thread(context);
}

/* It comes to its CPU in its parent's address space, which so has that CPU in its mask. */
static void run_vforked(struct context *context)
{
    exec_mmap(context);
    regions_reset(thread_of(context)->run, thread_of(context)->process, current(context)->mm);
    run_child(context);
}

static void run_bystander(struct context *context)
{
    struct thread *thread = thread_of(context);
    struct list woken;

    list_init(&woken);
    if (!current(context)->must_stop) {
        thread->is_bystander = true;
        thread->run->active_threads--;
        thread->parent->bystanders++;
        list_add_before(&thread->parent->bystander_list, &thread->bystander_link);
        report_to_parent(thread->parent, thread, &woken);
        wake_up_all(context, &woken);
    }
    while (!current(context)->must_stop) {
        if (thread->spins)
            run_user_code(context, NEVER, NEVER);
        else
            sleep_on(context, NEVER, NULL);
    }
    end_thread(context);
}

void start_main_thread(struct run *run)
{
    const struct sim_input *input = run->input;
    const int64_t *value = input->settings->value;
    struct trace_world world = {value[P_CPUS], value[P_SMT],
                                MIN(value[P_SOCKET_CPUS], value[P_CPUS]), value[P_PAGE_SIZE],
                                (uint64_t)value[P_SEED]};
    struct mm *mm = mm_alloc(run->kernel, memcg_with_id(run->kernel, 1));
    struct thread *thread = thread_new(run, process_new(run, NULL),
                                       cursor_new(input->trace, &world, input->trace_params));

    thread->process->has_own_cgroup = true;
    regions_reset(run, thread->process, mm);
    thread->task = task_new(run->kernel, mm, 0, run_main_thread, thread);
    task_start(run->kernel, NULL, thread->task);
}

/* The parent goes on only when a sleeper has run on its CPU and blocked. */
static void await_sleep(struct context *context, const struct thread *child)
{
    while (!current(context)->must_stop && !child->spins && child->task->on_cpu)
        sleep_on(context, now(context) + US, NULL);
}

/* A kernel thread starts with none. */
static struct mm *address_space_for(struct context *context, const struct action *action,
                                    struct thread *child, bool forks)
{
    if (action->adopts) {
        child->to_adopt = current(context)->mm;
        mmgrab(child->to_adopt);
        return NULL;
    }
    return forks && !action->empty ? sys_fork(context) : sys_clone_thread(context);
}

void start_child(struct context *context, const struct action *action)
{
    struct thread *parent = thread_of(context);
    struct run *run = parent->run;
    enum action_kind kind = action->kind;
    bool forks = kind == ACTION_PROCESS || kind == ACTION_FORK_EXIT;
    bool has_body = kind == ACTION_PROCESS || kind == ACTION_THREAD;
    struct thread *child = thread_new(run, forks ? process_new(run, parent) : parent->process,
                                      has_body ? action->body : NULL);

    if (run->live_threads > MAX_THREADS)
        trace_fail(context, "more than %d threads would be alive; start fewer, or join some first",
                   MAX_THREADS);
    /* A race search keeps the last place of every thread that there ever was. */
    if (run->perturbation)
        charge_memory(run, 2 * sizeof(struct passage), "start fewer threads");
    parent->children++;
    child->slept = parent->slept;
    child->parent = forks ? NULL : parent;
    child->spins = kind == ACTION_SPAWN && action->spins;

    struct mm *mm = address_space_for(context, action, child, forks);

    if (kind == ACTION_PROCESS && !action->empty)
        regions_inherit(run, child->process, parent->process, mm);
    child->task =
        task_new(run->kernel, mm, kind == ACTION_FORK_EXIT ? context->cpu->id : action->cpu,
                 kind == ACTION_SPAWN ? run_bystander
                 : action->empty      ? run_vforked
                                      : run_child,
                 child);
    charge_stacks(run, &context->actor.fiber);
    child->task->context.line = action->line;
    child->task->must_stop = run->over || (!forks && current(context)->must_stop);
    if (kind == ACTION_SPAWN || kind == ACTION_FORK_EXIT)
        parent->awaited = child;
    task_start(run->kernel, context, child->task);
    while (parent->awaited && !current(context)->must_stop)
        sleep_on(context, NEVER, "the thread or process that it started");
    if (kind == ACTION_SPAWN)
        await_sleep(context, child);
}

/* Like Linux, exec ends the other threads of the process and waits until they are gone. */
static void de_thread(struct context *context)
{
    const struct thread *self = thread_of(context);

    stop_process(context, self);
    while (self->process->threads > 1 && !current(context)->must_stop)
        sleep_on(context, now(context) + US, NULL);
}

void exec_process(struct context *context)
{
    struct thread *thread = thread_of(context);

    if (thread->process->threads > 1)
        de_thread(context);
    if (current(context)->must_stop)
        return;
    sys_exec(context);
    thread->last_region = NULL;
    regions_reset(thread->run, thread->process, current(context)->mm);
}
