/* Whether a question lies within what the published measurements cover. */
#pragma once

#include "report/report.h"

/* Adds a note for each machine that has none, and for each hardware key that none of them had. */
void scope_add_notes(const struct finished_run *runs, size_t count, GPtrArray *notes);
