/*
 * The syntax of the columns that perf script, ftrace and trace-cmd put in front of an event. Any of
 * them may be left out.
 */
#include <string.h>

#include "import/read/sample.h"

enum {
    FIRST_STAND_IN_TID = 1 << 30, /* far above any real one */
    LONGEST_NAME = 32,            /* of a task, with that of trace-cmd's instance in front */
};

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

/* The latency format joins the CPU and the flags, as in "3d..2.". */
static const char *back_over_latency_cpu(const char *line, const char *end, int *cpu)
{
    enum { FEWEST_FLAGS = 3 };
    const char *start = end;

    while (start > line && (g_ascii_isalnum(start[-1]) || start[-1] == '.'))
        start--;

    const char *flags = start + strspn(start, G_CSET_DIGITS);
    const char *task_end = back_over_blanks(line, start);

    if (flags == start || end - flags < FEWEST_FLAGS || task_end == start || task_end == line ||
        !g_ascii_isdigit(task_end[-1]) || (*flags == '.' && g_ascii_isdigit(flags[1])))
        return end;
    *cpu = (int)read_backwards(start, &flags);
    return task_end;
}

/* Returns where the name ends. A name may end in digits too, as "kworker/0:1" does. */
static const char *back_over_ids(const char *line, const char *end, bool is_perf,
                                 struct sample *sample)
{
    const char *at = end;
    int64_t tid = read_backwards(line, &at), pid = sample->pid;
    /* perf gives -1 for a thread that is gone. */
    bool has_dash = at > line && at[-1] == '-';
    bool is_gone = has_dash && (at - 1 == line || at[-2] == '/' || g_ascii_isspace(at[-2]));

    if (at > line && at[-1] == '/') {
        at--;
        pid = read_backwards(line, &at);
    }
    sample->lacks_tid = tid < 0 || pid < 0 ||
                        (has_dash ? is_perf && !is_gone : at > line && !g_ascii_isspace(at[-1]));
    if (sample->lacks_tid)
        return end;
    sample->tid = is_gone ? 0 : tid;
    sample->pid = pid;
    if (has_dash && !is_gone && sample->format == LOG_PERF)
        sample->format = LOG_TRACE_CMD;
    return at - has_dash;
}

/* A command's name may hold anything, so the fields are found from `end` backwards. */
static bool read_task(const char *line, const char *end, struct sample *sample)
{
    const char *columns_end = back_over_blanks(line, end), *at = back_over_flags(line, columns_end);
    /* Only perf puts the subsystem in front of an event. */
    const char *colon = memchr(sample->event, ':', strcspn(sample->event, " \t("));
    bool has_subsystem = colon && g_ascii_isalpha(colon[1]), has_flags = at != columns_end;

    sample->format = LOG_PERF;
    if (at > line && at[-1] == ']') {
        at--;
        sample->cpu = (int)read_backwards(line, &at);
        /* perf gives -1 if it did not record the CPU. */
        if (at > line && at[-1] == '-') {
            at--;
            sample->cpu = NO_CPU;
        }
        if (at == line || *--at != '[')
            return false;
        at = back_over_tgid(line, back_over_blanks(line, at), &sample->pid);
    } else {
        at = back_over_latency_cpu(line, at, &sample->cpu);
        has_flags = at != columns_end;
    }
    sample_set_name(sample, line, back_over_ids(line, at, has_subsystem, sample));
    if (sample->lacks_tid ? !has_subsystem && strchr(sample->event, '_') && at == line
                          : has_flags && sample->format == LOG_TRACE_CMD)
        sample->format = LOG_FTRACE;
    if (sample->lacks_tid && !strstr(sample->event, "tlb_flush:")) {
        g_autofree char *name = g_strndup(sample->name, sample->name_length);

        sample->tid = FIRST_STAND_IN_TID +
                      (g_str_hash(name) * MAX_LOG_CPUS + sample->cpu + 1) % FIRST_STAND_IN_TID;
    }
    return sample->cpu < MAX_LOG_CPUS;
}

static void set_event(struct sample *sample, const char *event)
{
    sample->event = event;
    sample->details = event + strcspn(event, " \t");
    sample->details += strspn(sample->details, " \t");
    /* Without its name, a flush is known by its fields. */
    if (g_str_has_prefix(event, "pages:") && g_str_has_prefix(sample->details, "reason:"))
        sample->event = "tlb:tlb_flush:";
    /* The function tracer writes "NAME <-CALLER", and the name may be a system call's. */
    if (g_str_has_prefix(sample->details, "<-"))
        sample->event = "function:";
}

static bool ends_in_colon(const char *word)
{
    size_t length = strcspn(word, " \t");

    return length > 0 && word[length - 1] == ':';
}

/* "sys_NAME(ARGUMENTS)" or "sys_NAME -> RESULT". */
static bool is_ftrace_call(const struct sample *sample)
{
    return g_str_has_prefix(sample->event, "sys_") &&
           (sample->event[strcspn(sample->event, " \t(")] == '(' ||
            g_str_has_prefix(sample->details, "-> "));
}

/* Where there is less to go by than a task and a time, the event must be one that is read. */
static bool is_known_event(const struct sample *sample)
{
    static const char *const starts[] = {
        "syscalls:", "raw_syscalls:", "exceptions:",  "tlb:",        "sched:",
        "task:",     "sys_e",         "page_fault_",  "tlb_flush:",  "sched_",
        "task_new",  "page-faults",   "minor-faults", "major-faults"};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (starts[i][0] == sample->event[0] && g_str_has_prefix(sample->event, starts[i]))
            return ends_in_colon(sample->event) || is_ftrace_call(sample);
    return is_ftrace_call(sample) || g_str_has_prefix(sample->event, "PERF_RECORD_");
}

/* What is left of the columns must pass for a name, and not for a sentence or a string. */
static bool has_plain_name(const struct sample *sample)
{
    return sample->name_length <= LONGEST_NAME &&
           strcspn(sample->name, "\"%=") >= sample->name_length;
}

/* Returns the start of the time that ends at `colon`, or NULL. */
static const char *read_time(const char *line, const char *colon, int64_t *time)
{
    /* The latency format has "123us", and then a mark for the size of the delay. */
    bool is_latency = colon - line > 3 && colon[-3] == 'u' && colon[-2] == 's';
    const char *end = is_latency ? colon - 3 : colon, *start = end;

    while (start > line && (g_ascii_isdigit(start[-1]) || start[-1] == '.'))
        start--;
    if (start == end || (start > line && !g_ascii_isspace(start[-1])))
        return NULL;

    const char *at = start;

    *time = read_seconds(&at);
    if (is_latency)
        *time = at == end ? *time / 1000000 : NO_TIME;
    else if (!memchr(start, '.', end - start))
        *time = NO_TIME; /* the ticks of a counter */
    else if (at != end)
        return NULL;
    return start;
}

static bool read_from_time(const char *line, const char *colon, struct sample *sample)
{
    *sample = (struct sample){.cpu = NO_CPU};

    const char *time = g_ascii_isspace(colon[1]) ? read_time(line, colon, &sample->time) : NULL;
    const char *event = colon + 1 + strspn(colon + 1, " \t0123456789");

    if (!time)
        return false;
    /* trace-cmd's --ts-diff */
    if (*event == '(' && strchr(event, ')'))
        event = strchr(event, ')') + 1 + strspn(strchr(event, ')') + 1, " \t");
    sample->period = CLAMP(g_ascii_strtoll(colon + 1, NULL, 10), 1, INT32_MAX);
    set_event(sample, event);
    if (!read_task(line, time, sample))
        return false;
    if (sample->cpu == NO_CPU && (sample->lacks_tid || sample->time == NO_TIME))
        return is_known_event(sample) && has_plain_name(sample);
    return ends_in_colon(sample->event) || is_known_event(sample);
}

/* function_graph has "CPU) [COMMAND-TID |] DURATION |", and then the event as a comment. */
static bool read_graph_task(const char *line, const char *bracket, struct sample *sample)
{
    const char *task = bracket + 1, *bar = task + strcspn(task, "|");
    bool has_task = *bar && strchr(bar + 1, '|');

    sample->cpu = (int)read_backwards(line, &bracket);
    return read_task(task, has_task ? bar : task, sample);
}

static bool read_from_event(const char *line, const char *event, struct sample *sample)
{
    *sample = (struct sample){.cpu = NO_CPU, .time = NO_TIME, .period = 1};
    set_event(sample, event);
    if (!is_known_event(sample))
        return false;

    const char *end = back_over_blanks(line, event), *before_number = end;
    int64_t period = read_backwards(line, &before_number);

    if (end - line > 2 && g_str_has_prefix(end - 2, "/*"))
        return memchr(line, ')', end - line) && read_graph_task(line, strchr(line, ')'), sample);
    /* A number in front of a counter's name is its period. */
    if (period > 0 && event[strcspn(event, "-:(")] == '-') {
        sample->period = period;
        end = before_number;
    }
    return read_task(line, end, sample) && has_plain_name(sample);
}

bool sample_read(const char *line, struct sample *sample)
{
    enum { WIDEST_COLUMNS = 80 };

    for (const char *colon = line; (colon = strchr(colon, ':')); colon++)
        if (read_from_time(line, colon, sample))
            return true;
    for (const char *word = line; *(word += strspn(word, " \t")) && word < line + WIDEST_COLUMNS;
         word += strcspn(word, " \t"))
        if (read_from_event(line, word, sample))
            return true;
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
