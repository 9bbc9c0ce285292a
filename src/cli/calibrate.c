/* mmusim calibrate: a machine file whose costs fit measurements. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/rows.h"
#include "study/calibrate.h"

struct calibrate_command {
    struct rows rows;
    GStrv free;
    char *output;
    gboolean restart;
};

static void calibrate_command_clear(struct calibrate_command *command)
{
    rows_clear(&command->rows);
    g_strfreev(command->free);
    g_free(command->output);
}

typedef struct calibrate_command calibrate_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(calibrate_command_t, calibrate_command_clear)

static GStrv parse(struct calibrate_command *command, char **arguments, GError **error)
{
    const GOptionEntry options[] = {
        OPTION_LIST("free", 0, &command->free, "COST,...",
                    "The costs to fit (default: those that the rows determine best)"),
        OPTION_FLAG("restart", 0, &command->restart,
                    "Start those costs at their defaults, not at the machine's values"),
        OPTION_TEXT("output", 'o', &command->output, "FILE",
                    "Write the machine here (default: standard output)"),
        ROWS_OPTIONS(&command->rows),
        {0},
    };
    const struct usage usage = {
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "Fit costs of a machine to the 'fit' rows of a table of measurements, and write\n"
                   "the machine. FILE is as for validate. Exits 1 if a row still misses.",
        .epilogue = "Examples:\n"
                    "  mmusim calibrate board.csv --free sbi_trap,fault -o board.yaml\n",
        .options = options,
    };

    return cli_parse(arguments, &usage, error);
}

static bool read_request(const struct calibrate_command *command,
                         struct calibration_request *request, GError **error)
{
    request->restart = command->restart;
    for (char **names = command->free; names && *names; names++)
        if (!calibration_free_costs(request, *names, error))
            return false;
    return true;
}

static bool plan_fit_rows(struct calibrate_command *command, GError **error)
{
    struct rows *rows = &command->rows;

    if (!measurements_keep_role(rows->table, ROLE_FIT, error) ||
        !measurements_use_machine(rows->table, rows->table->machine, error) ||
        !rows_plan(rows, error))
        return false;

    g_autofree const char **inputs = measurement_runs_files(rows->runs);

    return cli_check_output(command->output, inputs, error);
}

/* The residuals go to standard output, unless the machine does. */
static bool write_results(const char *output, const struct calibration *calibration, GError **error)
{
    g_autoptr(GString) machine = g_string_new(NULL);
    g_autoptr(GString) report = g_string_new(NULL);
    g_autoptr(GPtrArray) warnings = calibration_warnings(calibration);

    calibration_append_machine(machine, calibration);
    calibration_append_text(report, calibration);
    if (!cli_write(output, machine->str, machine->len, error))
        return false;
    if (cli_is_standard_output(output))
        fputs(report->str, stderr);
    else if (!cli_print(report->str, error))
        return false;
    for (guint i = 0; i < warnings->len; i++)
        cli_note("warning: %s", (const char *)warnings->pdata[i]);
    return true;
}

int command_calibrate(char **arguments, GError **error)
{
    g_auto(calibrate_command_t) command = {0};
    g_auto(GStrv) operands = parse(&command, arguments, error);
    struct calibration_request request = {0};

    if (!operands || !read_request(&command, &request, error) ||
        !rows_load(&command.rows, operands[0], error) || !plan_fit_rows(&command, error))
        return EXIT_FAILURE;

    g_autoptr(calibration_t) calibration = calibrate(command.rows.runs, &request, error);

    progress_erase(&command.rows.progress);
    if (!calibration || !write_results(command.output, calibration, error))
        return EXIT_FAILURE;

    int misses = validation_misses(&(struct validation){command.rows.table, calibration->outcomes});

    if (misses > 0)
        cli_note("%d of %u fit rows still miss; free other costs, or check the machine's keys",
                 misses, command.rows.table->rows->len);
    return misses > 0 ? EXIT_FINDING : EXIT_SUCCESS;
}
