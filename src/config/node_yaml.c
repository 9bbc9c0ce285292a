/*
 * YAML into nodes, by libyaml's events. Its document loader would pass duplicate keys and take
 * seconds over deep nesting.
 */
#include <string.h>
#include <yaml.h>

#include "config/node.h"
#include "util/error.h"

/* Aliases can repeat a subtree; counted with every repeat, a file may hold this many nodes. */
enum { MAX_NODES = MAX_YAML_BYTES };

struct anchor {
    const struct node *node;
    size_t nodes;
    int height;
};

struct yaml_reader {
    struct pool *pool;
    const char *name, *text;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors;
    size_t nodes;
    int deepest; /* within the node that is being read */
};

static const char *place_of(const struct yaml_reader *reader, size_t line)
{
    return pool_printf(reader->pool, "%s:%zu", reader->name, line + 1);
}

static bool refuse_syntax(const struct yaml_reader *reader, GError **error)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line;
    const char *remedy = "check the indentation, brackets and quotes";

    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && reader->text[i]; i++)
            line += reader->text[i] == '\n';
        remedy = "remove it";
    } else if (g_str_has_prefix(reader->text, "```")) {
        remedy = "remove the lines of backquotes around the text";
    } else if (strstr(reader->text, "\u00a0")) {
        remedy = "replace the file's non-breaking spaces, and check brackets and quotes";
    } else if (strchr(reader->text, '\t')) {
        remedy = "indent with spaces, not tabs, and check brackets and quotes";
    }
    if (parser->context && parser->context_mark.line != line)
        return fail_input(error, "%s: %s %s from line %zu; %s", place_of(reader, line),
                          parser->problem, parser->context, parser->context_mark.line + 1, remedy);
    return fail_input(error, "%s: %s; %s", place_of(reader, line), parser->problem, remedy);
}

static bool advance(struct yaml_reader *reader, GError **error)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || refuse_syntax(reader, error);
}

static bool check_limits(struct yaml_reader *reader, const char *place, int depth, GError **error)
{
    reader->deepest = MAX(reader->deepest, depth);
    if (depth > MAX_NODE_DEPTH)
        return fail_input(error, "%s: nested deeper than the limit of %d; use dotted keys", place,
                          MAX_NODE_DEPTH);
    if (reader->nodes > MAX_NODES)
        return fail_input(error, "%s: aliases repeat more than the limit of %d values; use extends",
                          place, MAX_NODES);
    return true;
}

static bool read_scalar(struct yaml_reader *reader, struct node *node, GError **error)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    const char *text = (const char *)reader->event.data.scalar.value;

    if (!g_utf8_validate_len(text, reader->event.data.scalar.length, NULL))
        return fail_input(error, "%s: an escape stands for no character; remove it", node->place);
    if (!reader->event.data.scalar.plain_implicit || !g_strv_contains(nulls, text))
        node->kind = NODE_SCALAR;
    node->text = pool_text(reader->pool, text);
    return true;
}

static bool read_alias(struct yaml_reader *reader, struct node *node, int depth, GError **error)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct anchor *anchor = g_hash_table_lookup(reader->anchors, name);

    if (!anchor)
        return fail_input(error, "%s: no &%s comes before *%s; define it, or quote the text",
                          node->place, name, name);
    node->kind = anchor->node->kind;
    node->text = anchor->node->text;
    node->children = anchor->node->children;
    reader->nodes += anchor->nodes;
    return check_limits(reader, node->place, depth + anchor->height, error);
}

static struct node *read_node(struct yaml_reader *reader, int depth, GError **error);

static struct node *read_entry(struct yaml_reader *reader, GHashTable *seen, int depth,
                               GError **error)
{
    const struct node *key = read_node(reader, depth, error);

    if (!key || (!key->text && !node_require(key, NODE_SCALAR, "a key", error)))
        return NULL;

    char *folded = g_ascii_strdown(key->text, -1);
    const char *first = g_hash_table_lookup(seen, folded);

    g_hash_table_replace(seen, folded, (char *)key->place);
    if (first) {
        set_input_error(error, "%s: duplicate key '%s', first set at %s; remove one", key->place,
                        key->text, first);
        return NULL;
    }

    struct node *value = advance(reader, error) ? read_node(reader, depth, error) : NULL;

    if (value) {
        value->key = key->text;
        value->place = key->place;
    }
    return value;
}

static bool read_children(struct yaml_reader *reader, struct node *node, int depth, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAPPING : NODE_LIST;
    node->children = pool_list(reader->pool);
    if (!check_limits(reader, node->place, depth, error))
        return false;
    while (advance(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT ||
            reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;

        struct node *child = node->kind == NODE_MAPPING ? read_entry(reader, seen, depth, error)
                                                        : read_node(reader, depth, error);

        if (!child)
            return false;
        g_ptr_array_add(node->children, child);
    }
    return false;
}

static const char *anchor_name(const struct yaml_reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const yaml_char_t *name = NULL;

    if (event->type == YAML_SCALAR_EVENT)
        name = event->data.scalar.anchor;
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        name = event->data.sequence_start.anchor;
    else if (event->type == YAML_MAPPING_START_EVENT)
        name = event->data.mapping_start.anchor;
    return name ? pool_text(reader->pool, (const char *)name) : NULL;
}

/* Reads the node that the current event begins, inside `depth` collections. */
static struct node *read_node(struct yaml_reader *reader, int depth, GError **error)
{
    struct node *node =
        node_new(reader->pool, NODE_EMPTY, place_of(reader, reader->event.start_mark.line));
    const char *name = anchor_name(reader);
    size_t nodes_before = reader->nodes++;
    int deepest_before = reader->deepest;
    bool read;

    reader->deepest = depth;
    if (reader->event.type == YAML_SCALAR_EVENT)
        read = read_scalar(reader, node, error);
    else if (reader->event.type == YAML_ALIAS_EVENT)
        read = read_alias(reader, node, depth, error);
    else
        read = read_children(reader, node, depth + 1, error);
    if (read && name) {
        struct anchor *anchor = pool_make(reader->pool, struct anchor);

        *anchor = (struct anchor){node, reader->nodes - nodes_before, reader->deepest - depth};
        g_hash_table_insert(reader->anchors, (char *)name, anchor);
    }
    reader->deepest = MAX(reader->deepest, deepest_before);
    return read ? node : NULL;
}

static const struct node *read_stream(struct yaml_reader *reader, GError **error)
{
    const struct node *root = node_new(reader->pool, NODE_EMPTY, place_of(reader, 0));

    while (advance(reader, error)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        const struct node *document = advance(reader, error) ? read_node(reader, 0, error) : NULL;

        if (!document)
            return NULL;
        if (root->kind == NODE_EMPTY) {
            root = document;
        } else if (document->kind != NODE_EMPTY) {
            set_input_error(error,
                            "%s: a second YAML document; give each its own file, or use variants",
                            document->place);
            return NULL;
        }
    }
    return NULL;
}

const struct node *node_parse_yaml(struct pool *pool, const char *name, const char *text,
                                   GError **error)
{
    struct yaml_reader reader = {pool, name, text, .anchors = pool_table(pool)};
    size_t length = strlen(text);

    if (length > MAX_YAML_BYTES) {
        set_input_error(error, "%s: larger than the limit of 1 MiB for YAML; is it the right file?",
                        name);
        return NULL;
    }
    if (!yaml_parser_initialize(&reader.parser)) {
        set_environment_error(error, "%s: out of memory", name);
        return NULL;
    }
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);

    const struct node *root = read_stream(&reader, error);

    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}
