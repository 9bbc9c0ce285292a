/*
 * A table of results, read back: rows are grouped by the columns that hold keys, and the rows of a
 * group, which differ only in their seed, give a mean and an interval.
 */
#pragma once

#include "config/change.h"
#include "schema/metrics.h"
#include "util/csv.h"

/* The columns that name a row's machine, kernel and workload. A table may lack them. */
extern const char *const name_columns[PART_COUNT];

/* After a metric's name, these name the ends of its 80% range, and the parts of its sample. */
#define LOW_SUFFIX ".low"
#define HIGH_SUFFIX ".high"
#define DRAWS_SUFFIX ".draws"
#define TYPICAL_SUFFIX ".typical"
#define ELASTICITY_SUFFIX ".elasticity"

/* Keeps the rows in which that column has that label. Fails if there are none. */
bool dataset_filter(struct csv *table, const char *key, const char *label, GError **error);

/* A cell as a label, with what a spreadsheet does to "6.12", "8" and "true" undone. */
const char *dataset_label(const struct csv *table, const struct csv_row *row, int column);

/* A cell as a number, or an error that names its line and column. */
bool dataset_number(const struct csv *table, const struct csv_row *row, int column, double *number,
                    GError **error);

/* The row's "status", or "ok" if the table has none. */
const char *dataset_status(const struct csv *table, const struct csv_row *row);

/* Lists of columns are GArrays of int. */
GArray *columns_new(void);
bool columns_contain(const GArray *columns, int column);
void columns_add(GArray *columns, int column); /* unless the list has it */

static inline int column_at(const GArray *columns, guint index)
{
    return g_array_index(columns, int, index);
}

/* Appends the metric's column, if the table has it. */
void columns_add_metric(GArray *columns, const struct csv *table, int metric);

/* Appends the columns named in a list with commas, which may be NULL. */
bool columns_add_named(GArray *columns, const struct csv *table, const char *names, GError **error);

/* The columns that say which run a row is: "cpu", keys but "seed", and last "variant". */
GArray *dataset_keys(const struct csv *table);

bool dataset_varies(const struct csv *table, int column);

/* "before, machine.cpus=8": the row's labels in those columns. It belongs to the table. */
const char *dataset_describe(const struct csv *table, const struct csv_row *row,
                             const GArray *columns);

/* The column that has the name of that one with a suffix, or -1. */
int dataset_beside(const struct csv *table, int column, const char *suffix);

/* Lists of rows that agree in those columns, in order of appearance. Failed points are left out. */
GPtrArray *dataset_groups(const struct csv *table, const GArray *columns);

struct estimate {
    double mean;
    double margin; /* half the 95% confidence interval; 0 for a single row */
    int count;     /* of the cells that are not empty */
    bool has_range;
    double low, high;
};

/* Of the numbers so far. It starts as zeros. */
struct mean {
    double value, squares;
    int count;
};

void mean_add(struct mean *mean, double value);
bool mean_add_cell(struct mean *mean, const struct csv *table, const struct csv_row *row,
                   int column, GError **error); /* unless it is empty */
struct estimate mean_estimate(const struct mean *mean);

bool dataset_estimate(const struct csv *table, const GPtrArray *rows, int column,
                      struct estimate *estimate, GError **error);

/* The same with `low` and `high`: the 80% range if the table has one, or else the interval. */
bool dataset_range(const struct csv *table, const GPtrArray *rows, int column,
                   struct estimate *estimate, GError **error);

/* The unit of a column that is a metric; a count otherwise. */
enum metric_unit dataset_unit(const struct csv *table, int column);
