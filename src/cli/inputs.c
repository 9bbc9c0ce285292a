#include "cli/inputs.h"

#include <string.h>

void inputs_init(struct inputs *inputs)
{
    *inputs = (struct inputs){
        .options = {
            OPTION_TEXT("machine", 0, &inputs->machine, "NAME|FILE",
                        "The machine (default: the experiment's, or " DEFAULT_MACHINE ")"),
            OPTION_TEXT("kernel", 0, &inputs->kernel, "NAME|FILE",
                        "The kernel (default: the experiment's, or " DEFAULT_KERNEL ")"),
            OPTION_TEXT("workload", 0, &inputs->workload, "NAME|FILE", "The trace to run"),
            OPTION_LIST("set", 0, &inputs->sets, "KEY=VALUE",
                        "Override a key in every variant; may be repeated"),
            OPTION_LIST("variant", 0, &inputs->variants, "NAME",
                        "Run only this variant; may be repeated"),
            OPTION_TEXT("seed", 0, &inputs->seed, "N", "Seed of the trace's random choices"),
        }};
}

void inputs_clear(struct inputs *inputs)
{
    g_free(inputs->machine);
    g_free(inputs->kernel);
    g_free(inputs->workload);
    g_free(inputs->seed);
    g_strfreev(inputs->sets);
    g_strfreev(inputs->variants);
}

char *split_assignment(const char *option, const char *text, const char **value, GError **error)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text) {
        set_input_error(error, "%s: '%s' is not KEY=VALUE; write it like %s machine.cpus=8", option,
                        text, option);
        return NULL;
    }
    *value = equals + 1 + strspn(equals + 1, " ");
    return g_strndup(text, equals - text);
}

static bool set_if_given(struct experiment *experiment, const char *key, const char *value,
                         GError **error)
{
    g_autofree char *option = g_strconcat("--", key, NULL);

    return !value || experiment_set(experiment, key, value, option, error);
}

struct experiment *inputs_load(const struct inputs *inputs, const char *reference, GError **error)
{
    g_autoptr(experiment_t) experiment = experiment_load(reference, error);

    if (!experiment || !set_if_given(experiment, "machine", inputs->machine, error) ||
        !set_if_given(experiment, "kernel", inputs->kernel, error) ||
        !set_if_given(experiment, "workload", inputs->workload, error) ||
        !set_if_given(experiment, "seed", inputs->seed, error))
        return NULL;
    for (char **set = inputs->sets; set && *set; set++) {
        const char *value;
        g_autofree char *key = split_assignment("--set", *set, &value, error);

        if (!key || !experiment_set(experiment, key, value, "--set", error))
            return NULL;
    }
    if (inputs->variants &&
        !experiment_choose(experiment, (const char *const *)inputs->variants, "--variant", error))
        return NULL;
    return g_steal_pointer(&experiment);
}

bool check_output_beside(const struct experiment *experiment, const char *output, const char *other,
                         GError **error)
{
    g_autofree void **files = g_hash_table_get_keys_as_array(experiment->files, NULL);

    return cli_check_output(output, (const char *const *)files, error) &&
           cli_check_output(output, (const char *const[]){other, NULL}, error);
}

void print_advice(const struct advice *advice, const struct experiment *experiment, bool swept)
{
    g_auto(GStrv) warnings = advice_warnings(advice, experiment, swept);

    for (char **warning = warnings; *warning; warning++)
        cli_note("warning: %s", *warning);
}
