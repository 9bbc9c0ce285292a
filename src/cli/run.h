/* What other commands that simulate a batch share with `mmusim run`. */
#pragma once

#include "study/batch.h"

/* Fails unless the result and the timeline, either of which may be NULL, can be written safely. */
bool check_run_outputs(const struct experiment *experiment, const char *output,
                       const char *timeline, const char *baseline, GError **error);

/* Writes the timelines of a batch that has run, and says if one reached its cap. */
bool write_timeline(const char *path, const struct batch *batch, GError **error);
