/* What a run must say beside its numbers, in every format. */
#include <inttypes.h>

#include "config/value.h"
#include "report/figure.h"
#include "report/grid.h"
#include "report/report.h"
#include "util/units.h"

enum { VIOLATIONS_SHOWN = 3 };

#define MOST_STEADY_ERROR 0.05

static void append_violation(GString *out, const char *file, const struct violation *violation)
{
    g_autofree char *time = figure_text(UNIT_NS, (double)violation->time / NS);

    g_string_append_printf(out, "  %s: %s\n    at %s, CPU %d %s 0x%" PRIx64,
                           violation_name(violation->kind), violation_meaning(violation->kind),
                           time, violation->cpu, violation->write ? "wrote" : "read",
                           violation->address);
    if (violation->line)
        g_string_append_printf(out, " (%s:%" PRId64 ")", file, violation->line);
    else
        g_string_append(out, " (a speculative walk)");
    if (violation->cause_line)
        g_string_append_printf(out, ", made stale by line %" PRId64 "\n", violation->cause_line);
    else
        g_string_append(out, ", made stale by the kernel's background work\n");
}

void append_findings(GString *out, const struct finished_run *run)
{
    const struct sim_result *result = run->result;
    int shown = MIN(result->violation_count, VIOLATIONS_SHOWN);

    if (result->metrics[M_VIOLATIONS] > 0) {
        g_autofree char *count = figure_text(UNIT_COUNT, result->metrics[M_VIOLATIONS]);

        g_string_append_printf(out, "UNSAFE: variant '%s' has %s violation%s%s:\n",
                               run->plan->variant, count,
                               result->metrics[M_VIOLATIONS] > 1 ? "s" : "",
                               result->metrics[M_VIOLATIONS] > shown ? ", beginning with" : "");
    }
    for (int i = 0; i < shown; i++)
        append_violation(out, run->plan->workload->file, &result->violations[i]);
    for (enum param guard = 0; shown && guard < PARAM_COUNT; guard++)
        if (run->plan->linux_lacks[guard] && result->consulted[guard])
            g_string_append_printf(
                out, "  This may be a known race of Linux itself; try --set %s=true\n",
                param_table[guard].key);
    if (result->end == SIM_DEADLOCKED) {
        g_auto(GStrv) lines = g_strsplit(result->deadlock, "\n", -1);

        g_string_append_printf(out, "DEADLOCK: variant '%s' can make no progress:\n",
                               run->plan->variant);
        for (char **line = lines; *line; line++)
            if (**line)
                g_string_append_printf(out, "  %s\n", *line);
    }
}

int plan_assumed_costs(const struct plan *plan, int *total)
{
    int assumed = 0, applicable = 0;

    for (int cost = 0; cost < COST_COUNT; cost++) {
        if (plan_runs_on(plan, cost_table[cost].architectures)) {
            applicable++;
            assumed += plan->settings.cost[cost].origin == ORIGIN_ASSUMED;
        }
    }
    if (total)
        *total = applicable;
    return assumed;
}

void notes_add(GPtrArray *notes, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL))
        g_ptr_array_add(notes, g_steal_pointer(&note));
}

void append_notes(GString *out, const GPtrArray *notes, size_t width)
{
    for (guint i = 0; i < notes->len; i++) {
        append_wrapped(g_string_append(out, "Note: "), notes->pdata[i], strlen("Note: "), width);
        g_string_append(out, ".\n");
    }
}

static void add_policy_note(GPtrArray *notes, const struct plan *plan, const char *verb,
                            double count, const char *what)
{
    g_autofree char *figure = figure_text(UNIT_COUNT, count);

    if (count > 0)
        notes_add(notes, "in '%s', %s %s %s %s", plan->variant, plan->policy->ops->name, verb,
                  figure, what);
}

static void add_policy_caveats(const struct finished_run *run, GPtrArray *notes)
{
    const struct plan *plan = run->plan;
    const double *counts = run->result->metrics + M_FIRST_COUNTER;
    double batches =
        counts[N_BATCH_FLUSH_DIRTY] + counts[N_BATCH_FLUSH_FULL] + counts[N_BATCH_FLUSH_END];

    add_policy_note(notes, plan, "let", counts[N_LATE_HITS],
                    "accesses reach a page that a finished call had revoked");
    add_policy_note(notes, plan, "put off", counts[N_POLICY_DEFERRED], "flushes");
    add_policy_note(notes, plan, "dropped", counts[N_POLICY_DROPPED], "flushes");
    add_policy_note(notes, plan, "left a CPU out of a flush", counts[N_POLICY_SKIPPED], "times");
    if (counts[N_POLICY_ASKED] == 0)
        notes_add(notes, "in '%s', %s was never asked about a flush in the measured time",
                  plan->variant, plan->policy->ops->name);
    if (!plan->policy->ops->sees_reclaim)
        add_policy_note(notes, plan, "did not see the", batches,
                        "flushes of batched reclaim; set its .sees_reclaim");
}

/* A trace that marks operations is judged by their rate, however long it sleeps. */
static void add_sleep_caveat(const struct finished_run *run, GPtrArray *notes)
{
    const double *metrics = run->result->metrics;

    if (metrics[M_COUNTER(N_OPS)] > 0 || metrics[M_SLEEP_BOUND_TIME] <= metrics[M_TIME] / 2)
        return;

    g_autofree char *share = figure_percent(metrics[M_SLEEP_BOUND_TIME], metrics[M_TIME]);
    g_autofree char *user = figure_text(UNIT_NS, metrics[M_USER_TIME]);
    g_autofree char *system = figure_text(UNIT_NS, metrics[M_SYSTEM_TIME]);

    notes_add(notes,
              "sleeps bound %s of the time of '%s', so compare CPU time: %s user and %s system",
              share, run->plan->variant, user, system);
}

/* The longest of the trace's durations is taken to be its window. Returns -1 if it has none. */
static int window_param(const struct plan *plan)
{
    int window = -1;

    for (int param = 0; param < trace_param_count(plan->workload->trace); param++) {
        g_autofree char *text = plan_trace_param_text(plan, param);
        struct quantity quantity;

        if (quantity_parse(text, &quantity, NULL) && quantity.dimension == DIMENSION_DURATION &&
            (window < 0 || plan->trace_params[param] > plan->trace_params[window]))
            window = param;
    }
    return window;
}

void run_add_unsettled(const struct finished_run *run, GPtrArray *notes)
{
    if (!run->result || run->result->rate_error <= MOST_STEADY_ERROR ||
        run->result->end != SIM_FINISHED)
        return;

    int param = window_param(run->plan);

    notes_add(notes, "a window was too short for the rate of operations to settle; raise %s%s",
              param < 0 ? "the time that the trace measures" : WORKLOAD_PREFIX,
              param < 0 ? "" : trace_param_name(run->plan->workload->trace, param));
}

void run_add_caveats(const struct finished_run *run, GPtrArray *notes)
{
    const struct plan *plan = run->plan;
    int64_t listed = settings_listed_cpus(&plan->settings);

    if (listed > 0 && plan->settings.value[P_CPUS] > listed)
        notes_add(notes, "%s lists %" PRId64 " CPUs; the extra CPUs repeat its last cluster",
                  plan->names[PART_MACHINE], listed);
    run_add_unsettled(run, notes);
    if (run->result && plan->policy)
        add_policy_caveats(run, notes);
    if (run->result && plan->settings.value[P_OMIT_FLUSH] != OMIT_NONE) {
        g_autofree char *call =
            value_text(&param_table[P_OMIT_FLUSH], plan->settings.value[P_OMIT_FLUSH]);

        notes_add(notes, "in '%s', %s leaves out the flushes of %s", plan->variant,
                  param_table[P_OMIT_FLUSH].key, call);
    }
    if (run->result)
        add_sleep_caveat(run, notes);
    if (run->result && run->result->metrics[M_COUNTER(N_GLOBAL_ASID_WAITS)] > 0)
        notes_add(
            notes,
            "a process sent IPIs while it waited for its global ASID, as it does for up to 32 "
            "ticks; for the state after that, warm up longer or set %s=0",
            param_table[P_TICK].key);
    if (plan_runs_on(plan, ON_RISCV) && plan_runs_on(plan, ON_BROADCAST_FENCE))
        notes_add(notes,
                  "broadcast fences are a what-if: RISC-V has none, and their costs are arm64's");
    if (run->result && run->result->end == SIM_BOUNDED)
        notes_add(notes, "a run stopped at its bound (%s or %s), before the trace ended",
                  param_table[P_MAX_TIME].key, param_table[P_MAX_EVENTS].key);
}
