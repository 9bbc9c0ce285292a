/* What the two halves of `mmusim measure` share: on the host, and with --boot. */
#pragma once

#include "cli/inputs.h"
#include "native/native.h"

enum { MAX_REPEATS = 1000 };

struct measure_command {
    struct pool *pool;
    struct inputs inputs;
    GStrv operands, boots;
    char *repeats, *output, *append, *memory, *time_limit;
    gboolean compare, work;
    int64_t format;
};

int measure_in_guests(const struct measure_command *command, GError **error);

/* Says what the kernel accepted and then did not do. */
void warn_of_caveats(const struct trace *trace, const struct native_result *run);
