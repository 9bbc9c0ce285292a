/*
 * A schedule: the few places at which a run is held up. A place is named by how far its thread has
 * come, not by the time, so that dropping one hold leaves the others where they were.
 */
#pragma once

#include "schema/metrics.h"

enum hold_kind {
    HOLD_DELAY,      /* the context keeps its CPU, and stands still */
    HOLD_PREEMPTION, /* the thread loses its CPU, before a step */
    HOLD_BROADCAST,  /* an invalidation stays in flight, while its sender goes on */
    HOLD_MIGRATION,  /* the thread goes to another CPU, before it flushes a batch of unmaps */
    HOLD_KIND_COUNT
};

/* A step is an action of the trace or one page access. Each kind counts its own points in it. */
struct place {
    int thread; /* 0 in an interrupt handler, which has a CPU instead, and no steps */
    int cpu;
    int64_t step, point; /* a preemption is at point 0 */
    enum hold_kind kind;
    bool measured; /* a window is open; this is no part of the place's name */
};

struct hold {
    struct place place;
    ps_t duration;
};

#define LONGEST_HOLD SECOND

/* The site of a delay is its function and that function's caller. Each other kind is one site. */
enum {
    DELAY_SITES = FUNCTION_COUNT * FUNCTION_COUNT,
    SITE_PREEMPTION = DELAY_SITES + HOLD_PREEMPTION,
    SITE_BROADCAST = DELAY_SITES + HOLD_BROADCAST,
    SITE_MIGRATION = DELAY_SITES + HOLD_MIGRATION,
    SITE_COUNT = DELAY_SITES + HOLD_KIND_COUNT
};

/* Is asked at every place how long to hold the run there; 0 lets it go on. */
struct perturber {
    ps_t (*choose)(void *data, const struct place *place, int site);
    void *data;
};

/* Schedules are arrays of struct hold. The text is as in "t2@17+40us,t3@5b2+1us,cpu1@4+8us". */
GArray *schedule_new(void);
GArray *schedule_parse(const char *text, GError **error);
char *schedule_text(const GArray *schedule);

/* The perturber that follows a schedule. It sorts the schedule, which must outlive it. */
struct perturber schedule_perturber(GArray *schedule);
