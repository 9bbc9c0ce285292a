#include "cli/rows.h"

#include "cli/inputs.h"

bool rows_load(struct rows *rows, const char *path, GError **error)
{
    rows->table = measurements_load(path, error);
    return rows->table &&
           (!rows->names ||
            measurements_keep_named(rows->table, (const char *const *)rows->names, error)) &&
           (!rows->machine || measurements_use_machine(rows->table, rows->machine, error));
}

static void draw_progress(void *progress, double share)
{
    progress_draw(progress, share, "simulating");
}

bool rows_plan(struct rows *rows, GError **error)
{
    rows->progress = progress_start();

    struct run_options options = {
        .sets = (const char *const *)rows->sets,
        .every_round = rows->every_round,
        .progress = rows->progress.enabled ? draw_progress : NULL,
        .progress_data = &rows->progress,
    };

    if (cli_jobs(rows->jobs, &options.jobs, error))
        rows->runs = measurement_runs_new(rows->table, &options, error);
    return rows->runs != NULL;
}

void rows_finish(struct rows *rows)
{
    progress_erase(&rows->progress);
    print_advice(measurement_runs_advice(rows->runs), NULL, false);
}

void rows_clear(struct rows *rows)
{
    g_clear_pointer(&rows->runs, measurement_runs_free);
    g_clear_pointer(&rows->table, measurements_free);
    g_free(rows->machine);
    g_free(rows->jobs);
    g_strfreev(rows->names);
    g_strfreev(rows->sets);
}
