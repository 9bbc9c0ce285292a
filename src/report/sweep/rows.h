/* A sweep's points as rows of CSV, as JSON and in caveats. */
#pragma once

#include "study/sweep/sweep.h"
#include "util/json.h"

extern const struct sweep_writer sweep_writer;

/* The result of a sweep that kept its runs. */
bool sweep_write_json(const struct sweep *sweep, const struct outlet *outlet, GError **error);

/* A run's "point". */
json_t *sweep_point_json(const struct experiment *experiment, size_t point);
