/* The bytes of a log as lines, however it was saved and whatever the program wrote into it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct log {
    FILE *file;
    bool owns_file;
    GString *bytes;
    size_t next; /* the first of them that no line has had */
    int failure; /* the errno of a read, or 0 */
};

/* Refuses what cannot be a text. Call log_clear() either way. */
bool log_start(struct log *log, FILE *file, const char *name, GError **error);

/* Whether the first lines have the text. Call it before any is read. */
bool log_mentions(struct log *log, const char *text);

/* The next line without its ending, which the caller may change; or NULL if there is no more. */
char *log_line(struct log *log);

/* The next lines come from `file`, which the log closes. Call it at most once. */
void log_continue_in(struct log *log, FILE *file);

/* Fails if the lines ended because the file could not be read. */
bool log_check(const struct log *log, const char *name, GError **error);

void log_clear(struct log *log);
