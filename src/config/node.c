#include "config/node.h"

#include "util/error.h"

struct node *node_new(struct pool *pool, enum node_kind kind, const char *place)
{
    struct node *node = pool_make(pool, struct node);

    node->kind = kind;
    node->place = place;
    if (kind == NODE_LIST || kind == NODE_MAPPING)
        node->children = pool_list(pool);
    return node;
}

bool node_is(const struct node *node, const char *key)
{
    return node->key && g_ascii_strcasecmp(node->key, key) == 0;
}

const struct node *node_find(const struct node *mapping, const char *key)
{
    for (size_t i = 0; i < node_count(mapping); i++)
        if (node_is(node_child(mapping, i), key))
            return node_child(mapping, i);
    return NULL;
}

const char *node_text(const struct node *mapping, const char *key, const char *otherwise)
{
    const struct node *node = node_find(mapping, key);

    return node && node->kind == NODE_SCALAR ? node->text : otherwise;
}

bool node_require(const struct node *node, enum node_kind kind, const char *what, GError **error)
{
    static const char *const names[] = {
        [NODE_EMPTY] = "nothing",
        [NODE_SCALAR] = "a single value",
        [NODE_LIST] = "a list",
        [NODE_MAPPING] = "a mapping of 'key: value' lines",
    };

    if (node->kind == kind || (node->kind == NODE_EMPTY && kind != NODE_SCALAR))
        return true;
    return fail_input(error, "%s: %s is %s; write %s", node->place, what, names[node->kind],
                      names[kind]);
}
