/*
 * What a figure shows, taken from a table of results. Only seeds are ever averaged: any other key
 * that varies, and that the request does not place, gets series or panels of its own.
 */
#pragma once

#include "study/sweep/dataset.h"

enum chart_kind { CHART_LINES, CHART_BARS, CHART_STACK, CHART_HEATMAP, CHART_AUTO };

#define CHART_WORDS "lines|bars|stack|heatmap"

/* Each text names columns, with commas between them, and may be NULL. */
struct chart_request {
    enum chart_kind kind;
    const char *x, *y, *by, *panel;
    const char *title;
    bool log_x, log_y;
    const char *relative_to; /* a variant, or NULL */
};

/* One place along the x axis. */
struct level {
    const char *label;
    double position; /* its number, or its index if the axis is not numeric */
};

struct datum {
    int level, series;
    struct estimate value;
};

struct panel {
    const char *title, *quantity; /* "ipis", "IPIs" */
    enum metric_unit unit;
    GArray *data; /* by series, then by position */
};

/* In a stack the series are metrics, and in a heat map they are rows. */
struct chart {
    enum chart_kind kind;
    const char *title, *caption, *x_label, *series_label;
    bool numeric_x, log_x, log_y;
    GPtrArray *levels, *series, *panels;
    int metric_count; /* panels come in runs of this many, one for each metric */
    bool has_ranges;
    const char *relative_to; /* if not NULL, the values are percent changes from this variant */
};

/* Adds the columns that the request names, and the metrics that it may draw unasked. */
bool chart_add_columns(const struct chart_request *request, const struct csv *head, GArray *columns,
                       GError **error);

/* The chart belongs to the table. */
const struct chart *chart_new(const struct csv *table, const struct chart_request *request,
                              GError **error);

static inline const struct level *chart_level(const struct chart *chart, size_t index)
{
    return chart->levels->pdata[index];
}
