/* Memory for the code that also runs in a booted guest, which has no GLib and a heap of its own. */
#pragma once

#include <string.h>

/* Zeroed, and never NULL. */
void *heap_alloc(size_t bytes);
void heap_free(void *memory);

static inline void *heap_copy(const void *source, size_t bytes)
{
    return memcpy(heap_alloc(bytes), source, bytes);
}
