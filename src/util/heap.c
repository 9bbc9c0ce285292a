#include "util/heap.h"

#include <glib.h>

void *heap_alloc(size_t bytes)
{
    return g_malloc0(bytes);
}

void heap_free(void *memory)
{
    g_free(memory);
}
