/* What sweep and merge can make of a finished table: means over seeds, the best point, a plot. */
#pragma once

#include "cli/picture.h"
#include "study/sweep/table.h"

struct review {
    char *best, *summary;
    struct picture picture;
};

#define REVIEW_OPTIONS(review)                                            \
    OPTION_TEXT("best", 0, &(review)->best, "[min:|max:]METRIC",          \
                "Name the best point of each variant and --by"),          \
        OPTION_TEXT("summary", 0, &(review)->summary, "FILE",             \
                    "Write means and intervals over seeds as CSV"),       \
        OPTION_TEXT("plot", 0, &(review)->picture.path, "FILE",           \
                    "Plot to .svg, .png or .pdf, or - for the terminal"), \
        PICTURE_OPTIONS(&(review)->picture)

/* Checks the options against the table's header, and that no output is `table_path` or an input. */
bool review_check(const struct review *review, const char *header, const char *table_path,
                  const char *const *inputs, GError **error);

bool review_write_csv(const char *path, const struct sweep_table *whole, GError **error);

/* The `table` that the functions below take: the columns of `whole` that the review needs. */
struct csv *review_read(const struct review *review, const struct sweep_table *whole,
                        GError **error);

/* The table of means as text, for --format text. */
bool review_append_means(GString *out, const struct review *review, const struct csv *table,
                         size_t max_rows, GError **error);

/*
 * Does what the options ask, and with `show_means` prints the means if seeds were varied. The text
 * goes to standard error if the table itself took standard output.
 */
bool review_print(const struct review *review, const struct sweep_table *whole, struct csv *table,
                  bool show_means, bool output_is_taken, GError **error);

/* Names the points that failed to run. */
void review_failures(const struct csv *table);

/* Reports the other points that are not ok. Returns whether any has a violation or a deadlock. */
bool review_statuses(const struct csv *table);
