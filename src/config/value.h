/* The values of parameters and costs, to and from text. Messages have no place or key. */
#pragma once

#include "schema/metrics.h"
#include "util/words.h"

/* "assumed", "published", "measured" and "fitted", in the order of enum cost_origin. */
#define ORIGIN_WORDS "assumed|published|measured|fitted"

bool value_takes_auto(const struct param_info *info);
bool value_parse(const struct param_info *info, const char *text, int64_t *value, GError **error);

/* What value_parse() reads back to the same value. The caller frees it. */
char *value_text(const struct param_info *info, int64_t value);

/* What the parameter takes: "1 to 4096, or auto". The caller frees it. */
char *value_range_text(const struct param_info *info);

/* Leaves the origin assumed. */
bool cost_parse(const char *text, struct cost_setting *cost, GError **error);
char *cost_text(const struct cost_setting *cost);

/* "riscv, arm64", or "all". The caller frees it. */
char *architectures_text(unsigned architectures);

/* The metric of that name in any letter case; or -1, with an error that names the nearest. */
int metric_require(const char *name, GError **error);
