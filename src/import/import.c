/* Feeds a log to the reader of its format, and writes the trace. */
#include <inttypes.h>
#include <string.h>

#include "import/read/log.h"
#include "import/read/perf_trace.h"
#include "import/read/ring.h"
#include "import/read/sample.h"
#include "import/record/snapshot.h"
#include "import/statistics/statistics.h"
#include "import/summary.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MAX_LINES_BEFORE_LOG = 1 << 20,
    MAX_BYTES_BEFORE_LOG = 256 << 20,
    MAX_STATISTICS_BYTES = 16 << 20,
};

struct readers {
    struct program *program;
    struct strace_reader *strace;
    struct tracepoint_reader tracepoints;
    struct perf_trace_reader perf_trace;
    int64_t sample_count;
    bool has_tids, cpu_was_seen[MAX_LOG_CPUS];
};

void import_free(struct import *import)
{
    program_clear(&import->program);
    g_free(import->statistics);
    g_free(import);
}

const char *import_statistics(const struct import *import)
{
    return import->statistics;
}

/* How ftrace, trace-cmd and perf trace say so. */
static bool tells_of_lost_events(const char *line)
{
    return ring_cpu_of_gap(line) != NO_CPU ||
           (g_str_has_prefix(line, "LOST ") && strstr(line, " events"));
}

/* A gap before the first event of a CPU is the start of its buffer. */
static bool tells_of_overwriting(const struct readers *readers, const char *line)
{
    if (readers->program->format == LOG_STRACE)
        return false;

    int cpu = ring_cpu_of_gap(line);

    return cpu == NO_CPU ? ring_tells_of_overwriting(line) : !readers->cpu_was_seen[cpu];
}

/* What perf, ftrace and trace-cmd print before the events. */
static bool is_heading(const char *line)
{
    line += strspn(line, " \t");
    return *line == '#' || g_str_has_prefix(line, "cpus=") ||
           g_str_has_prefix(line, "version = ") ||
           (g_str_has_prefix(line, "CPU ") && g_str_has_suffix(line, " is empty"));
}

static bool read_sample(struct readers *readers, const char *line)
{
    struct sample sample;

    /* Among events with a task, one without is the rest of a line that was wrapped. */
    if (!sample_read(line, &sample) || (sample.lacks_tid && readers->has_tids))
        return false;
    readers->sample_count++;
    readers->has_tids |= !sample.lacks_tid;
    if (sample.cpu != NO_CPU)
        readers->cpu_was_seen[sample.cpu] = true;
    if (sample.lacks_tid && sample.tid != 0)
        program_guess(readers->program,
                      sample.cpu != NO_CPU
                          ? "threads of events with no task column, one for each CPU, so "
                            "shootdowns may be invented or missed (perf script -F +tid)"
                          : "threads of events with no task or CPU column, one for each name or "
                            "in all, so shootdowns may be missed (perf script -F +tid; ftrace's "
                            "context-info)");
    tracepoint_read(&readers->tracepoints, &sample);
    return true;
}

static bool read_line(struct readers *readers, char *line)
{
    struct program *program = readers->program;
    enum log_format format = program->format;

    if (g_str_has_prefix(line, NOTE)) {
        strace_reader_finish(readers->strace);
        if (notes_read_line(program, line))
            return true;
    }
    if (format == LOG_UNKNOWN && g_str_has_prefix(line, "# tracer: "))
        program->format = LOG_FTRACE;
    if (format != LOG_STRACE && tells_of_lost_events(line)) {
        if (!tells_of_overwriting(readers, line))
            program_lose_events(program);
        return true;
    }
    if ((format == LOG_UNKNOWN || format == LOG_PERF_TRACE) &&
        perf_trace_reader_take(&readers->perf_trace, line))
        return true;
    if (format != LOG_STRACE && format != LOG_PERF_TRACE && read_sample(readers, line))
        return true;
    if ((format != LOG_UNKNOWN && format != LOG_STRACE) || !strace_read_line(readers->strace, line))
        return format != LOG_STRACE && is_heading(line);
    /* A reader that holds lines back also points to threads, which another one could end. */
    if (program->call_count > 0 || strace_reader_is_waiting(readers->strace))
        program->format = LOG_STRACE;
    return true;
}

/* `line` has told of the overwriting. Forgets all that precedes the complete part of the log. */
static bool skip_overwritten(struct readers *readers, struct log *log, const char *line,
                             GError **error)
{
    struct program *program = readers->program;
    struct import_options options = program->options;
    bool shows_faults = program->shows_faults;
    struct ring_cut cut;

    if (!ring_skip_incomplete(log, line, &cut, error))
        return false;
    if (cut.starts_later) {
        cut.events += readers->sample_count;
        strace_reader_finish(readers->strace);
        program_clear(program);
        readers->tracepoints = (struct tracepoint_reader){.program = program};
        if (!program_init(program, &options, error))
            return false;
        program->shows_faults = shows_faults;
    }
    program->was_overwritten = true;
    for (int64_t i = 0; i < cut.events; i++)
        program_skip(program, "events from before every CPU's buffer starts");
    return true;
}

/* Until there is an event, `text` gets the lines too, since they may be statistics. */
static bool read_lines(struct program *program, struct log *log, GString *text, GError **error)
{
    struct readers readers = {program,
                              strace_reader_new(program),
                              {.program = program},
                              .perf_trace = {.program = program}};
    size_t count = 0, bytes = 0;
    bool valid = true;

    /* So that no touches are assumed for the calls before the first fault. */
    program->shows_faults = log_mentions(log, " error_code=0x");
    for (char *line; valid && !program->spool.failure &&
                     (program->root || program->flushes.total > 0 ||
                      (count < MAX_LINES_BEFORE_LOG && bytes < MAX_BYTES_BEFORE_LOG)) &&
                     (line = log_line(log));
         count++) {
        bytes += strlen(line);
        if (!*g_strchomp(line))
            continue;
        if (!has_events(program) && text->len < MAX_STATISTICS_BYTES)
            g_string_append_c(g_string_append(text, line), '\n');
        if (!program->was_overwritten && tells_of_overwriting(&readers, line))
            valid = skip_overwritten(&readers, log, line, error);
        else if (!read_line(&readers, line))
            program_skip(program, FOREIGN_LINES);
    }
    perf_trace_reader_finish(&readers.perf_trace);
    strace_reader_finish(readers.strace);
    strace_reader_free(readers.strace);
    return valid;
}

struct import *import_read(FILE *log, const char *name, const struct import_options *options,
                           GError **error)
{
    g_autoptr(import_t) import = g_new0(struct import, 1);
    struct program *program = &import->program;
    g_autoptr(GString) text = g_string_new(NULL);
    struct log lines;

    if (!program_init(program, options, error))
        return NULL;

    bool valid = log_start(&lines, log, name, error) && read_lines(program, &lines, text, error) &&
                 log_check(&lines, name, error);

    log_clear(&lines);
    program_finish(program);
    if (!valid || !spool_check(&program->spool, error))
        return NULL;
    if (!has_events(program))
        import->statistics = statistics_explain(text->str, text->len >= MAX_STATISTICS_BYTES);
    if (import->statistics || check_content(program, name, error))
        return g_steal_pointer(&import);
    if (program->was_overwritten)
        g_prefix_error(error, "the ring buffer was overwritten, and only the part that every CPU "
                              "covers is read (enlarge buffer_size_kb): ");
    return NULL;
}

struct import *import_file(const char *path, const struct import_options *options, GError **error)
{
    FILE *log = text_open(path, error);

    if (!log)
        return NULL;

    struct import *import = import_read(log, path, options, error);

    (void)fclose(log);
    return import;
}
