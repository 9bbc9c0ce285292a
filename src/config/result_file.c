#include "config/result_file.h"

#include <errno.h>
#include <string.h>

#include "util/error.h"

bool starts_as_json(const char *text)
{
    return text[strspn(text, " \t\n")] == '{';
}

bool result_file_recognise(const char *text)
{
    return starts_as_json(text) && strstr(text, "\"runs\"");
}

enum { RESERVE_BYTES = 60 << 10 };

#define SAVE_AGAIN "; save the result with 'mmusim run --format json'"

/* Jansson reads only whole values. So this takes the outer object and "runs" apart for it. */
struct result_reader {
    struct text_reader *text;
    int64_t line;
    void *reserve;  /* room for a message, should Jansson take all the rest */
    json_t *fields; /* of the outer object, so far; "runs" is null */
    json_t *run;
    size_t runs;
};

struct result_reader *result_reader_new(struct text_reader *text)
{
    struct result_reader *reader = g_new(struct result_reader, 1);

    *reader = (struct result_reader){text, 1, g_malloc(RESERVE_BYTES), json_object()};
    return reader;
}

void result_reader_free(struct result_reader *reader)
{
    json_decref(reader->run);
    json_decref(reader->fields);
    g_free(reader->reserve);
    text_reader_free(reader->text);
    g_free(reader);
}

static bool skip_space(struct result_reader *reader, GError **error)
{
    for (struct text_reader *text = reader->text; text_reader_fill(text, error); text->at++) {
        if (!g_ascii_isspace(*text->at))
            return true;
        reader->line += *text->at == '\n';
    }
    return false;
}

static bool refuse_syntax(const struct result_reader *reader, const char *expected, GError **error)
{
    return fail_input(error, "%s:%" G_GINT64_FORMAT ": %s expected%s" SAVE_AGAIN,
                      reader->text->name, reader->line, expected,
                      *reader->text->at ? "" : " near end of file");
}

/* Passes over the mark and the space around it. */
static bool expect(struct result_reader *reader, char mark, GError **error)
{
    if (!skip_space(reader, error))
        return false;
    if (*reader->text->at != mark)
        return refuse_syntax(reader, (char[]){'\'', mark, '\'', '\0'}, error);
    reader->text->at++;
    return skip_space(reader, error);
}

static bool refuse_size(struct result_reader *reader, GError **error)
{
    g_clear_pointer(&reader->reserve, g_free);
    return fail_input(error, "%s: too large to read; give the process more memory",
                      reader->text->name);
}

struct feed {
    struct text_reader *text;
    size_t bytes, limit;
    int64_t lines;
    GError *error;
};

static size_t feed_jansson(void *buffer, size_t size, void *data)
{
    struct feed *feed = data;

    if (feed->bytes > feed->limit || feed->error || !text_reader_fill(feed->text, &feed->error))
        return 0;
    size = strnlen(feed->text->at, size);
    memcpy(buffer, feed->text->at, size);
    feed->text->at += size;
    feed->bytes += size;
    feed->lines += text_count_lines(buffer, size);
    return size;
}

static json_t *read_value(struct result_reader *reader, GError **error)
{
    struct feed feed = {reader->text, .limit = text_limit(MAX_RESULT_BYTES)};
    json_error_t problem;

    /* Jansson reports a failed allocation as bad syntax, or not at all. */
    errno = 0;

    g_autoptr(json_t) value = json_load_callback(
        feed_jansson, &feed, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK,
        &problem);

    if (feed.error) {
        g_propagate_error(error, feed.error);
    } else if (!value && (errno == ENOMEM || feed.bytes > feed.limit)) {
        refuse_size(reader, error);
    } else if (!value) {
        set_input_error(error, "%s:%" G_GINT64_FORMAT ": %s" SAVE_AGAIN, reader->text->name,
                        reader->line + problem.line - 1, problem.text);
    } else {
        /* What it took beyond the value is still in the piece. */
        size_t unused = feed.bytes - problem.position;

        reader->text->at -= unused;
        reader->line += feed.lines - text_count_lines(reader->text->at, unused);
        return skip_space(reader, error) ? g_steal_pointer(&value) : NULL;
    }
    return NULL;
}

/* Reads a field of the outer object, but leaves the value of "runs" unread. */
static bool read_field(struct result_reader *reader, bool *is_runs, GError **error)
{
    g_autoptr(json_t) name = read_value(reader, error);
    const char *key = json_string_value(name);

    if (!name)
        return false;
    if (!key || json_object_get(reader->fields, key))
        return refuse_syntax(reader, "a key that is no duplicate", error);
    if (!expect(reader, ':', error))
        return false;
    *is_runs = g_str_equal(key, "runs") && *reader->text->at == '[';

    json_t *value = *is_runs ? json_null() : read_value(reader, error);

    if (!value)
        return false;
    json_object_set_new(reader->fields, key, value);
    return !g_str_equal(key, "format") || json_number_value(value) == RESULT_FORMAT ||
           fail_input(error,
                      "%s: this mmusim reads \"format\": %d; write that, or use a newer mmusim",
                      reader->text->name, RESULT_FORMAT);
}

/* Reads up to the list of runs, or else to the end of the text. */
static bool read_fields(struct result_reader *reader, GError **error)
{
    for (bool is_runs = false; *reader->text->at != '}';) {
        if ((json_object_size(reader->fields) > 0 && !expect(reader, ',', error)) ||
            !read_field(reader, &is_runs, error))
            return false;
        if (is_runs)
            return true;
    }
    return expect(reader, '}', error) &&
           (!*reader->text->at || refuse_syntax(reader, "end of file", error));
}

static bool find_first_run(struct result_reader *reader, GError **error)
{
    if (!expect(reader, '{', error) || !read_fields(reader, error) ||
        (*reader->text->at && !expect(reader, '[', error)))
        return false;
    return (*reader->text->at != ']' &&
            (*reader->text->at || json_is_null(json_object_get(reader->fields, "runs")))) ||
           fail_input(error, "%s: it has no runs; save one with 'mmusim run --format json'",
                      reader->text->name);
}

bool result_next(struct result_reader *reader, json_t **run, GError **error)
{
    bool was_finished = reader->runs > 0 && !reader->run;

    json_decref(reader->run);
    *run = reader->run = NULL;
    if (was_finished)
        return true;
    if (reader->runs > 0 && *reader->text->at == ']')
        return expect(reader, ']', error) && read_fields(reader, error);
    if (reader->runs > 0 ? !expect(reader, ',', error) : !find_first_run(reader, error))
        return false;
    reader->runs++;
    *run = reader->run = read_value(reader, error);
    return *run && (result_variant(*run) ||
                    fail_input(error, "%s: run %zu names no variant; save the result again",
                               reader->text->name, reader->runs));
}

bool result_reader_has_older_model(const struct result_reader *reader)
{
    return json_number_value(json_object_get(reader->fields, "model")) < MODEL_REVISION;
}

json_t *result_file_parse(const char *name, const char *text, GError **error)
{
    g_autoptr(result_reader_t) reader = result_reader_new(text_reader_of(name, text));
    g_autoptr(json_t) runs = json_array();
    json_t *run;

    do {
        if (!result_next(reader, &run, error))
            return NULL;
        if (run && json_array_append(runs, run) != 0) {
            refuse_size(reader, error);
            return NULL;
        }
    } while (run);
    return g_steal_pointer(&runs);
}

const char *result_variant(const json_t *run)
{
    return json_string_value(json_object_get(run, "variant"));
}

static const char *scalar_text(struct pool *pool, const json_t *value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (json_is_string(value))
        return pool_text(pool, json_string_value(value));
    if (json_is_integer(value))
        return pool_printf(pool, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return pool_text(pool,
                         g_ascii_formatd(digits, sizeof digits, "%.16g", json_real_value(value)));
    return json_is_true(value) ? "true" : "false";
}

/* NULL if it is nested too deeply. */
static struct node *convert(struct pool *pool, const json_t *value, const char *place, int depth)
{
    bool is_object = json_is_object(value);

    if (!is_object && !json_is_array(value)) {
        struct node *node = node_new(pool, json_is_null(value) ? NODE_EMPTY : NODE_SCALAR, place);

        node->text = json_is_null(value) ? "" : scalar_text(pool, value);
        return node;
    }

    struct node *node = node_new(pool, is_object ? NODE_MAPPING : NODE_LIST, place);
    void *entry = json_object_iter((json_t *)value);

    for (size_t i = 0; is_object ? entry != NULL : i < json_array_size(value); i++) {
        const json_t *item = is_object ? json_object_iter_value(entry) : json_array_get(value, i);
        struct node *child = depth < MAX_NODE_DEPTH ? convert(pool, item, place, depth + 1) : NULL;

        if (!child)
            return NULL;
        child->key = is_object ? pool_text(pool, json_object_iter_key(entry)) : NULL;
        g_ptr_array_add(node->children, child);
        entry = json_object_iter_next((json_t *)value, entry);
    }
    return node;
}

const struct node *result_config_node(struct pool *pool, const json_t *run, const char *place,
                                      GError **error)
{
    const json_t *config = json_object_get(run, "config");
    const struct node *node = json_is_object(config) ? convert(pool, config, place, 0) : NULL;

    if (!node)
        set_input_error(error, "%s: its config is missing or damaged; save the result again",
                        place);
    return node;
}
