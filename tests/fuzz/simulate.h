/* Takes a trace through the start of a run, on a machine that its text picks. */
#pragma once

#include "config/plan.h"
#include "fuzz.h"

#define SCANNERS                                                                             \
    "machine.cpus=4 machine.socket_cpus=2 kernel.khugepaged=on kernel.khugepaged_sleep=1ms " \
    "kernel.numa_balancing=on kernel.numa_scan_delay=1ms kernel.numa_scan_period_min=1ms "
#define BUSY_HOST "machine.guest=on machine.overcommit_pct=250 machine.host_slice=20us "

static const struct fuzz_setup {
    const char *machine, *kernel, *keys;
} fuzz_setups[] = {
    {"qemu-riscv64-sbi", "linux-6.12", ""},
    {"qemu-x86-64", "linux-6.12", ""},
    {"qemu-arm64", "linux-6.12", ""},
    {"qemu-ppc64-radix-64k", "linux-6.12", ""},
    {"qemu-riscv64-ipi", "linux-6.12", "kernel.swap=async"},
    {"qemu-x86-64", "linux-6.1", "kernel.swap=async"},
    {"qemu-arm64-range", "linux-6.12", "kernel.swap=none"},
    {"qemu-ppc64-radix", "linux-6.1", ""},
    {"qemu-riscv64-sbi", "linux-7.3", "kernel.lru=mglru"},
    {"qemu-x86-64", "debian-7.3", SCANNERS BUSY_HOST},
    {"qemu-arm64", "linux-7.3", SCANNERS "kernel.mthp=64KiB"},
    {"qemu-ppc64-radix-64k", "debian-6.12", SCANNERS},
    {"qemu-riscv64-ipi", "linux-7.3", BUSY_HOST "kernel.swap=async"},
    {"milan", "linux-7.3", "kernel.swap=async kernel.lru=mglru machine.cpus=8"},
    {"qemu-arm64-16k", "linux-7.3", "kernel.swap=none kernel.readahead=0"},
    {"qemu-x86-64", "linux-6.1", "kernel.lru=mglru machine.deep_idle_residency=5us"},
};

/* Made once, since reading a machine's file takes longer than most runs. */
static inline const struct plan *fuzz_plan(size_t choice)
{
    static struct experiment *volatile experiments[G_N_ELEMENTS(fuzz_setups)];
    static struct plan *plans[G_N_ELEMENTS(fuzz_setups)];
    size_t index = choice % G_N_ELEMENTS(fuzz_setups);

    if (plans[index])
        return plans[index];

    struct experiment *experiment = experiments[index] = experiment_load(NULL, NULL);
    const struct fuzz_setup *setup = &fuzz_setups[index];
    g_autofree char *keys =
        g_strdup_printf("machine=%s kernel=%s workload=mprotect-loop run.max_events=2000 "
                        "run.max_time=50ms %s",
                        setup->machine, setup->kernel, setup->keys);
    g_auto(GStrv) words = g_strsplit_set(g_strchomp(keys), " =", -1);
    GError *error = NULL;

    for (char **word = words; *word && !error; word += 2)
        experiment_set(experiment, word[0], word[1], "", &error);
    g_assert_no_error(error);
    plans[index] = plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, &error);
    g_assert_no_error(error);
    return plans[index];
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
    struct trace_world world = plan_world(plan);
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
