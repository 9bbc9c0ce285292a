/* Objects that die together. Whatever comes from a pool is freed with it, and never alone. */
#pragma once

#include <glib.h>

struct pool;

struct pool *pool_new(void);
void pool_free(struct pool *pool);

/* Hands `object` to the pool and returns it. It may be NULL. */
void *pool_keep(struct pool *pool, void *object, GDestroyNotify destroy);

/* One zeroed object of that type. */
#define pool_make(pool, type) ((type *)pool_keep(pool, g_new0(type, 1), g_free))

/* An empty list that does not own its elements. */
GPtrArray *pool_list(struct pool *pool);

/* An empty table with texts as keys, which owns neither keys nor values. */
GHashTable *pool_table(struct pool *pool);

const char *pool_text(struct pool *pool, const char *text);
const char *pool_printf(struct pool *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct pool pool_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pool_t, pool_free)
