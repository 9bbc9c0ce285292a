/*
 * A user's text file, as editors save it, turned into the one form that the parsers read: valid
 * UTF-8 with no byte-order mark and no NUL, whose lines end in a line feed.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A file that is missing, unreadable or a folder is the user's to mend: ERROR_INPUT. */
FILE *text_open(const char *path, GError **error);

/*
 * Reads the start of a file into the empty `bytes`, without its byte-order mark. These and what is
 * left in `file` are then UTF-8, though unchecked: a file whose mark says UTF-16 is read to its end
 * and converted, unless it passes text_limit(max_bytes). `name` stands for the file in messages.
 */
bool text_begin(FILE *file, const char *name, size_t max_bytes, GString *bytes, GError **error);

/* Reads the rest, but stops once it passes text_limit(max_bytes). The caller frees the text. */
char *text_finish(FILE *file, const char *name, size_t max_bytes, GString *bytes, GError **error);

/* `max_bytes`, or a sixth of the host's memory if that is less. */
size_t text_limit(size_t max_bytes);

/* Both steps, for a file or a pipe. */
char *text_load(const char *path, size_t max_bytes, GError **error);

/* The same, but it reads past `usual_bytes` only if `may_be_long` accepts the text so far. */
char *text_load_either(const char *path, size_t usual_bytes, bool (*may_be_long)(const char *start),
                       size_t max_bytes, GError **error);

/* Both steps, for bytes in memory. */
char *text_decode(const char *name, const char *bytes, size_t length, GError **error);

#define MAX_TEXT_LINE ((size_t)2047 << 20)

/*
 * In place of text_finish(): reads some whole lines onto `bytes`, which begin at `line`, and moves
 * that on. At the file's end it adds nothing. A line may have text_limit(MAX_TEXT_LINE).
 */
bool text_read_lines(FILE *file, const char *name, int64_t *line, GString *bytes, GError **error);

/* The line feeds. */
int64_t text_count_lines(const char *text, size_t length);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
