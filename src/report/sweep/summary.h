/* What a sweep's table comes to: means over seeds, and the best point. */
#pragma once

#include "study/sweep/dataset.h"
#include "study/sweep/table.h"

/* A row for each point with the means of `metrics`, a list of columns; at most `max_rows`. */
bool summary_text(GString *out, const struct csv *table, const GArray *metrics, size_t max_rows,
                  GError **error);

/*
 * For every metric, its mean under its own name and half its 95% interval under NAME.ci95. `table`
 * is what dataset_collect() keeps of `whole`.
 */
bool summary_csv(const struct outlet *outlet, const struct sweep_table *whole,
                 const struct csv *table, GError **error);

struct goal {
    int metric;
    bool highest;
};

/*
 * METRIC, min:METRIC or max:METRIC. Unless it says, more operations and less of the rest is best.
 */
bool goal_parse(const char *text, struct goal *goal, GError **error);

/* Adds the columns that summary_best() reads. */
void goal_add_columns(struct goal goal, const struct csv *head, GArray *columns);

/*
 * A line that names the best point for each variant, and for each value of the columns `by`. A
 * point that is unsafe or unfinished is never the best, nor one with no flush if others have one.
 * The line says if seeds or draws cannot tell the winner from the runner-up.
 */
bool summary_best(GString *out, const struct csv *table, struct goal goal, const GArray *by,
                  GError **error);
