#include "import/program/phases.h"

#include "util/compare.h"

/* A process's exit is logged before its teardown, which is taken to be over after this long. */
enum { TEARDOWN_NS = 5000000 };

struct phases {
    GHashTable *faulters; /* threads, since the last turn */
    struct event_ref last_turn;
    int64_t turn_time;
    bool turn_is_exit;
};

struct phases *phases_new(void)
{
    struct phases *phases = g_rc_box_new0(struct phases);

    phases->faulters = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)thread_unref, NULL);
    return phases;
}

struct phases *phases_ref(struct phases *phases)
{
    return g_rc_box_acquire(phases);
}

static void phases_clear(gpointer data)
{
    struct phases *phases = data;

    g_hash_table_unref(phases->faulters);
    event_ref_set(&phases->last_turn, NULL);
}

void phases_unref(struct phases *phases)
{
    g_rc_box_release_full(phases, phases_clear);
}

void phases_add_fault(struct phases *phases, struct recorded_thread *thread)
{
    if (!phases)
        return;
    thread_follow(thread, phases->last_turn);
    if (phases->turn_is_exit && thread->program->now - phases->turn_time > TEARDOWN_NS)
        thread_reap(thread, phases->last_turn.thread);
    if (!g_hash_table_contains(phases->faulters, thread))
        g_hash_table_add(phases->faulters, event_ref_copy((struct event_ref){thread, 0}).thread);
}

static int compare_numbers(gconstpointer first, gconstpointer second)
{
    int64_t a = ((const struct recorded_thread *)first)->number;
    int64_t b = ((const struct recorded_thread *)second)->number;

    return COMPARE(a, b);
}

void phases_turn(struct phases *phases, struct recorded_thread *thread)
{
    if (!phases)
        return;

    /* The table's order is that of addresses, and a log must always give the same trace. */
    g_autoptr(GList) faulters =
        g_list_sort(g_hash_table_get_keys(phases->faulters), compare_numbers);

    for (const GList *faulter = faulters; faulter; faulter = faulter->next)
        thread_follow(thread, (struct event_ref){faulter->data, thread->program->event});
    g_hash_table_remove_all(phases->faulters);
    thread_follow(thread, phases->last_turn);
    event_ref_set(&phases->last_turn, thread);
    phases->turn_time = thread->program->now;
    phases->turn_is_exit = !thread->process;
}
