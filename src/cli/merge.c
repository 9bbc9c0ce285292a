/* mmusim merge: the shards of a sweep as one table. */
#include <stdlib.h>

#include "cli/review.h"
#include "config/result_file.h"
#include "study/sweep/table.h"

enum { MISSING_SHOWN = 50 };

static struct csv_reader *open_shard(const char *path, GError **error)
{
    g_autoptr(text_reader_t) text = text_reader_open(path, error);

    if (text && starts_as_json(text->at)) {
        set_input_error(error, "%s: it is JSON, and merge joins CSV; sweep with -o FILE.csv", path);
        return NULL;
    }
    return csv_reader_new(g_steal_pointer(&text), error);
}

static bool read_shards(struct sweep_table *table, char **paths, GError **error)
{
    for (char **path = paths; *path; path++) {
        g_autoptr(csv_reader_t) file = open_shard(*path, error);

        if (!file)
            return false;
        if (!sweep_table_absorb(table, file, false, error)) {
            error_append(error, "; merge only the files of one sweep");
            return false;
        }
    }
    return table->identity || fail_input(error, "the files hold no point; add the other shards");
}

static bool check_complete(const struct sweep_table *table, bool partial, GError **error)
{
    size_t missing = 0;

    for (size_t point = 0; point < table->count; point++) {
        if (!store_has(table->rows, point) && ++missing <= MISSING_SHOWN) {
            g_autofree char *labels = sweep_table_describe(table, point);

            cli_note("missing point %zu: %s", point, labels);
        }
    }
    if (missing > 0 && partial)
        cli_note("warning: %zu of %zu points are missing", missing, table->count);
    return missing == 0 || partial ||
           fail_input(error,
                      "%zu of %zu points are missing; add their shards, or merge with --partial",
                      missing, table->count);
}

int command_merge(const struct arguments *arguments, GError **error)
{
    struct review review = {0};
    g_auto(sweep_table_t) table = {0};
    char *output = NULL;
    gboolean partial = FALSE;
    const struct usage usage = {
        .operands = "FILE.csv...",
        .min_operands = 1,
        .max_operands = G_MAXINT,
        .summary =
            "Join the shards of a sweep, in any order, into the CSV that one sweep would write.",
        .epilogue = "Example:\n  mmusim merge shard-*.csv -o sweep.csv --best ns_per_op\n",
        .options =
            (const GOptionEntry[]){
                OPTION_TEXT("output", 'o', &output, "FILE", "Write the table to this file"),
                OPTION_FLAG("partial", 0, &partial, "Write it even if points are missing"),
                REVIEW_OPTIONS(&review),
                {0}},
    };
    g_auto(GStrv) paths = cli_parse(arguments, &usage, error);

    cli_keep_scratch_beside(output);
    if (!paths || !cli_check_outputs(OUTPUTS(output), NULL, error) ||
        !read_shards(&table, paths, error) ||
        !review_check(&review, table.header, output, (const char *const *)paths, error))
        return EXIT_FAILURE;

    g_autoptr(csv_t) rows = review_read(&review, &table, error);

    if (rows)
        review_failures(rows);
    if (!rows || !check_complete(&table, partial, error) ||
        !review_write_csv(output, &table, error))
        return EXIT_FAILURE;

    bool found = review_statuses(rows);

    if (!review_print(&review, &table, rows, true, cli_is_standard_output(output), error))
        return EXIT_FAILURE;
    return found ? EXIT_FINDING : EXIT_SUCCESS;
}
