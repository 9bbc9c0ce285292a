/* mmusim plot: a figure from a table of results. */
#include <stdlib.h>

#include "cli/picture.h"
#include "study/sweep/dataset_file.h"

static bool names_cpu(const char *keys)
{
    g_autofree char *lower = g_ascii_strdown(keys ? keys : "", -1);
    g_auto(GStrv) list = g_strsplit(lower, ",", -1);

    return g_strv_contains((const char *const *)list, "cpu");
}

int command_plot(const struct arguments *arguments, GError **error)
{
    struct picture picture = {0};
    const struct usage usage = {
        .operands = "FILE",
        .min_operands = 1,
        .max_operands = 1,
        .summary =
            "Plot the CSV or JSON that run or sweep wrote, through gnuplot. Seeds are averaged,\n"
            "with error bars. In JSON, the key 'cpu' gives the counts of each CPU.",
        .epilogue =
            "Examples:\n"
            "  mmusim plot sweep.csv --x machine.cpus --y ipis,fences --by variant -o ipis.svg\n"
            "  mmusim plot result.json --x cpu --y ipis\n",
        .options = (const GOptionEntry[]){OPTION_TEXT(
                                              "output", 'o', &picture.path, "FILE",
                                              "An .svg, .png or .pdf file (default: the terminal)"),
                                          PICTURE_OPTIONS(&picture),
                                          {0}},
    };
    g_auto(GStrv) operands = cli_parse(arguments, &usage, error);

    if (!operands || !picture_check(&picture, (const char *const *)operands, error))
        return EXIT_FAILURE;

    bool per_cpu = names_cpu(picture.x) || names_cpu(picture.by) || names_cpu(picture.panel);
    g_autoptr(csv_t) table =
        dataset_read(text_reader_open(operands[0], error), per_cpu,
                     (struct dataset_needs){picture_add_columns, &picture}, error);

    return table && picture_draw(&picture, table, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
