/* What the fuzz targets share. A target must not crash, leak or hang, whatever it is given. */
#pragma once

#include <stdint.h>

#include "util/error.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input as a user's file would be read, or NULL. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return text_decode("input", size ? (const char *)data : "", size, NULL);
}

/* A step must either work or say why not. Returns whether it worked. */
static inline bool fuzz_step(bool worked, GError **error)
{
    g_assert(worked == !*error);
    g_clear_error(error);
    return worked;
}
