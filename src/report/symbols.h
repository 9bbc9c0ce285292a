/* CPU time under the symbols that perf shows for it, to lay beside a profile. */
#pragma once

#include "report/report.h"

/* A table for each run, as of `perf report --children`. */
void append_symbols(GString *out, const struct finished_run *runs, size_t count);
