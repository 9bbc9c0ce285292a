/*
 * An experiment's expectations, such as "after.ipis < before.ipis / 10" or "1ms <= time_ns <= 2ms".
 * A metric with no variant before it must hold in every variant.
 */
#pragma once

#include "config/experiment.h"

/* Checks that each is well formed, and names only variants and metrics that exist. */
bool expectations_validate(const struct experiment *experiment, GError **error);

/*
 * `metrics` has a row for each of the experiment's chosen variants, or NULL where there is no
 * result. Adds a line to `misses` for each expectation that fails, and returns how many were
 * checked: one that needs a variant with no row is not.
 */
int expectations_check(const struct experiment *experiment, const double *const *metrics,
                       GPtrArray *misses);
