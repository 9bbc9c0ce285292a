/*
 * Finds the file that a name or a path means. A shipped name comes first, so "./NAME" is the way to
 * a file of the same name. A relative path starts at the file that holds it.
 */
#pragma once

#include "config/node.h"

/* The first three follow enum part. */
enum source_kind { SOURCE_MACHINE, SOURCE_KERNEL, SOURCE_WORKLOAD, SOURCE_EXPERIMENT };

struct source {
    const char *name;            /* without folder and extension */
    const char *path;            /* as messages show it */
    const char *identity;        /* the same for every way to reach the file */
    const char *shipped_text;    /* NULL for a user's file */
    const struct source *parent; /* the file that named it, or NULL for the command line */
};

/* The folder of that kind's shipped files, for util/shipped.h. */
const char *source_folder(enum source_kind kind);

/* "; did you mean 'NAME'?", or how to see the shipped names. The caller frees it. */
char *source_suggest(enum source_kind kind, const char *name);

/* `reference` is a scalar in `parent`. Fails if there is no such file, or it is an ancestor. */
const struct source *source_find(struct pool *pool, enum source_kind kind,
                                 const struct node *reference, const struct source *parent,
                                 GError **error);

/* The caller frees the text. */
char *source_read(const struct source *source, size_t max_bytes, GError **error);

/* Parses the file's text as a YAML mapping, and checks its `format`. */
const struct node *source_parse(struct pool *pool, const struct source *source, const char *text,
                                GError **error);

/* A file's name without folder and extension. */
const char *source_name(struct pool *pool, const char *path);
