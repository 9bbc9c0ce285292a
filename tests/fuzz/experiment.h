/* Takes a text through everything that comes before a simulation. */
#pragma once

#include "config/advice.h"
#include "config/expectation.h"
#include "config/experiment_file.h"
#include "config/plan_json.h"
#include "fuzz.h"

/* Whether the text could name a file outside the empty directory in which the fuzzer runs. */
static inline bool could_leave_directory(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '/' && (at == text || at[-1] != ' ' || at[1] != ' '))
            return true;
        if (*at == '\\' && at[1] && strchr("xuU", at[1]))
            return true;
    }
    return false;
}

static inline struct experiment *read_experiment(const char *text, GError **error)
{
    static const struct file_ref file = {"input", "input", "input", NULL, NULL};
    g_autoptr(experiment_t) experiment = experiment_load(NULL, NULL);

    g_ptr_array_set_size(experiment->all_variants, 0);
    if (!experiment_read(experiment, &file, text, error))
        return NULL;
    if (experiment->all_variants->len == 0)
        experiment_add_variant(experiment, ONLY_VARIANT);
    return expectations_validate(experiment, error) ? g_steal_pointer(&experiment) : NULL;
}

/* A plan's config, saved in a result and read again, must give the same config. */
static inline void check_round_trip(const struct plan *plan)
{
    g_autoptr(json_t) config = plan_to_json(plan);
    g_autoptr(json_t) result = json_pack("{s[{ss sO}]}", "runs", "variant", "v", "config", config);
    g_autofree char *text = json_dumps(result, 0);
    g_autoptr(GError) error = NULL;
    g_autoptr(experiment_t) saved = read_experiment(text, &error);
    g_autoptr(plan_t) again =
        saved ? plan_new(saved, saved->variants->pdata[0], NO_COMBINATION, &error) : NULL;

    g_assert_no_error(error);

    g_autoptr(json_t) config_again = plan_to_json(again);

    g_assert(json_equal(config, config_again));
}

/* On made-up results, with zeros among them to divide by. */
static inline void check_expectations(const struct experiment *experiment)
{
    g_autofree const double **rows = g_new(const double *, experiment->variants->len);
    g_autoptr(GPtrArray) misses = g_ptr_array_new_with_free_func(g_free);
    double metrics[METRIC_COUNT];

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        metrics[metric] = metric % 3;
    for (guint i = 0; i < experiment->variants->len; i++)
        rows[i] = i == 2 ? NULL : metrics;
    g_assert(expectations_check(experiment, rows, misses) > 0 || misses->len == 0);
}

static inline void fuzz_experiment(const char *text)
{
    static const struct sim_result consulted_nothing;
    GError *error = NULL;
    g_autoptr(experiment_t) experiment = read_experiment(text, &error);

    if (!fuzz_step(experiment, &error))
        return;

    g_autoptr(advice_t) advice = advice_new();

    for (guint i = 0; i < MIN(experiment->variants->len, 3); i++) {
        g_autoptr(plan_t) plan = plan_new(experiment, experiment->variants->pdata[i],
                                          axes_combinations(experiment->axes) - 1, &error);

        if (fuzz_step(plan, &error)) {
            advice_add(advice, plan, i == 1 ? NULL : &consulted_nothing);
            /* It costs more than all the rest, so one variant stands for the others. */
            if (i == strlen(text) % MIN(experiment->variants->len, 3))
                check_round_trip(plan);
        }
    }
    check_expectations(experiment);
    g_strfreev(advice_warnings(advice, experiment, true));
}
