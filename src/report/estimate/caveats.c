/* What an estimate says beside its ranges: findings, and what no measurement has validated. */
#include <inttypes.h>

#include "config/value.h"
#include "report/estimate/estimate.h"
#include "report/reach.h"
#include "report/report.h"
#include "study/measured/runs.h"

#define FURTHER "runs with other costs or seeds"
#define BEYOND "so the ranges may be too narrow"

/* What the runs behind a machine's measurements have in common with a plan. */
struct overlap {
    bool has_value[PARAM_COUNT];
    int64_t most_cpus;
};

static struct overlap find_overlap(const struct measurement_runs *measured, const struct plan *plan)
{
    struct overlap overlap = {0};

    for (guint row = 0; row < measurement_runs_table(measured)->rows->len; row++) {
        for (int side = 0; side < 2; side++) {
            const int64_t *value = measurement_runs_plan(measured, row, side)->settings.value;

            overlap.most_cpus = MAX(overlap.most_cpus, value[P_CPUS]);
            for (int param = 0; param < PARAM_COUNT; param++)
                overlap.has_value[param] |= value[param] == plan->settings.value[param];
        }
    }
    return overlap;
}

static void add_departures(const struct measurement_runs *measured, const struct plan *plan,
                           GPtrArray *notes)
{
    const struct overlap overlap = find_overlap(measured, plan);
    const int64_t *value = plan->settings.value;
    g_autoptr(GString) keys = g_string_new(NULL);

    if (value[P_CPUS] > overlap.most_cpus)
        notes_add(notes, "%s was validated with up to %" PRId64 " CPUs, not %" PRId64 ", " BEYOND,
                  plan->names[PART_MACHINE], overlap.most_cpus, value[P_CPUS]);
    for (int param = 0; param < PARAM_COUNT; param++) {
        g_autofree char *text = value_text(&param_table[param], value[param]);

        if (param != P_CPUS && plan->param_changes[param] && !overlap.has_value[param] &&
            g_str_has_prefix(param_table[param].key, "machine."))
            g_string_append_printf(keys, "%s%s=%s", keys->len ? ", " : "", param_table[param].key,
                                   text);
    }
    if (keys->len > 0)
        notes_add(notes, "%s was not validated with %s, " BEYOND, plan->names[PART_MACHINE],
                  keys->str);
}

/* Notes a machine without measurements, or the hardware keys that none of its measurements had. */
static void add_scope(const struct plan *plan, GPtrArray *notes)
{
    g_autoptr(measurements_t) table = measurements_left_out();
    g_autoptr(measurement_runs_t) measured = NULL;

    for (guint row = table->rows->len; row-- > 0;)
        if (!g_str_equal(measurement_at(table, row)->machine, plan->names[PART_MACHINE]))
            g_ptr_array_remove_index(table->rows, row);
    if (table->rows->len > 0)
        measured = measurement_runs_new(table, &(struct run_options){0}, NULL);
    if (measured)
        add_departures(measured, plan, notes);
    else
        notes_add(notes,
                  "no published measurement validates %s; the model's error is taken from "
                  "other machines",
                  plan->names[PART_MACHINE]);
}

/* What only some timings bring about must not be lost in a range. */
static void add_draw_caveats(const struct estimation *estimation, size_t variant, GPtrArray *notes)
{
    const struct finished_run *run = &estimation->batch->runs[variant];
    const GPtrArray *results = draws_results(estimation->draws->pdata[variant]);
    int unsafe = estimation_runs_with(estimation, variant, M_VIOLATIONS);
    int late = estimation_runs_with(estimation, variant, M_COUNTER(N_LATE_HITS)), unfinished = 0;

    for (guint i = 0; i < results->len; i++)
        unfinished += ((const struct sim_result *)results->pdata[i])->end != SIM_FINISHED;
    if (unsafe > 0)
        notes_add(notes, "'%s' is unsafe in %d of %u " FURTHER, run->plan->variant, unsafe,
                  results->len);
    if (late > 0 && run->result->metrics[M_COUNTER(N_LATE_HITS)] == 0)
        notes_add(notes,
                  "in %d of %u " FURTHER ", '%s' reaches a page that a finished call had revoked",
                  late, results->len, run->plan->variant);
    if (unfinished > 0)
        notes_add(notes, "'%s' deadlocks or stops at its bound in %d of %u " FURTHER,
                  run->plan->variant, unfinished, results->len);
}

/* The answer explains only the first metric. */
static void add_withheld(const struct estimation *estimation, size_t variant, GPtrArray *notes)
{
    const struct finished_run *runs = estimation->batch->runs;

    if (estimation_withholds(estimation, variant, estimation_metric(estimation, 0)))
        return;
    for (guint i = 1; i < estimation->metrics->len; i++) {
        if (estimation_withholds(estimation, variant, estimation_metric(estimation, i))) {
            g_autofree char *why = reach_explanation(runs, &runs[variant]);

            notes_add(notes, "the estimate cannot tell some figures: %s", why);
        }
    }
}

void estimation_add_caveats(const struct estimation *estimation, GPtrArray *notes)
{
    const struct batch *batch = estimation->batch;

    for (size_t i = 0; i < batch->count; i++) {
        add_withheld(estimation, i, notes);
        reach_add_caveats(batch->runs, &batch->runs[i], notes);
        add_draw_caveats(estimation, i, notes);
        run_add_caveats(&batch->runs[i], notes);
    }
    for (size_t i = 0; i < batch->count; i++)
        add_scope(batch->runs[i].plan, notes);
}

void estimation_append_findings(GString *out, const struct estimation *estimation)
{
    for (size_t i = 0; i < estimation->batch->count; i++) {
        struct finished_run run = {estimation->batch->runs[i].plan,
                                   estimation_finding(estimation, i)};

        if (run.result)
            append_findings(out, &run);
    }
}
