/*
 * A configuration file as a tree. Scalars stay text: the key that takes one knows its type. Every
 * node knows where it was written, so that any later check can name the line.
 */
#pragma once

#include <stdbool.h>

#include "util/pool.h"

enum { MAX_YAML_BYTES = 1 << 20, MAX_NODE_DEPTH = 32 };

enum node_kind { NODE_EMPTY, NODE_SCALAR, NODE_LIST, NODE_MAPPING };

struct node {
    enum node_kind kind;
    const char *place; /* "FILE:LINE" or an option; in a mapping, that of its key */
    const char *key;   /* in a mapping */
    const char *text;  /* of a scalar */
    GPtrArray *children;
};

struct node *node_new(struct pool *pool, enum node_kind kind, const char *place);

/* Reads one YAML document. `name` stands for the file in places. */
const struct node *node_parse_yaml(struct pool *pool, const char *name, const char *text,
                                   GError **error);

static inline size_t node_count(const struct node *node)
{
    return node->children ? node->children->len : 0;
}

static inline const struct node *node_child(const struct node *node, size_t index)
{
    return node->children->pdata[index];
}

/* Whether the node stands under that key, in any letter case. */
bool node_is(const struct node *node, const char *key);

/* The child under that key, or NULL. */
const struct node *node_find(const struct node *mapping, const char *key);

/* The scalar under that key, or `otherwise`. */
const char *node_text(const struct node *mapping, const char *key, const char *otherwise);

/* Fails unless the node has that kind. An empty one passes for a list or a mapping. */
bool node_require(const struct node *node, enum node_kind kind, const char *what, GError **error);
