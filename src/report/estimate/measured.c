/* What an estimate says of the user's own figures. */
#include "report/estimate/estimate.h"
#include "report/figure.h"
#include "util/number.h"

static void append_whose(GString *text, const struct estimation *estimation, size_t variant)
{
    if (estimation->batch->count > 1)
        g_string_append_printf(text, " of '%s'", estimation->batch->runs[variant].plan->variant);
}

static bool uses_any(const struct estimation *estimation, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (estimation_measured(estimation, i)->is_reached)
            return true;
    return false;
}

char *estimation_measured_text(const struct estimation *estimation, size_t index)
{
    const struct measured_figure *figure = estimation_measured(estimation, index);
    const struct metric_info *info = &metric_table[figure->metric];
    g_autofree char *expected = range_value_text(info->unit, figure->expected);
    g_autofree char *ends = range_text(info->unit, figure->expected);
    GString *text = g_string_new(figure->is_reached ? "The" : "The model cannot reach the");

    g_string_append_printf(text, " measured %s", info->name);
    append_whose(text, estimation, figure->variant);
    append_figure(text, figure->is_reached ? " is " : ", ", info->unit, figure->value);
    g_string_append_printf(text, ". %s gives %s",
                           uses_any(estimation, index) ? "With the figures above, the model"
                                                       : "The model alone",
                           expected);
    if (figure->expected.low < figure->expected.high)
        g_string_append_printf(text, " (80%% range: %s).", ends);
    else
        g_string_append(text, ", whatever the costs.");
    if (!figure->is_reached)
        g_string_append(text, " The figure is not used. Check that the workload, the machine and "
                              "the unit are those of the measurement.");
    return g_string_free(text, FALSE);
}

static bool is_measured(const struct estimation *estimation, size_t variant, int metric)
{
    for (guint i = 0; i < estimation->measured->len; i++) {
        const struct measured_figure *figure = estimation_measured(estimation, i);

        if (figure->variant == variant && figure->metric == metric && figure->is_reached)
            return true;
    }
    return false;
}

static void append_widths(GString *text, double now, double before, const char *unit)
{
    number_append_grouped(g_string_append(text, " is "), now, now < 10 ? 2 : 0);
    g_string_append_printf(text, " %s wide instead of ", unit);
    number_append_grouped(text, before, before < 10 ? 2 : 0);
}

static void begin_clause(GString *text, const char *range)
{
    g_string_append_printf(text, "%s the range%s", text->len ? ";" : "Given what was measured,",
                           range);
}

static void add_level(GString *text, const struct estimation *estimation, size_t variant,
                      int metric)
{
    g_auto(sample_t) prior = estimation_prior(estimation, variant, metric);
    g_auto(sample_t) sample = estimation_sample(estimation, variant, metric);
    struct range before = sample_range(&prior), now = sample_range(&sample);

    if (!sample_is_positive(&prior) || sample_is_exact(&prior))
        return;
    begin_clause(text, "");
    append_whose(text, estimation, variant);
    append_widths(text, now.high / now.low, before.high / before.low, "times");
}

static void add_change(GString *text, const struct estimation *estimation, size_t variant,
                       int metric)
{
    g_auto(sample_t) prior = estimation_prior_ratio(estimation, variant, metric);
    g_auto(sample_t) ratio = estimation_ratio(estimation, variant, metric);

    if (!prior.draws || !ratio.draws || sample_is_exact(&prior))
        return;

    struct range before = ratio_percent(&prior), now = ratio_percent(&ratio);

    begin_clause(text, " of the change");
    if (estimation->batch->count > 2)
        g_string_append_printf(text, " to '%s'", estimation->batch->runs[variant].plan->variant);
    append_widths(text, now.high - now.low, before.high - before.low, "percentage points");
}

char *estimation_narrowing_text(const struct estimation *estimation)
{
    GString *text = g_string_new(NULL);
    int metric = estimation_metric(estimation, 0);
    size_t count = uses_any(estimation, estimation->measured->len) ? estimation->batch->count : 0;

    for (size_t variant = 0; variant < count; variant++) {
        if (estimation_withholds(estimation, variant, metric))
            continue;
        if (count == 1 || !is_measured(estimation, variant, metric))
            add_level(text, estimation, variant, metric);
        if (variant > 0)
            add_change(text, estimation, variant, metric);
    }
    if (count > 0)
        g_string_append(text, text->len ? "." : "That narrows no range of the answer.");
    return g_string_free(text, FALSE);
}
