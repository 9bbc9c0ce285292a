/* The counted events by themselves, for code that cannot use the table of metrics. */
#pragma once

enum counter {
#define COUNTER(id, ...) N_##id,
#include "schema/counters.def"
#undef COUNTER
    COUNTER_COUNT
};
