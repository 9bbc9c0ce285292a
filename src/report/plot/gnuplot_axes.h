/*
 * The axes of a chart as gnuplot commands: ranges, units, ticks, and a place for zero on a log
 * axis.
 */
#pragma once

#include "report/plot/gnuplot.h"

/* How a value becomes a coordinate. */
struct scale {
    double divisor;   /* from the metric's unit to the axis's */
    double zero;      /* on a log axis, where zero is drawn; 0 on a linear one */
    const char *unit; /* of a value axis: " (ms)", or "" for a plain count */
};

static inline double scale_apply(struct scale scale, double value)
{
    return MAX(value / scale.divisor, scale.zero > 0 ? scale.zero : -G_MAXDOUBLE);
}

/* The rows of text under a panel `width` characters wide that the labels of its ticks need. */
int x_axis_rows(const struct chart *chart, int width);

struct scale x_axis_append(GString *script, const struct chart *chart, int width);

/* The rows of a heat map. */
void row_axis_append(GString *script, const struct chart *chart);

/* The y axis, or a heat map's colours. */
struct scale value_axis_append(GString *script, const struct chart *chart,
                               const struct panel *panel);
