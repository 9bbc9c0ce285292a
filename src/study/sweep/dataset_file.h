/* Reads a table of results into memory, but of its hundreds of metrics only those in use. */
#pragma once

#include "study/sweep/dataset.h"

struct dataset_needs {
    /* Adds the columns in use to the list. `head` has every column, and no rows. */
    bool (*add_columns)(const void *data, const struct csv *head, GArray *columns, GError **error);
    const void *data;
};

/* Keeps those columns, the metrics that have ranges, and whatever names or marks a row. */
struct csv *dataset_collect(struct csv_reader *reader, struct dataset_needs needs, GError **error);

/*
 * The same for a CSV file, or for a JSON result as a row for each run or, with `per_cpu`, for each
 * CPU. It takes over `text`, which is NULL if it could not be opened.
 */
struct csv *dataset_read(struct text_reader *text, bool per_cpu, struct dataset_needs needs,
                         GError **error);
