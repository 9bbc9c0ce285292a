/* Saved results: to run again, as a baseline, and as a table. */
#include "experiment.h"
#include "report/baseline.h"
#include "study/sweep/dataset_file.h"

static bool add_ipis(const void *data, const struct csv *head, GArray *columns, GError **error)
{
    columns_add_metric(columns, head, M_COUNTER(N_IPIS));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    GError *error = NULL;

    if (!text || !result_file_recognise(text) || could_leave_directory(text))
        return 0;
    fuzz_experiment(text);

    g_autoptr(baseline_t) baseline =
        baseline_read(text_reader_of("input", text), DEFAULT_TOLERANCE_PCT, &error);
    g_autoptr(GPtrArray) misses = g_ptr_array_new_with_free_func(g_free);
    const double zeros[METRIC_COUNT] = {0};

    if (fuzz_step(baseline, &error)) {
        fuzz_step(baseline_compare(baseline, "default", NULL, zeros, misses, &error), &error);
        baseline_add_unmatched(baseline, misses);
    }

    g_autoptr(csv_t) table = dataset_read(text_reader_of("input", text), size % 2,
                                          (struct dataset_needs){add_ipis}, &error);

    fuzz_step(table, &error);
    return 0;
}
