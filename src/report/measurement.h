/* The result of runs on the host, under the simulator's metric names and in its formats. */
#pragma once

#include "native/native.h"
#include "report/report.h"

struct measurement {
    const struct trace *trace;
    struct trace_world world;
    const int64_t *values;
    const struct native_result *runs;
    int count;
};

/* The metrics that a real kernel gave. */
json_t *measured_json(const struct native_result *result);

void report_measurement(GString *out, const struct measurement *measurement,
                        enum report_format format);
