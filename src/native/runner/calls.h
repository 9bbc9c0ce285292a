/* The calls that change no mapping. One that returns false has set errno. */
#pragma once

#include "native/runner/worker.h"

bool calls_get_user_pages(struct worker *worker, const struct action *action, char *start);
bool calls_mincore(struct worker *worker, char *start, int64_t pages);
void calls_read_maps(struct worker *worker, const struct action *action);
void calls_membarrier(struct worker *worker, const struct action *action);

/* For a new program. Once that has threads, this would wait for a grace period. */
void calls_register_membarrier(void);
