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

static int append_chunk(const char *chunk, size_t length, void *out)
{
    g_string_append_len(out, chunk, (gssize)length);
    return 0;
}

void append_json(GString *out, const json_t *value)
{
    /* Fifteen digits survive a double, so 0.1 is not printed as 0.10000000000000001. */
    int status =
        json_dump_callback(value, append_chunk, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));

    g_assert(status == 0);
    g_string_append_c(out, '\n');
}
