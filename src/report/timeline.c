#include "report/timeline.h"

#include <inttypes.h>

#include "report/report.h"

struct slice {
    ps_t start, end;
    int64_t line;
    int cpu, thread;
    enum function function;
};

struct timeline {
    struct observer observer;
    char *name;
    struct timeline_window window;
    bool capped;
    int64_t events; /* slices and requests in the window so far */
    ps_t latest;
    int cpu_count;
    GArray **open;    /* for each CPU, a stack of slices */
    GArray *slices;   /* those that have ended, so inner ones first */
    GArray *requests; /* events that send or receive */
    GArray *marks;
    GHashTable *sent; /* flows that began in the window; the value is whether one also ended */
};

static bool is_inside(const struct timeline *timeline, ps_t time)
{
    return time >= timeline->window.from && time < timeline->window.to;
}

/* Counts one more event, or ends the window here. */
static bool admit(struct timeline *timeline, ps_t time)
{
    if (!is_inside(timeline, time))
        return false;
    if (timeline->events++ < timeline->window.max_events)
        return true;
    timeline->window.to = time;
    timeline->capped = true;
    return false;
}

static void close_slice(const struct timeline *timeline, GArray *slices, struct slice slice,
                        ps_t end)
{
    if (slice.start >= timeline->window.to || end < timeline->window.from)
        return;
    slice.start = MAX(slice.start, timeline->window.from);
    slice.end = MIN(end, timeline->window.to);
    g_array_append_val(slices, slice);
}

static void record_request(struct timeline *timeline, const struct event *event)
{
    void *flow = GSIZE_TO_POINTER(event->flow);
    bool receives = event->kind == EVENT_RECEIVE;

    if ((receives && !g_hash_table_contains(timeline->sent, flow)) || !admit(timeline, event->time))
        return;
    g_hash_table_insert(timeline->sent, flow, GINT_TO_POINTER(receives));
    g_array_append_vals(timeline->requests, event, 1);
}

static void notify(void *data, const struct event *event)
{
    struct timeline *timeline = data;
    GArray *open = timeline->open[event->cpu];

    timeline->latest = MAX(timeline->latest, event->time);
    if (event->kind == EVENT_ENTER) {
        struct slice slice = {event->time,    0, event->line, event->cpu, event->thread,
                              event->function};

        admit(timeline, event->time);
        g_array_append_val(open, slice);
    } else if (event->kind == EVENT_LEAVE) {
        g_assert(open->len > 0);
        close_slice(timeline, timeline->slices, g_array_index(open, struct slice, open->len - 1),
                    event->time);
        g_array_set_size(open, open->len - 1);
    } else if (event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE) {
        record_request(timeline, event);
    } else if (event->kind == EVENT_MARK && admit(timeline, event->time)) {
        g_array_append_vals(timeline->marks, event, 1);
    }
}

static struct timeline *timeline_new(const char *name, int cpus,
                                     const struct timeline_window *window)
{
    struct timeline *timeline = g_new(struct timeline, 1);

    *timeline = (struct timeline){
        .observer = {notify, timeline},
        .name = g_strdup(name),
        .window = *window,
        .cpu_count = cpus,
        .open = g_new(GArray *, cpus),
        .slices = g_array_new(FALSE, FALSE, sizeof(struct slice)),
        .requests = g_array_new(FALSE, FALSE, sizeof(struct event)),
        .marks = g_array_new(FALSE, FALSE, sizeof(struct event)),
        .sent = g_hash_table_new(NULL, NULL),
    };
    for (int cpu = 0; cpu < cpus; cpu++)
        timeline->open[cpu] = g_array_new(FALSE, FALSE, sizeof(struct slice));
    return timeline;
}

static void timeline_free(struct timeline *timeline)
{
    for (int cpu = 0; cpu < timeline->cpu_count; cpu++)
        g_array_unref(timeline->open[cpu]);
    g_free(timeline->open);
    g_array_unref(timeline->slices);
    g_array_unref(timeline->requests);
    g_array_unref(timeline->marks);
    g_hash_table_unref(timeline->sent);
    g_free(timeline->name);
    g_free(timeline);
}

GPtrArray *timelines_attach(struct batch *batch, const struct timeline_window *window)
{
    GPtrArray *timelines = g_ptr_array_new_with_free_func((GDestroyNotify)timeline_free);

    for (size_t i = 0; i < batch->count; i++) {
        const struct plan *plan = batch->runs[i].plan;
        struct timeline *timeline =
            timeline_new(plan->variant, (int)plan->settings.value[P_CPUS], window);

        batch->observers[i] = &timeline->observer;
        g_ptr_array_add(timelines, timeline);
    }
    return timelines;
}

ps_t timeline_capped_at(const struct timeline *timeline)
{
    return timeline->capped ? timeline->window.to : NEVER;
}

/*
 * The format counts microseconds, and Perfetto keeps nanoseconds. Ends are rounded before they are
 * subtracted, so that a slice never outlasts the one around it.
 */
static void append_microseconds(GString *out, const char *key, int64_t nanoseconds)
{
    g_string_append_printf(out, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000,
                           nanoseconds % 1000);
}

/* Perfetto takes thread 0 for the idle task, so tracks are numbered from 1. */
static void begin_event(GString *out, char phase, const char *name, int process, int cpu)
{
    bool is_first = out->len > 0 && out->str[out->len - 1] == '[';

    g_string_append_printf(out, "%s{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d",
                           is_first ? "\n" : ",\n", phase, name, process, cpu + 1);
}

static void append_names(GString *out, const struct timeline *timeline, int process)
{
    g_autoptr(json_t) name = json_text(timeline->name);
    g_autofree char *quoted = json_dumps(name, JSON_ENCODE_ANY);

    begin_event(out, 'M', "process_name", process, 0);
    g_string_append_printf(out, ",\"args\":{\"name\":%s}}", quoted);
    for (int cpu = 0; cpu < timeline->cpu_count; cpu++) {
        begin_event(out, 'M', "thread_name", process, cpu);
        g_string_append_printf(out, ",\"args\":{\"name\":\"CPU %d\"}}", cpu);
    }
}

static void append_slice(GString *out, const struct slice *slice, int process)
{
    enum activity activity = function_table[slice->function].activity;
    const char *metric =
        activity == ACTIVITY_CALLER ? "time.kernel_ns" : metric_table[M_ACTIVITY(activity)].name;
    const char *category = metric + strlen("time.");

    begin_event(out, 'X', function_table[slice->function].name, process, slice->cpu);
    append_microseconds(out, "ts", slice->start / NS);
    append_microseconds(out, "dur", slice->end / NS - slice->start / NS);
    g_string_append_printf(out, ",\"cat\":\"%.*s\",\"args\":{\"thread\":%d,\"line\":%" PRId64 "}}",
                           (int)(strlen(category) - strlen("_ns")), category, slice->thread,
                           slice->line);
}

/*
 * Each end of an arrow is a slice of its own, with no length, so that it cannot bind to another
 * slice at the same time. Perfetto reads the id as one hexadecimal number.
 */
static void append_request(GString *out, const struct event *event, int process, guint processes)
{
    begin_event(out, 'X', "shootdown", process, event->cpu);
    append_microseconds(out, "ts", event->time / NS);
    g_string_append_printf(
        out, ",\"dur\":0,\"cat\":\"flush\",\"bind_id\":\"0x%" PRIx64 "\",\"%s\":true}",
        event->flow * processes + (guint)process,
        event->kind == EVENT_SEND ? "flow_out" : "flow_in");
}

static void append_mark(GString *out, const struct event *event, int process)
{
    begin_event(out, 'i', event->label, process, event->peer);
    append_microseconds(out, "ts", event->time / NS);
    g_string_append(out, ",\"s\":\"t\"}");
}

static int compare_starts(const void *a, const void *b)
{
    const struct slice *left = a, *right = b;

    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->end < right->end) - (left->end > right->end);
}

/* Every slice by its start; of two that coincide, the outer comes first. */
static GArray *sorted_slices(const struct timeline *timeline)
{
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(struct slice));

    for (int cpu = 0; cpu < timeline->cpu_count; cpu++)
        for (guint i = 0; i < timeline->open[cpu]->len; i++)
            close_slice(timeline, slices, g_array_index(timeline->open[cpu], struct slice, i),
                        timeline->latest);
    for (guint i = timeline->slices->len; i-- > 0;)
        g_array_append_val(slices, g_array_index(timeline->slices, struct slice, i));
    g_array_sort(slices, compare_starts);
    return slices;
}

static bool write_events(const struct outlet *outlet, const struct timeline *timeline, int process,
                         guint processes, GError **error)
{
    g_autoptr(GArray) slices = sorted_slices(timeline);
    GString *out = outlet->text;
    bool sent = true;

    append_names(out, timeline, process);
    for (guint i = 0; sent && i < slices->len; i++) {
        append_slice(out, &g_array_index(slices, struct slice, i), process);
        sent = outlet_drain(outlet, error);
    }
    for (guint i = 0; sent && i < timeline->requests->len; i++) {
        const struct event *event = &g_array_index(timeline->requests, struct event, i);

        if (g_hash_table_lookup(timeline->sent, GSIZE_TO_POINTER(event->flow)))
            append_request(out, event, process, processes);
        sent = outlet_drain(outlet, error);
    }
    for (guint i = 0; sent && i < timeline->marks->len; i++) {
        append_mark(out, &g_array_index(timeline->marks, struct event, i), process);
        sent = outlet_drain(outlet, error);
    }
    return sent;
}

bool timelines_write(const GPtrArray *timelines, const struct outlet *outlet, GError **error)
{
    g_string_append(outlet->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    for (guint i = 0; i < timelines->len; i++)
        if (!write_events(outlet, timelines->pdata[i], (int)i + 1, timelines->len, error))
            return false;
    g_string_append(outlet->text, "\n]}\n");
    return true;
}
