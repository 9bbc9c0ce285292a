#include "study/estimate/estimate.h"

#include <math.h>

#include "study/reach.h"
#include "study/sweep/dataset.h"
#include "util/error.h"

/* The host's time for all runs, the first ones included; and what is too little to be worth saving.
 */
#define MOST_SECONDS 2.2
#define NEGLIGIBLE_SECONDS 0.3

/* So many simulated draws show whether the critical path predicts them. */
enum { TRIAL_DRAWS = 9 };

/* It does if it misses them by less than this share of the figure's whole error. */
#define MOST_MISFIT 0.1

struct runner {
    const GPtrArray *draws;
    const struct experiment *experiment;
    int first_task;
};

static bool run_task(void *data, size_t index, GError **error)
{
    const struct runner *runner = data;
    size_t variants = runner->draws->len;

    if (draws_simulate(runner->draws->pdata[index % variants],
                       runner->first_task + (int)(index / variants), error))
        return true;
    name_variant(error, runner->experiment, index % variants);
    return false;
}

static bool simulate(struct estimation *estimation, int draws, const struct experiment *experiment,
                     const struct estimate_options *options, GError **error)
{
    struct task_span tasks = {0};

    estimation->simulated = draws;
    for (guint i = 0; i < estimation->draws->len; i++)
        tasks = draws_extend(estimation->draws->pdata[i], draws);

    size_t count = (size_t)(tasks.end - tasks.first) * estimation->draws->len;
    struct runner runner = {estimation->draws, experiment, tasks.first};

    return parallel_run(
        &(struct parallel_work){count, options->jobs, run_task, &runner, options->progress}, error);
}

static int affordable_draws(const struct batch *batch, double budget)
{
    double seconds = 0;

    for (size_t i = 0; i < batch->count; i++)
        seconds += run_seconds(batch->runs[i].result);
    return MIN(draws_for_tasks((int)(budget / seconds) - 1), USUAL_DRAWS);
}

static int first_draws(const struct batch *batch, const struct estimate_options *options)
{
    if (options->simulated)
        return options->simulated;
    return MAX(MIN(affordable_draws(batch, MOST_SECONDS), TRIAL_DRAWS),
               affordable_draws(batch, NEGLIGIBLE_SECONDS));
}

static bool misfits(const struct sample *simulated, const struct sample *computed, int count)
{
    double misses = 0, errors = 0;

    if (!simulated->draws || !computed->draws || !sample_is_positive(simulated))
        return !simulated->draws || !sample_is_exact(simulated);
    for (int draw = 0; draw < count; draw++) {
        misses += pow(log(simulated->draws[draw] / computed->draws[draw]), 2);
        errors +=
            pow(log(simulated->draws[draw] / simulated->value), 2) + pow(simulated->unexplained, 2);
    }
    return misses > MOST_MISFIT * MOST_MISFIT * errors;
}

/* Whether contention, a threshold or chance takes the figure or its change off the critical path.
 */
static bool is_bent(const struct estimation *estimation, size_t variant, int metric)
{
    g_auto(sample_t) level = estimation_prior(estimation, variant, metric);
    g_auto(sample_t) ratio = estimation_prior_ratio(estimation, variant, metric);
    g_auto(sample_t) from = draws_sample_from(estimation->draws->pdata[0], metric, 0);
    g_auto(sample_t) to = draws_sample_from(estimation->draws->pdata[variant], metric, 0);
    g_auto(sample_t) computed_ratio = sample_ratio(&from, &to, 0, false);

    return misfits(&level, &to, estimation->simulated) ||
           (ratio.draws && misfits(&ratio, &computed_ratio, estimation->simulated));
}

static bool needs_more_draws(const struct estimation *estimation)
{
    for (size_t variant = 0; variant < estimation->batch->count; variant++)
        for (guint i = 0; i < estimation->metrics->len; i++)
            if (is_bent(estimation, variant, estimation_metric(estimation, i)))
                return true;
    return false;
}

int estimation_runs_with(const struct estimation *estimation, size_t variant, int metric)
{
    const GPtrArray *results = draws_results(estimation->draws->pdata[variant]);
    int count = 0;

    for (guint i = 0; i < results->len; i++)
        count += ((const struct sim_result *)results->pdata[i])->metrics[metric] > 0;
    return count;
}

static bool any_run_has(const struct estimation *estimation, int metric)
{
    for (size_t i = 0; i < estimation->batch->count; i++)
        if (estimation->batch->runs[i].result->metrics[metric] > 0 ||
            estimation_runs_with(estimation, i, metric) > 0)
            return true;
    return false;
}

/* Where the clock ends a run, its time says nothing and its rate is the answer. */
static bool is_timed(const struct estimation *estimation)
{
    const struct batch *batch = estimation->batch;
    g_auto(sample_t) time = estimation_prior(estimation, 0, M_TIME);
    g_auto(sample_t) ops = estimation_prior(estimation, 0, M_COUNTER(N_OPS));

    return ops.value > 0 && (ops_differ(batch->runs, batch->count) || !sample_is_exact(&ops) ||
                             sample_is_exact(&time));
}

bool estimation_withholds(const struct estimation *estimation, size_t variant, int metric)
{
    return reach_hides(estimation->batch->runs, &estimation->batch->runs[variant], metric);
}

static bool withholds_any_time(const struct estimation *estimation)
{
    for (size_t variant = 1; variant < estimation->batch->count; variant++)
        if (estimation_withholds(estimation, variant, M_TIME))
            return true;
    return false;
}

/* What the model misses there would be blamed on its costs, and so on the other variants. */
static bool check_measured(const struct estimation *estimation, GError **error)
{
    for (guint i = 0; i < estimation->measured->len; i++) {
        const struct measured_figure *figure = estimation_measured(estimation, i);

        if (estimation_withholds(estimation, figure->variant, figure->metric))
            return fail_input(error,
                              "--measured: a recording cannot tell the %s of '%s', whose TLB reach "
                              "is not the first variant's; leave that figure out",
                              metric_table[figure->metric].name,
                              estimation->batch->runs[figure->variant].plan->variant);
    }
    return true;
}

static void complete_metrics(struct estimation *estimation)
{
    static const int usual[] = {M_TIME,
                                M_OPS_PER_S,
                                M_NS_PER_OP,
                                M_COUNTER(N_SHOOTDOWNS),
                                M_COUNTER(N_IPIS),
                                M_FENCES,
                                M_COUNTER(N_FLUSH_WAITS)};
    static const int caveats[] = {M_VIOLATIONS, M_COUNTER(N_LATE_HITS)};

    for (guint i = 0; i < estimation->measured->len; i++)
        columns_add(estimation->metrics, estimation_measured(estimation, i)->metric);
    if (estimation->has_usual_metrics && is_timed(estimation))
        columns_add(estimation->metrics, M_OPS_PER_S);
    for (size_t i = 0; estimation->has_usual_metrics && i < G_N_ELEMENTS(usual); i++)
        columns_add(estimation->metrics, usual[i]);
    if (estimation->has_usual_metrics && withholds_any_time(estimation)) {
        columns_add(estimation->metrics, M_SYSTEM_TIME);
        columns_add(estimation->metrics, M_COUNTER(N_PGFAULT));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(caveats); i++)
        if (any_run_has(estimation, caveats[i]))
            columns_add(estimation->metrics, caveats[i]);
}

struct estimation *estimation_run(const struct batch *batch, const struct experiment *experiment,
                                  const struct estimate_options *options, GError **error)
{
    g_autoptr(estimation_t) estimation = g_new(struct estimation, 1);
    int first = first_draws(batch, options), most = affordable_draws(batch, MOST_SECONDS);

    *estimation = (struct estimation){
        .batch = batch,
        .draws = g_ptr_array_new_with_free_func((GDestroyNotify)draws_free),
        .metrics = g_array_copy((GArray *)options->metrics),
        .has_usual_metrics = options->metrics->len == 0,
        .measured = g_array_copy((GArray *)options->measured),
    };
    for (size_t i = 0; i < batch->count; i++)
        g_ptr_array_add(estimation->draws, draws_new(&batch->runs[i]));
    if (!check_measured(estimation, error) ||
        !simulate(estimation, first, experiment, options, error))
        return NULL;
    complete_metrics(estimation);
    if (first >= TRIAL_DRAWS && most > first && needs_more_draws(estimation)) {
        if (!simulate(estimation, most, experiment, options, error))
            return NULL;
        complete_metrics(estimation);
    }
    estimation->condition = condition_new(estimation);
    return g_steal_pointer(&estimation);
}

void estimation_free(struct estimation *estimation)
{
    g_clear_pointer(&estimation->condition, condition_free);
    g_ptr_array_unref(estimation->draws);
    g_array_unref(estimation->metrics);
    g_array_unref(estimation->measured);
    g_free(estimation);
}

size_t estimation_first_on_machine(const struct estimation *estimation, size_t variant)
{
    const struct finished_run *runs = estimation->batch->runs;
    size_t first = 0;

    while (!g_str_equal(runs[first].plan->names[PART_MACHINE],
                        runs[variant].plan->names[PART_MACHINE]))
        first++;
    return first;
}

/* If two variants agree in every draw, their runs differ only by the luck of their seeds. */
struct sample estimation_prior(const struct estimation *estimation, size_t variant, int metric)
{
    const struct draws *first = estimation->draws->pdata[0],
                       *own = estimation->draws->pdata[variant];

    return draws_sample(draws_agree(own, first, metric) ? first : own, metric);
}

struct sample estimation_prior_ratio(const struct estimation *estimation, size_t variant,
                                     int metric)
{
    g_auto(sample_t) from = estimation_prior(estimation, 0, metric);
    g_auto(sample_t) to = estimation_prior(estimation, variant, metric);
    bool same_machine = estimation_first_on_machine(estimation, variant) == 0;

    return sample_ratio(&from, &to, change_error(&from, &to, same_machine), same_machine);
}

struct sample estimation_sample(const struct estimation *estimation, size_t variant, int metric)
{
    return condition_sample(estimation->condition, variant, metric);
}

struct sample estimation_ratio(const struct estimation *estimation, size_t variant, int metric)
{
    return condition_ratio(estimation->condition, variant, metric);
}

struct sim_result *estimation_finding(const struct estimation *estimation, size_t variant)
{
    struct sim_result *result = estimation->batch->runs[variant].result;

    return run_has_finding(result) ? result
                                   : draws_first_finding(estimation->draws->pdata[variant]);
}

bool estimation_has_finding(const struct estimation *estimation)
{
    for (size_t i = 0; i < estimation->batch->count; i++)
        if (estimation_finding(estimation, i))
            return true;
    return false;
}
