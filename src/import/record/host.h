/* The notes of a log that are about the recorded host: how it is set up, and what it did unasked.
 */
#pragma once

#include <sys/types.h>

#include "import/program/program.h"

#define THP_FOLDER "/sys/kernel/mm/transparent_hugepage"

/* The limit is that of the cgroup of `pid`. */
void host_note_settings(GString *out, pid_t pid);

struct host_counts {
    int64_t counts[HOST_ACTIVITY_COUNT];
    char *limited_group; /* the folder of that cgroup, or NULL; the caller frees it */
};

struct host_counts host_read_counts(pid_t pid);
void host_note_activity(GString *out, const struct host_counts *before);
