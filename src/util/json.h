/* Small additions to Jansson. Objects keep their keys in the order of insertion. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A JSON string from any bytes, such as a file's name. */
json_t *json_text(const char *text);

/* The same, and frees the text. */
json_t *json_take_text(char *text);

/* An integer if the value is whole, or else a real. */
json_t *json_amount(double value);

/* Sets a dotted key below `object`, and takes over the reference to `value`. */
void json_set_nested(json_t *object, const char *key, json_t *value);

/* Appends the value as it stands so many levels deep in an indented text. */
void append_json_nested(GString *out, const json_t *value, int depth);

/* Appends the value, indented, with a final line end. */
void append_json(GString *out, const json_t *value);
