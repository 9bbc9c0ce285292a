/* What can be named in a run, as tables: shipped files, parameters and metrics. */
#pragma once

#include "report/report.h"

/*
 * Each table is a JSON array of objects that have the same keys, the first of which is the name and
 * the last the description.
 */
json_t *catalogue_files(enum file_kind kind, GError **error);
json_t *catalogue_params(void);
json_t *catalogue_trace_params(const struct workload *workload);
json_t *catalogue_metrics(void);

/* Appends such a table. Text shows only `text_columns`, a NULL-terminated list of its keys. */
void catalogue_append(GString *out, const json_t *table, enum report_format format,
                      const char *const *text_columns);
