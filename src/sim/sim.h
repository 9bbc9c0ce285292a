/* One simulation, from settings and a trace to numbers. Any number can run on separate threads. */
#pragma once

#include "check/violation.h"
#include "schema/observer.h"
#include "schema/schedule.h"
#include "sim/coverage.h"
#include "sim/story.h"
#include "workload/trace.h"

struct sim_input {
    const struct settings *settings; /* resolved */
    const struct trace *trace;
    const int64_t *trace_params; /* a value for each parameter of the trace */
    bool want_cpus;              /* also give a row of metrics for each CPU */
    bool want_critical_path;
    const struct observer *observer;
    const struct mmusim_policy *policy; /* optional */
    const struct perturber *perturber;  /* optional; it takes the place of run.schedule */
    struct story *story;                /* optional; it takes the place of the observer */
    struct coverage *coverage; /* optional, with a perturber; so does this, and is added to */
    struct novelty *novelty;   /* optional, with coverage */
    /* Called now and then with the share done, or -1 if unknown. Returning false ends the run. */
    bool (*progress)(void *data, double share, ps_t time);
    /* Optional; called with the same data before each action. */
    void (*on_action)(void *data, const struct action *action);
    void *progress_data;
};

enum sim_end { SIM_FINISHED, SIM_BOUNDED, SIM_CANCELLED, SIM_DEADLOCKED };

/* One thread's calls from one line of a loop; or from lines that ran once, its calls of a size. */
struct shootdown_source {
    int thread; /* from 1, in order of creation; 0 for the work of the kernel or the host */
    char thread_name[64]; /* as the trace last gave it, or "" */
    int64_t tid;          /* the same, or 0 */
    const char *call;     /* the trace's keyword, or a name such as "kswapd" */
    int64_t least_bytes, most_bytes;
    int64_t line; /* of the costliest call, or 0 */
    bool has_other_lines;
    int64_t shootdowns;
    ps_t time, worst_time; /* taken from other CPUs, by all calls and by the costliest */
};

enum { MAX_RANKED_SOURCES = 16 };

struct ranking {
    struct shootdown_source sources[MAX_RANKED_SOURCES]; /* the costliest first */
    int count;
    ps_t total_time; /* also of those that are not listed */
};

struct flush_tally {
    int64_t flushes;
    int64_t sends; /* those that had another CPU in their mask, even if it was spared */
};

struct sim_result {
    enum sim_end end;
    char *deadlock; /* who waits on whom, a line for each */
    /* Whole numbers, except ops_per_s and ns_per_op, which have three decimals. */
    double metrics[METRIC_COUNT];
    uint64_t events; /* turns that the queue gave out: a measure of the host's work */
    int64_t steps;   /* actions and page accesses: another */
    /* By what share the rate of the operations in timed loops may be off; see sim/pace.h. */
    double rate_error;
    /* If asked for: each cost's share of the time that costs make up; see hw/critical_path.h. */
    double critical_shares[COST_COUNT];
    uint64_t bookings; /* on those paths: a third measure of the host's work */
    /* Of a recording: a fingerprint of where it had pages above the base size, or 0 if nowhere. */
    uint64_t large_pages;
    ps_t longest_walk;
    int cpu_count;
    double (*cpus)[METRIC_COUNT]; /* NULL unless asked for */
    struct violation violations[MAX_REPORTED_VIOLATIONS];
    int violation_count; /* of those kept; the metric has them all */
    struct ranking ranking;
    struct flush_tally flushes_by_action[ACTION_KIND_COUNT];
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
