/*
 * Simulated figures beside measured ones. Rows that a machine was fitted on show only that the
 * model can be made to agree, so no summary mixes them with the predicted rows.
 */
#pragma once

#include "study/measured/runs.h"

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

struct study {
    const char *name, *grade;
    int rows;
    unsigned architectures; /* of those rows */
    double error_pct, worst_pct;
};

struct median_error {
    int studies;
    double median_pct;
};

struct accuracy {
    GArray *studies; /* the caller frees it */
    double median_pct;
    struct median_error of_arch[ARCH_COUNT]; /* both MMUs of POWER count as ARCH_RADIX */
    struct {
        int count, large, right_signs; /* the signs are those of the large ones */
        double median_pct, large_median_pct;
    } changes;
};

/*
 * Accuracy by study. A row's error is the larger figure over the smaller, so half and double are
 * both 100%; the figure of a gain or a saving is the ratio of its two runs. A study's error is the
 * median of its rows', and on an architecture that of its rows there. A change is a gain, a saving,
 * or the ratio of a row `after` to its row `before`.
 */
struct accuracy validation_accuracy(const struct validation *validation);

/* Each study counts with only its rows on that machine. */
struct median_error validation_machine_error(const struct validation *validation,
                                             const char *machine);
