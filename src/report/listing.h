/* A table of report/catalogue.h, searched and printed. */
#pragma once

#include "report/report.h"

struct listing_filter {
    const char *words; /* each must be in a row's name, group or description; or NULL */
    const char *arch;  /* a word of machine.arch, or NULL; a row that names none suits all */
};

void listing_filter(json_t *table, const struct listing_filter *filter);

/*
 * A line for each row, which starts with its name. Rows with a "group" come group by group: under
 * headings, or for a program that reads the lines, with the group after the name. `columns` is a
 * NULL-terminated list of the keys to show after those.
 */
void listing_append_text(GString *out, const json_t *table, const char *const *columns,
                         bool with_headings);
