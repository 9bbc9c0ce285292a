/* Reads the output of perf trace. */
#pragma once

#include "import/program/program.h"

struct perf_trace_reader {
    struct program *program;
    GQueue untimed; /* lines that end a call whose start perf missed; they wait for a time */
};

/* Says whether the line was in its format. */
bool perf_trace_reader_take(struct perf_trace_reader *reader, const char *line);

/* Reads the lines that it has held back. */
void perf_trace_reader_finish(struct perf_trace_reader *reader);
