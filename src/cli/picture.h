/* The options that describe a plot, shared by plot, sweep and merge. */
#pragma once

#include "cli/cli.h"
#include "util/csv.h"

struct picture {
    char *path; /* NULL or "-" for the terminal */
    char *x, *y, *by, *panel, *kind, *title, *script, *relative_to;
    GStrv filters;
    gboolean log_x, log_y;
};

#define PICTURE_OPTIONS(picture)                                                         \
    OPTION_TEXT("x", 'x', &(picture)->x, "KEY",                                          \
                "Along the x axis (default: the first that varies)"),                    \
        OPTION_TEXT("y", 'y', &(picture)->y, "METRIC,...",                               \
                    "A panel for each (default: ipis,fences)"),                          \
        OPTION_TEXT("by", 0, &(picture)->by, "KEY,...",                                  \
                    "A series for each value; a heat map's rows"),                       \
        OPTION_TEXT("panel", 0, &(picture)->panel, "KEY,...", "A panel for each value"), \
        OPTION_LIST("where", 0, &(picture)->filters, "KEY=VALUE",                        \
                    "Plot only these rows; may be repeated"),                            \
        OPTION_TEXT("relative-to", 0, &(picture)->relative_to, "VARIANT",                \
                    "Draw the change from this variant, in percent"),                    \
        OPTION_TEXT("kind", 0, &(picture)->kind, "KIND",                                 \
                    "lines, bars, stack (of CPU time) or heatmap"),                      \
        OPTION_FLAG("logx", 0, &(picture)->log_x, "Logarithmic x axis"),                 \
        OPTION_FLAG("logy", 0, &(picture)->log_y, "Logarithmic y axis, or colours"),     \
        OPTION_TEXT("title", 0, &(picture)->title, "TEXT", "The figure's title"),        \
        OPTION_TEXT("script", 0, &(picture)->script, "FILE",                             \
                    "Keep the gnuplot script, with its data")

/* The enum picture_format that a path asks for. */
bool picture_format(const char *path, int64_t *format, GError **error);

/* Checks what can be checked before there is a table. `inputs` are files not to be overwritten. */
bool picture_check(const struct picture *picture, const char *const *inputs, GError **error);

/* For a struct dataset_needs whose data is the picture. */
bool picture_add_columns(const void *data, const struct csv *head, GArray *columns, GError **error);

/* Runs a gnuplot script, and writes what it draws. */
bool picture_write(const char *path, const char *script, GError **error);

/* Draws the table, from which it drops the rows that --where leaves out. */
bool picture_draw(const struct picture *picture, struct csv *table, GError **error);
