/* Feeds a log to the reader of its format, and writes the trace. */
#include <inttypes.h>
#include <string.h>

#include "import/read/log.h"
#include "import/record/snapshot.h"
#include "import/summary.h"
#include "util/error.h"
#include "util/text.h"

enum { MAX_LINES_BEFORE_LOG = 1 << 20, MAX_BYTES_BEFORE_LOG = 256 << 20 };

void import_free(struct import *import)
{
    program_clear(&import->program);
    g_free(import);
}

/* How ftrace, trace-cmd and perf trace say so. */
static bool tells_of_lost_events(const char *line)
{
    return (g_str_has_prefix(line, "CPU:") && strstr(line, "EVENTS")) ||
           (g_str_has_prefix(line, "LOST ") && strstr(line, " events"));
}

static bool read_line(struct program *program, struct strace_reader *strace,
                      struct tracepoint_reader *tracepoints, char *line)
{
    enum log_format format = program->format;

    if (g_str_has_prefix(line, NOTE)) {
        strace_reader_finish(strace);
        if (notes_read_line(program, line))
            return true;
    }
    if (format != LOG_STRACE && tells_of_lost_events(line)) {
        program_lose_events(program);
        return true;
    }
    if ((format == LOG_UNKNOWN || format == LOG_PERF_TRACE) && perf_trace_read_line(program, line))
        return true;
    if (format != LOG_STRACE && format != LOG_PERF_TRACE && tracepoint_read_line(tracepoints, line))
        return true;
    if ((format != LOG_UNKNOWN && format != LOG_STRACE) || !strace_read_line(strace, line))
        return false;
    /* A reader that holds lines back also points to threads, which another one could end. */
    if (program->call_count > 0 || strace_reader_is_waiting(strace))
        program->format = LOG_STRACE;
    return true;
}

static bool read_lines(struct import *import, FILE *file, const char *name, GError **error)
{
    struct program *program = &import->program;
    struct strace_reader *strace = strace_reader_new(program);
    struct tracepoint_reader tracepoints = {.program = program};
    struct log log;
    bool valid = log_start(&log, file, name, error);
    size_t count = 0, bytes = 0;

    for (char *line; valid && !program->spool.failure &&
                     (program->root || program->flushes.total > 0 ||
                      (count < MAX_LINES_BEFORE_LOG && bytes < MAX_BYTES_BEFORE_LOG)) &&
                     (line = log_line(&log));
         count++) {
        bytes += strlen(line);
        if (*g_strchomp(line) && !read_line(program, strace, &tracepoints, line))
            program_skip(program, FOREIGN_LINES);
    }
    valid = valid && log_check(&log, name, error);
    strace_reader_finish(strace);
    strace_reader_free(strace);
    log_clear(&log);
    return valid;
}

struct import *import_read(FILE *log, const char *name, const struct import_options *options,
                           GError **error)
{
    g_autoptr(import_t) import = g_new0(struct import, 1);

    if (!program_init(&import->program, options, error) || !read_lines(import, log, name, error))
        return NULL;
    program_finish(&import->program);
    return spool_check(&import->program.spool, error) &&
                   check_content(&import->program, name, error)
               ? g_steal_pointer(&import)
               : NULL;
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
