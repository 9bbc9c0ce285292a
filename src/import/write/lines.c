/* A recorded thread's lines: the time between them, and their order among other threads'. */
#include <inttypes.h>

#include "import/program/program.h"
#include "util/time.h"

/* The most that one line holds, well within what the language allows. */
#define MAX_LINE_NS (10 * SECOND / NS)
#define MAX_GAP_NS (3600 * SECOND / NS)

struct link {
    int64_t pipe;
    int64_t event; /* all that the other thread did before it has been waited for */
};

enum line_kind { LINE_IDLE, LINE_WORK };

G_GNUC_PRINTF(3, 0)
static void append_line(struct recorded_thread *thread, enum line_kind kind, const char *format,
                        va_list arguments)
{
    GString *text = thread->strand.text;
    char line[256];
    int length = g_vsnprintf(line, sizeof line, format, arguments);

    g_assert(length < (int)sizeof line);
    for (int i = 0; i < thread->depth; i++)
        g_string_append_len(text, "  ", 2);
    g_string_append_c(g_string_append_len(text, line, length), '\n');
    if (kind == LINE_WORK)
        strand_mark(&thread->strand);
    strand_spill(&thread->program->spool, &thread->strand);
}

G_GNUC_PRINTF(3, 4)
static void write_now(struct recorded_thread *thread, enum line_kind kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append_line(thread, kind, format, arguments);
    va_end(arguments);
}

void thread_settle(struct recorded_thread *thread)
{
    int64_t megahertz = thread->program->options.clock_hz / 1000000;

    for (int64_t left = MIN(thread->owed_compute, MAX_GAP_NS); left > 0; left -= MAX_LINE_NS) {
        int64_t cycles = MIN(left, MAX_LINE_NS) * megahertz / 1000;

        write_now(thread, LINE_IDLE, "compute %" PRId64 "cycles", cycles);
        thread->program->work_cycles = MIN(thread->program->work_cycles + cycles, INT64_MAX / 2);
    }
    if (thread->owed_sleep > 0)
        write_now(thread, LINE_IDLE, "sleep %" PRId64 "ns", MIN(thread->owed_sleep, MAX_GAP_NS));
    thread->owed_compute = thread->owed_sleep = 0;
}

static void begin_work(struct recorded_thread *thread)
{
    thread_settle(thread);
    if (!thread->program->has_times && thread->last_event != thread->program->event) {
        thread->program->wrote_gap = true;
        write_now(thread, LINE_IDLE, "compute gap");
    }
    thread->last_event = thread->program->event;
}

void thread_write(struct recorded_thread *thread, const char *format, ...)
{
    va_list arguments;

    begin_work(thread);
    va_start(arguments, format);
    append_line(thread, LINE_WORK, format, arguments);
    va_end(arguments);
}

void thread_nest(struct recorded_thread *starter, struct recorded_thread *child, const char *word,
                 const char *option)
{
    struct spool *spool = &starter->program->spool;

    begin_work(starter);
    strand_mark(&starter->strand);
    child->opening = (struct opening){word, option, strand_keep_mark(spool, &starter->strand),
                                      .starters_cpu = starter->cpu};
    child->depth = starter->depth + 1;
    strand_nest(spool, &starter->strand, &child->strand);
}

static void write_opening(struct recorded_thread *thread, int count, int64_t cpu)
{
    struct opening *opening = &thread->opening;
    g_autofree char *line =
        g_strdup_printf("%*s%s %d%s on pinned ? %" PRId64 " %% cpus : any\n",
                        2 * (thread->depth - 1), "", opening->word, count, opening->option, cpu);

    spool_insert(&thread->program->spool, opening->place, line);
    opening->word = NULL;
}

void thread_open(struct recorded_thread *thread, int cpu)
{
    struct opening *opening = &thread->opening;

    if (!opening->word)
        return;
    if (thread->program->options.placement != THREADS_SPREAD)
        thread->cpu = cpu == NO_CPU ? opening->starters_cpu : cpu;
    opening->shares_cpu = thread->cpu != NO_CPU && thread->cpu == opening->starters_cpu;
    write_opening(thread, 1, thread->cpu == NO_CPU ? thread->number : thread->cpu);
}

void thread_omit(struct recorded_thread *thread)
{
    write_opening(thread, 0, thread->number);
}

static void write_closing(struct recorded_thread *thread)
{
    thread_open(thread, NO_CPU);
    thread->depth--;
    write_now(thread, LINE_IDLE, "end");
    /* The starter lets it run, so that it can move to a CPU of its own. */
    if (thread->opening.shares_cpu && !thread->was_attached)
        write_now(thread, LINE_IDLE, "sleep pinned ? 1ns : 0");
}

void thread_pin(struct recorded_thread *thread, int cpu)
{
    thread_settle(thread);
    thread->cpu = cpu;
    write_now(thread, LINE_IDLE, "pin pinned ? %d %% cpus : any", cpu);
}

void thread_set_name(struct recorded_thread *thread, const char *name, size_t length)
{
    if (!thread->program->options.keeps_names)
        return;

    char *printable = printable_name(name, length);

    if (g_strcmp0(printable, thread->name) != 0) {
        g_autoptr(GString) quoted = g_string_new(printable);

        g_string_replace(quoted, "\\", "\\\\", 0);
        g_string_replace(quoted, "\"", "\\\"", 0);
        /* The stand-in of an attached process has a negative tid. In a trace, 0 is none. */
        write_now(thread, LINE_IDLE, "name \"%s\" %" PRId64, quoted->str, MAX(thread->tid, 0));
    }
    g_free(thread->name);
    thread->name = printable;
}

/*
 * A starter may spin until its child first gets a CPU. A child that then works for long is given
 * that wait as work too, or it would end that much too early to be the victim that it was.
 */
void thread_advance(struct recorded_thread *thread, int64_t time)
{
    if (time <= thread->clock)
        return;
    /* The simulator supplies the work of an exec. */
    if (thread->clock != NO_TIME && !thread->in_exec) {
        if (thread->owed_sleep > 0)
            thread_settle(thread);
        thread->owed_compute += time - thread->clock;
        if (time - thread->clock >= MS / NS) {
            thread->owed_compute += thread->first_wait;
            thread->first_wait = 0;
        }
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

void thread_follow(struct recorded_thread *thread, struct event_ref earlier)
{
    if (!earlier.thread || earlier.thread == thread ||
        (earlier.thread->number == thread->starter.number && earlier.event < thread->starter.event))
        return;

    struct link *link = link_between(thread, earlier.thread);

    if (earlier.event < link->event)
        return;
    link->event = thread->program->event;
    thread_settle(thread);
    write_now(earlier.thread, LINE_WORK, "post order[%" PRId64 "] quietly", link->pipe);
    write_now(thread, LINE_IDLE, "wait order[%" PRId64 "] quietly", link->pipe);
}

void thread_follow_now(struct recorded_thread *thread, struct recorded_thread *other)
{
    if (other != thread)
        thread_settle(other);
    thread_follow(thread, (struct event_ref){other, thread->program->event});
}

bool thread_reap(struct recorded_thread *thread, struct recorded_thread *ended)
{
    /* The root may yet wait for others, as it starts their children. */
    if (ended->process || ended->is_reaped || ended == thread->program->root)
        return false;

    int64_t pipe = thread->program->link_count++;

    ended->is_reaped = true;
    thread_settle(thread);
    write_now(ended, LINE_WORK, "post order[%" PRId64 "] on_exit", pipe);
    write_now(thread, LINE_IDLE, "wait order[%" PRId64 "] quietly", pipe);
    return true;
}

void thread_note_end(struct recorded_thread *thread)
{
    struct work_end end = {strand_keep_mark(&thread->program->spool, &thread->strand),
                           thread->depth};

    g_array_append_val(thread->process->work_ends, end);
}

void thread_await_ended(struct recorded_thread *thread, struct recorded_process *process)
{
    GArray *ends = process->work_ends;

    if (ends->len == 0)
        return;

    int64_t pipe = thread->program->link_count++;

    for (guint i = 0; i < ends->len; i++) {
        struct work_end end = g_array_index(ends, struct work_end, i);
        g_autofree char *post =
            g_strdup_printf("%*spost order[%" PRId64 "] quietly\n", 2 * end.depth, "", pipe);

        spool_insert(&thread->program->spool, end.place, post);
    }
    thread_settle(thread);
    write_now(thread, LINE_IDLE, "repeat %u", ends->len);
    write_now(thread, LINE_IDLE, "  wait order[%" PRId64 "] quietly", pipe);
    write_now(thread, LINE_WORK, "end");
    g_array_set_size(ends, 0);
}

void thread_unref(struct recorded_thread *thread)
{
    if (!thread || --thread->references > 0)
        return;
    if (thread->last_line)
        write_now(thread, LINE_IDLE, "%s", thread->last_line);
    if (thread->depth > 0)
        write_closing(thread);
    strand_end(&thread->program->spool, &thread->strand);
    g_clear_pointer(&thread->links, g_hash_table_unref);
    g_clear_pointer(&thread->call_ranges, g_array_unref);
    g_string_free(thread->call_text, true);
    g_free(thread->name);
    g_free(thread);
}

void replace_thread(struct recorded_thread **holder, struct recorded_thread *thread)
{
    thread->references++;
    thread_unref(*holder);
    *holder = thread;
}

struct event_ref event_ref_copy(struct event_ref ref)
{
    if (ref.thread)
        ref.thread->references++;
    return ref;
}

void event_ref_set(struct event_ref *ref, struct recorded_thread *thread)
{
    struct recorded_thread *before = ref->thread;

    *ref = event_ref_copy((struct event_ref){thread, thread ? thread->program->event : 0});
    thread_unref(before);
}
