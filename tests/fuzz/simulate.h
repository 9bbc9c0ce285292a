/* Takes a trace through the start of a run, on a machine that its text picks. */
#pragma once

#include "config/plan.h"
#include "fuzz.h"

/* NULL with `error` set if the trace is refused. No trace may make the model unsafe. */
static inline struct sim_result *fuzz_simulate(const struct trace *trace, size_t choice,
                                               GError **error)
{
    static const char *const machines[] = {"qemu-riscv64-sbi", "qemu-x86-64", "qemu-arm64",
                                           "qemu-ppc64-radix-64k"};
    g_autoptr(experiment_t) experiment = experiment_load(NULL, NULL);

    g_assert(experiment_set(experiment, "machine", machines[choice % G_N_ELEMENTS(machines)], "",
                            NULL) &&
             experiment_set(experiment, "workload", "mprotect-loop", "", NULL) &&
             experiment_set(experiment, "run.max_events", "2000", "", NULL) &&
             experiment_set(experiment, "run.max_time", "1s", "", NULL));

    g_autoptr(plan_t) plan =
        plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, NULL);
    const int64_t *value = plan->settings.value;
    struct trace_world world = {value[P_CPUS], value[P_SMT], value[P_CPUS], value[P_PAGE_SIZE], 1};
    g_autofree int64_t *values = g_new0(int64_t, trace_param_count(trace) + 1);
    struct sim_input input = {.settings = &plan->settings, .trace = trace, .trace_params = values};
    int culprit;

    if (!trace_bind(trace, &world, NULL, values, &culprit, error))
        return NULL;

    struct sim_result *result = sim_run(&input, error);

    g_assert(!result || result->violation_count == 0);
    return result;
}
