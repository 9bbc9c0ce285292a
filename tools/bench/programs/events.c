/*
 * bench_events KEY VALUE ... runs one simulation and prints its events and the host's seconds for
 * them. Neither is a metric: both depend on how the result was reached.
 */
#include <inttypes.h>
#include <stdio.h>

#include "config/plan.h"

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(experiment_t) experiment = experiment_load(NULL, &error);

    for (int i = 1; i + 1 < argc && !error; i += 2)
        experiment_set(experiment, argv[i], argv[i + 1], argv[0], &error);

    g_autoptr(plan_t) plan =
        error ? NULL : plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, &error);
    struct sim_input input = plan ? plan_input(plan) : (struct sim_input){0};
    int64_t start = g_get_monotonic_time();
    g_autoptr(sim_result_t) result = plan ? sim_run(&input, &error) : NULL;

    if (!result) {
        g_printerr("%s\n", error->message);
        return 1;
    }
    printf("%" PRIu64 " %f\n", result->events, (double)(g_get_monotonic_time() - start) / 1e6);
    return 0;
}
