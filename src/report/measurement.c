#include "report/measurement.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "report/figure.h"
#include "report/grid.h"
#include "util/csv.h"

static char *param_text(const struct measurement *measurement, int param)
{
    return trace_param_text(measurement->trace, param, measurement->values[param]);
}

static void add_spread(struct grid *grid, const struct measurement *measurement, int metric)
{
    enum metric_unit unit = metric_table[metric].unit;
    struct native_span span = native_span(measurement->runs, measurement->count, metric);

    if (span.most == 0 && metric != M_COUNTER(N_IPI_FLUSH))
        return;
    grid_row(grid);
    grid_add(grid, metric_table[metric].name);
    grid_take(grid, figure_text(unit, span.median));
    grid_take(grid, figure_text(unit, span.least));
    grid_take(grid, figure_text(unit, span.most));
}

static void append_text(GString *out, const struct measurement *measurement,
                        const struct native_result *median, const struct utsname *host)
{
    g_autoptr(grid_t) grid = grid_new("lr");

    g_string_append(out, trace_file_name(measurement->trace));
    for (int param = 0; param < trace_param_count(measurement->trace); param++) {
        g_autofree char *value = param_text(measurement, param);

        g_string_append_printf(out, " %s=%s", trace_param_name(measurement->trace, param), value);
    }
    g_string_append_printf(out, "\nLinux %s on %s; CPUs: %" PRId64 "; runs: %d\n\n", host->release,
                           host->machine, measurement->world.cpus, measurement->count);
    grid_headings(grid, (const char *[]){"", "median", "least", "most", NULL});
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (median->measured[metric])
            add_spread(grid, measurement, metric);
    grid_append(grid, out, 0);
    g_string_append(out, "\nThe kernel's counts cover the whole machine, other programs too.\n");
}

static void append_csv(GString *out, const struct measurement *measurement,
                       const struct native_result *median)
{
    const struct trace *trace = measurement->trace;

    for (int param = 0; param < trace_param_count(trace); param++) {
        g_autofree char *key = g_strconcat(WORKLOAD_PREFIX, trace_param_name(trace, param), NULL);

        csv_add_text(out, key);
    }
    csv_add_text(out, "variant");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (median->measured[metric])
            csv_add_text(out, metric_table[metric].name);
    csv_end_row(out);
    for (int param = 0; param < trace_param_count(trace); param++) {
        g_autofree char *value = param_text(measurement, param);

        csv_add_text(out, value);
    }
    csv_add_text(out, "host");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (median->measured[metric])
            csv_add_number(out, median->metrics[metric]);
    csv_end_row(out);
}

json_t *measured_json(const struct native_result *result)
{
    json_t *object = json_object();

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (result->measured[metric])
            json_object_set_new(object, metric_table[metric].name,
                                json_amount(result->metrics[metric]));
    return object;
}

static void append_result(GString *out, const struct measurement *measurement,
                          const struct native_result *median, const struct utsname *host)
{
    const struct trace *trace = measurement->trace;
    const struct trace_world *world = &measurement->world;
    json_t *workload = json_pack("{so}", "extends", json_text(trace_file_name(trace)));
    json_t *repeats = json_array();

    for (int param = 0; param < trace_param_count(trace); param++)
        json_object_set_new(workload, trace_param_name(trace, param),
                            json_take_text(param_text(measurement, param)));
    for (int i = 0; i < measurement->count; i++)
        json_array_append_new(repeats, measured_json(&measurement->runs[i]));

    g_autoptr(json_t) runs =
        json_pack("[{ss s{sI so} s{so so sI sI} so so s[] s[]}]", "variant", "host", "config",
                  "seed", (json_int_t)world->seed, "workload", workload, "host", "architecture",
                  json_text(host->machine), "release", json_text(host->release), "cpus",
                  (json_int_t)world->cpus, "page_size", (json_int_t)world->page_size, "metrics",
                  measured_json(median), "repeats", repeats, "cpus", "violations");

    report_json(out, runs);
}

void report_measurement(GString *out, const struct measurement *measurement,
                        enum report_format format)
{
    struct native_result median = native_median(measurement->runs, measurement->count);
    struct utsname host;

    uname(&host);
    if (format == FORMAT_JSON)
        append_result(out, measurement, &median, &host);
    else if (format == FORMAT_CSV)
        append_csv(out, measurement, &median);
    else
        append_text(out, measurement, &median, &host);
}
