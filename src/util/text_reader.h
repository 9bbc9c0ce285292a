/* A text of any length, in the form that util/text.h gives it, read a few lines at a time. */
#pragma once

#include "util/text.h"

/* Appends the next piece of a text, which ends where a line does, or nothing at the text's end. */
typedef bool text_source(void *data, GString *piece, GError **error);

struct text_reader {
    char *name;
    const char *at; /* the rest of the piece; its user moves it on */
    GString *piece;
    text_source *source;
    void *data;
    GDestroyNotify free_data;
};

struct text_reader *text_reader_new(const char *name, text_source *source, void *data,
                                    GDestroyNotify free_data);

/* Of a text in memory, which must outlive the reader. */
struct text_reader *text_reader_of(const char *name, const char *text);

/* Of a file or a pipe. The first piece is already read. */
struct text_reader *text_reader_open(const char *path, GError **error);

/* If the piece is used up, gets the next. `at` is then empty only at the text's end. */
bool text_reader_fill(struct text_reader *reader, GError **error);

void text_reader_free(struct text_reader *reader);

typedef struct text_reader text_reader_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(text_reader_t, text_reader_free)
