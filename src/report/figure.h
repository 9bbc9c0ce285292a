/* Numbers for people to read. The caller frees each text. */
#pragma once

#include "schema/metrics.h"

/*
 * A count in full; a time or size to four digits, with its unit: "1,234", "36.67 s", "1.000 MiB".
 */
char *figure_text(enum metric_unit unit, double value);

/* "+12.5%"; "new" if it rose from zero, and "" if there is no change. */
char *figure_change(double before, double after);

/* "12.5%" */
char *figure_percent(double part, double whole);

/* "count", "ns", "1/s" or "bytes". Not to be freed. */
const char *unit_name(enum metric_unit unit);
