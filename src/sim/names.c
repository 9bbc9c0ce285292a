#include <inttypes.h>
#include <string.h>

#include "sim/run.h"

static guint hash_name(const void *key)
{
    const struct name *name = key;

    return (guint)name->word * 0x9e3779b1U + g_int64_hash(&name->index);
}

static gboolean same_name(const void *left, const void *right)
{
    const struct name *a = left;
    const struct name *b = right;

    return a->word == b->word && a->index == b->index;
}

GHashTable *name_table_new(void)
{
    return g_hash_table_new_full(hash_name, same_name, g_free, NULL);
}

void *name_table_get(GHashTable *table, struct name name, size_t size)
{
    struct name *entry = g_hash_table_lookup(table, &name);

    if (!entry) {
        entry = g_malloc0(size);
        *entry = name;
        g_hash_table_add(table, entry);
    }
    return entry;
}

const char *name_text(struct run *run, struct name name)
{
    const char *word = trace_word(run->input->trace, name.word);

    if (!name.index)
        return word;

    size_t size = strlen(word) + sizeof("[-9223372036854775808]");
    char *text = arena_alloc(&run->machine->arena, size);

    g_snprintf(text, size, "%s[%" PRId64 "]", word, name.index);
    return text;
}
