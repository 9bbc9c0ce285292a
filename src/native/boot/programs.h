/* The other programs that a boot needs. Each is optional, and none outlives mmusim. */
#pragma once

#include "schema/settings.h"
#include "util/memory_file.h"

/* Its path, which the caller frees. If it is missing, the error names Debian's `package`. */
char *program_find(const char *name, const char *package, GError **error);

/* Starts it with these three standard files; -1 stands for none. */
GPid program_start(const char *const *words, int input, int output, int errors, GError **error);

/* Runs it to its end, and returns what it wrote. A failure quotes its complaints. */
GBytes *program_output(const char *const *words, GBytes *input, GError **error);

/* As compilers and the plugin name it: "aarch64". */
const char *architecture_name(enum arch arch);

/* The guest's program, linked statically; and the plugin for a QEMU of that version_number(). */
GBytes *compile_guest(enum arch arch, GError **error);
GBytes *compile_plugin(int qemu_version, GError **error);
