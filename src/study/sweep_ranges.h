/* The columns that give a sweep's metrics their ranges: METRIC.low, METRIC.high, METRIC.draws. */
#pragma once

#include "study/draws.h"

enum { USUAL_SWEEP_DRAWS = 19 };

struct sweep_ranges {
    GArray *metrics; /* of int; empty for a sweep without ranges */
    int draws;
};

void ranges_add_columns(GString *csv, const struct sweep_ranges *ranges);

/* Runs the draws of a point, one after another. */
struct draws *ranges_simulate(const struct sweep_ranges *ranges, const struct finished_run *run,
                              GError **error);

/* With no draws, the cells are empty. */
void ranges_add_cells(GString *csv, const struct sweep_ranges *ranges, const struct draws *draws);
