/* What the host is. It is only read, from /proc and /sys. */
#pragma once

#include "native/native.h"

/* The CPUs that this process may use, and all else that a run needs to know. */
void host_probe(struct system *system);

/* The text of the file at that path, which is empty if it cannot be read. The caller frees it. */
char *host_read_file(const char *format, ...) G_GNUC_PRINTF(1, 2);
