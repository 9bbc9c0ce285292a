/*
 * Every variant at every combination of the experiment's axes. A point is one such run, and its row
 * depends on nothing else, so the table is the same however the points were shared out.
 */
#pragma once

#include "config/advice.h"
#include "study/sweep_journal.h"
#include "study/sweep_ranges.h"
#include "util/json.h"

struct sweep {
    const struct experiment *experiment;
    const struct sweep_ranges *ranges;
    struct sweep_table table;
    struct advice *advice; /* complete after sweep_run() */
    GPtrArray *caveats;    /* lines */
    json_t **runs;         /* for each point that ran, if they were asked for */
    int failure;           /* the highest error code of a point that failed, or 0 */
};

/* Expands the experiment's axes, and checks every point. Both must outlive the sweep. */
struct sweep *sweep_new(struct experiment *experiment, const struct sweep_ranges *ranges,
                        GError **error);
void sweep_free(struct sweep *sweep);

struct sweep_options {
    int jobs; /* 0 for one on each processor */
    /* Shard I of N has every Nth combination from the Ith, with all its variants. */
    size_t shard, shards;
    bool keep_runs;
    struct journal *journal; /* or NULL */
    /* Optional; called on the caller's thread. */
    void (*progress)(void *data, size_t done, size_t total);
    void *progress_data;
};

/* Runs the shard's points that the table lacks. It fails only if the journal cannot be written. */
bool sweep_run(struct sweep *sweep, const struct sweep_options *options, GError **error);

/* Checks the experiment's expectations at each combination in `rows`, the sweep's CSV read back. */
int sweep_check_expectations(const struct sweep *sweep, const struct csv *rows, GPtrArray *misses);

/* The same rows as runs that have only a variant, a point and metrics, for a baseline. */
json_t *sweep_rows_to_json(const struct sweep *sweep, const struct csv *rows);

typedef struct sweep sweep_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sweep_t, sweep_free)
