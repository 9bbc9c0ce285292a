/* Warnings about keys that the user set to no effect. A key that any run used gets none. */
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

/* A line for each warning, in a fixed order. `swept` adds the experiment's axes to its options. */
GStrv advice_warnings(const struct advice *advice, const struct experiment *experiment, bool swept);

typedef struct advice advice_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(advice_t, advice_free)
