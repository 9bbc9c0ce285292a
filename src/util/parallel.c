#include "util/parallel.h"

#include <sched.h>
#include <stdatomic.h>

#include "util/host_memory.h"

struct thread_pool {
    const struct parallel_work *work;
    atomic_size_t next, done;
    GError **errors;       /* one for each task */
    GAsyncQueue *finished; /* an element for each thread that ran out of tasks */
    size_t memory_share;
    GMutex large_task; /* held by the task that has outgrown its share */
};

struct worker {
    struct thread_pool *pool;
    bool has_large_task;
};

static GPrivate this_worker;

void parallel_await_memory(size_t bytes)
{
    struct worker *worker = g_private_get(&this_worker);

    if (worker && !worker->has_large_task && bytes > worker->pool->memory_share) {
        g_mutex_lock(&worker->pool->large_task);
        worker->has_large_task = true;
    }
}

static void *take_tasks(void *data)
{
    struct thread_pool *pool = data;
    const struct parallel_work *work = pool->work;
    void *outer = g_private_get(&this_worker);

    for (size_t index; (index = pool->next++) < work->count;) {
        struct worker worker = {pool};

        g_private_set(&this_worker, &worker);
        if (!work->task(work->data, index, &pool->errors[index]))
            pool->next = work->count;
        pool->done++;
        g_private_set(&this_worker, outer);
        if (worker.has_large_task)
            g_mutex_unlock(&pool->large_task);
    }
    g_async_queue_push(pool->finished, pool);
    return NULL;
}

/* g_get_num_processors() ignores the affinity mask, by which batch systems share out a node. */
static size_t usable_processors(void)
{
    cpu_set_t mask;

    return sched_getaffinity(0, sizeof mask, &mask) == 0 ? (size_t)CPU_COUNT(&mask)
                                                         : g_get_num_processors();
}

/* A thread maps 72 MiB for its stack and malloc's arena, and its tasks need room beside that. */
static size_t count_jobs(const struct parallel_work *work)
{
    enum { THREAD_BYTES = 128 << 20 };
    size_t wanted = work->jobs ? (size_t)work->jobs : usable_processors();
    size_t room = MAX(host_address_space() / THREAD_BYTES, 1);

    return MIN(MIN(wanted, room), work->count);
}

static bool keep_first_error(GError **errors, size_t count, GError **error)
{
    bool failed = false;

    for (size_t i = 0; i < count; i++) {
        if (errors[i]) {
            g_propagate_error(failed ? NULL : error, errors[i]);
            failed = true;
        }
    }
    return !failed;
}

bool parallel_run(const struct parallel_work *work, GError **error)
{
    size_t jobs = count_jobs(work);
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_autofree GError **errors = g_new0(GError *, work->count);
    /* The shares together are half a budget, beside the whole one of the large task. */
    struct thread_pool pool = {.work = work,
                               .errors = errors,
                               .finished = finished,
                               .memory_share = host_memory_budget() / 2 / MAX(jobs, 1)};

    g_mutex_init(&pool.large_task);
    while ((jobs > 1 || work->progress.tick) && threads->len < jobs) {
        GThread *thread = g_thread_try_new("worker", take_tasks, &pool, NULL);

        if (!thread)
            break;
        g_ptr_array_add(threads, thread);
    }
    if (threads->len == 0)
        take_tasks(&pool);
    for (guint running = threads->len; running > 0;) {
        if (g_async_queue_timeout_pop(finished, G_USEC_PER_SEC / 10))
            running--;
        else if (work->progress.tick)
            work->progress.tick(work->progress.data, pool.done, work->count);
    }
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    g_mutex_clear(&pool.large_task);
    return keep_first_error(errors, work->count, error);
}
