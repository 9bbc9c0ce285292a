/*
 * The machines, kernels, experiments, workloads, plot templates and sources that come with the
 * program. The build embeds them, so they are found from any directory, installed or not.
 */
#pragma once

#include <stddef.h>

struct shipped_file {
    const char *folder; /* as in the source tree: "configs/machines" */
    const char *name;   /* without its extension */
    const char *path, *text;
};

/* Sorted by path, and ended by a row of NULLs. */
extern const struct shipped_file shipped_files[];

/* Letter case is ignored. NULL if there is none. */
const struct shipped_file *shipped_find(const char *folder, const char *name);
