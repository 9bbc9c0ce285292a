/* Tables of results: merged, summed up and turned into a script for gnuplot. */
#include "fuzz.h"
#include "report/plot/gnuplot.h"
#include "report/sweep/summary.h"
#include "study/sweep/table.h"

static void summarise(const struct sweep_table *merged, const struct outlet *outlet)
{
    GError *error = NULL;
    g_autoptr(csv_reader_t) reader = sweep_table_read(merged, NULL, &error);
    g_autoptr(csv_t) table = reader ? csv_collect(reader, NULL, &error) : NULL;

    if (fuzz_step(table, &error))
        fuzz_step(summary_csv(outlet, merged, table, &error), &error);
}

static void merge(const char *text)
{
    g_auto(sweep_table_t) merged = {0};
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(FILE) sink = fopen("/dev/null", "we");
    const struct outlet outlet = {out, fileno(sink), "output"};
    GError *error = NULL;
    g_autoptr(csv_reader_t) reader = csv_reader_new(text_reader_of("input", text), &error);

    if (fuzz_step(reader && sweep_table_absorb(&merged, reader, false, &error), &error) &&
        merged.count > 0) {
        g_free(sweep_table_describe(&merged, merged.count - 1));
        fuzz_step(sweep_table_write(&merged, &outlet, &error), &error);
        summarise(&merged, &outlet);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GArray) none = columns_new();
    GError *error = NULL;
    g_autoptr(csv_t) table = text ? csv_parse("input", text, &error) : NULL;

    if (!text || !fuzz_step(table, &error))
        return 0;
    merge(text);
    fuzz_step(summary_best(out, table, (struct goal){M_TIME, false}, none, &error), &error);
    for (int kind = 0; kind <= CHART_AUTO; kind++) {
        const struct chart_request request = {kind, .y = "ipis,fences", .log_x = size & 1,
                                              .log_y = size & 2};
        const struct chart *chart = chart_new(table, &request, &error);

        if (fuzz_step(chart, &error))
            gnuplot_append_script(out, chart, PICTURE_SVG);
    }
    return 0;
}
