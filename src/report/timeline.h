/*
 * What runs did over time, as a Chrome trace that Perfetto opens: a process for each variant, a
 * track for each CPU, a slice for each kernel function and an arrow for each flush request.
 */
#pragma once

#include "study/batch.h"
#include "util/output.h"

enum { DEFAULT_TIMELINE_EVENTS = 200000 };

struct timeline_window {
    ps_t from, to; /* a slice that crosses an end is cut there */
    int64_t max_events;
};

/* Records one run. */
struct timeline;

/* A list with a timeline for each run of a planned batch, which becomes its observer. */
GPtrArray *timelines_attach(struct batch *batch, const struct timeline_window *window);

/* When the cap on events ended the recording, or NEVER. */
ps_t timeline_capped_at(const struct timeline *timeline);

/* The file for a list of timelines whose runs have ended. */
bool timelines_write(const GPtrArray *timelines, const struct outlet *outlet, GError **error);
