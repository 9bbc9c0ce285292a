/*
 * Compares runs with a saved result: counts exactly, and times, rates and sizes within a tolerance.
 * Only the metrics that the file holds are compared, so it may be trimmed, or older than a metric.
 * Runs are paired by variant and, in a sweep, by point.
 */
#pragma once

#include "report/report.h"

#define DEFAULT_TOLERANCE_PCT 5
#define ALL_COUNTS "counts"

struct baseline;

/* Takes over `text`, which is NULL if it could not be opened. */
struct baseline *baseline_read(struct text_reader *text, double tolerance_pct, GError **error);
void baseline_free(struct baseline *baseline);

/*
 * Compares only these, a list with commas of names, patterns with * and ?, or ALL_COUNTS. One after
 * a minus sign is taken out of those before it, or out of all if it comes first.
 */
bool baseline_pin(struct baseline *baseline, const char *pins, GError **error);

/* How many metrics are compared. */
int baseline_metric_count(const struct baseline *baseline);

bool baseline_has_older_model(const struct baseline *baseline);

/*
 * Adds a line to `misses` for each metric that moved, or one if the run was not saved. `point` is a
 * run's "point", or NULL.
 */
bool baseline_compare(struct baseline *baseline, const char *variant, const json_t *point,
                      const double *metrics, GPtrArray *misses, GError **error);

/* Adds a line for each saved run that has not been compared. */
void baseline_add_unmatched(const struct baseline *baseline, GPtrArray *misses);

typedef struct baseline baseline_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(baseline_t, baseline_free)
