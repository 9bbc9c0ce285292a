/* Result files. A reader sees the old file or the whole new one, whatever ends the program. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether `path` is a device or a pipe, which can be written to but not replaced or read back. */
bool output_is_stream(const char *path);

/* Fails if output_write() is bound to, so that a long run can be refused before it starts. */
bool output_check(const char *path, GError **error);

/* Replaces the file that `path` names or links to, and keeps its permissions. */
bool output_write(const char *path, const char *bytes, size_t length, GError **error);

/* Sends a result to a descriptor, for which `name` stands in messages. */
typedef bool output_producer(void *data, int descriptor, const char *name, GError **error);

/* The same as output_write(), for a result that is too long to hold in memory. */
bool output_produce(const char *path, output_producer *produce, void *data, GError **error);

/* Writes everything to a descriptor. `name` stands for it in messages. */
bool output_send(int descriptor, const char *name, const char *bytes, size_t length,
                 GError **error);

/* A long result that is sent on as it is made. */
struct outlet {
    GString *text; /* not yet sent */
    int descriptor;
    const char *name;
};

/* Sends the text if enough has gathered. A writer calls it after each row. */
bool outlet_drain(const struct outlet *outlet, GError **error);

/* Whether both paths name one file, which need not exist yet. */
bool output_is_same_file(const char *path, const char *other);

/* Sends all of a file, as output_send() does. */
bool copy_file(const char *path, int descriptor, const char *name, GError **error);
