/*
 * Compares runs with a saved result: counts exactly, and times, rates and sizes within a tolerance.
 * Only the metrics that the file holds are compared, so it may be trimmed, or older than a metric.
 * Of a result from an older revision of the model, only the counts are.
 */
#pragma once

#include "report/report.h"

#define DEFAULT_TOLERANCE_PCT 5

/* The file's runs, checked to hold only numbers under the names of metrics. */
json_t *baseline_parse(const char *name, const char *text, GError **error);
json_t *baseline_load(const char *path, GError **error);

/*
 * Adds a line to `misses` for each metric that moved and each run that the other side lacks. Both
 * are arrays of runs, paired by variant and, in a sweep, by point. `whole` is false if only some of
 * the variants were run.
 */
void baseline_compare(const json_t *saved, const json_t *runs, double tolerance_pct, bool whole,
                      GPtrArray *misses);
