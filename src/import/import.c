/* Feeds a log to the reader of its format, and words what the import took and assumed. */
#include <inttypes.h>
#include <string.h>

#include "import/log.h"
#include "import/program.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

enum { MAX_LINES_BEFORE_LOG = 1 << 20, MAX_BYTES_BEFORE_LOG = 256 << 20 };

enum log_format { LOG_UNKNOWN, LOG_STRACE, LOG_PERF };

struct import {
    struct program program;
    enum log_format format;
};

void import_free(struct import *import)
{
    program_clear(&import->program);
    g_free(import);
}

static bool read_line(struct import *import, struct strace_reader *strace, struct perf_reader *perf,
                      char *line)
{
    if (import->format != LOG_STRACE && perf_read_line(perf, line)) {
        import->format = LOG_PERF;
        return true;
    }
    if (import->format == LOG_PERF || !strace_read_line(strace, line))
        return false;
    /* A reader that holds lines back also points to threads, which the other one could end. */
    if (import->program.call_count > 0 || strace_reader_is_waiting(strace))
        import->format = LOG_STRACE;
    return true;
}

static bool read_lines(struct import *import, FILE *file, const char *name, GError **error)
{
    struct program *program = &import->program;
    struct strace_reader *strace = strace_reader_new(program);
    struct perf_reader perf = {.program = program};
    struct log log;
    bool valid = log_start(&log, file, name, error);
    size_t count = 0, bytes = 0;

    for (char *line;
         valid && !program->spool.failure &&
         (program->root || (count < MAX_LINES_BEFORE_LOG && bytes < MAX_BYTES_BEFORE_LOG)) &&
         (line = log_line(&log));
         count++) {
        bytes += strlen(line);
        if (*g_strchomp(line) && !read_line(import, strace, &perf, line))
            program_skip(program, FOREIGN_LINES);
    }
    valid = valid && log_check(&log, name, error);
    strace_reader_finish(strace);
    strace_reader_free(strace);
    log_clear(&log);
    return valid;
}

static bool check_content(const struct import *import, const char *name, GError **error)
{
    const struct program *program = &import->program;

    if (!spool_check(&program->spool, error))
        return false;
    if (program->call_count + program->fault_count > 0)
        return true;
    if (import->format == LOG_PERF)
        return fail_input(error,
                          "%s: this perf output has no memory calls and no faults with an "
                          "address; use 'perf record -d' and 'perf script -F +addr', or 'mmusim "
                          "record', which asks perf for the right events",
                          name);
    return fail_input(error,
                      "%s: not a log of strace or perf script, or one with no memory calls; "
                      "make one with 'strace -f -tt -T -o LOG COMMAND'",
                      name);
}

struct import *import_read(FILE *log, const char *name, const struct import_options *options,
                           GError **error)
{
    g_autoptr(import_t) import = g_new0(struct import, 1);

    if (!program_init(&import->program, options, error) || !read_lines(import, log, name, error))
        return NULL;
    program_finish(&import->program);
    return check_content(import, name, error) ? g_steal_pointer(&import) : NULL;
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

static void append_touches(GString *out, const char *lead, const struct program *program)
{
    g_autofree char *limit =
        quantity_text((struct quantity){DIMENSION_BYTES, program->options.touch_limit});

    g_string_append(out, lead);
    if (program->assumed_touches)
        g_string_append_printf(
            out, "touched pages: a thread uses memory %sbefore it releases it, up to %s a call",
            program->options.touch == TOUCH_RELEASED ? "" : "once it is writable and ", limit);
    else
        g_string_append_printf(out, "touched pages: %s",
                               program->fault_count ? "those that faulted, and no others" : "none");
    g_string_append(out, " (--touch)\n");
}

static void append_assumptions(GString *out, const char *lead, const struct program *program)
{
    g_autofree char *clock =
        quantity_text((struct quantity){DIMENSION_FREQUENCY, program->options.clock_hz});
    const char *pinning = program->has_cpus ? "on the CPUs of the log" : "to CPUs in turn";

    append_touches(out, lead, program);
    if (program->options.placement == THREADS_ANY)
        g_string_append_printf(out,
                               "%sthread placement: the scheduler's; workload.pinned=true pins "
                               "threads %s (--place)\n",
                               lead, pinning);
    else
        g_string_append_printf(out, "%sthread placement: pinned %s (--place)\n", lead, pinning);
    if (program->has_times)
        g_string_append_printf(out, "%stime: the gaps between events are work at %s (--clock)\n",
                               lead, clock);
    else
        g_string_append_printf(out,
                               "%stime: the log has none, so each call follows workload.gap "
                               "of work\n",
                               lead);
}

bool import_write(struct import *import, int descriptor, const char *name, GError **error)
{
    struct program *program = &import->program;
    g_autoptr(GString) heading = g_string_new("# A recorded program.\n");

    append_assumptions(heading, "# Assumed ", program);
    g_string_append_printf(heading, "param pinned = %s  # whether threads are pinned\n",
                           program->options.placement == THREADS_ANY ? "false" : "true");
    if (program->wrote_gap)
        g_string_append(heading, "param gap = 10us  # the work before each call\n");
    g_string_append(heading, "pin pinned ? 0 : any\n");
    return spool_copy(&program->spool, heading->str, descriptor, name, error);
}

static void append_tallies(GString *out, const char *lead, GTree *counts)
{
    for (GTreeNode *node = g_tree_node_first(counts); node; node = g_tree_node_next(node))
        g_string_append_printf(out, "%s%s: %" PRId64 "\n", lead, (char *)g_tree_node_key(node),
                               *(int64_t *)g_tree_node_value(node));
}

static void append_warnings(GString *out, const struct import *import)
{
    const struct program *program = &import->program;

    if (import->format == LOG_PERF) {
        if (program->call_count == program->clone_count)
            g_string_append(out, "  warning: the log has faults but no memory calls, so nothing is "
                                 "unmapped or protected; 'mmusim record' asks perf for both\n");
        return;
    }
    if (program->merged_strangers)
        g_string_append(out, "  warning: threads of unknown origin were taken as threads of one "
                             "process; if they are processes, their shootdowns are not real. If "
                             "strace had a filter, add 'process': -e trace=memory,process\n");
    if (program->clone_count > 0 && !program->shows_children)
        g_string_append(out, "  warning: the program's children never appear in the log; was "
                             "strace run with -f?\n");
}

char *import_summary(const struct import *import)
{
    const struct program *program = &import->program;
    GString *out = g_string_new(NULL);

    g_string_append_printf(out,
                           "from %s: processes: %" PRId64 ", threads: %" PRId64 ", calls: %" PRId64
                           ", page faults: %" PRId64 "\n",
                           import->format == LOG_PERF ? "perf" : "strace", program->process_count,
                           program->thread_count, program->call_count, program->fault_count);
    append_tallies(out, "  skipped ", program->skipped);
    append_tallies(out, "  assumed ", program->guessed);
    append_assumptions(out, "  assumed ", program);
    if (program->has_times &&
        (!program->has_durations || (program->fault_count && !program->has_fault_ends)))
        g_string_append_printf(out, "  the log lacks the length of %s, so the gaps include it\n",
                               program->has_durations ? "faults" : "calls (strace -T)");
    append_warnings(out, import);
    return g_string_free(out, false);
}
