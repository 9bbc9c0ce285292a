/*
 * The trace language. A trace is parsed once and never changes, so many runs can share it. Each
 * thread of a run steps through it with a cursor.
 */
#pragma once

#include <glib.h>

#include "workload/action.h"

struct bytecode;
struct trace;

/* `name` stands for the file in messages. */
struct trace *trace_parse(const char *name, const char *text, size_t length, GError **error);
struct trace *trace_load(const char *path, GError **error);
void trace_free(struct trace *trace);

typedef struct trace trace_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(trace_t, trace_free)

const char *trace_file_name(const struct trace *trace);
const char *trace_description(const struct trace *trace); /* its first comment, or "" */
const char *trace_word(const struct trace *trace, int32_t word);
const char *const *trace_words(const struct trace *trace, int *count);
bool trace_has_windows(const struct trace *trace);
bool trace_is_random(const struct trace *trace);
bool trace_has_timed_loops(const struct trace *trace);
bool trace_is_streamed(const struct trace *trace); /* if so, cursors read and allocate */

/* A `default` line, as it was typed. */
struct trace_default {
    char *key, *value;
    int64_t line;
};

const struct trace_default *trace_defaults(const struct trace *trace, int *count);

enum { MISSES_UNKNOWN = -1 };

/* The `recorded` line. Such a trace has only the accesses that faulted. */
struct trace_recording {
    int64_t cycles;     /* of the program's own work, its TLB misses included */
    int64_t tlb_misses; /* as the hardware counted them in that work, or MISSES_UNKNOWN */
};

/* NULL if the trace is none. */
const struct trace_recording *trace_recording(const struct trace *trace);

/* The word that starts such a line. */
const char *trace_keyword(enum action_kind kind);

/* What the built-in variables of expressions mean in one run. */
struct trace_world {
    int64_t cpus, smt, socket_cpus, page_size;
    uint64_t seed;
};

int trace_param_count(const struct trace *trace);
const char *trace_param_name(const struct trace *trace, int param);
const char *trace_param_help(const struct trace *trace, int param);
const char *trace_param_default(const struct trace *trace, int param); /* as written */

/* The words that it can be, ended by NULL; or NULL if it is a number. */
const char *const *trace_param_words(const struct trace *trace, int param);

/*
 * Gives each parameter its value: from `texts[param]`, what the user typed, or where that is NULL
 * from its default, which may depend on the world and on earlier parameters. If a text is at fault,
 * `*culprit` is its parameter and the message has no place, which the caller knows; else it is -1.
 */
bool trace_bind(const struct trace *trace, const struct trace_world *world,
                const char *const *texts, int64_t *values, int *culprit, GError **error);

/* A bound value as a text that trace_bind() reads back to the same value. The caller frees it. */
char *trace_param_text(const struct trace *trace, int param, int64_t value);

/* The main thread's cursor. The trace must outlive it; the other arguments need not. */
struct cursor *cursor_new(const struct trace *trace, const struct trace_world *world,
                          const int64_t *values);

/*
 * The thread's next action, valid until the next call; or NULL at its end, or with `error` set.
 * `now` is the thread's clock, for loops that are bounded by time.
 */
const struct action *cursor_next(struct cursor *cursor, ps_t now, GError **error);

/* Whether the clock, and not the trace, decides how often the present action is done. */
bool cursor_in_timed_loop(const struct cursor *cursor);

/* The share of its outermost loop that the thread has done, or -1 outside loops. */
double cursor_progress(const struct cursor *cursor);

void cursor_free(struct cursor *cursor);

/* All of the trace as one bytecode, for a guest. Fails if that has over `most` instructions. */
struct bytecode *trace_compile(const struct trace *trace, const struct trace_world *world,
                               const int64_t *values, int most, GError **error);
