#include "study/estimate/draws.h"

#include <math.h>

#include "config/value.h"
#include "schema/spread.h"
#include "study/sweep/dataset.h"
#include "util/compare.h"
#include "util/error.h"
#include "util/rng.h"

/* The host's nanoseconds for a run, a turn of the event queue and a booked cost, on the high side.
 */
enum { RUN_NS = 1000000, EVENT_NS = 170, BOOKING_NS = 50 };

/* The first task raises all costs by this factor. */
#define RAISE 1.5

/* After that, each tenth task keeps the costs and changes only the seed. The others are draws. */
enum { RAISED_TASK, RESEEDED_EVERY = 10 };

/* If the seed alone moves a figure by more than this share, one run does not stand for it. */
#define MOST_CHANCE 0.05

struct draws {
    const struct finished_run *run;
    int simulated;
    GPtrArray *results; /* of each task */
    GArray *stretches;  /* of double: for each draw, the logarithm of the critical path's growth */
};

static int task_of(int draw)
{
    return 1 + draw + draw / (RESEEDED_EVERY - 1);
}

static double path_stretch(const struct finished_run *run, int draw)
{
    const struct settings drawn = draw_settings(run->plan, draw);
    const double *shares = run->result->critical_shares;
    double growth = 0;

    for (int cost = 0; cost < COST_COUNT; cost++) {
        double given = (double)run->plan->settings.cost[cost].thousandths;

        if (given > 0)
            growth += shares[cost] * ((double)drawn.cost[cost].thousandths / given - 1);
    }
    return growth > -1 ? log1p(growth) : 0;
}

struct draws *draws_new(const struct finished_run *run)
{
    struct draws *draws = g_new(struct draws, 1);

    *draws = (struct draws){run, 0, g_ptr_array_new_with_free_func((GDestroyNotify)sim_result_free),
                            g_array_new(FALSE, FALSE, sizeof(double))};
    return draws;
}

void draws_free(struct draws *draws)
{
    g_ptr_array_unref(draws->results);
    g_array_unref(draws->stretches);
    g_free(draws);
}

double run_seconds(const struct sim_result *result)
{
    return (RUN_NS + (double)result->events * EVENT_NS + (double)result->bookings * BOOKING_NS) /
           1e9;
}

int draws_for_tasks(int tasks)
{
    return MAX(tasks - 1 - tasks / RESEEDED_EVERY, 0);
}

struct task_span draws_extend(struct draws *draws, int simulated)
{
    struct task_span span = {(int)draws->results->len, task_of(simulated)};

    draws->simulated = simulated;
    g_ptr_array_set_size(draws->results, span.end);
    while ((int)draws->stretches->len < MAX(simulated, USUAL_DRAWS)) {
        double stretch = path_stretch(draws->run, (int)draws->stretches->len);

        g_array_append_val(draws->stretches, stretch);
    }
    return span;
}

bool draws_change_the_seed(const struct draws *draws)
{
    return draws->results->len > RESEEDED_EVERY;
}

/* Not from the user's seed, so that an estimate does not turn on that one's luck. */
static int64_t seed_for(int number)
{
    return (int64_t)(rng_next(&(struct rng){(uint64_t)number}) >> 33);
}

struct settings draw_settings(const struct plan *plan, int draw)
{
    struct settings settings = plan->settings;

    costs_draw(&settings, draw);
    settings.value[P_SEED] = seed_for(task_of(draw));
    return settings;
}

static struct settings task_settings(const struct draws *draws, int task)
{
    const struct plan *plan = draws->run->plan;
    struct settings settings = plan->settings;

    if (task % RESEEDED_EVERY != 0)
        return draw_settings(plan, task - 1 - task / RESEEDED_EVERY);
    for (int cost = 0; task == RAISED_TASK && cost < COST_COUNT; cost++)
        cost_scale(&settings.cost[cost], RAISE);
    /* The raised run shares its seed with the run that it is compared with. */
    if (draws_change_the_seed(draws))
        settings.value[P_SEED] = seed_for(MAX(task, RESEEDED_EVERY));
    return settings;
}

bool draws_simulate(struct draws *draws, int task, GError **error)
{
    const struct settings settings = task_settings(draws, task);
    struct sim_input input = plan_input(draws->run->plan);

    input.settings = &settings;
    draws->results->pdata[task] = sim_run(&input, error);
    if (!draws->results->pdata[task])
        error_append(error, " (only in a draw, so the trace depends on timing or on the seed)");
    return draws->results->pdata[task] != NULL;
}

const GPtrArray *draws_results(const struct draws *draws)
{
    return draws->results;
}

struct sim_result *draws_first_finding(const struct draws *draws)
{
    for (guint task = 0; task < draws->results->len; task++)
        if (run_has_finding(draws->results->pdata[task]))
            return draws->results->pdata[task];
    return NULL;
}

static double figure_of(const struct draws *draws, int task, int metric)
{
    return ((const struct sim_result *)draws->results->pdata[task])->metrics[metric];
}

static double stretch_of(const struct draws *draws, int draw)
{
    return g_array_index(draws->stretches, double, draw);
}

bool draws_agree(const struct draws *draws, const struct draws *other, int metric)
{
    bool is_zero = true;

    for (int task = 0; task < (int)draws->results->len; task++) {
        if (figure_of(draws, task, metric) != figure_of(other, task, metric))
            return false;
        is_zero &= figure_of(draws, task, metric) == 0;
    }
    return !is_zero;
}

static bool is_ever_zero(const struct draws *draws, int metric)
{
    for (int task = 0; task < (int)draws->results->len; task++)
        if (figure_of(draws, task, metric) == 0)
            return true;
    return draws->run->result->metrics[metric] == 0;
}

static double elasticity_of(const struct draws *draws, int metric)
{
    double raised = figure_of(draws, RAISED_TASK, metric);
    double given = draws_change_the_seed(draws) ? figure_of(draws, RESEEDED_EVERY, metric)
                                                : draws->run->result->metrics[metric];

    if (raised == 0 || given == 0)
        return COMPARE(raised, given);
    return CLAMP(log(raised / given) / log(RAISE), -1, 1);
}

static bool seed_matters(const struct draws *draws, int metric)
{
    double own = draws->run->result->metrics[metric], squares = 0;
    int count = 0;

    for (int task = RESEEDED_EVERY; task < (int)draws->results->len;
         task += RESEEDED_EVERY, count++) {
        double other = figure_of(draws, task, metric);

        squares += other == own ? 0 : pow((other - own) / fmax(other, own), 2);
    }
    return squares > count * MOST_CHANCE * MOST_CHANCE;
}

/* The geometric mean over the draws' seeds, without what their costs add. */
static double typical_figure(const struct draws *draws, const struct sample *sample)
{
    double sum = 0;

    for (int draw = 0; draw < draws->simulated; draw++)
        sum += log(sample->draws[draw]) - sample->elasticity * stretch_of(draws, draw);
    return exp(sum / draws->simulated);
}

/* The power of the critical path's growth that fits the raised run and the first draws best. */
static double fitted_power(const struct draws *draws, const struct sample *sample, int simulated)
{
    double squares = log(RAISE) * log(RAISE), products = sample->elasticity * squares;

    for (int draw = 0; draw < simulated; draw++) {
        squares += stretch_of(draws, draw) * stretch_of(draws, draw);
        products += stretch_of(draws, draw) * log(sample->draws[draw] / sample->value);
    }
    return products / squares;
}

/* Each also gets what the path missed in a simulated draw, which counts for less if there are few.
 */
static void compute_draws(const struct draws *draws, struct sample *sample, int simulated)
{
    double power = fitted_power(draws, sample, simulated), trust = simulated / (simulated + 2.0);

    for (int draw = simulated; draw < sample->count; draw++) {
        double miss = 0;

        if (simulated > 0) {
            int lender = draw % simulated;

            miss = log(sample->draws[lender] / sample->value) - power * stretch_of(draws, lender);
        }
        sample->draws[draw] = sample->value * exp(power * stretch_of(draws, draw) + trust * miss);
    }
}

struct sample draws_sample_from(const struct draws *draws, int metric, int simulated)
{
    int count = (int)draws->stretches->len;
    double elasticity = elasticity_of(draws, metric);
    bool has_zero = is_ever_zero(draws, metric);
    struct sample sample = {draws->run->result->metrics[metric], g_new(double, count), count,
                            level_error(elasticity), elasticity};

    /* Nothing can be computed from a figure that comes and goes, so then the runs are repeated. */
    for (int draw = 0; draw < count; draw++)
        sample.draws[draw] = figure_of(
            draws, draw < simulated ? task_of(draw) : draw % (int)draws->results->len, metric);
    if (simulated > 0 && seed_matters(draws, metric))
        sample.value = has_zero ? sample_median(&sample) : typical_figure(draws, &sample);
    if (!has_zero)
        compute_draws(draws, &sample, simulated);
    return sample;
}

struct sample draws_sample(const struct draws *draws, int metric)
{
    return draws_sample_from(draws, metric, draws->simulated);
}

bool metrics_add_named(GArray *metrics, const char *names, GError **error)
{
    g_auto(GStrv) list = g_strsplit(names ? names : "", ",", -1);

    for (char **name = list; *name; name++) {
        int metric = metric_require(g_strstrip(*name), error);

        if (metric < 0)
            return false;
        columns_add(metrics, metric);
    }
    return true;
}
