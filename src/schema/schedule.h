/*
 * A schedule: the few places at which a run is held up. A place is named by how far its thread has
 * come, not by the time, so that dropping one hold leaves the others where they were.
 */
#pragma once

#include "schema/metrics.h"

/* A step is an action of the trace or one page access. Point 0 lies before it, in user mode. */
struct place {
    int thread; /* 0 in an interrupt handler, which has a CPU instead, and no steps */
    int cpu;
    int64_t step, point;
};

/* At point 0 the thread loses its CPU. Anywhere else it keeps it, and stands still. */
struct hold {
    struct place place;
    ps_t duration;
};

#define LONGEST_HOLD SECOND

static inline bool is_preemption(const struct place *place)
{
    return place->point == 0;
}

/* What the code at a place is doing: its function, and that function's caller. */
enum { SITE_PREEMPTION = FUNCTION_COUNT * FUNCTION_COUNT, SITE_COUNT };

/* Is asked at every place how long to hold the run there; 0 lets it go on. */
struct perturber {
    ps_t (*choose)(void *data, const struct place *place, int site);
    void *data;
};

/* Schedules are arrays of struct hold. The text is as in "t2@17+40us,t3@5.2+1us,cpu1@4+8us". */
GArray *schedule_new(void);
GArray *schedule_parse(const char *text, GError **error);
char *schedule_text(const GArray *schedule);

/* The perturber that follows a schedule. It sorts the schedule, which must outlive it. */
struct perturber schedule_perturber(GArray *schedule);
