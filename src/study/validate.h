/*
 * Simulated figures beside measured ones. Rows that a machine was fitted on show only that the
 * model can be made to agree, so no summary mixes them with the predicted rows.
 */
#pragma once

#include "report/plot/gnuplot.h"
#include "study/measurement_runs.h"

struct validation {
    const struct measurements *table;
    const struct outcome *outcomes; /* one for each row */
};

/* Signed, in percent of the measured value. NAN if that is 0, or the outcome is no number. */
double validation_error_pct(const struct validation *validation, size_t row);

bool validation_row_missed(const struct validation *validation, size_t row);
int validation_misses(const struct validation *validation);

struct error_summary {
    int rows, within;
    double median_pct, worst_pct; /* of the errors' sizes; NAN without rows */
};

/* Over the rows of that role, on that machine or, with NULL, on all. */
struct error_summary validation_summary(const struct validation *validation, enum role role,
                                        const char *machine);

/* The machines in the order of their first rows. The list does not own the names. */
GPtrArray *validation_machines(const struct validation *validation);

void validation_append_text(GString *out, const struct validation *validation);
void validation_append_json(GString *out, const struct validation *validation);
void validation_append_csv(GString *out, const struct validation *validation);

/* A gnuplot script: simulated against measured, and each error against its tolerance. */
void validation_append_plot(GString *script, const struct validation *validation,
                            enum picture_format format);
