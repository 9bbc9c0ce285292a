/*
 * Warnings about keys that the user set to no effect, and runs that measured nothing. A key that
 * any run used gets none.
 */
#pragma once

#include "config/plan.h"

struct advice;

struct advice *advice_new(void);
void advice_free(struct advice *advice);

/*
 * Takes note of one run, in any order. With no `result`, as for a run that is skipped or has
 * failed, a key counts as used unless the plan alone rules that out.
 */
void advice_add(struct advice *advice, const struct plan *plan, const struct sim_result *result);

bool advice_was_used(const struct advice *advice, const char *key);

/*
 * A line for each warning, in a fixed order. `swept` adds the experiment's axes to its options. The
 * experiment is NULL if the runs were of several.
 */
GStrv advice_warnings(const struct advice *advice, const struct experiment *experiment, bool swept);

/* Whether the trace has measurement windows, and they held no time and no operation. */
bool measured_nothing(const struct trace *trace, const double *metrics);

#define MEASURED_NOTHING                                                                         \
    "a run measured nothing, because no window opened or all were empty; check that it reaches " \
    "measure_begin"

typedef struct advice advice_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(advice_t, advice_free)
