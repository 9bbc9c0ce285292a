/* Which metrics the text report shows, and under which headings. */
#pragma once

#include "report/report.h"

struct digest_row {
    const char *section;
    int metric;
};

/*
 * Fills `rows` and returns their number. Metrics that are zero in every run are left out. Unless
 * `full`, only the `room` most useful are kept, and any that change the meaning of the rest.
 */
int digest_rows(const struct finished_run *runs, size_t count, bool full, int room,
                struct digest_row rows[METRIC_COUNT]);
