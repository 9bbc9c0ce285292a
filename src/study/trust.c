#include "study/trust.h"

#include <math.h>

#include "config/plan.h"
#include "schema/costs.h"
#include "util/shipped.h"

/* Simulating the studies would take half a minute, so tools/refresh keeps their errors. */
static struct median_error left_out_error(const char *machine)
{
    const struct shipped_file *file = shipped_find("configs/measurements", "left-out-errors");
    g_autoptr(csv_t) table = csv_parse(file->path, file->text, NULL);

    for (guint i = 0; i < table->rows->len; i++) {
        const char *const *cells = csv_row(table, i)->cells;

        if (g_str_equal(cells[0], machine))
            return (struct median_error){(int)g_ascii_strtoll(cells[1], NULL, 10),
                                         g_ascii_strtod(cells[2], NULL)};
    }
    return (struct median_error){0, NAN};
}

bool machine_trust(const char *name, struct trust *trust, GError **error)
{
    g_autoptr(experiment_t) experiment = experiment_load(NULL, error);

    if (!experiment || !experiment_set(experiment, "machine", name, name, error) ||
        !experiment_set(experiment, "workload", "{extends: {file: none, text: op}}", name, error))
        return false;

    g_autoptr(plan_t) plan =
        plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, error);

    if (!plan)
        return false;
    *trust = (struct trust){plan->settings.value[P_ARCH], .left_out = left_out_error(name)};
    for (int cost = 0; cost < COST_COUNT; cost++) {
        enum cost_origin origin = plan->settings.cost[cost].origin;

        if (cost_is_kernel_work(cost) || !plan_runs_on(plan, cost_table[cost].architectures))
            continue;
        trust->costs++;
        trust->measured += origin == ORIGIN_MEASURED || origin == ORIGIN_PUBLISHED;
        trust->fitted += origin == ORIGIN_FITTED;
    }
    return true;
}
