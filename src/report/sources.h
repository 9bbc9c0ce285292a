/* The ranking of the sources of shootdowns: which calls took the most time from other CPUs. */
#pragma once

#include "report/report.h"

/* A table of each run's first `rows` sources, or nothing if no run has any. */
void append_sources(GString *out, const struct finished_run *runs, size_t count, int rows);

json_t *sources_to_json(const struct ranking *ranking);
