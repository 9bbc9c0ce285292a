#include "util/pool.h"

struct kept {
    void *object;
    GDestroyNotify destroy;
};

struct pool {
    GArray *kept;
    GStringChunk *texts;
};

struct pool *pool_new(void)
{
    struct pool *pool = g_new(struct pool, 1);

    pool->kept = g_array_new(FALSE, FALSE, sizeof(struct kept));
    pool->texts = g_string_chunk_new(4096);
    return pool;
}

void pool_free(struct pool *pool)
{
    for (guint i = pool->kept->len; i-- > 0;) {
        const struct kept *kept = &g_array_index(pool->kept, struct kept, i);

        kept->destroy(kept->object);
    }
    g_array_unref(pool->kept);
    g_string_chunk_free(pool->texts);
    g_free(pool);
}

void *pool_keep(struct pool *pool, void *object, GDestroyNotify destroy)
{
    struct kept kept = {object, destroy};

    if (object)
        g_array_append_val(pool->kept, kept);
    return object;
}

static void destroy_list(void *list)
{
    g_ptr_array_unref(list);
}

GPtrArray *pool_list(struct pool *pool)
{
    return pool_keep(pool, g_ptr_array_new(), destroy_list);
}

static void destroy_table(void *table)
{
    g_hash_table_unref(table);
}

GHashTable *pool_table(struct pool *pool)
{
    return pool_keep(pool, g_hash_table_new(g_str_hash, g_str_equal), destroy_table);
}

const char *pool_text(struct pool *pool, const char *text)
{
    return g_string_chunk_insert(pool->texts, text);
}

const char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return pool_text(pool, text);
}
