/* A parsed trace, with what a result must record to find it again. */
#pragma once

#include "config/file_ref.h"
#include "workload/trace.h"

struct workload {
    const char *file;
    const char *text;   /* NULL if it is too long for a result to carry */
    const char *sha256; /* of the text, or else of the file */
    const struct trace *trace;
};

const struct workload *workload_load(struct pool *pool, const struct file_ref *source,
                                     GError **error);

/* By a name or a path from the command line. */
const struct workload *workload_open(struct pool *pool, const char *reference, GError **error);

/* Whether a mapping is {file, text} or {file, sha256}, the forms in which results hold a trace. */
bool workload_is_stored(const struct node *mapping);

const struct workload *workload_restore(struct pool *pool, const struct node *mapping,
                                        const struct file_ref *parent, GError **error);

/* The parameter of that name, or else the only one that has it in another letter case, or -1. */
int workload_find_param(const struct workload *workload, const char *name);
