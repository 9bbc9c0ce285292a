/* The public API: thin covers over the calls that the command line makes. */
#include "mmusim/mmusim.h"

#include "config/policies.h"
#include "report/report.h"
#include "util/error.h"

struct mmusim_error {
    GError *cause;
};

struct mmusim_config {
    struct experiment *experiment;
};

struct mmusim_result {
    struct sim_result *result;
    char *findings;
};

/* Passes a failure, if there was one, to the caller. Returns whether there was none. */
static bool hand_over(GError *cause, mmusim_error **error)
{
    bool succeeded = !cause;

    if (cause && error) {
        *error = g_new(mmusim_error, 1);
        (*error)->cause = cause;
    } else if (cause) {
        g_error_free(cause);
    }
    return succeeded;
}

const char *mmusim_version(void)
{
    return MMUSIM_VERSION;
}

const char *mmusim_error_message(const mmusim_error *error)
{
    return error->cause->message;
}

int mmusim_error_code(const mmusim_error *error)
{
    return error_status(error->cause);
}

void mmusim_error_free(mmusim_error *error)
{
    if (error)
        g_error_free(error->cause);
    g_free(error);
}

mmusim_config *mmusim_config_load(const char *experiment, mmusim_error **error)
{
    GError *cause = NULL;
    const mmusim_config config = {experiment_load(experiment, &cause)};

    return hand_over(cause, error) ? g_memdup2(&config, sizeof config) : NULL;
}

bool mmusim_config_set(mmusim_config *config, const char *key, const char *value,
                       mmusim_error **error)
{
    GError *cause = NULL;

    experiment_set(config->experiment, key, value, "mmusim_config_set", &cause);
    return hand_over(cause, error);
}

bool mmusim_config_add_policy(mmusim_config *config, const struct mmusim_policy *policy,
                              mmusim_error **error)
{
    GError *cause = NULL;

    policies_add(config->experiment, &(struct known_policy){policy, "mmusim_config_add_policy", ""},
                 &cause);
    return hand_over(cause, error);
}

const char *mmusim_config_variant(const mmusim_config *config, size_t index)
{
    const GPtrArray *variants = config->experiment->variants;

    return index < variants->len ? ((const struct variant *)variants->pdata[index])->name : NULL;
}

void mmusim_config_free(mmusim_config *config)
{
    if (config)
        experiment_free(config->experiment);
    g_free(config);
}

static mmusim_result *run_variant(const struct experiment *experiment, const char *name,
                                  GError **error)
{
    const struct variant *variant =
        name ? experiment_find_variant(experiment, name, "mmusim_run", error)
             : experiment->variants->pdata[0];
    g_autoptr(plan_t) plan = variant ? plan_new(experiment, variant, NO_COMBINATION, error) : NULL;

    if (!plan)
        return NULL;

    const struct sim_input input = plan_input(plan);
    mmusim_result result = {.result = sim_run(&input, error)};

    if (!result.result)
        return NULL;

    GString *findings = g_string_new(NULL);

    append_findings(findings, &(struct finished_run){plan, result.result});
    result.findings = g_string_free(findings, findings->len == 0);
    return g_memdup2(&result, sizeof result);
}

mmusim_result *mmusim_run(const mmusim_config *config, const char *variant, mmusim_error **error)
{
    GError *cause = NULL;
    mmusim_result *result = run_variant(config->experiment, variant, &cause);

    hand_over(cause, error);
    return result;
}

const char *mmusim_metric_name(size_t index)
{
    return index < METRIC_COUNT ? metric_table[index].name : NULL;
}

bool mmusim_result_metric(const mmusim_result *result, const char *name, double *value)
{
    int metric = metric_find(name);

    if (metric >= 0)
        *value = result->result->metrics[metric];
    return metric >= 0;
}

const char *mmusim_result_findings(const mmusim_result *result)
{
    return result->findings;
}

void mmusim_result_free(mmusim_result *result)
{
    if (result) {
        sim_result_free(result->result);
        g_free(result->findings);
    }
    g_free(result);
}
