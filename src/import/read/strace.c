/*
 * Reads strace's log. On a terminal it shares its lines with strace's own notices and with the
 * program's output, so a call may start in the middle of one line and end some lines later.
 */
#include <string.h>

#include "import/read/resumed.h"
#include "import/read/strace_line.h"

struct strace_reader *strace_reader_new(struct program *program)
{
    struct strace_reader *reader = g_new(struct strace_reader, 1);

    *reader = (struct strace_reader){program, g_string_new(NULL), g_hash_table_new(NULL, NULL), -1,
                                     .parents = g_ptr_array_new()};
    return reader;
}

void strace_reader_free(struct strace_reader *reader)
{
    g_string_free(reader->held, true);
    g_hash_table_unref(reader->announced);
    g_ptr_array_unref(reader->parents);
    g_queue_clear_full(&reader->backlog, g_free);
    g_free(reader);
}

static int64_t settle_time(struct strace_reader *reader, const struct prefix *prefix)
{
    int64_t time = prefix->time;

    if (time == NO_TIME || prefix->time_is_coarse)
        return reader->program->has_times ? reader->last_time : NO_TIME;
    if (prefix->time_kind == TIME_RELATIVE)
        time += reader->last_time;
    if (prefix->time_kind == TIME_OF_DAY) {
        time %= DAY_NS;
        reader->days +=
            reader->days < 365 && time + reader->days * DAY_NS < reader->last_time - DAY_NS / 2;
        time += reader->days * DAY_NS;
    }
    return reader->last_time = MIN(time, UINT32_MAX * SECOND_NS);
}

static void list_parents(const struct program *program, GPtrArray *parents)
{
    for (const GList *link = program->cloners.head; link; link = link->next) {
        struct recorded_thread *thread = link->data;

        if (thread_awaits_child(thread) && thread->call.complete)
            g_ptr_array_add(parents, thread);
    }
}

/* Of an event "<... NAME resumed>". */
static const struct call_info *resumed_call(const char *event)
{
    const char *name = event + strlen("<... ");

    return call_find(name, strace_name_length(name));
}

static bool resumes_call_of(const struct recorded_thread *thread, const char *event)
{
    return thread->in_call && resumed_call(event) == thread->call.info;
}

/* On a terminal, a line has no pid while strace follows only one thread. */
static struct recorded_thread *find_thread(struct strace_reader *reader, int64_t pid,
                                           const char *event)
{
    struct program *program = reader->program;
    struct recorded_thread *thread = program_find_thread(program, pid);
    struct recorded_thread *unnamed = program_find_thread(program, NO_PID);

    if (thread)
        return thread;
    if (pid == NO_PID && oldest_process(program))
        return oldest_thread(oldest_process(program));
    if (!unnamed || g_hash_table_contains(reader->announced, GSIZE_TO_POINTER(pid)) ||
        (*event == '<' ? !resumes_call_of(unnamed, event)
                       : strace_name_length(event) && unnamed->in_call))
        return NULL;
    thread_set_tid(unnamed, pid);
    return unnamed;
}

static struct recorded_thread *meet_thread(struct strace_reader *reader, int64_t pid, int64_t time,
                                           const char *call)
{
    struct program *program = reader->program;

    if (reader->parents->len > 0)
        return thread_clone_by_call(reader->parents->pdata[0], pid);

    bool is_new_program = g_str_has_prefix(call, "execve") ||
                          g_str_has_prefix(call, "<... execve") ||
                          g_str_has_prefix(call, "brk(NULL");

    return program_add_stranger(program, pid, time,
                                is_new_program ? NULL : oldest_process(program));
}

/* Once a process has ended, a call that never returns may be of a thread that went with it. */
static bool resumes_in_new_thread(const struct program *program, const char *event)
{
    const char *result = call_find_result(event);

    return program->process_count == program->processes.length ||
           (program->processes.length > 0 && result && *result != '?');
}

static void keep_text(struct recorded_thread *thread, const char *text, size_t length)
{
    if (thread->call.info->arguments[0] && thread->call_text->len < MAX_KEPT_TEXT)
        g_string_append_len(thread->call_text, text, (gssize)MIN(length, MAX_KEPT_TEXT));
}

/* What -T puts at the end of a line, or NO_TIME. */
static int64_t read_duration(const char *text)
{
    const char *duration = strrchr(text, '<');
    int64_t taken = duration && duration++ ? read_seconds(&duration) : NO_TIME;

    return taken != NO_TIME && *duration == '>' ? taken : NO_TIME;
}

static void finish_call(struct recorded_thread *thread, const char *result, int64_t resumed_at)
{
    int64_t taken = read_duration(result), end = resumed_at;
    uint64_t value;
    enum outcome outcome = call_read_result(result, &value);

    if (taken != NO_TIME && thread->call_time != NO_TIME)
        end = thread->call_time + taken;
    thread_leave_call(thread, end, outcome, value);
}

/* Mail may wrap a line before or after its equals sign. */
static const char *find_wrapped_result(const GString *call_text, const char *text)
{
    text += strspn(text, " \t");
    if (g_str_has_suffix(call_text->str, ")") && g_str_has_prefix(text, "= "))
        return text + strlen("= ");
    return g_str_has_suffix(call_text->str, " =") && (g_ascii_isdigit(*text) || *text == '-')
               ? text
               : NULL;
}

/* `text` goes on from the thread's call so far. Returns whether it held the result or a pause. */
static bool continue_call(struct recorded_thread *thread, const char *text, int64_t resumed_at,
                          bool is_first_part)
{
    size_t length = strlen(text);
    bool pauses = g_str_has_suffix(text, UNFINISHED);
    const char *result = pauses ? NULL : call_find_result(text);

    if (!result)
        result = find_wrapped_result(thread->call_text, text);
    if (!is_first_part && !pauses && !result)
        return false;
    if (!(is_first_part && result))
        keep_text(thread, text, pauses ? length - strlen(UNFINISHED) : length);
    if (!is_first_part && !thread->call.complete)
        thread->call = strace_read_call(thread->call.info, thread->call_text->str);
    if (result)
        finish_call(thread, result, resumed_at);
    return pauses || result;
}

/* Returns whether the line held the result or a pause. */
static bool resume_call(struct recorded_thread *thread, const char *event, int64_t time)
{
    const char *rest = strchr(event, '>');
    int64_t taken = read_duration(event);
    int64_t start = time == NO_TIME || taken == NO_TIME ? NO_TIME : MAX(time - taken, 0);

    if (rest && (resumes_call_of(thread, event) ||
                 thread_enter_unseen_call(thread, resumed_call(event), start)))
        return continue_call(thread, rest + 1, time, false);
    program_skip(thread->program, PARTIAL_CALLS);
    return true;
}

static void take_name(struct recorded_thread *thread, const struct prefix *prefix,
                      const char *event)
{
    g_autofree char *name = strace_read_name(event);

    if (name)
        thread_set_name(thread, name, strlen(name));
    else if (prefix->name)
        thread_set_name(thread, prefix->name, strcspn(prefix->name, ">"));
    else if (!thread->name)
        thread_set_name(thread, "", 0);
}

/* A thread that calls execve ends the first one, and goes on under its pid. */
static struct recorded_thread *successor_by_exec(struct recorded_thread *first, const char *event)
{
    if ((!g_str_has_prefix(event, "+++ superseded") && !g_str_has_prefix(event, "<... execve")) ||
        (first->in_call && first->call.info->kind == CALL_EXEC))
        return first;
    for (const GList *link = first->process->threads.head; link; link = link->next) {
        struct recorded_thread *thread = link->data;

        if (thread->in_call && thread->call.info->kind == CALL_EXEC) {
            thread->is_stranger = false;
            thread_set_tid(thread, first->tid);
            return thread;
        }
    }
    return first;
}

static void read_event(struct strace_reader *reader, const struct prefix *prefix, const char *event)
{
    struct program *program = reader->program;
    int64_t time = settle_time(reader, prefix);
    size_t length = strace_name_length(event);
    struct recorded_thread *thread = find_thread(reader, prefix->pid, event);

    program->has_times |= time != NO_TIME;
    if (!thread && (length || (*event == '<' && resumes_in_new_thread(program, event))))
        thread = meet_thread(reader, prefix->pid, time, event);
    if (*event == '-' || (!thread && *event == '<'))
        program_skip(program, *event == '-' ? "signals" : PARTIAL_CALLS);
    if (!thread || *event == '-')
        return;
    thread = successor_by_exec(thread, event);
    g_hash_table_remove(reader->announced, GSIZE_TO_POINTER(prefix->pid));
    thread_seen(thread, time, NO_CPU);
    if (program->options.keeps_names)
        take_name(thread, prefix, event);
    program->shows_children |= thread != program->root && (length || prefix->pid);

    int64_t tid = thread->tid;
    bool has_ending = true;

    if (length) {
        struct call call = strace_read_call(call_find(event, length), event + length + 1);

        thread_enter_call(thread, time, &call);
        if (call.info->kind == CALL_PROCESS_MADVISE)
            thread->call_ranges = strace_read_ranges(event);
        if (call.info->kind == CALL_MOVE_PAGES)
            thread->call_ranges = strace_read_pages(event);
        g_string_truncate(thread->call_text, 0);
        has_ending = continue_call(thread, event + length + 1, NO_TIME, true);
    } else if (*event == '+') {
        if (!g_str_has_prefix(event, "+++ superseded"))
            thread_exit(thread, time);
    } else {
        has_ending = resume_call(thread, event, time);
    }
    reader->open_tid = has_ending ? -1 : tid;
}

/* Cuts "strace: Process N attached" or the like from the end of a line. */
static bool cut_notice(struct strace_reader *reader, char *line)
{
    static const char speaker[] = "strace: ", with_threads[] = " attached with ";
    char *notice = g_strrstr(line, "Process ");
    int64_t pid;
    const char *rest = notice ? strace_read_pid(notice + strlen("Process "), &pid) : NULL;

    if (!rest || strchr(rest, '"') ||
        !(g_str_has_prefix(rest, " attached") || g_str_has_prefix(rest, " detached")))
        return false;
    if (g_str_has_prefix(rest, with_threads) && !reader->program->was_attached)
        reader->program->awaited_threads =
            CLAMP(g_ascii_strtoll(rest + strlen(with_threads), NULL, 10), 1, MAX_ATTACHED) - 1;
    if (rest[1] == 'a' && reader->program->root &&
        g_hash_table_size(reader->announced) < MAX_ANNOUNCED)
        g_hash_table_add(reader->announced, GSIZE_TO_POINTER(pid));
    *notice = '\0';
    if (g_str_has_suffix(line, speaker))
        notice[-(int)strlen(speaker)] = '\0';
    return true;
}

/* If the event may be the first of an unfinished clone's child, notes that and returns true. */
static bool await_parent(struct strace_reader *reader, int64_t pid, const char *event)
{
    if (reader->newcomer || pid == NO_PID || !strace_name_length(event) ||
        find_thread(reader, pid, event))
        return false;
    list_parents(reader->program, reader->parents);
    reader->newcomer = reader->parents->len > 0 ? pid : NO_PID;
    return reader->newcomer != NO_PID;
}

static bool read_whole_line(struct strace_reader *reader, const char *line)
{
    struct prefix prefix;
    const char *event = strace_find_event(reader, line, &prefix);

    if (event && await_parent(reader, prefix.pid, event)) {
        g_queue_push_head(&reader->backlog, g_strdup(line));
        reader->backlog_bytes += strlen(line);
        reader->examined = reader->backlog.head;
        return true;
    }
    if (event) {
        *(prefix.pid_is_bare ? &reader->bare_pid_lines : &reader->other_lines) += 1;
        read_event(reader, &prefix, event);
        return true;
    }

    struct recorded_thread *thread =
        reader->open_tid < 0 ? NULL : program_find_thread(reader->program, reader->open_tid);

    if (!thread || !thread->in_call || !continue_call(thread, line, NO_TIME, false))
        return false;
    reader->open_tid = -1;
    return true;
}

/* Narrows the parents by the result of a clone, if the line has one. True once that settles it. */
static bool names_parent(struct strace_reader *reader, const char *line)
{
    struct prefix prefix;
    const char *event = strstr(line, "<... ") ? strace_find_event(reader, line, &prefix) : NULL;

    if (!event || *event != '<' || resumed_call(event)->kind != CALL_CLONE)
        return false;

    const char *result = call_find_result(event);
    struct recorded_thread *thread = program_find_thread(reader->program, prefix.pid);
    int64_t child;

    /* A caller that was killed has no result, and may still have made a child. */
    if (!result || (*result == '?' && !strstr(result, "ERESTART")))
        return false;

    bool was_listed = g_ptr_array_remove(reader->parents, thread);

    if (!strace_read_pid(result, &child) || child != reader->newcomer)
        return reader->parents->len == 0;
    if (was_listed)
        g_ptr_array_insert(reader->parents, 0, thread);
    return true;
}

static bool backlog_names_parent(struct strace_reader *reader)
{
    while (reader->examined->next) {
        reader->examined = reader->examined->next;
        if (names_parent(reader, reader->examined->data))
            return true;
    }
    return false;
}

static void read_oldest_line(struct strace_reader *reader)
{
    g_autofree char *line = g_queue_pop_head(&reader->backlog);

    reader->backlog_bytes -= strlen(line);
    if (!read_whole_line(reader, line))
        program_skip(reader->program, FOREIGN_LINES);
}

/* If no result comes in time, the newcomer goes to the oldest clone that is still open. */
static void read_backlog(struct strace_reader *reader, bool log_has_ended)
{
    while (reader->newcomer && (backlog_names_parent(reader) || log_has_ended ||
                                reader->backlog_bytes > MAX_BACKLOG_BYTES)) {
        read_oldest_line(reader);
        reader->newcomer = NO_PID;
        g_ptr_array_set_size(reader->parents, 0);
        while (!reader->newcomer && reader->backlog.length > 0)
            read_oldest_line(reader);
    }
}

static bool read_or_queue(struct strace_reader *reader, const char *line)
{
    if (!reader->newcomer)
        return read_whole_line(reader, line);
    g_queue_push_tail(&reader->backlog, g_strdup(line));
    reader->backlog_bytes += strlen(line);
    read_backlog(reader, false);
    return true;
}

bool strace_reader_is_waiting(const struct strace_reader *reader)
{
    return reader->newcomer != NO_PID;
}

void strace_reader_finish(struct strace_reader *reader)
{
    read_backlog(reader, true);
}

bool strace_read_line(struct strace_reader *reader, char *line)
{
    GString *held = reader->held;

    if (strstr(line, "tached") && cut_notice(reader, line)) {
        if (held->len < MAX_HELD_TEXT)
            g_string_append(held, line);
        return true;
    }
    if (held->len == 0)
        return read_or_queue(reader, line);

    bool known = read_or_queue(reader, g_string_append(held, line)->str);

    g_string_truncate(held, 0);
    return known;
}
