#include "import/read/ring.h"

#include <string.h>

#include "import/read/sample.h"
#include "util/text.h"
#include "workload/scratch.h"

enum {
    LEAST_FULL_BUFFER = 100, /* events, in the smallest that ftrace allows */
    MAX_SIZE_RATIO = 64,     /* of two full buffers' counts, since events differ in size */
};

struct buffer {
    int64_t events;
    bool is_marked;
    off_t start;           /* of its first event */
    int64_t events_before; /* that, on all CPUs */
};

static int cpu_after(const char *line, const char *words, const char *sequel)
{
    const char *at = line + strspn(line, "# \t");
    char *end;

    if (!g_str_has_prefix(at, words))
        return NO_CPU;

    uint64_t cpu = g_ascii_strtoull(at + strlen(words), &end, 10);

    return cpu < MAX_LOG_CPUS && g_str_has_prefix(end, sequel) ? (int)cpu : NO_CPU;
}

static int cpu_of_mark(const char *line)
{
    return cpu_after(line, "CPU ", " buffer started");
}

int ring_cpu_of_gap(const char *line)
{
    int cpu = cpu_after(line, "CPU:", " [");

    return cpu != NO_CPU && strstr(line, "EVENTS") ? cpu : NO_CPU;
}

/* "entries-in-buffer/entries-written: N/M", or in the latency format "latency: 9 us, #N/M". */
bool ring_tells_of_overwriting(const char *line)
{
    const char *text = line + strspn(line, "# \t");
    const char *counts = g_str_has_prefix(text, "entries-in-buffer/") ? strchr(text, ':')
                         : g_str_has_prefix(text, "latency: ")        ? strchr(text, '#')
                                                                      : NULL;
    char *slash;

    if (!counts)
        return cpu_of_mark(line) != NO_CPU;

    uint64_t kept = g_ascii_strtoull(counts + 1, &slash, 10);

    return *slash == '/' && kept < g_ascii_strtoull(slash + 1, NULL, 10);
}

/* Returns whether the log has more than flushes, which are only counted and need no cut. */
static bool copy_lines(struct log *log, const char *line, FILE *copy, struct buffer *buffers)
{
    bool has_replay = false;

    for (int64_t events = 0; line && !ferror(copy); line = log_line(log)) {
        int marked = MAX(cpu_of_mark(line), ring_cpu_of_gap(line));
        struct sample sample;

        if (marked != NO_CPU) {
            buffers[marked].is_marked |= buffers[marked].events == 0;
        } else if (sample_read(line, &sample) && sample.cpu != NO_CPU) {
            struct buffer *buffer = &buffers[sample.cpu];

            if (buffer->events++ == 0) {
                buffer->start = ftello(copy);
                buffer->events_before = events;
            }
            events++;
            has_replay |= g_str_has_prefix(sample.event, "sys_") ||
                          g_str_has_prefix(sample.event, "page_fault_");
        }
        (void)fprintf(copy, "%s\n", line);
    }
    return has_replay;
}

/* ftrace marks every CPU, but one that was mostly idle cannot have filled its buffer. */
static const struct buffer *last_to_start(const struct buffer *buffers)
{
    const struct buffer *last = NULL;
    int64_t most = 0;

    for (int cpu = 0; cpu < MAX_LOG_CPUS; cpu++)
        most = MAX(most, buffers[cpu].events);
    for (const struct buffer *buffer = buffers; buffer < buffers + MAX_LOG_CPUS; buffer++)
        if (buffer->events >= (buffer->is_marked ? 1 : LEAST_FULL_BUFFER) &&
            buffer->events * MAX_SIZE_RATIO >= most && (!last || buffer->start > last->start))
            last = buffer;
    return last;
}

bool ring_skip_incomplete(struct log *log, const char *line, struct ring_cut *cut, GError **error)
{
    int descriptor = scratch_open(error);

    if (descriptor < 0)
        return false;

    g_autoptr(FILE) copy = fdopen(descriptor, "w+");
    g_autofree struct buffer *buffers = g_new0(struct buffer, MAX_LOG_CPUS);
    const struct buffer *last =
        copy && copy_lines(log, line, copy, buffers) ? last_to_start(buffers) : NULL;

    if (!copy || ferror(copy) || fseeko(copy, last ? last->start : 0, SEEK_SET) != 0)
        return scratch_fail("write", error);
    *cut = (struct ring_cut){last ? last->events_before : 0, last != NULL};
    log_continue_in(log, g_steal_pointer(&copy));
    return true;
}
