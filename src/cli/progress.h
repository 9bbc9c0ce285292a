/* A progress bar with the time left. It appears only on a terminal, and only if the job is slow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool enabled, drawn;
    int64_t start;
};

struct progress progress_start(void);

/* `share` is from 0 to 1, or negative if it is unknown. `detail` says what has been done. */
void progress_draw(struct progress *progress, double share, const char *detail);

void progress_erase(struct progress *progress);
