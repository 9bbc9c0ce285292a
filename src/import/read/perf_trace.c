/*
 * A line is "TIME (DURATION ms): COMMAND/TID CALL(NAME: VALUE, ...) = RESULT", where each column
 * before the call is optional. perf leaves out arguments that are 0, and the prefixes of flags.
 */
#include "import/read/perf_trace.h"

#include <string.h>

#include "import/read/resumed.h"
#include "import/read/sample.h"

#define CONTINUED "... [continued]: "

enum { ONLY_THREAD = 1, MAX_UNTIMED_LINES = 1 << 12 };

static int64_t read_milliseconds(const char **at)
{
    *at += strspn(*at, " \t");

    int64_t scaled = read_seconds(at);

    return scaled == NO_TIME ? NO_TIME : scaled / 1000;
}

/* A command may hold a slash or digits, but the first "/DIGITS " before any bracket ends it. */
static const char *read_thread(const char *text, struct sample *sample)
{
    enum { LONGEST_NAME = 16 };
    size_t bare = strspn(text, G_CSET_DIGITS);

    for (const char *slash = text; (slash = strchr(slash, '/')) && slash - text < LONGEST_NAME;
         slash++) {
        size_t digits = strspn(slash + 1, G_CSET_DIGITS);

        if (digits > 0 && digits < 10 && slash[1 + digits] == ' ') {
            sample->tid = g_ascii_strtoll(slash + 1, NULL, 10);
            sample_set_name(sample, text, slash);
            return slash + 1 + digits + strspn(slash + 1 + digits, " ");
        }
    }
    if (bare == 0 || bare >= 10 || text[bare] != ' ')
        return text;
    sample->tid = g_ascii_strtoll(text, NULL, 10);
    return text + bare + strspn(text + bare, " ");
}

/* "NAME(ARGUMENT: ", where the name may be a tracepoint's. Neither strace nor ftrace writes that.
 */
static bool has_named_argument(const char *event)
{
    const char *bracket = event + strspn(event, G_CSET_a_2_z G_CSET_DIGITS "_:");

    return *bracket == '(' && !g_str_has_prefix(event, "sys_") &&
           g_str_has_prefix(bracket + 1 + strspn(bracket + 1, G_CSET_a_2_z G_CSET_DIGITS "_"),
                            ": ");
}

static bool read_prefix(const char *line, bool is_expected, struct sample *sample,
                        int64_t *duration)
{
    const char *at = line;

    *sample =
        (struct sample){LOG_PERF_TRACE, .tid = ONLY_THREAD, .period = 1, .cpu = NO_CPU, .name = ""};
    sample->time = read_milliseconds(&at);
    if (sample->time != NO_TIME && !memchr(line, '.', at - line)) {
        sample->time = NO_TIME;
        at = line;
    }
    at += *at == '?';
    at += strspn(at, " \t");
    *duration = NO_TIME;

    bool has_duration = *at == '(';

    if (has_duration) {
        at++;
        *duration = read_milliseconds(&at);
        if (!g_str_has_prefix(at, *duration == NO_TIME ? "): " : " ms): "))
            return false;
        at = strchr(at, ':') + 1;
    }
    sample->event = read_thread(at + strspn(at, " \t"), sample);
    sample->details = sample->event + strcspn(sample->event, "(");
    return has_duration || has_named_argument(sample->event) ||
           g_str_has_prefix(sample->event, CONTINUED) ||
           g_str_has_prefix(sample->event, "tlb:tlb_flush(") ||
           (is_expected && sample->time != NO_TIME && call_find_result(sample->details));
}

static uint64_t read_argument(const char *details, const char *description)
{
    size_t length = strcspn(description, ":");
    const char *prefix = description + length + (description[length] == ':');
    uint64_t value = 0;

    for (const char *at = details; (at = strstr(at, ": ")); at++) {
        if (at - details > (ptrdiff_t)length && !strncmp(at - length, description, length) &&
            !g_ascii_isalnum((at - length)[-1])) {
            call_read_flags(at + 2, prefix, &value);
            break;
        }
    }
    return value;
}

static void finish_call(struct recorded_thread *thread, const char *details, int64_t duration)
{
    const char *result = call_find_result(details);
    uint64_t value;

    if (!result)
        return;

    enum outcome outcome = call_read_result(result, &value);

    thread_leave_call(thread,
                      duration == NO_TIME || thread->call_time == NO_TIME
                          ? NO_TIME
                          : thread->call_time + duration,
                      outcome, value);
}

static void read_call(struct program *program, const struct sample *sample, int64_t duration)
{
    const struct call_info *info = call_find(sample->event, sample->details - sample->event);
    struct call call = {info,
                        {info->clone_flags},
                        !g_str_equal(info->name, "clone3") && strchr(sample->details, ')')};
    struct recorded_thread *thread = sample_thread_between_calls(program, sample);

    for (int i = 0; i < call_argument_count(info); i++)
        call.argument[i] = read_argument(sample->details, info->arguments[i]);
    thread_enter_call(thread, sample->time, &call);
    finish_call(thread, sample->details, duration);
}

/* The time of such a line is the call's start. */
static void continue_call(struct program *program, const struct sample *sample, int64_t duration)
{
    const char *name = sample->event + strlen(CONTINUED), *result = call_find_result(name);
    const struct call_info *info = call_find(name, strcspn(name, "("));
    struct recorded_thread *thread = program_find_thread(program, sample->tid);
    struct sample end = *sample;
    uint64_t value;

    if (thread && thread->in_call && thread->call.info == info) {
        finish_call(sample_thread(program, sample), sample->details, duration);
        return;
    }
    /* A child returns from its parent's clone, perhaps before the log has that. */
    if (info->kind == CALL_CLONE || !result)
        return;
    if (sample->time != NO_TIME)
        end.time = MAX(sample->time + MAX(duration, 0), program->now);
    thread = sample_thread(program, &end);

    enum outcome outcome = call_read_result(result, &value);

    if (thread_enter_unseen_call(thread, info, duration > 0 ? sample->time : NO_TIME))
        thread_leave_call(thread, end.time, outcome, value);
    else if (call_changes_memory(info->kind))
        program_skip(program, PARTIAL_CALLS);
}

static void read_untimed(struct perf_trace_reader *reader, int64_t time)
{
    for (char *line; (line = g_queue_pop_head(&reader->untimed)); g_free(line)) {
        struct sample sample;
        int64_t duration;

        read_prefix(line, true, &sample, &duration);
        sample.time = time;
        continue_call(reader->program, &sample, NO_TIME);
    }
}

void perf_trace_reader_finish(struct perf_trace_reader *reader)
{
    read_untimed(reader, reader->program->now);
}

/* For a file, it gives the offset in that and no address. */
static void read_fault(struct program *program, const struct sample *sample)
{
    const char *target = strstr(sample->event, "=> ");
    uint64_t address;

    if (target && (read_field(target, "=> 0x", 16, &address) ||
                   read_field(target, "=> //anon@", 16, &address)))
        thread_fault(sample_thread(program, sample), sample->time,
                     (struct fault){address, FAULT_EITHER, .period = 1});
    else
        program_skip(program, "faults with no address");
}

bool perf_trace_reader_take(struct perf_trace_reader *reader, const char *line)
{
    struct program *program = reader->program;
    struct sample sample;
    int64_t duration;

    if (!read_prefix(line, program->format == LOG_PERF_TRACE, &sample, &duration))
        return false;
    program->format = LOG_PERF_TRACE;
    if (sample.time == NO_TIME && g_str_has_prefix(sample.event, CONTINUED) &&
        reader->untimed.length < MAX_UNTIMED_LINES) {
        g_queue_push_tail(&reader->untimed, g_strdup(line));
        return true;
    }
    read_untimed(reader, MAX(sample.time, program->now));
    if (g_str_has_prefix(sample.event, CONTINUED))
        continue_call(program, &sample, duration);
    else if (g_str_has_prefix(sample.event, "minfault") ||
             g_str_has_prefix(sample.event, "majfault"))
        read_fault(program, &sample);
    else if (g_str_has_prefix(sample.event, "tlb:tlb_flush"))
        sample_flush(program, &sample);
    else if (memchr(sample.event, ':', sample.details - sample.event) || !*sample.details)
        sample_skip(program, &sample);
    else
        read_call(program, &sample, duration);
    return true;
}
