/* The syntax of one line of strace's log. It consults the reader's state, and changes none. */
#pragma once

#include "import/program/program.h"

#define SECOND_NS INT64_C(1000000000)
#define DAY_NS (86400 * SECOND_NS)
#define UNFINISHED "<unfinished ...>"

enum {
    NO_PID = 0,
    MAX_KEPT_TEXT = 1024,
    MAX_HELD_TEXT = 1 << 16,
    MAX_BACKLOG_BYTES = 4 << 20,
    MAX_ANNOUNCED = 1 << 16,
    MAX_ATTACHED = 16000,
    LINES_THAT_SETTLE_A_STYLE = 3,
};

struct strace_reader {
    struct program *program;
    GString *held;         /* the part of a line before a notice */
    GHashTable *announced; /* pids that strace has said it attached to */
    int64_t open_tid;      /* whose call broke off with no ending, or -1 */
    int64_t bare_pid_lines, other_lines;
    int64_t last_time, days;

    /* A child may speak before its parent's clone has returned. All lines then wait for that. */
    int64_t newcomer;   /* its pid, or NO_PID */
    GPtrArray *parents; /* whose clone may yet return it, the oldest first */
    GQueue backlog;     /* from the newcomer's first line on */
    GList *examined;    /* the last line that was searched for the result */
    size_t backlog_bytes;
};

struct prefix {
    int64_t pid, time;
    enum { TIME_ABSOLUTE, TIME_OF_DAY, TIME_RELATIVE } time_kind;
    const char *name; /* of the thread, after a bracket of -Y; or NULL */
    bool pid_is_bare;
    bool time_is_coarse; /* -t gives whole seconds, which say nothing of the gaps */
};

/* Of the call's name that starts here; 0 if none does. */
size_t strace_name_length(const char *at);

/* Returns what follows, or NULL. With -Y, a pid has its command's name after it. */
const char *strace_read_pid(const char *at, int64_t *pid);

/* Where the line's call, signal or exit starts, or NULL. `prefix` gets the pid and time before it.
 */
const char *strace_find_event(const struct strace_reader *reader, const char *line,
                              struct prefix *prefix);

/* `text` is what follows the opening bracket. */
struct call strace_read_call(const struct call_info *info, const char *text);

/* The ranges of the call's vector, or NULL if the text leaves any out. */
GArray *strace_read_ranges(const char *text);
GArray *strace_read_pages(const char *text); /* the same for move_pages */

/* The thread's new name, if the call gives it one; else NULL. The caller frees it. */
char *strace_read_name(const char *call);
