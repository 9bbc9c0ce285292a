/* Threads, processes and waiting, as the real things. */
#include "native/runner/worker.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "native/runner/calls.h"
#include "native/runner/platform.h"

static void run_to_end(struct worker *worker);

static void sleep_while(_Atomic uint32_t *word, uint32_t value)
{
    while (*word == value)
        syscall(SYS_futex, word, FUTEX_WAIT, value, NULL);
}

static void wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

/* Tells the supervisor, which looks for deadlock. Line 0 ends the wait. */
static void note_wait(struct worker *worker, int64_t line)
{
    seat_add(&worker->seat->waits, 1);
    atomic_store_explicit(&worker->seat->waiting_at, line, memory_order_relaxed);
}

static struct worker *worker_new(struct board *board, struct native_process *process,
                                 const struct action *origin)
{
    struct worker *worker = heap_alloc(sizeof *worker);

    worker->board = board;
    worker->process = process;
    worker->seat = board_take_seat(board, origin->line);
    worker->cursor = origin->body;
    worker->origin = *origin;
    worker->offspring = heap_alloc(sizeof *worker->offspring);
    worker->offspring->references = 1;
    return worker;
}

struct worker *worker_new_first(struct board *board, struct cursor *cursor)
{
    struct native_process *process = heap_alloc(sizeof *process);

    process->is_first = true;
    return worker_new(board, process, &(struct action){.body = cursor});
}

static void release_offspring(struct offspring *offspring)
{
    if (offspring && --offspring->references == 0)
        heap_free(offspring);
}

void worker_free(struct worker *worker)
{
    if (worker->cursor)
        cursor_release(worker->cursor);
    release_offspring(worker->offspring);
    release_offspring(worker->siblings);
    heap_free(worker->batch);
    heap_free(worker);
}

void worker_be_alone(struct worker *worker)
{
    struct native_process *process = worker->process;
    pid_t self = getpid();

    for_each_seat(seat, worker->board)
        if (seat->process == self && seat != worker->seat)
            seat->process = 0;
    worker->seat->process = self;
    worker->offspring->threads = worker->spawned = 0;
    process->is_first &= !worker->siblings;
    process->thread_count = 1;
    process->pidfd = 0;
    sem_init(&process->lock, true, 1);
}

void worker_begin_program(struct worker *worker)
{
    memset(worker->regions, 0, sizeof worker->regions);
    space_begin(&worker->process->space, worker->board);
    calls_register_membarrier();
}

static void idle_until_joined(struct worker *worker)
{
    struct offspring *siblings = worker->siblings;

    note_wait(worker, -1);
    siblings->spawned_ready = true;
    wake_all(&siblings->spawned_ready);
    while (worker->origin.spins &&
           !atomic_load_explicit(&siblings->stop_spawned, memory_order_relaxed))
        platform_pause();
    sleep_while(&siblings->stop_spawned, false);
}

void worker_run_thread(struct worker *worker)
{
    if (worker->origin.kind == ACTION_SPAWN)
        idle_until_joined(worker);
    else
        run_to_end(worker);
    worker->seat->process = 0;
    worker->process->thread_count--;
    worker->siblings->threads--;
    wake_all(&worker->siblings->threads);
    worker_free(worker);
}

static void start_thread(struct worker *worker, const struct action *action)
{
    struct worker *child = worker_new(worker->board, worker->process, action);
    struct offspring *offspring = child->siblings = worker->offspring;

    offspring->references++;
    offspring->threads++;
    worker->spawned += action->kind == ACTION_SPAWN;
    worker->process->thread_count++;
    platform_start_thread(worker, child);
    if (action->kind == ACTION_SPAWN) {
        sleep_while(&offspring->spawned_ready, false);
        offspring->spawned_ready = false;
    }
}

/* Collects the children that have ended; with `options` of 0, it waits for all. */
static void reap(struct worker *worker, int options)
{
    for (struct child_process **link = &worker->children, *child; (child = *link);) {
        if (board_reap(worker->board, child->pid, options) == 0) {
            link = &child->next;
        } else {
            *link = child->next;
            heap_free(child);
        }
    }
}

static void await_threads(struct offspring *offspring, uint32_t left)
{
    for (uint32_t alive; (alive = offspring->threads) > left;)
        sleep_while(&offspring->threads, alive);
}

static void join(struct worker *worker, int64_t line)
{
    struct offspring *offspring = worker->offspring;

    note_wait(worker, line);
    await_threads(offspring, worker->spawned);
    reap(worker, 0);
    /* Spawned threads stay until the others are done, for they are the others' surroundings. */
    if (worker->spawned) {
        offspring->stop_spawned = true;
        wake_all(&offspring->stop_spawned);
        await_threads(offspring, 0);
        offspring->stop_spawned = worker->spawned = 0;
    }
    platform_await_exits(worker);
    note_wait(worker, 0);
}

static void start_process(struct worker *worker, const struct action *action)
{
    pid_t pid = platform_start_process(worker, worker_new(worker->board, worker->process, action));

    worker->children =
        heap_copy(&(struct child_process){worker->children, pid}, sizeof *worker->children);
    if (++worker->forks % 64 == 0)
        reap(worker, WNOHANG);
}

static void measure(struct worker *worker, const struct action *action)
{
    sem_take(&worker->process->lock);
    if (action->kind == ACTION_MEASURE_BEGIN)
        board_open_window(worker->board);
    else
        board_close_window(worker->board, action->line);
    sem_post(&worker->process->lock);
}

static _Noreturn void end_process(struct worker *worker)
{
    sem_take(&worker->process->lock);
    platform_exit(worker);
}

static void sleep_for(ps_t duration)
{
    struct timespec left = {duration / SECOND, duration % SECOND / NS};

    /* nanosleep() would block even for no time, so that becomes the cheapest system call. */
    if (duration == 0)
        getppid();
    while (duration && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static void wait_at_barrier(struct worker *worker, const struct action *action)
{
    struct object *barrier = board_object(worker->board, action->name, action->line);
    uint16_t parties = (uint16_t)MIN(action->count, MAX_NATIVE_THREADS + 1);
    struct gathering found = barrier->gathering, left;

    do {
        if (found.arrivals > 0 && found.parties != parties)
            board_fail(
                worker->board, action->line,
                "others wait at barrier %s for another number of threads; give them all the same",
                worker->board->words[action->name.word]);
        left = (struct gathering){found.round, parties, found.arrivals + 1};
        if (left.arrivals == parties)
            left = (struct gathering){.round = found.round + 1};
    } while (!atomic_compare_exchange_weak(&barrier->gathering, &found, left));
    if (left.arrivals == 0) {
        barrier->generation++;
        wake_all(&barrier->generation);
        return;
    }
    note_wait(worker, action->line);
    for (uint32_t generation; (generation = barrier->generation) <= found.round;)
        sleep_while(&barrier->generation, generation);
    note_wait(worker, 0);
}

static void take(struct worker *worker, sem_t *semaphore, int64_t line)
{
    note_wait(worker, line);
    sem_take(semaphore);
    note_wait(worker, 0);
}

static void pass_byte(struct worker *worker, const struct action *action)
{
    struct object *object = board_object(worker->board, action->name, action->line);
    bool posts = action->kind == ACTION_POST;
    char byte = 0;

    if (object->pipe[1]) {
        if ((posts ? write(object->pipe[1], &byte, 1) : read(object->pipe[0], &byte, 1)) != 1)
            board_fail_call(worker->board, action->line, "a byte through a pipe");
    } else if (posts) {
        sem_post(&object->bytes);
    } else {
        take(worker, &object->bytes, action->line);
    }
}

static void lock(struct worker *worker, const struct action *action)
{
    struct object *object = board_object(worker->board, action->name, action->line);

    take(worker, &object->mutex, action->line);
    object->holder = worker->seat;
}

static void unlock(struct worker *worker, const struct action *action)
{
    struct object *object = board_object(worker->board, action->name, action->line);

    if (object->holder != worker->seat)
        board_fail(worker->board, action->line,
                   "this thread does not hold %s; put a lock before this line",
                   worker->board->words[action->name.word]);
    object->holder = NULL;
    sem_post(&object->mutex);
}

static void perform(struct worker *worker, const struct action *action)
{
    struct board *board = worker->board;

    switch (action->kind) {
    case ACTION_PIN:
        worker->origin.cpu = action->cpu;
        platform_pin(worker, action);
        break;
    case ACTION_SPAWN:
    case ACTION_THREAD:
        start_thread(worker, action);
        break;
    case ACTION_PROCESS:
        start_process(worker, action);
        break;
    case ACTION_EXEC:
        sem_take(&worker->process->lock);
        platform_exec(worker, action->line);
        break;
    case ACTION_JOIN:
        join(worker, action->line);
        break;
    case ACTION_FORK_EXIT:
        board_reap(board, platform_fork_exit(worker, action->line), 0);
        break;
    case ACTION_EXIT:
        end_process(worker);
    case ACTION_COMPUTE:
        system_spin(action->count +
                    (int64_t)((double)action->duration / NS * board->system.cycles_per_ns));
        break;
    case ACTION_SLEEP:
        sleep_for(action->duration);
        break;
    case ACTION_BARRIER:
        wait_at_barrier(worker, action);
        break;
    case ACTION_POST:
    case ACTION_WAIT:
        pass_byte(worker, action);
        break;
    case ACTION_LOCK:
        lock(worker, action);
        break;
    case ACTION_UNLOCK:
        unlock(worker, action);
        break;
    case ACTION_NAME:
        prctl(PR_SET_NAME, board->words[action->name.word]);
        break;
    case ACTION_OP:
        seat_add(&worker->seat->ops, action->count);
        break;
    case ACTION_MEASURE_BEGIN:
    case ACTION_MEASURE_END:
        measure(worker, action);
        break;
    default:
        memory_perform(worker, action);
    }
}

static void perform_all(struct worker *worker)
{
    bool needs_clock = worker->cursor->bytecode->has_timed_loops;

    for (;;) {
        ps_t now = needs_clock ? (platform_clock_ns() - worker->board->start_ns) * NS : 0;
        const struct action *action = platform_next_action(worker, now);

        if (!action)
            return;
        perform(worker, action);
    }
}

static void run_to_end(struct worker *worker)
{
    perform_all(worker);
    join(worker, -1);
}

void worker_run_process(struct worker *worker)
{
    struct board *board = worker->board;
    bool is_first = worker->process->is_first;

    if (is_first && !worker->cursor->bytecode->has_windows && !board->open_windows)
        board_open_window(board);
    run_to_end(worker);
    /* Without an `exit`, the first process's teardown is no part of the run. */
    if (is_first && board_is_alone(board))
        board_close_all_windows(board);
    end_process(worker);
}
