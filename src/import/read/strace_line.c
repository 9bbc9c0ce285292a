#include "import/read/strace_line.h"

#include <string.h>

/* In seconds since 1970, and far above any pid. */
enum { LEAST_DATE = 1000000000 };

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

size_t strace_name_length(const char *at)
{
    size_t length = 0;

    while (g_ascii_islower(at[length]) || g_ascii_isdigit(at[length]) || at[length] == '_')
        length++;
    return g_ascii_isdigit(*at) ? 0 : length;
}

const char *strace_read_pid(const char *at, int64_t *pid)
{
    char *end;

    if (!g_ascii_isdigit(*at))
        return NULL;
    *pid = g_ascii_strtoll(at, &end, 10);
    if (*end == '<' && strchr(end, '>'))
        end = strchr(end, '>') + 1;
    return *pid <= INT32_MAX ? end : NULL;
}

static const char *read_time(const char *start, struct prefix *prefix)
{
    const char *at = start;
    int64_t time = read_seconds(&at);
    int colons = 0;

    for (; time != NO_TIME && time < DAY_NS && *at == ':' && colons < 2; colons++) {
        at++;

        int64_t part = read_seconds(&at);

        time = part == NO_TIME ? NO_TIME : time * 60 + part;
    }

    bool has_fraction = memchr(start, '.', at - start);

    /* With no pid before it, a small number is more likely the program's output. */
    if (time == NO_TIME || colons == 1 ||
        (!colons && !has_fraction && prefix->pid == NO_PID && time < LEAST_DATE * SECOND_NS))
        return start;
    prefix->time_is_coarse = !has_fraction;
    prefix->time = time;
    /* -r gives the time since the line before, which is never as long as -ttt's since 1970. */
    prefix->time_kind = colons ? TIME_OF_DAY : time < DAY_NS / 100 ? TIME_RELATIVE : TIME_ABSOLUTE;
    return skip_blanks(at);
}

/* grep puts "FILE:" or "LINE:" in front of a pid. */
static const char *skip_origin(const char *line)
{
    const char *at = line + strcspn(line, ": \t(");
    size_t digits = *at == ':' ? strspn(at + 1, G_CSET_DIGITS) : 0;

    return digits > 0 && at[1 + digits] == ' ' ? at + 1 : line;
}

static const char *read_prefix(const struct strace_reader *reader, const char *at,
                               struct prefix *prefix)
{
    const char *start = at, *end = NULL;

    *prefix = (struct prefix){.time = NO_TIME};
    at = skip_blanks(at);
    if (g_str_has_prefix(at, "[pid") &&
        (end = strace_read_pid(skip_blanks(at + 4), &prefix->pid)) && *end == ']') {
        at = end + 1;
    } else if ((reader->bare_pid_lines || reader->other_lines < LINES_THAT_SETTLE_A_STYLE) &&
               (end = strace_read_pid(at, &prefix->pid)) && (*end == ' ' || *end == '\t') &&
               prefix->pid < LEAST_DATE) {
        prefix->pid_is_bare = true;
        at = end;
    } else {
        prefix->pid = NO_PID;
    }
    if (prefix->pid != NO_PID && end[-1] == '>')
        prefix->name = (const char *)memrchr(start, '<', end - start) + 1;
    at = read_time(skip_blanks(at), prefix);
    /* -r beside -t, then -n and -i. */
    while ((*at == '[' || g_str_has_prefix(at, "(+")) && (end = strpbrk(at, "])")))
        at = skip_blanks(end + 1);
    return at;
}

static bool starts_event(const char *at)
{
    return g_str_has_prefix(at, "<... ") || g_str_has_prefix(at, "+++ ") ||
           g_str_has_prefix(at, "--- SIG") ||
           (strace_name_length(at) && at[strace_name_length(at)] == '(');
}

/* Where the event starts if the program's output comes first and no pid follows it. */
static const char *find_after_output(const struct strace_reader *reader, const char *line,
                                     struct prefix *prefix)
{
    const char *event = strstr(line, "<... ");

    event = event ? event : call_search(line);
    if (!event)
        return NULL;
    *prefix = (struct prefix){.time = NO_TIME};
    for (const char *at = event - MIN(event - line, 48); at < event; at++) {
        struct prefix candidate;

        if (g_ascii_isdigit(*at) && read_prefix(reader, at, &candidate) == event &&
            (!candidate.pid_is_bare || program_find_thread(reader->program, candidate.pid)) &&
            (candidate.time == NO_TIME || candidate.time_kind == TIME_OF_DAY
                 ? candidate.time < DAY_NS
                 : ABS(candidate.time - reader->last_time) < DAY_NS)) {
            *prefix = candidate;
            break;
        }
    }
    return event;
}

const char *strace_find_event(const struct strace_reader *reader, const char *line,
                              struct prefix *prefix)
{
    const char *event = read_prefix(reader, skip_origin(line), prefix);
    bool is_clean = starts_event(event);
    size_t length = strace_name_length(event);

    if (is_clean && (!length || prefix->pid || prefix->time != NO_TIME ||
                     call_find(event, length)->kind != CALL_OTHER))
        return event;
    /* A known name at the end of a longer one is the call, with output in front of it. */
    if (is_clean && call_search(event) && call_search(event) < event + length)
        return call_search(event);
    for (const char *at = line; (at = strstr(at, "[pid ")); at++)
        if (!(is_clean && memchr(line, '"', at - line)) &&
            starts_event(read_prefix(reader, at, prefix)))
            return read_prefix(reader, at, prefix);
    if (!is_clean)
        return find_after_output(reader, line, prefix);
    read_prefix(reader, skip_origin(line), prefix);
    return reader->open_tid < 0 && (call_find_result(line) || strstr(line, UNFINISHED)) ? event
                                                                                        : NULL;
}

/* With -N, an argument has its name in front. */
static const char *skip_argument_name(const char *at)
{
    size_t length = strace_name_length(at = skip_blanks(at));

    return length && at[length] == '=' ? at + length + 1 : at;
}

static const char *find_closing_quote(const char *at)
{
    while (*++at && *at != '"')
        at += *at == '\\' && at[1];
    return at;
}

/* A string, a vector and with -y the path of a descriptor may hold commas. */
static const char *next_argument(const char *at)
{
    const char *after_digits = at + strspn(at, G_CSET_DIGITS);

    if (*at == '"')
        at = find_closing_quote(at);
    else if (*at == '[')
        at = strchr(at, ']');
    else if (after_digits[0] == '<' && after_digits[1] != '<')
        at = strchr(at, '>');
    at = at ? strchr(at, ',') : NULL;
    return at ? skip_argument_name(at + 1) : NULL;
}

static void read_open(const char *text, struct call *call)
{
    const char *quote = strchr(text, '"'), *end = quote ? find_closing_quote(quote) : text;
    g_autofree char *path = quote ? g_strndup(quote + 1, MAX(end - quote - 1, 0)) : g_strdup("");
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_MD5, path, -1);
    bool is_of_proc = g_str_has_prefix(path, "/proc/");

    if (is_of_proc && g_str_has_suffix(path, "/clear_refs"))
        call->argument[0] = OPENS_CLEAR_REFS;
    else if (is_of_proc && strstr(path, "self/") && g_str_has_suffix(path, "maps"))
        call->argument[0] = OPENS_MAPS;
    else if (g_str_has_prefix(path, "/dev/shm/"))
        call->argument[0] = OPENS_SHM;
    hash[16] = '\0';
    call->argument[1] = quote ? g_ascii_strtoull(hash, NULL, 16) : 0;
    call->argument[2] = strstr(end, "O_TRUNC") != NULL;
}

struct call strace_read_call(const struct call_info *info, const char *text)
{
    struct call call = {info, {info->clone_flags}, true};
    int count = call_argument_count(info);

    if (info->kind == CALL_CLONE && count > 0) {
        text = strstr(text, "flags=");
        call.complete = text && call_read_flags(text + strlen("flags="), "", &call.argument[0]);
        return call;
    }
    if (info->kind == CALL_OPEN)
        read_open(text, &call);
    text = skip_argument_name(text);
    for (int i = 0; i < count && call.complete; i++) {
        call.complete =
            text && (call_read_flags(text, "", &call.argument[i]) || *text == '"' || *text == '[');
        /* A vector is no NULL. */
        call.argument[i] |= call.complete && *text == '[';
        text = call.complete ? next_argument(text) : NULL;
    }
    return call;
}

GArray *strace_read_ranges(const char *text)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct range));
    uint64_t start, length;

    while ((text = strstr(text, "{iov_base=")) &&
           call_read_flags(text + strlen("{iov_base="), "", &start) &&
           (text = strstr(text, "iov_len=")) &&
           call_read_flags(text + strlen("iov_len="), "", &length)) {
        g_array_append_vals(ranges, &(struct range){start, start + length}, 1);
        if (g_str_has_prefix(text + strcspn(text, "}"), "}]"))
            return g_steal_pointer(&ranges);
    }
    return NULL;
}

GArray *strace_read_pages(const char *text)
{
    g_autoptr(GArray) pages = g_array_new(false, false, sizeof(struct range));
    uint64_t address;

    for (text = strchr(text, '['); text && call_read_flags(skip_blanks(text + 1), "", &address);) {
        g_array_append_vals(pages, &(struct range){address, address + 1}, 1);
        text = strpbrk(text + 1, ",]");
        if (text && *text == ']')
            return g_steal_pointer(&pages);
    }
    return NULL;
}

char *strace_read_name(const char *call)
{
    const char *quote =
        g_str_has_prefix(call, "prctl(") && strstr(call, "PR_SET_NAME") ? strchr(call, '"') : NULL;
    g_autofree char *escaped =
        quote ? g_strndup(quote + 1, find_closing_quote(quote) - quote - 1) : NULL;

    return escaped && *escaped && !g_str_has_suffix(escaped, "\\") ? g_strcompress(escaped) : NULL;
}
