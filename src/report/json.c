#include <inttypes.h>

#include "report/report.h"
#include "report/sources.h"

/* Scripts may count on a CPU's counters and time totals; its other entries are left out if zero. */
static bool is_always_listed(const struct plan *plan, int metric)
{
    if (metric >= M_FIRST_COUNTER && metric < M_FIRST_FUNCTION)
        return plan_runs_on(plan, metric_table[metric].architectures);
    return metric == M_TIME || metric == M_FENCES || metric == M_USER_TIME ||
           metric == M_SYSTEM_TIME || metric == M_IDLE_TIME;
}

/* With no plan, every metric. */
static json_t *metrics_json(const double *metrics, const struct plan *plan)
{
    json_t *object = json_object();

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (!plan || metrics[metric] != 0 || is_always_listed(plan, metric))
            json_object_set_new_nocheck(object, metric_table[metric].name,
                                        json_amount(metrics[metric]));
    return object;
}

static json_t *violation_json(const struct violation *violation)
{
    g_autofree char *address = g_strdup_printf("0x%" PRIx64, violation->address);

    return json_pack("{ss sI si ss sb sI sI}", "kind", violation_name(violation->kind), "time_ns",
                     (json_int_t)(violation->time / NS), "cpu", violation->cpu, "address", address,
                     "write", violation->write, "line", (json_int_t)violation->line, "cause_line",
                     (json_int_t)violation->cause_line);
}

json_t *run_to_json(const struct finished_run *run)
{
    const struct sim_result *result = run->result;
    json_t *cpus = json_array(), *violations = json_array();
    json_t *object =
        json_pack("{so so so so so}", "variant", json_text(run->plan->variant), "config",
                  plan_to_json(run->plan), "metrics", metrics_json(result->metrics, NULL), "cpus",
                  cpus, "violations", violations);

    for (int cpu = 0; cpu < result->cpu_count; cpu++)
        json_array_append_new(cpus, metrics_json(result->cpus[cpu], run->plan));
    for (int i = 0; i < result->violation_count; i++)
        json_array_append_new(violations, violation_json(&result->violations[i]));
    json_object_set_new(object, "sources", sources_to_json(&result->ranking));
    if (result->end == SIM_DEADLOCKED)
        json_object_set_new(object, "deadlock", json_text(result->deadlock));
    if (result->end == SIM_BOUNDED)
        json_object_set_new(object, "bounded", json_true());
    return object;
}

void report_json_begin(GString *out)
{
    g_string_append_printf(out, "{\n  \"format\": %d,\n  \"model\": %d,\n  \"runs\": [",
                           RESULT_FORMAT, MODEL_REVISION);
}

void report_json_run(GString *out, const json_t *run)
{
    append_json_nested(g_string_append(out, "\n    "), run, 2);
}

void report_json_end(GString *out, size_t runs)
{
    g_string_append(out, runs > 0 ? "\n  ]\n}\n" : "]\n}\n");
}

void report_json(GString *out, json_t *runs)
{
    report_json_begin(out);
    for (size_t i = 0; i < json_array_size(runs); i++)
        report_json_run(g_string_append(out, i > 0 ? "," : ""), json_array_get(runs, i));
    report_json_end(out, json_array_size(runs));
}
