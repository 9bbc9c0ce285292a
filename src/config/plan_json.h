/* A plan as the `config` of a result: every key with its resolved value, nested like the YAML. */
#pragma once

#include "config/plan.h"
#include "config/result_file.h"

/* Reading it back gives the same plan. */
json_t *plan_to_json(const struct plan *plan);
