/*
 * The search for a schedule under which a run breaks. Schedule N depends only on the seed and on N,
 * and the lowest that breaks is the one reported, so the number of jobs changes nothing.
 */
#pragma once

#include "config/plan.h"

enum { DEFAULT_SCHEDULES = 2000 };

struct race_options {
    int64_t schedules; /* 0 for DEFAULT_SCHEDULES, or fewer if the runs are long */
    int jobs;          /* 0 for one on each processor */
    /* Optional; called on the caller's thread. */
    void (*progress)(void *data, int64_t tried, int64_t planned);
    void *progress_data;
};

struct race {
    int64_t tried;                       /* schedules, up to the one that broke */
    int64_t places, delays, preemptions; /* in all of those */
    int64_t abandoned;                   /* those in which the trace itself went wrong */
    char *why_abandoned;                 /* the first of them */
    int64_t steps_searched;              /* of each run, if the search cut a long one short; or 0 */
    bool replayed;                       /* the plan had a schedule, and only that one was tried */

    bool found;
    int holds_found, holds_left; /* before and after shrinking */
    struct story story;          /* without clues, unless a violation was found */
    ps_t timeline_from; /* where a timeline should begin, so that its cap spares the story */
};

/* If it finds a violation or a deadlock, it changes the plan's settings to replay it. */
bool race_search(struct plan *plan, const struct race_options *options, struct race *race,
                 GError **error);
void race_clear(struct race *race);
