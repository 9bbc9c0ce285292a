/* Files in memory, which stand in for pipes to other programs because they cannot fill up. */
#pragma once

#include <glib.h>
#include <unistd.h>

/* A file descriptor that closes itself. */
typedef int descriptor_t;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(descriptor_t, close, -1)

/* Both return -1 on failure. The second is read from its start, and has a `name` for messages. */
int memory_file_new(GError **error);
int memory_file_of(const char *name, const void *bytes, size_t size, GError **error);

GBytes *memory_file_bytes(int file, GError **error);

/* Its last lines, each indented and after a line end. The caller frees the text. */
char *memory_file_tail(int file, int lines);
