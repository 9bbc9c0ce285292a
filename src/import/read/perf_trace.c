/*
 * Reads the output of perf trace: "TIME (DURATION ms): [COMMAND/TID] CALL(NAME: VALUE, ...) =
 * RESULT". It leaves out arguments that are 0, and the prefixes of flags.
 */
#include <string.h>

#include "import/read/sample.h"

#define CONTINUED "... [continued]: "

enum { ONLY_THREAD = 1 };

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

    for (const char *slash = text; (slash = strchr(slash, '/')) && slash - text < LONGEST_NAME;
         slash++) {
        size_t digits = strspn(slash + 1, G_CSET_DIGITS);

        if (digits > 0 && digits < 10 && slash[1 + digits] == ' ') {
            sample->tid = g_ascii_strtoll(slash + 1, NULL, 10);
            sample_set_name(sample, text, slash);
            return slash + 1 + digits + strspn(slash + 1 + digits, " ");
        }
    }
    return text;
}

static bool read_prefix(const char *at, struct sample *sample, int64_t *duration)
{
    *sample =
        (struct sample){LOG_PERF_TRACE, .tid = ONLY_THREAD, .period = 1, .cpu = NO_CPU, .name = ""};
    sample->time = read_milliseconds(&at);
    *duration = NO_TIME;
    if (sample->time == NO_TIME && *at++ != '?')
        return false;
    if (g_str_has_prefix(at, " (")) {
        at += 2;
        *duration = read_milliseconds(&at);
        if (!g_str_has_prefix(at, *duration == NO_TIME ? "): " : " ms): "))
            return false;
        at = strchr(at, ':') + 2;
        sample->event = read_thread(at, sample);
    } else {
        /* With only events, it has no durations. */
        sample->event = *at == ' ' ? read_thread(at + 1, sample) : at;
        if (!g_str_has_prefix(sample->event, "tlb:tlb_flush("))
            return false;
    }
    sample->details = sample->event + strcspn(sample->event, "(");
    return true;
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

static void continue_call(struct program *program, const struct sample *sample, int64_t duration)
{
    const char *name = sample->event + strlen(CONTINUED);
    const struct call_info *info = call_find(name, strcspn(name, "("));
    struct recorded_thread *thread = program_find_thread(program, sample->tid);

    if (thread && thread->in_call && thread->call.info == info)
        finish_call(sample_thread(program, sample), sample->details, duration);
    else if (call_changes_memory(info->kind) && info->kind != CALL_CLONE)
        program_skip(program, PARTIAL_CALLS);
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

bool perf_trace_read_line(struct program *program, const char *line)
{
    struct sample sample;
    int64_t duration;

    if (!read_prefix(line, &sample, &duration))
        return false;
    program->format = LOG_PERF_TRACE;
    if (g_str_has_prefix(sample.event, CONTINUED))
        continue_call(program, &sample, duration);
    else if (g_str_has_prefix(sample.event, "minfault") ||
             g_str_has_prefix(sample.event, "majfault"))
        read_fault(program, &sample);
    else if (g_str_has_prefix(sample.event, "tlb:tlb_flush("))
        sample_flush(program, &sample);
    else if (memchr(sample.event, ':', sample.details - sample.event) || !*sample.details)
        sample_skip(program, &sample);
    else
        read_call(program, &sample, duration);
    return true;
}
