#include <math.h>

#include "report/estimate/estimate.h"
#include "report/reach.h"
#include "report/report.h"
#include "study/estimate/drivers.h"

static json_t *json_rounded(double value)
{
    return json_amount(round(value * 1000) / 1000);
}

static json_t *range_json(struct range range)
{
    return json_pack("{so so so}", "low", json_rounded(range.low), "value",
                     json_rounded(range.value), "high", json_rounded(range.high));
}

static json_t *variant_name(const struct estimation *estimation, size_t variant)
{
    return json_text(estimation->batch->runs[variant].plan->variant);
}

typedef struct sample sampler(const struct estimation *estimation, size_t variant, int metric);

static void add_draws(json_t *figure, const struct sample *sample)
{
    json_t *draws = json_array();

    for (int draw = 0; draw < sample->count; draw++)
        json_array_append_new(draws, json_rounded(sample->draws[draw]));
    json_object_set_new(figure, "elasticity", json_rounded(sample->elasticity));
    json_object_set_new(figure, "draws", draws);
}

static json_t *levels_json(const struct estimation *estimation, size_t variant, sampler *sample_of,
                           bool with_draws)
{
    json_t *metrics = json_object();

    for (guint i = 0; i < estimation->metrics->len; i++) {
        int metric = estimation_metric(estimation, i);

        if (estimation_withholds(estimation, variant, metric))
            continue;

        g_auto(sample_t) sample = sample_of(estimation, variant, metric);
        json_t *figure = range_json(sample_range(&sample));

        if (with_draws)
            add_draws(figure, &sample);
        json_object_set_new(metrics, metric_table[metric].name, figure);
    }
    return metrics;
}

static json_t *variant_json(const struct estimation *estimation, size_t variant, bool with_draws)
{
    json_t *json = json_pack("{so so}", "variant", variant_name(estimation, variant), "metrics",
                             levels_json(estimation, variant, estimation_sample, with_draws));

    if (estimation->measured->len > 0)
        json_object_set_new(json, "unmeasured",
                            levels_json(estimation, variant, estimation_prior, with_draws));
    return json;
}

static json_t *drivers_json(const struct estimation *estimation, size_t variant)
{
    int metric = estimation_metric(estimation, 0);
    g_auto(sample_t) ratio = estimation_ratio(estimation, variant, metric);
    struct drivers drivers = {0};
    json_t *list = json_array();

    if (ratio.draws && !estimation_withholds(estimation, variant, metric))
        drivers = drivers_find(estimation->batch->runs[variant].plan, &ratio);
    for (int i = 0; i < drivers.count; i++)
        json_array_append_new(list,
                              json_pack("{ss ss so}", "cost", cost_table[drivers.list[i].cost].name,
                                        "metric", metric_table[metric].name, "share",
                                        json_rounded(drivers.list[i].share)));
    return list;
}

static json_t *percents_json(const struct estimation *estimation, size_t variant, sampler *ratio_of)
{
    json_t *metrics = json_object();

    for (guint i = 0; i < estimation->metrics->len; i++) {
        int metric = estimation_metric(estimation, i);
        g_auto(sample_t) ratio = ratio_of(estimation, variant, metric);

        if (ratio.draws && !estimation_withholds(estimation, variant, metric))
            json_object_set_new(metrics, metric_table[metric].name,
                                range_json(ratio_percent(&ratio)));
    }
    return metrics;
}

static void add_withheld(json_t *change, const struct estimation *estimation, size_t variant)
{
    const struct finished_run *runs = estimation->batch->runs;
    g_autoptr(json_t) names = json_array();

    for (guint i = 0; i < estimation->metrics->len; i++) {
        int metric = estimation_metric(estimation, i);

        if (estimation_withholds(estimation, variant, metric))
            json_array_append_new(names, json_string(metric_table[metric].name));
    }
    if (json_array_size(names) == 0)
        return;

    const struct reach_gap gap = reach_between(runs, &runs[variant]);
    g_autofree char *why = reach_explanation(runs, &runs[variant]);
    json_t *withheld = json_pack("{sO so}", "metrics", names, "reason", json_text(why));

    if (gap.is_bounded)
        json_object_set_new(withheld, "most_saved_ns", json_rounded(gap.most_ns));
    json_object_set_new(change, "withheld", withheld);
}

static json_t *change_json(const struct estimation *estimation, size_t variant)
{
    json_t *json = json_pack("{so so so so}", "from", variant_name(estimation, 0), "to",
                             variant_name(estimation, variant), "metrics",
                             percents_json(estimation, variant, estimation_ratio), "drivers",
                             drivers_json(estimation, variant));

    if (estimation->measured->len > 0)
        json_object_set_new(json, "unmeasured",
                            percents_json(estimation, variant, estimation_prior_ratio));
    add_withheld(json, estimation, variant);
    return json;
}

static json_t *measured_json(const struct estimation *estimation)
{
    json_t *list = json_array();

    for (guint i = 0; i < estimation->measured->len; i++) {
        const struct measured_figure *figure = estimation_measured(estimation, i);

        json_array_append_new(list, json_pack("{so ss so so sb}", "variant",
                                              variant_name(estimation, figure->variant), "metric",
                                              metric_table[figure->metric].name, "value",
                                              json_rounded(figure->value), "expected",
                                              range_json(figure->expected), "reached",
                                              figure->is_reached));
    }
    return list;
}

void estimation_append_json(GString *out, const struct estimation *estimation, bool with_draws)
{
    json_t *estimates = json_array(), *changes = json_array();
    g_autoptr(json_t) root = json_pack("{si so so}", "format", RESULT_FORMAT, "estimates",
                                       estimates, "changes", changes);

    for (size_t variant = 0; variant < estimation->batch->count; variant++) {
        json_array_append_new(estimates, variant_json(estimation, variant, with_draws));
        if (variant > 0)
            json_array_append_new(changes, change_json(estimation, variant));
    }
    if (estimation->measured->len > 0)
        json_object_set_new(root, "measured", measured_json(estimation));
    append_json(out, root);
}
