/* Takes a trace through the start of a run, on a machine that its text picks. */
#pragma once

#include "config/plan.h"
#include "fuzz.h"

static const char *const fuzz_setups[][3] = {
    {"qemu-riscv64-sbi", "linux-6.12", "sync"},  {"qemu-x86-64", "linux-6.12", "sync"},
    {"qemu-arm64", "linux-6.12", "sync"},        {"qemu-ppc64-radix-64k", "linux-6.12", "sync"},
    {"qemu-riscv64-ipi", "linux-6.12", "async"}, {"qemu-x86-64", "linux-6.1", "async"},
    {"qemu-arm64-range", "linux-6.12", "none"},  {"qemu-ppc64-radix", "linux-6.1", "sync"},
};

/* Made once, since reading a machine's file takes longer than most runs. */
static inline const struct plan *fuzz_plan(size_t choice)
{
    static struct experiment *volatile experiments[G_N_ELEMENTS(fuzz_setups)];
    static struct plan *plans[G_N_ELEMENTS(fuzz_setups)];
    size_t index = choice % G_N_ELEMENTS(fuzz_setups);
    const char *const *setup = fuzz_setups[index];

    if (plans[index])
        return plans[index];

    struct experiment *experiment = experiments[index] = experiment_load(NULL, NULL);

    g_assert(experiment_set(experiment, "machine", setup[0], "", NULL) &&
             experiment_set(experiment, "kernel", setup[1], "", NULL) &&
             experiment_set(experiment, "kernel.swap", setup[2], "", NULL) &&
             experiment_set(experiment, "workload", "mprotect-loop", "", NULL) &&
             experiment_set(experiment, "run.max_events", "2000", "", NULL) &&
             experiment_set(experiment, "run.max_time", "50ms", "", NULL));
    return plans[index] =
               plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, NULL);
}

static inline bool check_progress(void *data, double share, ps_t time)
{
    g_assert(share == -1 || (share >= 0 && share <= 1));
    return true;
}

/* NULL with `error` set if the trace is refused. No trace may make the model unsafe. */
static inline struct sim_result *fuzz_simulate(const struct trace *trace, size_t choice,
                                               GError **error)
{
    const struct plan *plan = fuzz_plan(choice);
    const int64_t *value = plan->settings.value;
    struct trace_world world = {value[P_CPUS], value[P_SMT], value[P_CPUS], value[P_PAGE_SIZE], 1};
    g_autofree int64_t *values = g_new0(int64_t, trace_param_count(trace) + 1);
    struct sim_input input = {.settings = &plan->settings,
                              .trace = trace,
                              .trace_params = values,
                              .progress = check_progress};
    int culprit;

    if (!trace_bind(trace, &world, NULL, values, &culprit, error))
        return NULL;

    struct sim_result *result = sim_run(&input, error);

    g_assert(!result || result->violation_count == 0);
    return result;
}
