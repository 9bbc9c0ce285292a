/*
 * Finds the file that a name or a path means. A shipped name comes first, so "./NAME" is the way to
 * a file of the same name. A relative path starts at the file that holds it.
 */
#pragma once

#include "config/node.h"

/* The first three follow enum part. */
enum file_kind { FILE_MACHINE, FILE_KERNEL, FILE_WORKLOAD, FILE_EXPERIMENT };

struct file_ref {
    const char *name;              /* without folder and extension */
    const char *path;              /* as messages show it */
    const char *identity;          /* the same for every way to reach the file */
    const char *shipped_text;      /* NULL for a user's file */
    const struct file_ref *parent; /* the file that named it, or NULL for the command line */
};

/* The folder of that kind's shipped files, for util/shipped.h. */
const char *file_ref_folder(enum file_kind kind);

/* "; did you mean 'NAME'?", or how to see the shipped names. The caller frees it. */
char *file_ref_suggest(enum file_kind kind, const char *name);

/* Whether a name on the command line is a shipped one or a file, with or without its extension. */
bool file_ref_exists(enum file_kind kind, const char *reference);

/* `reference` is a scalar in `parent`. Fails if there is no such file, or it is an ancestor. */
const struct file_ref *file_ref_find(struct pool *pool, enum file_kind kind,
                                     const struct node *reference, const struct file_ref *parent,
                                     GError **error);

/* The caller frees the text. */
char *file_ref_read(const struct file_ref *source, size_t max_bytes, GError **error);

/* Parses the file's text as a YAML mapping, and checks its `format`. */
const struct node *file_ref_parse(struct pool *pool, const struct file_ref *source,
                                  const char *text, GError **error);

/* A file's name without folder and extension. */
const char *file_ref_name(struct pool *pool, const char *path);
