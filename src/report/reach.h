/* What is said when runs of one recording differ in TLB reach. */
#pragma once

#include "study/reach.h"

/* Why a replay cannot compare the two, and what can. The caller frees the text. */
char *reach_explanation(const struct finished_run *first, const struct finished_run *other);

/* What a reader must know of a comparison that does stand. */
void reach_add_caveats(const struct finished_run *first, const struct finished_run *other,
                       GPtrArray *notes);

/* The warning for a sweep, or NULL. */
const char *reach_survey_warning(const struct reach_survey *survey);
