#include "study/sweep_ranges.h"

#include "report/dataset.h"
#include "util/number.h"

void ranges_add_columns(GString *csv, const struct sweep_ranges *ranges)
{
    for (guint i = 0; i < ranges->metrics->len; i++) {
        const char *name = metric_table[g_array_index(ranges->metrics, int, i)].name;

        g_string_append_printf(csv, "%s" LOW_SUFFIX ",%s" HIGH_SUFFIX ",%s" DRAWS_SUFFIX ",", name,
                               name, name);
    }
}

struct draws *ranges_simulate(const struct sweep_ranges *ranges, const struct finished_run *run,
                              GError **error)
{
    g_autoptr(draws_t) draws = draws_new(run, ranges->draws);

    for (int task = 0; task < draw_tasks(ranges->draws); task++)
        if (!draws_simulate(draws, task, error))
            return NULL;
    return g_steal_pointer(&draws);
}

static void add_range(GString *csv, const struct draws *draws, int metric)
{
    g_auto(sample_t) sample = draws_sample(draws, metric);
    struct range range = sample_range(&sample);
    g_autoptr(GString) list = g_string_new(NULL);

    for (int i = 0; i < sample.count; i++)
        number_append(g_string_append(list, i ? " " : ""), sample.draws[i]);
    csv_add_number(csv, range.low);
    csv_add_number(csv, range.high);
    csv_add_text(csv, list->str);
}

void ranges_add_cells(GString *csv, const struct sweep_ranges *ranges, const struct draws *draws)
{
    for (guint i = 0; i < ranges->metrics->len; i++) {
        if (draws)
            add_range(csv, draws, g_array_index(ranges->metrics, int, i));
        else
            g_string_append(csv, ",,,");
    }
}
