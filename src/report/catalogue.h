/* What can be named in a run, as tables: shipped files, parameters and metrics. */
#pragma once

#include "report/report.h"

/* Each table is a JSON array of objects that have the same keys, the first of which is the name. */
json_t *catalogue_files(enum file_kind kind, GError **error);
json_t *catalogue_params(void);
json_t *catalogue_trace_params(const struct workload *workload);
json_t *catalogue_metrics(void);

/* Puts each machine's figures into words, under "origins" and "error". */
void catalogue_word_trust(json_t *machines);
