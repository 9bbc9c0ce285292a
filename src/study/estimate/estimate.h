/* The variants of an experiment with the same draws for each, and the ranges that they come to. */
#pragma once

#include "study/estimate/condition.h"
#include "study/estimate/draws.h"
#include "util/parallel.h"

struct estimate_options {
    int simulated;          /* draws, at least; 0 leaves it to a fixed amount of work */
    int jobs;               /* 0 for one on each processor */
    const GArray *metrics;  /* of int; empty for the usual ones */
    const GArray *measured; /* of struct measured_figure */
    struct ticker progress;
};

struct estimation {
    const struct batch *batch; /* with the costs as they are given */
    int simulated;             /* of each variant's draws */
    GPtrArray *draws;          /* for each variant */
    GArray *metrics;           /* of int; the first is the one that the answer speaks of */
    bool has_usual_metrics;
    GArray *measured;
    struct condition *condition;
};

/*
 * The batch must have kept its critical paths, and must outlive the result. Measured metrics are
 * added, and so are those that change the meaning of the rest if any run has them.
 */
struct estimation *estimation_run(const struct batch *batch, const struct experiment *experiment,
                                  const struct estimate_options *options, GError **error);
void estimation_free(struct estimation *estimation);

static inline int estimation_metric(const struct estimation *estimation, guint index)
{
    return g_array_index(estimation->metrics, int, index);
}

static inline struct measured_figure *estimation_measured(const struct estimation *estimation,
                                                          size_t index)
{
    return &g_array_index(estimation->measured, struct measured_figure, index);
}

/* A figure, and that variant's over the first's, as the model alone has them. */
struct sample estimation_prior(const struct estimation *estimation, size_t variant, int metric);
struct sample estimation_prior_ratio(const struct estimation *estimation, size_t variant,
                                     int metric);

/* The same, narrowed by what was measured. */
struct sample estimation_sample(const struct estimation *estimation, size_t variant, int metric);
struct sample estimation_ratio(const struct estimation *estimation, size_t variant, int metric);

/* Whether a recording leaves open how that variant's figure differs from the first's. */
bool estimation_withholds(const struct estimation *estimation, size_t variant, int metric);

/* The first variant that has this one's machine. */
size_t estimation_first_on_machine(const struct estimation *estimation, size_t variant);

/* In how many of a variant's further runs the metric is above zero. */
int estimation_runs_with(const struct estimation *estimation, size_t variant, int metric);

/* The variant's own run if it has a finding, or else its first draw that has; or NULL. */
struct sim_result *estimation_finding(const struct estimation *estimation, size_t variant);

/* Whether any run has a violation or a deadlock. */
bool estimation_has_finding(const struct estimation *estimation);

typedef struct estimation estimation_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(estimation_t, estimation_free)
