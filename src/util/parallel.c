#include "util/parallel.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>

struct crew {
    const struct parallel_work *work;
    atomic_size_t next;
    GAsyncQueue *finished; /* an element for each thread that ran out of tasks */
};

static void *take_tasks(void *data)
{
    struct crew *crew = data;
    const struct parallel_work *work = crew->work;

    for (size_t index; (index = crew->next++) < work->count;)
        if (!work->task(work->data, index))
            crew->next = work->count;
    g_async_queue_push(crew->finished, crew);
    return NULL;
}

/* g_get_num_processors() ignores the affinity mask, by which batch systems share out a node. */
static size_t usable_processors(void)
{
    cpu_set_t mask;

    return sched_getaffinity(0, sizeof mask, &mask) == 0 ? (size_t)CPU_COUNT(&mask)
                                                         : g_get_num_processors();
}

void parallel_run(const struct parallel_work *work)
{
    size_t jobs = MIN(work->jobs ? (size_t)work->jobs : usable_processors(), work->count);
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    struct crew crew = {.work = work, .finished = finished};

    while ((jobs > 1 || work->tick) && threads->len < jobs) {
        GThread *thread = g_thread_try_new("worker", take_tasks, &crew, NULL);

        if (!thread)
            break;
        g_ptr_array_add(threads, thread);
    }
    if (threads->len == 0)
        take_tasks(&crew);
    for (guint running = threads->len; running > 0;) {
        if (g_async_queue_timeout_pop(finished, G_USEC_PER_SEC / 10))
            running--;
        else if (work->tick)
            work->tick(work->data);
    }
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
}
