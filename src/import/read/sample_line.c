/* The syntax of the columns that perf script, ftrace and trace-cmd put in front of an event. */
#include <string.h>

#include "import/read/sample.h"

/* Reads the digits that end at `*end`, and moves it to before them. -1 if there are none. */
static int64_t read_backwards(const char *line, const char **end)
{
    const char *start = *end;

    while (start > line && g_ascii_isdigit(start[-1]))
        start--;
    if (start == *end || *end - start > 9)
        return -1;
    *end = start;
    return g_ascii_strtoll(start, NULL, 10);
}

static const char *back_over_blanks(const char *line, const char *at)
{
    while (at > line && g_ascii_isspace(at[-1]))
        at--;
    return at;
}

void sample_set_name(struct sample *sample, const char *line, const char *end)
{
    sample->name = line + MIN((ptrdiff_t)strspn(line, " \t"), end - line);
    sample->name_length = back_over_blanks(sample->name, end) - sample->name;
}

/* ftrace has a word such as "d..2." after the CPU. */
static const char *back_over_flags(const char *line, const char *end)
{
    const char *start = end;

    while (start > line && (g_ascii_isalnum(start[-1]) || start[-1] == '.'))
        start--;
    start = back_over_blanks(line, start);
    return start > line && start[-1] == ']' && !g_ascii_isdigit(start[strspn(start, " \t")]) ? start
                                                                                             : end;
}

/* With record-tgid, ftrace has "( 100)" or "(-------)" before the CPU. */
static const char *back_over_tgid(const char *line, const char *end, int64_t *pid)
{
    const char *bracket = end > line && end[-1] == ')' ? memrchr(line, '(', end - line) : NULL;

    if (!bracket)
        return end;
    *pid = CLAMP(g_ascii_strtoll(bracket + 1, NULL, 10), 0, INT32_MAX);
    return back_over_blanks(line, bracket);
}

/* A command's name may hold anything, so the fields are found from the time backwards. */
static bool read_task(const char *line, const char *time, struct sample *sample)
{
    const char *before_time = back_over_blanks(line, time),
               *at = back_over_flags(line, before_time);
    bool has_flags = at != before_time;

    sample->format = LOG_PERF;
    sample->cpu = NO_CPU;
    sample->pid = 0;
    if (at > line && at[-1] == ']') {
        at--;
        sample->cpu = (int)read_backwards(line, &at);
        if (at == line || *--at != '[')
            return false;
        at = back_over_tgid(line, back_over_blanks(line, at), &sample->pid);
    }
    sample->tid = read_backwards(line, &at);
    if (at > line && at[-1] == '/') {
        at--;
        sample->pid = read_backwards(line, &at);
    }
    if (at > line && at[-1] == '-') {
        /* perf gives -1 for a thread that is gone. */
        if (--at > line && at[-1] != '/' && !g_ascii_isspace(at[-1]))
            sample->format = has_flags ? LOG_FTRACE : LOG_TRACE_CMD;
        else
            sample->tid = 0;
    }
    sample_set_name(sample, line, at);
    return sample->tid >= 0;
}

bool sample_read(const char *line, struct sample *sample)
{
    for (const char *colon = line; (colon = strchr(colon, ':')); colon++) {
        const char *time = colon;

        while (time > line && (g_ascii_isdigit(time[-1]) || time[-1] == '.'))
            time--;

        const char *at = time;

        sample->time = read_seconds(&at);
        if (at != colon || !memchr(time, '.', colon - time) || !g_ascii_isspace(colon[1]) ||
            !read_task(line, time, sample))
            continue;
        sample->period = CLAMP(g_ascii_strtoll(colon + 1, NULL, 10), 1, INT32_MAX);
        sample->event = colon + 1 + strspn(colon + 1, " \t0123456789");
        sample->details = sample->event + strcspn(sample->event, " \t");
        sample->details += strspn(sample->details, " \t");
        return g_str_has_prefix(sample->event, "PERF_RECORD_") ||
               (sample->format != LOG_PERF && g_str_has_prefix(sample->event, "sys_")) ||
               (sample->details > sample->event &&
                back_over_blanks(line, sample->details)[-1] == ':');
    }
    return false;
}

bool read_field(const char *details, const char *key, int base, uint64_t *value)
{
    const char *at = strstr(details, key);
    char *end;

    if (!at)
        return false;
    at += strlen(key);
    *value = g_ascii_strtoull(at, &end, base);
    return end > at && (!*end || g_ascii_isspace(*end));
}
