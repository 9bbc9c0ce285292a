/*
 * Tasks with stacks in the heap. The C library's threads would write to its own data. A pinned one
 * has a real-time priority, so that no kernel thread takes its CPU and makes that lazy.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "native/guest/guest.h"

enum { STACK_BYTES = 32 << 10, POLL_MICROSECONDS = 200 };

/* Small enough to change at once. All zero while the task is being started. */
struct task_state {
    _Alignas(uint64_t) pid_t process;
    pid_t thread; /* negative once it has ended, though it may still be on its stack */
};

struct guest_task {
    _Alignas(64) char stack[STACK_BYTES];
    char thread_block[THREAD_BLOCK_BYTES];
    struct guest_task *next;
    _Atomic struct task_state state;
    struct guest_process *process;
    int (*run)(void *worker);
    struct worker *worker;
};

#define for_each_task(task) for (struct guest_task *task = THE_RUN->tasks; task; task = task->next)

static void *thread_pointer(void *unused)
{
#ifdef __powerpc64__
    register void *pointer __asm__("r13");

    __asm__("" : "=r"(pointer));
    return pointer;
#else
    return __builtin_thread_pointer();
#endif
}

/* Lets the C library set one thread up, and keeps the result as a pattern. */
void thread_block_take(struct thread_block *block)
{
    enum { BYTES = 256 << 10 };
    char *stack = aligned_alloc(BYTES, BYTES), *start = stack + BYTES - THREAD_BLOCK_BYTES;
    pthread_attr_t attributes;
    pthread_t thread;
    void *pointer = NULL;

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, BYTES);
    errno = pthread_create(&thread, &attributes, thread_pointer, NULL);
    require(!errno && pthread_join(thread, &pointer) == 0, "start a thread");
    memcpy(block->bytes, start, THREAD_BLOCK_BYTES);
    block->pointer = (char *)pointer - start;
    free(stack);
}

static bool is_gone(struct task_state state)
{
    return syscall(SYS_tgkill, state.process, abs(state.thread), 0) != 0;
}

static struct guest_task *take_task(void)
{
    for_each_task(task) {
        struct task_state state = task->state;

        if (state.thread < 0 && is_gone(state) &&
            atomic_compare_exchange_strong(&task->state, &state, (struct task_state){0}))
            return task;
    }

    char *memory = platform_share(NULL, sizeof(struct guest_task) + _Alignof(struct guest_task));
    struct guest_task *task = (void *)(memory + -(uintptr_t)memory % _Alignof(struct guest_task));

    while (!atomic_compare_exchange_weak(&THE_RUN->tasks, &task->next, task))
        continue;
    return task;
}

static bool has_priority(const struct action *origin)
{
    return origin->cpu != ANY_CPU && origin->kind != ACTION_SPAWN && !THE_RUN->is_fair;
}

void set_priority(pid_t id, bool real_time)
{
    struct sched_param parameters = {.sched_priority = real_time};

    require(sched_setscheduler(id, real_time ? SCHED_FIFO : SCHED_OTHER, &parameters) == 0,
            "set a thread's priority");
}

/* A process that is starting must not lose its CPU, for that would end its hush. */
static void place(struct worker *worker, pid_t id, bool is_starting)
{
    struct guest_process *process = worker->process->platform;
    const struct action *origin = &worker->origin;

    for (int cpu = 0; cpu < worker->board->system.cpu_count; cpu++)
        process->ran_on[cpu] |= origin->cpu == cpu || origin->cpu == ANY_CPU;
    set_priority(id, is_starting || has_priority(origin));
    if (!system_pin(&worker->board->system, id, origin->cpu))
        board_fail_call(worker->board, origin->line, "to pin a thread");
}

void platform_pin(struct worker *worker, const struct action *action)
{
    place(worker, 0, false);
}

/* A child inherits its parent's CPU and priority, and so cannot run before the parent lets it. */
static void hold_children(struct worker *parent, bool holds)
{
    unsigned cpu;

    if (!parent || has_priority(&parent->origin))
        return;
    if (holds) {
        set_priority(0, true);
        syscall(SYS_getcpu, &cpu, NULL, NULL);
        system_pin(&parent->board->system, 0, (int)cpu);
    } else {
        place(parent, 0, false);
    }
}

static int task_main(void *data)
{
    struct guest_task *task = data;
    struct task_state state = {getpid(), gettid()};

    task->state = state;
    this_process = task->process;
    task->run(task->worker);
    task->state = (struct task_state){state.process, -state.thread};
    return 0;
}

pid_t start_task(struct worker *parent, struct worker *worker, int (*run)(void *worker), int flags)
{
    struct guest_task *task = take_task();
    char *pointer = task->thread_block + THE_RUN->thread_block.pointer;

    memcpy(task->thread_block, THE_RUN->thread_block.bytes, THREAD_BLOCK_BYTES);
#ifdef __x86_64__
    /* The block's first and third words point to the block. */
    ((void **)pointer)[0] = ((void **)pointer)[2] = pointer;
#endif
    task->process = worker->process->platform;
    task->run = run;
    task->worker = worker;
    hold_children(parent, true);

    pid_t id =
        clone(task_main, task->stack + STACK_BYTES, flags | CLONE_SETTLS, task, NULL, pointer);

    if (id < 0)
        board_fail_call(worker->board, worker->origin.line, "another thread or process");
    place(worker, id, !(flags & CLONE_THREAD));
    hold_children(parent, false);
    return id;
}

/* The child tears its address space down before it has run one instruction of its own. */
pid_t platform_fork_exit(struct worker *worker, int64_t line)
{
    hold_children(worker, true);

    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

    if (child < 0)
        board_fail_call(worker->board, line, "another process");
    kill(child, FORK_EXIT_SIGNAL);
    hold_children(worker, false);
    return child;
}

static int thread_main(void *worker)
{
    ring(BELL_UNHUSH);
    worker_run_thread(worker);
    return 0;
}

/* The file names a system call only once the thread has left its CPU. It is gone with the thread.
 */
static void await_sleep(pid_t thread, long call)
{
    char path[64];

    (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    for (bool sleeps = false; !sleeps;) {
        char *text = system_read(path);

        sleeps = !*text || strtol(text, NULL, 10) == call;
        heap_free(text);
        if (!sleeps)
            usleep(POLL_MICROSECONDS);
    }
}

void platform_start_thread(struct worker *parent, struct worker *child)
{
    bool sleeps = child->origin.kind == ACTION_SPAWN && !child->origin.spins;
    pid_t id = start_task(parent, child, thread_main,
                          CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD);

    if (sleeps)
        await_sleep(id, SYS_futex);
}

void platform_await_exits(struct worker *worker)
{
    pid_t self = getpid();

    for_each_task(task) {
        struct task_state state = task->state;

        while (state.process == self && state.thread < 0 && !is_gone(state))
            usleep(POLL_MICROSECONDS);
    }
}

static void park(int number)
{
    sigset_t all;

    sigfillset(&all);
    sigsuspend(&all);
}

static void park_thread(pid_t thread)
{
    if (thread != gettid() && syscall(SYS_tgkill, getpid(), thread, SIGUSR2) == 0)
        await_sleep(thread, SYS_rt_sigsuspend);
}

void park_other_threads(void)
{
    pid_t self = getpid();

    (void)signal(SIGUSR2, park);
    park_thread(self);
    for_each_task(task) {
        struct task_state state = task->state;

        if (state.process == self && abs(state.thread) != self)
            park_thread(abs(state.thread));
    }
}

void end_tasks_of_process(void)
{
    pid_t self = getpid();

    for_each_task(task) {
        struct task_state state = task->state;

        if (state.process == self && state.thread > 0)
            task->state = (struct task_state){self, -state.thread};
    }
}

struct guest_process *process_with_id(pid_t id)
{
    for_each_task(task) {
        struct task_state state = task->state;

        if (state.process == id && state.thread > 0)
            return task->process;
    }
    return NULL;
}
