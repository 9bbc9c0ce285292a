/* Temporary files that have no name, so that none is left behind whatever ends the program. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Says with errno that a temporary file could not be made, read or written. Returns false. */
bool scratch_fail(const char *verb, GError **error);

/* A descriptor of a new empty file in $TMPDIR, or -1. */
int scratch_open(GError **error);

/* A path by which other programs can open the file while this one has it. The caller frees it. */
char *scratch_path(int descriptor);
