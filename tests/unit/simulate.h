/* Runs a trace on a shipped machine, for the tests of the model. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "config/plan.h"

/* `keys` is "KEY=VALUE KEY=VALUE ...". NULL with `error` set if one is refused. */
static inline struct experiment *try_experiment(const char *machine, const char *keys,
                                                GError **error)
{
    g_autoptr(experiment_t) experiment = experiment_load(NULL, error);
    g_auto(GStrv) words = g_strsplit(keys, " ", -1);

    assert_true(experiment_set(experiment, "machine", machine, "test", error));
    assert_true(experiment_set(experiment, "workload", "pageout", "test", error));
    for (char **word = words; *word; word++) {
        g_auto(GStrv) pair = g_strsplit(*word, "=", 2);

        if (**word && !experiment_set(experiment, pair[0], pair[1], "test", error))
            return NULL;
    }
    return g_steal_pointer(&experiment);
}

static inline struct plan *try_plan(const struct experiment *experiment, GError **error)
{
    return plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, error);
}

/* NULL with `error` set if the settings or the trace fail. */
static inline struct sim_result *try_observe(const char *machine, const char *keys,
                                             const char *text, const struct observer *observer,
                                             GError **error)
{
    g_autoptr(experiment_t) experiment = try_experiment(machine, keys, error);
    g_autoptr(plan_t) plan = experiment ? try_plan(experiment, error) : NULL;
    g_autoptr(trace_t) trace = plan ? trace_parse("test.trace", text, strlen(text), error) : NULL;

    if (!trace)
        return NULL;
    assert_int_equal(trace_param_count(trace), 0);
    return sim_run(
        &(struct sim_input){&plan->settings, trace, .want_cpus = true, .observer = observer},
        error);
}

static inline struct sim_result *try_simulate(const char *machine, const char *keys,
                                              const char *text, GError **error)
{
    return try_observe(machine, keys, text, NULL, error);
}

static inline struct sim_result *simulate(const char *machine, const char *keys, const char *text)
{
    g_autoptr(GError) error = NULL;
    struct sim_result *result = try_simulate(machine, keys, text, &error);

    if (!result)
        fail_msg("%s %s: %s", machine, keys, error->message);
    return result;
}

/* Every cost is nothing but those in `costs`, "NAME=VALUE ...", so that times add up by hand. */
static inline struct sim_result *simulate_with_costs(const char *machine, const char *keys,
                                                     const char *costs, const char *text)
{
    g_autoptr(GString) all = g_string_new(keys);
    g_auto(GStrv) given = g_strsplit(costs, " ", -1);

    for (int cost = 0; cost < COST_COUNT; cost++)
        g_string_append_printf(all, " machine.cost.%s=0", cost_table[cost].name);
    for (char **cost = given; *cost; cost++)
        g_string_append_printf(all, " machine.cost.%s", *cost);
    return simulate(machine, all->str, text);
}

static inline int metric_named(const char *name)
{
    int metric = metric_find(name);

    if (metric < 0)
        fail_msg("no metric %s", name);
    return MAX(metric, 0); /* the compiler does not know that a failure never returns */
}

static inline int64_t total(const struct sim_result *result, const char *name)
{
    return (int64_t)result->metrics[metric_named(name)];
}

static inline int64_t on_cpu(const struct sim_result *result, int cpu, const char *name)
{
    return (int64_t)result->cpus[cpu][metric_named(name)];
}

#define THREE_SPINNERS "spawn 1 spin\nspawn 2 spin\nspawn 3 spin\n"
#define THREE_SLEEPERS "spawn 1 sleep\nspawn 2 sleep\nspawn 3 sleep\n"

/* A window round one mprotect that takes write access from so many written pages. */
#define MPROTECT_OF(pages)                                    \
    "mmap a " #pages " private\ntouch a 0 " #pages " write\n" \
    "measure_begin\nmprotect a 0 " #pages " r\nmeasure_end\n"

/* Checks metrics given as "NAME=VALUE ...", and frees the result. */
#define assert_metrics(result, expected) check_metrics(result, expected, __FILE__, __LINE__)

static inline void check_metrics(struct sim_result *result, const char *expected, const char *file,
                                 int line)
{
    g_auto(GStrv) words = g_strsplit_set(expected, " =", -1);
    g_autoptr(GString) found = g_string_new(NULL);

    for (char **name = words; *name; name += 2)
        g_string_append_printf(found, "%s%s=%" G_GINT64_FORMAT, found->len ? " " : "", *name,
                               total(result, *name));
    _assert_string_equal(found->str, expected, file, line);
    _assert_int_equal(result->violation_count, 0, file, line);
    sim_result_free(result);
}
