/*
 * Says what counters and profiles show about shootdowns. They give no trace. The text is as people
 * paste it, so each reader picks out its own rows and ignores the rest.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* NULL if `text` holds none. The caller frees the result. */
char *statistics_explain(const char *text, bool is_cut);

/* Each appends a blank line after what it says, or nothing if the text is not of its kind. */
void explain_interrupts(GString *out, const char *text);
void explain_vmstat(GString *out, const char *text);
void explain_call_counts(GString *out, const char *text);
void explain_profile(GString *out, const char *text);

/* Call g_match_info_matches() and _next() on the result. */
GMatchInfo *find_matches(const char *pattern, const char *text);

/* A line of a table: the count, then `label`. */
void append_count_line(GString *out, double count, const char *label);

/* A row of counts that only grow, in all the snapshots that have it. */
struct counter {
    char *name;
    int kind;             /* for its reader */
    GArray *first, *last; /* of double */
    int snapshots;
    bool went_back; /* or changed its columns */
};

GPtrArray *counters_new(void);
void counters_add(GPtrArray *counters, const char *name, int kind, const char *numbers);

/* Over the time that counter_period() words, whose result the caller frees. */
double counter_value(const struct counter *counter, guint column);
double counter_total(const struct counter *counter);
char *counter_period(const struct counter *counter);
