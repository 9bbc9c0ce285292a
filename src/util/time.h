/* Simulated time: whole picoseconds, which last for 106 days. */
#pragma once

#include <stdint.h>

typedef int64_t ps_t;

#define NS INT64_C(1000)
#define US (1000 * NS)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define NEVER INT64_MAX

/* The longest run. It leaves room to add any valid cost or delay without overflow. */
#define TIME_LIMIT (30 * 86400 * SECOND)
