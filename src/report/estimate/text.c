/* An estimate for people: the answer, what was run, and each variant in a table with the first. */
#include <math.h>

#include "config/value.h"
#include "report/estimate/estimate.h"
#include "report/figure.h"
#include "report/grid.h"
#include "report/setting.h"

enum { MAX_DIFFERENCES = 5, LONGEST_LABEL = 14 };

static void append_answers(GString *out, const struct estimation *estimation, size_t width)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

    if (estimation_has_finding(estimation))
        append_paragraph(out, "A variant is unsafe or deadlocks; the findings are below.", width);
    for (size_t i = estimation->batch->count > 1; i < estimation->batch->count; i++) {
        g_autofree char *answer = estimation_answer(estimation, i);

        append_paragraph(out, answer, width);
    }
    for (guint i = 0; i < estimation->measured->len; i++) {
        g_autofree char *verdict = estimation_measured_text(estimation, i);

        append_paragraph(out, verdict, width);
    }

    g_autofree char *narrowing = estimation_narrowing_text(estimation);

    if (*narrowing)
        append_paragraph(out, narrowing, width);
    estimation_add_caveats(estimation, notes);
    append_notes(out, notes, width);
}

static void append_differences(GString *out, const struct batch *batch, size_t width)
{
    g_autoptr(GPtrArray) rows = setting_differences(batch->runs, batch->count, G_MAXUINT);

    for (guint i = 0; i < MIN(rows->len, MAX_DIFFERENCES); i++) {
        char *const *cells = rows->pdata[i];
        g_autoptr(GString) line = g_string_new(cells[0]);

        for (size_t run = 0; run < batch->count; run++)
            g_string_append_printf(line, "%s %s in '%s'", run ? "," : " is", cells[run + 1],
                                   batch->runs[run].plan->variant);
        append_paragraph(out, g_string_append_c(line, '.')->str, width);
    }
    if (rows->len > MAX_DIFFERENCES)
        g_string_append_printf(out, "The variants differ in %u keys in all.\n", rows->len);
}

/* The costs that the experiment or an option sets, once for all variants if they all have it. */
static void append_changed_costs(GString *out, const struct batch *batch, size_t width)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (int cost = 0; cost < COST_COUNT; cost++) {
        bool is_shared = true;

        for (size_t i = 1; i < batch->count; i++)
            is_shared &=
                batch->runs[i].plan->cost_changes[cost] == batch->runs[0].plan->cost_changes[cost];
        for (size_t i = 0; i < (is_shared ? 1 : batch->count); i++) {
            const struct plan *plan = batch->runs[i].plan;
            g_autofree char *value = cost_text(&plan->settings.cost[cost]);

            if (!plan->cost_changes[cost] || !plan->cost_changes[cost]->by_user)
                continue;
            g_string_append_printf(line, "%s%s=%s",
                                   line->len ? ", " : "Changed costs: ", cost_table[cost].name,
                                   value);
            if (!is_shared)
                g_string_append_printf(line, " in '%s'", plan->variant);
        }
    }
    if (line->len > 0)
        append_paragraph(out, g_string_append_c(line, '.')->str, width);
}

/* A metric in the first variant, in another, and the change between them. */
struct cells {
    char *values[3], *ranges[3];
    int count;
    bool exact, zero;
};

static void add_level(struct cells *cells, const struct estimation *estimation, size_t variant,
                      int metric)
{
    g_auto(sample_t) sample = estimation_sample(estimation, variant, metric);
    struct range range = sample_range(&sample);
    bool exact = sample_is_exact(&sample);

    cells->values[cells->count] = range_value_text(metric_table[metric].unit, range);
    cells->ranges[cells->count++] =
        exact ? g_strdup("exact") : range_text(metric_table[metric].unit, range);
    cells->exact &= exact;
    cells->zero &= exact && sample.value == 0;
}

static char *signed_percent(double percent)
{
    /* What would be printed as zero has no sign. */
    percent = fabs(percent) < 0.05 ? 0 : percent;

    g_autofree char *figure = figure_rough_percent(percent);

    return g_strconcat(percent > 0 ? "+" : "", figure, NULL);
}

static void add_change(struct cells *cells, const struct estimation *estimation, size_t variant,
                       int metric)
{
    g_auto(sample_t) ratio = estimation_ratio(estimation, variant, metric);

    if (!ratio.draws)
        return;

    struct range change = ratio_percent(&ratio);
    g_autofree char *low = signed_percent(change.low);
    g_autofree char *high = signed_percent(change.high);

    cells->values[cells->count] = signed_percent(change.value);
    cells->ranges[cells->count++] =
        sample_is_exact(&ratio) ? g_strdup("exact") : g_strconcat(low, " to ", high, NULL);
}

static void add_withheld(struct cells *cells)
{
    while (cells->count < (int)G_N_ELEMENTS(cells->values)) {
        cells->values[cells->count] = g_strdup("unknown");
        cells->ranges[cells->count++] = g_strdup("");
    }
}

/* Of the usual metrics, three say the same thing, and the first of them is enough. */
static bool is_worth_a_row(const struct estimation *estimation, guint index, bool zero)
{
    int metric = estimation_metric(estimation, index);

    if (!estimation->has_usual_metrics || index == 0)
        return true;
    for (guint i = 0; i < estimation->measured->len; i++)
        if (estimation_measured(estimation, i)->metric == metric)
            return true;
    return !zero && metric != M_TIME && metric != M_OPS_PER_S && metric != M_NS_PER_OP;
}

static void add_row(struct grid *grid, const char *label, char *const *cells, int count)
{
    grid_row(grid);
    grid_add(grid, label);
    for (int i = 0; i < count; i++)
        grid_add(grid, cells[i]);
}

/* The variants stand side by side, or if that is too wide each has a row of its own. */
struct table {
    struct grid *beside, *stacked;
    const char *headings[3];
};

static void add_beside(struct grid *grid, const char *name, const struct cells *cells)
{
    bool is_long = strlen(name) > LONGEST_LABEL;

    if (is_long)
        grid_line(grid, name);
    add_row(grid, is_long ? "" : name, cells->values, cells->count);
    if (!cells->exact)
        add_row(grid, "  80% range", cells->ranges, cells->count);
}

static void add_stacked(const struct table *table, const char *name, const struct cells *cells)
{
    grid_line(table->stacked, name);
    for (int i = 0; i < cells->count; i++)
        grid_headings(table->stacked, (const char *[]){"", cells->values[i], cells->ranges[i],
                                                       table->headings[i], NULL});
}

static void add_metric(const struct table *table, const struct estimation *estimation,
                       size_t variant, guint index)
{
    int metric = estimation_metric(estimation, index);
    struct cells cells = {.exact = true, .zero = true};

    add_level(&cells, estimation, 0, metric);
    if (estimation_withholds(estimation, variant, metric)) {
        add_withheld(&cells);
    } else if (variant > 0) {
        add_level(&cells, estimation, variant, metric);
        add_change(&cells, estimation, variant, metric);
    }
    if (is_worth_a_row(estimation, index, cells.zero)) {
        add_beside(table->beside, metric_table[metric].name, &cells);
        add_stacked(table, metric_table[metric].name, &cells);
    }
    for (int i = 0; i < cells.count; i++) {
        g_free(cells.values[i]);
        g_free(cells.ranges[i]);
    }
}

static void append_table(GString *out, const struct estimation *estimation, size_t variant,
                         size_t width)
{
    const struct finished_run *runs = estimation->batch->runs;
    g_autoptr(grid_t) beside = grid_new("lr");
    g_autoptr(grid_t) stacked = grid_new("lrrl");
    const struct table table = {
        beside, stacked, {runs[0].plan->variant, runs[variant].plan->variant, "change"}};

    if (variant > 0)
        add_row(beside, "", (char *const *)table.headings, G_N_ELEMENTS(table.headings));
    grid_headings(stacked, (const char *[]){"", "value", "80% range", NULL});
    for (guint i = 0; i < estimation->metrics->len; i++)
        add_metric(&table, estimation, variant, i);
    grid_append(grid_width(beside) <= width ? beside : stacked, g_string_append_c(out, '\n'),
                width);
}

static bool has_typical_figure(const struct estimation *estimation)
{
    for (size_t variant = 0; variant < estimation->batch->count; variant++) {
        for (guint i = 0; i < estimation->metrics->len; i++) {
            int metric = estimation_metric(estimation, i);
            g_auto(sample_t) sample = draws_sample(estimation->draws->pdata[variant], metric);

            if (sample.value != estimation->batch->runs[variant].result->metrics[metric])
                return true;
        }
    }
    return false;
}

static void append_method(GString *out, const struct estimation *estimation, size_t width)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) findings = g_string_new(NULL);

    g_string_printf(text,
                    "A range joins %d draws of the machine's costs and the seed with the model's "
                    "error in cross-validation. ",
                    MAX(estimation->simulated, USUAL_DRAWS));
    if (estimation->simulated == 0)
        g_string_append(text, "The draws are computed from the run's critical path, and from one "
                              "more run with all costs raised. ");
    else if (estimation->simulated < USUAL_DRAWS)
        g_string_append_printf(text,
                               "Of the draws, %d %s simulated, and the rest are computed from the "
                               "run's critical path. ",
                               estimation->simulated, estimation->simulated == 1 ? "is" : "are");
    g_string_append(text, "A figure without a range is exact: no run changed it.");
    if (has_typical_figure(estimation))
        g_string_append(
            text, " Where the seed moves a figure, it is that of a typical seed, not of one run.");
    append_paragraph(g_string_append_c(out, '\n'), text->str, width);
    estimation_append_findings(findings, estimation);

    g_auto(GStrv) lines = g_strsplit(findings->str, "\n", -1);

    for (char **line = lines; *line && **line; line++) {
        size_t indent = strspn(*line, " ");

        append_wrapped(g_string_append_len(out, *line, (gssize)indent), *line, indent, width);
        g_string_append_c(out, '\n');
    }
}

void estimation_append_text(GString *out, const struct estimation *estimation, size_t width)
{
    const struct batch *batch = estimation->batch;
    g_autofree char *setting = setting_text(batch->runs, batch->count);
    g_autofree char *simulated = g_strconcat("All figures are simulated: ", setting, ".", NULL);

    append_answers(out, estimation, width);
    g_string_append_c(out, '\n');
    if (*batch->runs[0].plan->description)
        append_paragraph(out, batch->runs[0].plan->description, width);
    append_paragraph(out, simulated, width);
    append_differences(out, batch, width);
    append_changed_costs(out, batch, width);
    for (size_t i = batch->count > 1; i < batch->count; i++)
        append_table(out, estimation, i, width);
    append_method(out, estimation, width);
}
