/* One simulation, from settings and a trace to numbers. Any number can run on separate threads. */
#pragma once

#include "check/violation.h"
#include "schema/observer.h"
#include "workload/trace.h"

struct sim_input {
    const struct settings *settings; /* resolved */
    const struct trace *trace;
    const int64_t *trace_params; /* a value for each parameter of the trace */
    bool want_cpus;              /* also give a row of metrics for each CPU */
    const struct observer *observer;
    /* Called now and then with the share done, or -1 if unknown. Returning false ends the run. */
    bool (*progress)(void *data, double share, ps_t time);
    void *progress_data;
};

enum sim_end { SIM_FINISHED, SIM_BOUNDED, SIM_CANCELLED, SIM_DEADLOCKED };

struct sim_result {
    enum sim_end end;
    char *deadlock; /* who waits on whom, a line for each */
    /* Whole numbers, except ops_per_s and ns_per_op, which have three decimals. */
    double metrics[METRIC_COUNT];
    int cpu_count;
    double (*cpus)[METRIC_COUNT]; /* NULL unless asked for */
    struct violation violations[MAX_REPORTED_VIOLATIONS];
    int violation_count;         /* of those kept; the metric has them all */
    bool consulted[PARAM_COUNT]; /* for the parameters that have a why_unused */
};

/*
 * Fails with ERROR_INPUT, file and line if the trace does what a real process could not: touch
 * unmapped memory, name a CPU that the machine lacks. Violations and deadlocks are results.
 */
struct sim_result *sim_run(const struct sim_input *input, GError **error);

void sim_result_free(struct sim_result *result);

typedef struct sim_result sim_result_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_result_t, sim_result_free)
