/* A recorded thread's lines: the time between them, and their order among other threads'. */
#include <inttypes.h>

#include "import/program.h"
#include "util/time.h"

/* The most that one line holds, well within what the language allows. */
#define MAX_LINE_NS (10 * SECOND / NS)
#define MAX_GAP_NS (3600 * SECOND / NS)

struct link {
    int64_t pipe;
    int64_t event; /* all that the other thread did before it has been waited for */
};

static void append_line(struct recorded_thread *thread, const char *format, va_list arguments)
    G_GNUC_PRINTF(2, 0);

static void append_line(struct recorded_thread *thread, const char *format, va_list arguments)
{
    GString *text = thread->strand.text;
    char line[256];
    int length = g_vsnprintf(line, sizeof line, format, arguments);

    g_assert(length < (int)sizeof line);
    for (int i = 0; i < thread->depth; i++)
        g_string_append_len(text, "  ", 2);
    g_string_append_c(g_string_append_len(text, line, length), '\n');
    strand_spill(&thread->program->spool, &thread->strand);
}

G_GNUC_PRINTF(2, 3) static void write_now(struct recorded_thread *thread, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append_line(thread, format, arguments);
    va_end(arguments);
}

void thread_settle(struct recorded_thread *thread)
{
    int64_t megahertz = thread->program->options.clock_hz / 1000000;

    for (int64_t left = MIN(thread->owed_compute, MAX_GAP_NS); left > 0; left -= MAX_LINE_NS)
        write_now(thread, "compute %" PRId64 "cycles", MIN(left, MAX_LINE_NS) * megahertz / 1000);
    if (thread->owed_sleep > 0)
        write_now(thread, "sleep %" PRId64 "ns", MIN(thread->owed_sleep, MAX_GAP_NS));
    thread->owed_compute = thread->owed_sleep = 0;
}

void thread_write(struct recorded_thread *thread, const char *format, ...)
{
    va_list arguments;

    thread_settle(thread);
    if (!thread->program->has_times && thread->last_event != thread->program->event) {
        thread->program->wrote_gap = true;
        write_now(thread, "compute gap");
    }
    thread->last_event = thread->program->event;
    va_start(arguments, format);
    append_line(thread, format, arguments);
    va_end(arguments);
}

void thread_advance(struct recorded_thread *thread, int64_t time)
{
    if (time <= thread->clock)
        return;
    if (thread->clock != NO_TIME) {
        if (thread->owed_sleep > 0)
            thread_settle(thread);
        thread->owed_compute += time - thread->clock;
    }
    thread->clock = time;
}

/* The younger thread keeps it, so an old one gathers nothing from many short-lived others. */
static struct link *link_between(struct recorded_thread *follower, struct recorded_thread *leader)
{
    bool follower_keeps = follower->number > leader->number;
    struct recorded_thread *keeper = follower_keeps ? follower : leader;
    gpointer key = GSIZE_TO_POINTER(2 * MIN(follower->number, leader->number) + follower_keeps);

    if (!keeper->links)
        keeper->links = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    struct link *link = g_hash_table_lookup(keeper->links, key);

    if (!link) {
        link = g_new(struct link, 1);
        *link = (struct link){keeper->program->link_count++, 0};
        g_hash_table_insert(keeper->links, key, link);
    }
    return link;
}

void thread_follow(struct recorded_thread *thread, struct stamp stamp)
{
    if (!stamp.thread || stamp.thread == thread ||
        (stamp.thread->number == thread->starter.number && stamp.event < thread->starter.event))
        return;

    struct link *link = link_between(thread, stamp.thread);

    if (stamp.event < link->event)
        return;
    link->event = thread->program->event;
    thread_settle(thread);
    write_now(stamp.thread, "post order[%" PRId64 "] quietly", link->pipe);
    write_now(thread, "wait order[%" PRId64 "] quietly", link->pipe);
}

void thread_unref(struct recorded_thread *thread)
{
    if (!thread || --thread->references > 0)
        return;
    strand_end(&thread->program->spool, &thread->strand);
    g_clear_pointer(&thread->links, g_hash_table_unref);
    g_string_free(thread->call_text, true);
    g_free(thread);
}

struct stamp stamp_copy(struct stamp stamp)
{
    if (stamp.thread)
        stamp.thread->references++;
    return stamp;
}

void stamp_set(struct stamp *stamp, struct recorded_thread *thread)
{
    struct recorded_thread *before = stamp->thread;

    *stamp = stamp_copy((struct stamp){thread, thread ? thread->program->event : 0});
    thread_unref(before);
}
