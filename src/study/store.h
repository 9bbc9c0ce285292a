/*
 * Numbered records, put and read in any order. All but the last few MiB lie in a temporary file, so
 * a record takes 16 bytes of memory whatever its length.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct store;

struct store *store_new(void);
void store_free(struct store *store);

/* A record may not be empty. One thread at a time may call these. */
bool store_put(struct store *store, size_t index, const void *bytes, size_t length, GError **error);
bool store_has(const struct store *store, size_t index);

/* Appends the record to `out`, or nothing if there is none. */
bool store_read(const struct store *store, size_t index, GString *out, GError **error);
