/*
 * What runs did over time, as a Chrome trace that Perfetto opens: a process for each variant, a
 * track for each CPU, a slice for each kernel function and an arrow for each flush request.
 */
#pragma once

#include "schema/observer.h"

enum { DEFAULT_TIMELINE_EVENTS = 200000 };

struct timeline_window {
    ps_t from, to; /* a slice that crosses an end is cut there */
    int64_t max_events;
};

/* Records one run. */
struct timeline;

struct timeline *timeline_new(const char *name, int cpus, const struct timeline_window *window);
void timeline_free(struct timeline *timeline);

const struct observer *timeline_observer(const struct timeline *timeline);

/* When the cap on events ended the recording, or NEVER. */
ps_t timeline_capped_at(const struct timeline *timeline);

/* The file for a list of timelines whose runs have ended. */
void timelines_append(GString *out, const GPtrArray *timelines);
