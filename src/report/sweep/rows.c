#include "report/sweep/rows.h"

#include "report/report.h"
#include "util/number.h"

static void add_range(GString *csv, const struct sweep_point *point, int metric)
{
    g_auto(sample_t) sample = draws_sample(point->draws, metric);
    double own = point->run.result->metrics[metric];
    struct range range = sample_range(&sample);
    g_autoptr(GString) list = g_string_new(NULL);

    for (int i = 0; i < sample.count; i++)
        number_append(g_string_append(list, i ? " " : ""), sample.draws[i]);
    /* The row has the figure of its own seed, which may be an unusual one. */
    csv_add_number(csv, MIN(range.low, own));
    csv_add_number(csv, MAX(range.high, own));
    csv_add_text(csv, list->str);
    csv_add_number(csv, sample.elasticity);
    csv_add_number(csv, sample.value);
}

/* With no draws, the cells are empty. */
static void add_ranges(GString *csv, const struct sweep_ranges *ranges,
                       const struct sweep_point *point)
{
    for (guint i = 0; i < ranges->metrics->len; i++) {
        if (point->draws)
            add_range(csv, point, g_array_index(ranges->metrics, int, i));
        else
            g_string_append(csv, ",,,,,");
    }
}

static char *make_header(const struct sweep *sweep, const char *range_columns)
{
    const struct experiment *experiment = sweep->experiment;
    GString *header = g_string_new(NULL);

    for (size_t i = 0; i < experiment->axes->len; i++)
        csv_add_text(header, axes_change(experiment->axes, 0, i)->key);
    csv_add_run_columns(header, range_columns);
    return g_string_free(g_string_append(header, SWEEP_COLUMNS "\n"), FALSE);
}

static char *make_row(const struct sweep *sweep, const struct sweep_point *point)
{
    const struct experiment *experiment = sweep->experiment;
    size_t combination = combination_of(experiment, point->number);
    g_autoptr(GString) row = g_string_sized_new(2048);
    g_autoptr(GString) range_cells = g_string_new(NULL);

    for (size_t i = 0; i < experiment->axes->len; i++)
        csv_add_text(row, axes_change(experiment->axes, combination, i)->text);
    add_ranges(range_cells, sweep->ranges, point);
    csv_add_run(row, &point->run, range_cells->str);
    csv_add_text(row, point->failure ? point->failure->message : "");
    csv_add_number(row, (double)point->number);
    csv_add_text(row, sweep->table.identity);
    csv_end_row(row);
    return g_strdup(row->str);
}

json_t *sweep_point_json(const struct experiment *experiment, size_t point)
{
    json_t *labels = json_object();

    for (size_t i = 0; i < experiment->axes->len; i++) {
        const struct change *change =
            axes_change(experiment->axes, combination_of(experiment, point), i);

        json_object_set_new(labels, change->key, json_text(change->text));
    }
    return labels;
}

static char *make_json(const struct sweep *sweep, const struct sweep_point *point)
{
    g_autoptr(json_t) run = run_to_json(&point->run);
    GString *text = g_string_new(NULL);

    json_object_set_new(run, "point", sweep_point_json(sweep->experiment, point->number));
    report_json_run(text, run);
    return g_string_free(text, FALSE);
}

static void add_caveats(const struct sweep *sweep, const struct sweep_point *point)
{
    const struct finished_run *run = &point->run;

    if (run->result)
        run_add_unsettled(run, sweep->caveats);
    else
        run_add_caveats(run, sweep->caveats);
    if (point->draws && !run_has_finding(run->result) && draws_first_finding(point->draws)) {
        g_autofree char *labels =
            combination_text(sweep->experiment, combination_of(sweep->experiment, point->number));

        notes_add(sweep->caveats,
                  "a draw has the status '%s' at%s variant=%s; 'mmusim estimate' shows it",
                  run_status(draws_first_finding(point->draws)), labels, run->plan->variant);
    }
}

const struct sweep_writer sweep_writer = {make_header, make_row, make_json, add_caveats};

bool sweep_write_json(const struct sweep *sweep, const struct outlet *outlet, GError **error)
{
    size_t written = 0;

    report_json_begin(outlet->text);
    for (size_t point = 0; point < sweep->table.count; point++) {
        if (!store_has(sweep->runs, point))
            continue;
        g_string_append(outlet->text, written++ > 0 ? "," : "");
        if (!store_read(sweep->runs, point, outlet->text, error) || !outlet_drain(outlet, error))
            return false;
    }
    report_json_end(outlet->text, written);
    return true;
}
