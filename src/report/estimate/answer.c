/* The sentences that open an estimate. */
#include <math.h>

#include "report/answer.h"
#include "report/estimate/estimate.h"
#include "report/figure.h"
#include "report/reach.h"
#include "study/estimate/drivers.h"

/* How a sentence speaks of a metric. */
struct wording {
    const char *verb, *noun, *less;
    const char *lower, *higher; /* what a variant then is */
};

static struct wording wording_of(int metric)
{
    const struct metric_info *info = &metric_table[metric];

    switch (metric) {
    case M_TIME:
        return (struct wording){"takes", "time", "less", "faster", "slower"};
    case M_NS_PER_OP:
        return (struct wording){"takes", "time an operation", "less", "faster", "slower"};
    case M_OPS_PER_S:
        return (struct wording){"does", "operations a second", "fewer", "slower", "faster"};
    default:
        return (struct wording){"has", info->name, info->unit == UNIT_COUNT ? "fewer" : "less",
                                "lower", "higher"};
    }
}

static void append_percent(GString *text, double percent, const struct wording *words)
{
    g_autofree char *figure = figure_rough_percent(fabs(percent));

    g_string_append_printf(text, "%s %s", figure, percent > 0 ? "more" : words->less);
}

static void append_change_range(GString *text, struct range change, const struct wording *words)
{
    bool falls = change.high <= 0;

    g_string_append(text, " (80% range: ");
    if (falls || change.low > 0) {
        g_autofree char *nearer = figure_rough_percent(fabs(falls ? change.high : change.low));

        g_string_append(text, nearer);
    } else {
        append_percent(text, change.low, words);
    }
    append_percent(g_string_append(text, " to "), falls ? change.low : change.high, words);
    g_string_append_c(text, ')');
}

static int agreeing_draws(const struct sample *ratio)
{
    struct sides sides = ratio_sides(ratio);

    return ratio->value < 1 ? sides.lower : ratio->value > 1 ? sides.higher : 0;
}

/* The answer takes a side only if two draws in three do. */
static bool has_direction(const struct sample *ratio)
{
    return 3 * agreeing_draws(ratio) >= 2 * ratio->count;
}

static void append_sign(GString *text, const struct sample *ratio, const struct wording *words)
{
    struct range range = sample_range(ratio);
    struct sides sides = ratio_sides(ratio);
    const char *side = ratio->value < 1 ? words->lower : words->higher;

    if (agreeing_draws(ratio) < ratio->count)
        g_string_append_printf(
            text, " %s %s in %d of %d draws, and %s in %d.",
            range.low < 1 && range.high > 1 ? "The sign can flip: it is" : "It is", words->lower,
            sides.lower, ratio->count, words->higher, sides.higher);
    else if (range.low < 1 && range.high > 1)
        g_string_append_printf(
            text, " It is %s in every draw, but the model's own error can flip the sign.", side);
    else
        g_string_append_printf(text, " It is %s in every draw.", side);
}

static void append_drivers(GString *text, const struct plan *plan, const struct sample *sample)
{
    const struct drivers drivers = drivers_find(plan, sample);
    const struct driver *first = drivers.list;

    if (drivers.unexplained_share > 0.5)
        g_string_append(text, " Most of the range is the model's own error.");
    if (drivers.count == 0) {
        g_string_append(text, " No one cost stands out.");
        return;
    }

    const char *help = cost_table[first->cost].help;

    g_string_append_printf(
        text, " The cost that matters most is %s (%c%s); measuring it would narrow the range by ",
        cost_table[first->cost].name,
        g_ascii_islower(help[1]) || help[1] == ' ' ? g_ascii_tolower(*help) : *help, help + 1);
    g_string_append_printf(text, "up to %.0f%%.",
                           ceil(100 * (1 - sqrt(fmax(1 - first->share, 0)))));
}

/* "takes 5 ms (80% range: 4 ms to 7 ms)". */
static void append_level(GString *text, const struct sample *sample, int metric)
{
    const struct wording words = wording_of(metric);
    struct range range = sample_range(sample);
    g_autofree char *value = range_value_text(metric_table[metric].unit, range);
    g_autofree char *ends = range_text(metric_table[metric].unit, range);

    g_string_append_printf(text, "%s %s", words.verb, value);
    if (metric != M_TIME)
        g_string_append_printf(text, "%s %s", metric_table[metric].unit == UNIT_NS ? " of" : "",
                               words.noun);
    if (!sample_is_exact(sample))
        g_string_append_printf(text, " (80%% range: %s)", ends);
}

static void describe_change(GString *text, const struct estimation *estimation, size_t variant)
{
    const struct finished_run *runs = estimation->batch->runs;
    const char *first = runs[0].plan->variant;
    int metric = estimation_metric(estimation, 0);
    const struct wording words = wording_of(metric);
    g_auto(sample_t) ratio = estimation_ratio(estimation, variant, metric);
    g_auto(sample_t) from = estimation_sample(estimation, 0, metric);

    g_string_append_printf(text, "'%s' ", runs[variant].plan->variant);
    if (!ratio.draws || from.value == 0) {
        /* There is no percentage of 0. */
        g_auto(sample_t) to = estimation_sample(estimation, variant, metric);

        append_level(text, &to, metric);
        g_string_append_printf(text, ", and '%s' ", first);
        append_level(text, &from, metric);
        g_string_append_c(text, '.');
        return;
    }
    if (ratio.value == 1 && sample_is_exact(&ratio)) {
        g_string_append_printf(text, "%s the same %s as '%s', in every draw.", words.verb,
                               words.noun, first);
        return;
    }
    if (has_direction(&ratio))
        append_percent(g_string_append_c(g_string_append(text, words.verb), ' '),
                       100 * (ratio.value - 1), &words);
    else
        g_string_append_printf(text, "%s neither clearly more nor clearly %s", words.verb,
                               words.less);
    g_string_append_printf(text, " %s than '%s'", words.noun, first);
    if (sample_is_exact(&ratio)) {
        g_string_append(text, ". That is exact: no draw changes it.");
        return;
    }
    append_change_range(text, ratio_percent(&ratio), &words);
    g_string_append_c(text, '.');
    append_sign(text, &ratio, &words);
    append_drivers(text, runs[variant].plan, &ratio);
}

static void describe_level(GString *text, const struct estimation *estimation)
{
    int metric = estimation_metric(estimation, 0);
    g_auto(sample_t) sample = estimation_sample(estimation, 0, metric);

    append_level(g_string_append(text, "The run "), &sample, metric);
    if (sample_is_exact(&sample))
        g_string_append(text, ", whatever the costs.");
    else
        append_drivers(g_string_append_c(text, '.'), estimation->batch->runs[0].plan, &sample);
}

static char *describe_withheld(const struct finished_run *first, const struct finished_run *other,
                               int metric)
{
    const struct wording words = wording_of(metric);
    g_autofree char *why = reach_explanation(first, other);

    return g_strdup_printf("The estimate cannot tell whether '%s' %s more or %s %s: %s.",
                           other->plan->variant, words.verb, words.less, words.noun, why);
}

char *estimation_answer(const struct estimation *estimation, size_t variant)
{
    const struct finished_run *runs = estimation->batch->runs;
    const struct finished_run pair[] = {runs[0], runs[variant]};
    int metric = estimation_metric(estimation, 0);

    if (estimation_withholds(estimation, variant, metric))
        return describe_withheld(runs, &runs[variant], metric);

    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(pair); i++) {
        const char *why =
            why_incomparable(&pair[i], metric == M_OPS_PER_S || metric == M_NS_PER_OP);

        if (why) {
            g_string_printf(text, "There is no answer%s%s%s: '%s' %s.", variant ? " for '" : "",
                            variant ? pair[1].plan->variant : "", variant ? "'" : "",
                            pair[i].plan->variant, why);
            return g_string_free(text, FALSE);
        }
    }
    if (variant > 0)
        describe_change(text, estimation, variant);
    else
        describe_level(text, estimation);
    if (trace_is_random(runs[variant].plan->workload->trace) &&
        !draws_change_the_seed(estimation->draws->pdata[variant]))
        g_string_append(text, " That holds for this seed's random choices; the run is too long to "
                              "try others, unless you give --samples 9.");
    return g_string_free(text, FALSE);
}
