/* Reads what `mmusim run --format json` wrote, to run it again, compare with it or plot it. */
#pragma once

#include "config/node.h"
#include "util/json.h"
#include "util/text_reader.h"

enum { RESULT_FORMAT = 1, MAX_RESULT_BYTES = 256 << 20 };

/* It rises when results are corrected on purpose. A result without one has revision 1. */
enum { MODEL_REVISION = 3 };

/* The first piece of a file is enough to tell it from CSV. */
bool starts_as_json(const char *text);

/* Whether the text sets out to be a result, and not YAML. */
bool result_file_recognise(const char *text);

/* Reads a result a run at a time, so that only one is in memory. */
struct result_reader;

/* Takes over `text`. */
struct result_reader *result_reader_new(struct text_reader *text);
void result_reader_free(struct result_reader *reader);

/* Gives a run that lasts until the next call, or NULL after the last. There is at least one. */
bool result_next(struct result_reader *reader, json_t **run, GError **error);

/* It is known for sure only after the last run. */
bool result_reader_has_older_model(const struct result_reader *reader);

/* All the runs, as an array. The caller drops the reference. */
json_t *result_file_parse(const char *name, const char *text, GError **error);

const char *result_variant(const json_t *run);

/* A run's configuration as a mapping, every node of which has that place. */
const struct node *result_config_node(struct pool *pool, const json_t *run, const char *place,
                                      GError **error);

typedef struct result_reader result_reader_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(result_reader_t, result_reader_free)
