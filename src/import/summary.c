#include "import/summary.h"

#include <inttypes.h>

#include "util/error.h"
#include "util/units.h"

#define STRACE_FILTER "-e trace=memory,process,desc,network,signal,futex,clock_nanosleep"

static const struct {
    const char *name, *remedy;
} formats[] = {
    [LOG_UNKNOWN] = {"strace", NULL},
    [LOG_STRACE] = {"strace", NULL},
    [LOG_PERF] = {"perf", "use 'perf record -d' and 'perf script -F +addr', or 'mmusim record', "
                          "which asks perf for the right events"},
    [LOG_PERF_TRACE] = {"perf trace", "run it without -e, or use 'mmusim record'"},
    [LOG_FTRACE] = {"ftrace", "enable those under events/syscalls, or use 'mmusim record'"},
    [LOG_TRACE_CMD] = {"trace-cmd", "record with '-e syscalls', or use 'mmusim record'"},
};

static bool has_memory_calls(const struct program *program)
{
    return program->call_count > program->clone_count;
}

static bool has_only_flushes(const struct program *program)
{
    return program->flushes.total > 0 && !has_memory_calls(program) && program->fault_count == 0 &&
           !program->was_attached;
}

/* What a log of tracepoints lacks, if it has calls in a form that is of no use. */
static const char *missing_events(const struct program *program)
{
    if (program->was_attached)
        return NULL;
    if (program->call_starts > 0 && program->call_ends == 0)
        return "the starts of calls but not their results; record the syscalls:sys_exit_* events "
               "too";
    if (program->call_ends > 0 && program->call_starts == 0)
        return "the results of calls but not their arguments; record the syscalls:sys_enter_* "
               "events too";
    if (program->shows_raw_calls && program->call_starts == 0)
        return "raw_syscalls events, which only number the calls; record syscalls:sys_enter_* and "
               "syscalls:sys_exit_*";
    return NULL;
}

bool has_events(const struct program *program)
{
    return program->call_count + program->fault_count + program->flushes.total > 0 ||
           program->was_attached;
}

bool check_content(const struct program *program, const char *name, GError **error)
{
    const char *format = formats[program->format].name, *missing = missing_events(program);

    if (has_events(program))
        return true;
    if (missing)
        return fail_input(error, "%s: this output of %s has %s", name, format, missing);
    if (formats[program->format].remedy)
        return fail_input(error,
                          "%s: this output of %s has no memory calls (syscalls:sys_enter_mmap and "
                          "the like), no faults with an address and no tlb_flush; %s",
                          name, format, formats[program->format].remedy);
    if (program->thread_count > 0 && (program->has_times || program->shows_other_calls))
        return fail_input(error,
                          "%s: this log of strace has no memory calls that succeeded, such as mmap "
                          "or madvise; make one with 'strace -f -tt -T -o LOG COMMAND'",
                          name);
    return fail_input(error,
                      "%s: not a log of strace, perf script, perf trace, ftrace or trace-cmd, or "
                      "one with no memory calls; make one with 'strace -f -tt -T -o LOG COMMAND' "
                      "(a log in UTF-16 needs a byte-order mark)",
                      name);
}

char *import_flush_summary(const struct import *import)
{
    return has_only_flushes(&import->program) ? flushes_summary(&import->program.flushes) : NULL;
}

static void append_touches(GString *out, const char *lead, const struct program *program)
{
    g_autofree char *limit =
        quantity_text((struct quantity){DIMENSION_BYTES, program->options.touch_limit});

    g_string_append(out, lead);
    if (program->assumed_touches &&
        !(program->shows_faults && program->options.touch == TOUCH_AUTO))
        g_string_append_printf(
            out, "touched pages: a thread uses memory %sbefore it releases it, up to %s a call",
            program->options.touch == TOUCH_RELEASED ? "" : "once it is writable and ", limit);
    else
        g_string_append_printf(out, "touched pages: %s",
                               !program->shows_faults ? "none"
                               : program->has_sampled_faults
                                   ? "for each sampled fault, as many as it stands for"
                                   : "those that faulted, and no others");
    g_string_append(out, " (--touch)\n");
}

void append_assumptions(GString *out, const char *lead, const struct program *program)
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

static void append_tallies(GString *out, const char *lead, GTree *counts)
{
    for (GTreeNode *node = g_tree_node_first(counts); node; node = g_tree_node_next(node))
        g_string_append_printf(out, "%s%s: %" PRId64 "\n", lead, (char *)g_tree_node_key(node),
                               *(int64_t *)g_tree_node_value(node));
}

G_GNUC_PRINTF(2, 3) static void warn(GString *out, const char *format, ...)
{
    va_list arguments;

    g_string_append(out, "  warning: ");
    va_start(arguments, format);
    g_string_append_vprintf(out, format, arguments);
    va_end(arguments);
    g_string_append_c(out, '\n');
}

static void warn_of_threads(GString *out, const struct program *program)
{
    bool is_strace = program->format == LOG_STRACE;

    if (program->merged_strangers)
        warn(out,
             "threads of unknown origin were taken as threads of one process; if they are "
             "processes, their shootdowns are not real. %s",
             is_strace ? "If strace needs a filter, use " STRACE_FILTER
                       : "Trace one process, or print pids (perf script -F +pid; record-tgid)");
    if (is_strace && program->clone_count > 0 && !program->shows_children)
        warn(out, "the program's children never appear in the log, so its threads are left out and "
                  "take no shootdowns (--silent); was strace run with -f?");
    if (program->options.silence != SILENCE_AUTO)
        return;
    if (program->awaited_threads > 0)
        warn(out,
             "%" PRId64 " of the threads that strace attached to never appear, and are taken to "
             "run; if a filter hid their blocking calls, give '--silent sleep'",
             program->awaited_threads);
    else if (program->assumed_sleep ||
             (program->has_times && program->thread_count > program->process_count &&
              !program_shows_blocking(program) && !program->shows_waits &&
              !program->merged_strangers))
        warn(out,
             "the log does not show when threads block, so those that it never shows working are "
             "taken to sleep (--silent), and the others to work between their calls. %s",
             is_strace ? "If strace needs a filter, use " STRACE_FILTER
                       : "Record context switches too");
}

char *list_unreplayed(const struct program *program)
{
    GString *names = NULL;

    for (GTreeNode *node = g_tree_node_first(program->unreplayed); node;
         node = g_tree_node_next(node)) {
        names = names ? g_string_append(names, ", ") : g_string_new(NULL);
        g_string_append_printf(names, "%s (%" PRId64 ")", (char *)g_tree_node_key(node),
                               *(int64_t *)g_tree_node_value(node));
    }
    return names ? g_string_free(names, false) : NULL;
}

static void warn_of_calls(GString *out, const struct program *program)
{
    if (program->lost_events)
        warn(out, "the recorder lost events, so the trace lacks some; record for a shorter time");
    if (program->was_overwritten)
        warn(out, "the recorder's ring buffer was overwritten, so the log lacks its oldest events; "
                  "enlarge the buffer (buffer_size_kb), or use 'mmusim record'");
    if (program->has_sampled_calls)
        warn(out, "the log has only samples of its calls, so the trace lacks the others; record "
                  "every one (perf record -c 1)");
    if (program->was_attached && program->call_count + program->fault_count == 0)
        warn(out,
             "the recording is empty: it has no memory call and no page fault. The process may "
             "have been idle, or may keep the memory that it has; record it under load or for "
             "longer. If the work is done by a process that is not its descendant, attach to "
             "that one");

    g_autofree char *unreplayed = list_unreplayed(program);

    if (unreplayed)
        warn(out, "these can cause shootdowns, and are not replayed: %s", unreplayed);
    if (program->has_32_bit_program)
        warn(out, "a program has faults but no memory calls: " ADVICE_FOR_32_BITS);
    else if (missing_events(program))
        warn(out, "the log has %s", missing_events(program));
    else if (program->format != LOG_STRACE && !has_memory_calls(program) && !program->was_attached)
        warn(out, "the log has faults but no memory calls, so nothing is unmapped or protected; "
                  "'mmusim record' asks perf for both");
}

char *import_summary(const struct import *import)
{
    const struct program *program = &import->program;
    GString *out = g_string_new(NULL);

    g_string_append_printf(out, "from %s: ", formats[program->format].name);
    if (has_only_flushes(program)) {
        g_string_append_printf(out,
                               "tlb_flush events: %" PRId64 ", and no memory calls or faults, so "
                               "there is no trace; 'mmusim record -p PID' makes one of a sender\n",
                               program->flushes.total);
        append_tallies(out, "  skipped ", program->skipped);
        if (program->was_overwritten)
            warn(out, "the ring buffer was overwritten, so some CPUs' counts cover less time");
        if (missing_events(program))
            warn(out, "the log has %s", missing_events(program));
        return g_string_free(out, false);
    }
    g_string_append_printf(out,
                           "processes: %" PRId64 ", threads: %" PRId64 ", calls: %" PRId64
                           ", page faults: %" PRId64 "\n",
                           program->process_count,
                           program->thread_count + program->awaited_threads -
                               program->stand_in_count,
                           program->call_count, program->fault_count);
    append_tallies(out, "  skipped ", program->skipped);
    append_tallies(out, "  assumed ", program->guessed);
    append_assumptions(out, "  assumed ", program);
    if (program->has_times && program->call_count + program->fault_count > 0 &&
        ((program->call_count && !program->has_durations) ||
         (program->fault_count && !program->has_fault_ends)))
        g_string_append_printf(
            out, "  the log lacks the length of %s, so the gaps include it\n",
            program->has_durations || !program->call_count ? "faults" : "calls (strace -T)");
    warn_of_threads(out, program);
    warn_of_calls(out, program);
    return g_string_free(out, false);
}
