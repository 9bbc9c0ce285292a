#include "util/json.h"

#include <math.h>
#include <string.h>

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string(valid);
}

json_t *json_take_text(char *text)
{
    g_autofree char *owned = text;

    return json_text(owned);
}

json_t *json_amount(double value)
{
    return value == floor(value) && fabs(value) < 0x1p63 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

void json_set_nested(json_t *object, const char *key, json_t *value)
{
    for (const char *dot; (dot = strchr(key, '.')); key = dot + 1) {
        g_autofree char *group = g_strndup(key, dot - key);

        if (!json_object_get(object, group))
            json_object_set_new(object, group, json_object());
        object = json_object_get(object, group);
    }
    json_object_set_new(object, key, value);
}

enum { INDENT = 2 };

struct nested_text {
    GString *out;
    int depth;
};

static int append_chunk(const char *chunk, size_t length, void *data)
{
    const struct nested_text *text = data;

    for (const char *at = chunk; at < chunk + length; at++) {
        g_string_append_c(text->out, *at);
        for (int i = 0; *at == '\n' && i < text->depth * INDENT; i++)
            g_string_append_c(text->out, ' ');
    }
    return 0;
}

void append_json_nested(GString *out, const json_t *value, int depth)
{
    /* Fifteen digits survive a double, so 0.1 is not printed as 0.10000000000000001. */
    int status = json_dump_callback(value, append_chunk, &(struct nested_text){out, depth},
                                    JSON_INDENT(INDENT) | JSON_REAL_PRECISION(15));

    g_assert(status == 0);
}

void append_json(GString *out, const json_t *value)
{
    append_json_nested(out, value, 0);
    g_string_append_c(out, '\n');
}
