/* Threads, processes and waiting, as the real things. */
#include "native/worker.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 256 << 10 };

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

static void pin(struct board *board, const struct action *action)
{
    if (!host_pin(&board->host, action->cpu))
        board_fail_call(board, action->line, "to pin a thread");
}

static struct worker worker_new(struct native_process *process, struct seat *seat,
                                struct cursor *cursor)
{
    struct worker worker = {process, process->board, seat, cursor, .in_batch = false};

    worker.offspring = g_atomic_rc_box_new0(struct offspring);
    worker.offspring->processes = g_array_new(false, false, sizeof(pid_t));
    worker.batch = g_array_new(false, false, sizeof(struct iovec));
    return worker;
}

struct launch {
    struct worker worker;
    struct action action;
};

static void idle_until_joined(struct worker *worker, const struct action *action)
{
    struct offspring *siblings = worker->siblings;

    note_wait(worker, -1);
    siblings->spawned_ready = true;
    wake_all(&siblings->spawned_ready);
    while (action->spins && !atomic_load_explicit(&siblings->stop_spawned, memory_order_relaxed))
        host_spin(64);
    sleep_while(&siblings->stop_spawned, false);
}

static void *thread_main(void *data)
{
    g_autofree struct launch *launch = data;
    struct worker *worker = &launch->worker;

    pin(worker->board, &launch->action);
    if (launch->action.kind == ACTION_SPAWN)
        idle_until_joined(worker, &launch->action);
    else
        run_to_end(worker);
    pthread_mutex_lock(&worker->process->allocator_lock);
    cursor_free(worker->cursor);
    g_array_unref(worker->batch);
    g_array_unref(worker->offspring->processes);
    pthread_mutex_unlock(&worker->process->allocator_lock);
    g_atomic_rc_box_release(worker->offspring);
    worker->seat->process = 0;
    worker->process->thread_count--;
    if (--worker->siblings->threads == 0)
        wake_all(&worker->siblings->threads);
    g_atomic_rc_box_release(worker->siblings);
    return NULL;
}

static void start_thread(struct worker *worker, const struct action *action)
{
    struct launch *launch = g_new(struct launch, 1);
    struct offspring *offspring = worker->offspring;
    struct seat *seat = board_take_seat(worker->board, action->line);
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_mutex_lock(&worker->process->allocator_lock);
    *launch = (struct launch){worker_new(worker->process, seat, action->body), *action};
    pthread_mutex_unlock(&worker->process->allocator_lock);
    launch->worker.siblings = g_atomic_rc_box_acquire(offspring);
    offspring->threads++;
    worker->process->thread_count++;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(&thread, &attributes, thread_main, launch);
    if (errno)
        board_fail_call(worker->board, action->line, "another thread");
    pthread_attr_destroy(&attributes);
    if (action->kind == ACTION_SPAWN) {
        sleep_while(&offspring->spawned_ready, false);
        offspring->spawned_ready = false;
    }
}

/* Collects the children that have ended; with `options` of 0, it waits for all. */
static void reap(struct worker *worker, int options)
{
    GArray *processes = worker->offspring->processes;

    for (guint i = processes->len; i-- > 0;)
        if (board_reap(worker->board, g_array_index(processes, pid_t, i), options) != 0)
            g_array_remove_index_fast(processes, i);
}

static void join(struct worker *worker, int64_t line)
{
    struct offspring *offspring = worker->offspring;

    note_wait(worker, line);
    if (offspring->threads > 0) {
        offspring->stop_spawned = true;
        wake_all(&offspring->stop_spawned);
        for (uint32_t alive; (alive = offspring->threads) > 0;)
            sleep_while(&offspring->threads, alive);
        offspring->stop_spawned = false;
    }
    reap(worker, 0);
    note_wait(worker, 0);
}

/* Returns 0 in the child, where no lock is left in the hands of a thread that it lacks. */
static pid_t fork_process(struct worker *worker, int64_t line)
{
    struct native_process *process = worker->process;

    pthread_mutex_lock(&process->allocator_lock);
    pthread_mutex_lock(&process->space.lock);

    pid_t child = fork();

    if (child < 0)
        board_fail_call(worker->board, line, "another process");
    pthread_mutex_unlock(&process->space.lock);
    pthread_mutex_unlock(&process->allocator_lock);
    return child;
}

static void start_process(struct worker *worker, const struct action *action)
{
    struct seat *seat = board_take_seat(worker->board, action->line);
    pid_t child = fork_process(worker, action->line);

    if (child == 0) {
        struct worker first = worker_new(worker->process, seat, action->body);

        seat->process = getpid();
        first.process->thread_count = 1;
        pin(first.board, action);
        if (action->empty)
            space_empty(&first.process->space);
        run_to_end(&first);
        _exit(0);
    }
    cursor_free(action->body);
    g_array_append_val(worker->offspring->processes, child);
    if (worker->offspring->processes->len % 64 == 0)
        reap(worker, WNOHANG);
}

static void fork_and_exit(struct worker *worker, int64_t line)
{
    pid_t child = fork_process(worker, line);

    if (child == 0)
        _exit(0);
    board_reap(worker->board, child, 0);
}

static void replace_program(struct worker *worker, int64_t line)
{
    if (worker->process->thread_count > 1)
        board_fail(worker->board, ERROR_ENVIRONMENT, line,
                   "a native run cannot do exec beside other threads; join them first");
    space_empty(&worker->process->space);
}

static void sleep_for(ps_t duration)
{
    struct timespec left = {duration / SECOND, duration % SECOND / NS};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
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
                worker->board, ERROR_INPUT, action->line,
                "others wait at barrier %s for another number of threads; give them all the same",
                trace_word(worker->board->trace, action->name.word));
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
    while (sem_wait(semaphore) != 0)
        continue;
    note_wait(worker, 0);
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
        board_fail(worker->board, ERROR_INPUT, action->line,
                   "this thread does not hold %s; put a lock before this line",
                   trace_word(worker->board->trace, action->name.word));
    object->holder = NULL;
    sem_post(&object->mutex);
}

static void perform(struct worker *worker, const struct action *action)
{
    struct board *board = worker->board;

    switch (action->kind) {
    case ACTION_PIN:
        pin(board, action);
        break;
    case ACTION_SPAWN:
    case ACTION_THREAD:
        start_thread(worker, action);
        break;
    case ACTION_PROCESS:
        start_process(worker, action);
        break;
    case ACTION_EXEC:
        replace_program(worker, action->line);
        break;
    case ACTION_JOIN:
        join(worker, action->line);
        break;
    case ACTION_FORK_EXIT:
        fork_and_exit(worker, action->line);
        break;
    case ACTION_EXIT:
        _exit(0);
    case ACTION_COMPUTE:
        host_spin(action->count + (int64_t)((double)action->duration / NS * board->cycles_per_ns));
        break;
    case ACTION_SLEEP:
        sleep_for(action->duration);
        break;
    case ACTION_BARRIER:
        wait_at_barrier(worker, action);
        break;
    case ACTION_POST:
        sem_post(&board_object(board, action->name, action->line)->bytes);
        break;
    case ACTION_WAIT:
        take(worker, &board_object(board, action->name, action->line)->bytes, action->line);
        break;
    case ACTION_LOCK:
        lock(worker, action);
        break;
    case ACTION_UNLOCK:
        unlock(worker, action);
        break;
    case ACTION_NAME:
        prctl(PR_SET_NAME, trace_word(board->trace, action->name.word));
        break;
    case ACTION_OP:
        seat_add(&worker->seat->ops, action->count);
        break;
    case ACTION_MEASURE_BEGIN:
        board_open_window(board);
        break;
    case ACTION_MEASURE_END:
        board_close_window(board, action->line);
        break;
    default:
        memory_perform(worker, action);
    }
}

static void run_to_end(struct worker *worker)
{
    struct board *board = worker->board;
    bool needs_clock = trace_has_timed_loops(board->trace);
    bool allocates = trace_is_streamed(board->trace);
    GError *error = NULL;

    for (;;) {
        ps_t now = needs_clock ? (host_clock_ns() - board->start_ns) * NS : 0;

        if (allocates)
            pthread_mutex_lock(&worker->process->allocator_lock);

        const struct action *action = cursor_next(worker->cursor, now, &error);

        if (allocates)
            pthread_mutex_unlock(&worker->process->allocator_lock);
        if (!action)
            break;
        perform(worker, action);
    }
    if (error)
        board_fail(board, error->code, 0, "%s", error->message);
    join(worker, -1);
}

void worker_run_main(struct board *board, struct cursor *cursor)
{
    struct native_process process = {board, .allocator_lock = PTHREAD_MUTEX_INITIALIZER,
                                     .thread_count = 1};
    struct worker worker = worker_new(&process, board_take_seat(board, 0), cursor);

    pin(board, &(struct action){.cpu = 0});
    board->cycles_per_ns = host_cycles_per_ns();
    memory_catch_faults();
    space_init(&process.space, board);
    /* A first reading takes the page faults of the code that reads. */
    host_add_counters(&board->result, 0);
    if (!trace_has_windows(board->trace))
        board_open_window(board);
    run_to_end(&worker);
    if (board_is_alone(board))
        board_close_all_windows(board);
    _exit(0);
}
