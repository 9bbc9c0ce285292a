/*
 * Every variant at every combination of the experiment's axes. A point is one such run, and its row
 * depends on nothing else, so the table is the same however the points were shared out.
 */
#pragma once

#include "config/advice.h"
#include "study/estimate/draws.h"
#include "study/reach.h"
#include "study/sweep/journal.h"
#include "util/parallel.h"

enum { USUAL_SWEEP_DRAWS = 19 };

/* Each of these metrics gets the columns METRIC.low, .high, .draws and .elasticity. */
struct sweep_ranges {
    GArray *metrics; /* of int; empty for a sweep without ranges */
    int draws;       /* that are simulated */
};

struct sweep_point {
    size_t number;
    struct finished_run run;   /* with no result before it has run, or if it failed */
    const struct draws *draws; /* or NULL */
    const GError *failure;     /* or NULL */
};

struct sweep;

/* A sweep keeps only what these make of each point. `row` and `json` run on many threads. */
struct sweep_writer {
    char *(*header)(const struct sweep *sweep, const char *range_columns);
    char *(*row)(const struct sweep *sweep, const struct sweep_point *point);
    char *(*json)(const struct sweep *sweep, const struct sweep_point *point);
    void (*add_caveats)(const struct sweep *sweep, const struct sweep_point *point);
};

struct sweep {
    const struct experiment *experiment;
    const struct sweep_ranges *ranges;
    const struct sweep_writer *writer;
    struct sweep_table table;
    struct advice *advice;     /* complete after sweep_run() */
    struct reach_survey reach; /* likewise */
    GPtrArray *caveats;        /* lines */
    struct store *runs;        /* the JSON of each point that ran, if it was asked for */
    int failure;               /* the highest error code of a point that failed, or 0 */
};

/* Expands the experiment's axes, and checks every point. The arguments must outlive the sweep. */
struct sweep *sweep_new(struct experiment *experiment, const struct sweep_ranges *ranges,
                        const struct sweep_writer *writer, GError **error);
void sweep_free(struct sweep *sweep);

struct sweep_options {
    int jobs; /* 0 for one on each processor */
    /* Shard I of N has every Nth combination from the Ith, with all its variants. */
    size_t shard, shards;
    bool keep_runs;
    struct journal *journal; /* or NULL */
    struct ticker progress;
};

/* Runs the shard's points that the table lacks. It fails only if a result cannot be kept. */
bool sweep_run(struct sweep *sweep, const struct sweep_options *options, GError **error);

/* Checks the experiment's expectations at each combination that the table has. */
bool sweep_check_expectations(const struct sweep *sweep, int *checked, GPtrArray *misses,
                              GError **error);

/* Calls `visit` for each point of the table that has a result, in order. */
typedef bool sweep_visitor(void *data, size_t point, const double *metrics, GError **error);
bool sweep_visit_results(const struct sweep *sweep, sweep_visitor *visit, void *data,
                         GError **error);

static inline size_t combination_of(const struct experiment *experiment, size_t point)
{
    return point / experiment->variants->len;
}

static inline const struct variant *variant_of(const struct experiment *experiment, size_t point)
{
    return experiment->variants->pdata[point % experiment->variants->len];
}

/* " machine.cpus=8 seed=2". The caller frees it. */
char *combination_text(const struct experiment *experiment, size_t combination);

typedef struct sweep sweep_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sweep_t, sweep_free)
