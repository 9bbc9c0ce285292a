/* What a set of runs has in common, and where they differ. */
#pragma once

#include "report/report.h"

/* "milan (x86, 72 CPUs), linux-6.12, dontneed: threads=16". The caller frees it. */
char *setting_text(const struct finished_run *runs, size_t count);

/* A list of GStrv: a key, then its value in each run. Keys stop at `limit` rows, names do not. */
GPtrArray *setting_differences(const struct finished_run *runs, size_t count, guint limit);
