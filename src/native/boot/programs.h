/* The other programs that a boot needs. Each is optional, and none outlives mmusim. */
#pragma once

#include "schema/settings.h"

/* Its path, which the caller frees. If it is missing, the error names Debian's `package`. */
char *program_find(const char *name, const char *package, GError **error);

/* Starts it with these three standard files; -1 stands for none. */
GPid program_start(const char *const *words, int input, int output, int errors, GError **error);

/* Runs it to its end, and returns what it wrote. A failure quotes its complaints. */
GBytes *program_output(const char *const *words, GBytes *input, GError **error);

/* A file in memory, which other programs open by its scratch_path(). `bytes` may be NULL. */
int memory_file(GBytes *bytes, GError **error);
GBytes *memory_file_bytes(int file, GError **error);

/* The last lines of such a file, each indented and after a line end. The caller frees the text. */
char *memory_file_tail(int file, int lines);

/* As compilers and the plugin name it: "aarch64". */
const char *architecture_name(enum arch arch);

/* The guest's program, linked statically; and the plugin for a QEMU of that version_number(). */
GBytes *compile_guest(enum arch arch, GError **error);
GBytes *compile_plugin(int qemu_version, GError **error);

/* A file descriptor that closes itself. */
typedef int descriptor_t;
void descriptor_close(int file);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(descriptor_t, descriptor_close, -1)
