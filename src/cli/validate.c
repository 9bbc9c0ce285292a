/* mmusim validate: the simulator against measurements from real hardware. */
#include <stdlib.h>

#include "cli/picture.h"
#include "cli/rows.h"
#include "report/report.h"
#include "study/validate.h"

struct validate_command {
    struct rows rows;
    char *format_word, *output, *plot;
    int64_t format, plot_format;
};

static void validate_command_clear(struct validate_command *command)
{
    rows_clear(&command->rows);
    g_free(command->format_word);
    g_free(command->output);
    g_free(command->plot);
}

typedef struct validate_command validate_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(validate_command_t, validate_command_clear)

static GStrv parse(struct validate_command *command, char **arguments, GError **error)
{
    const GOptionEntry options[] = {
        ROWS_OPTIONS(&command->rows),
        RESULT_OPTIONS(&command->format_word, &command->output),
        OPTION_TEXT("plot", 0, &command->plot, "FILE",
                    "Draw simulated against measured, as .svg, .png or .pdf"),
        {0},
    };
    const struct usage usage = {
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "Simulate each row of a table of measurements, and show the errors. Without\n"
                   "FILE, the table is the published one. Exits 1 if a row misses its tolerance.",
        .epilogue = "FILE is CSV, with the columns\n"
                    "  study,machine,set,variant,metric,compare,value,role,tolerance_pct\n\n"
                    "Examples:\n"
                    "  mmusim validate --plot validation.svg\n"
                    "  mmusim validate board.csv --machine board.yaml --format json\n",
        .options = options,
    };

    return cli_parse(arguments, &usage, error);
}

static bool check_outputs(struct validate_command *command, GError **error)
{
    g_autofree const char **inputs = measurement_runs_files(command->rows.runs);

    return cli_format(command->format_word, command->output, FORMAT_TEXT, &command->format,
                      error) &&
           cli_check_outputs(OUTPUTS(command->output, command->plot), inputs, error) &&
           (!command->plot || (picture_format(command->plot, &command->plot_format, error) &&
                               gnuplot_require(error)));
}

static bool write_report(const struct validate_command *command,
                         const struct validation *validation, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);

    if (command->format == FORMAT_JSON)
        validation_append_json(out, validation);
    else if (command->format == FORMAT_CSV)
        validation_append_csv(out, validation);
    else
        validation_append_text(out, validation);
    return cli_write(command->output, out->str, out->len, error);
}

static bool write_plot(const struct validate_command *command, const struct validation *validation,
                       GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);

    validation_append_plot(script, validation, (enum picture_format)command->plot_format);
    return picture_write(command->plot, script->str, error);
}

int command_validate(char **arguments, GError **error)
{
    g_auto(validate_command_t) command = {0};
    g_auto(GStrv) operands = parse(&command, arguments, error);

    if (!operands || !rows_load(&command.rows, operands[0], error) ||
        !rows_plan(&command.rows, error) || !check_outputs(&command, error))
        return EXIT_FAILURE;

    g_autofree struct outcome *outcomes = measurement_runs_simulate(command.rows.runs, error);
    const struct validation validation = {command.rows.table, outcomes};

    rows_finish(&command.rows);
    if (!outcomes || !write_report(&command, &validation, error) ||
        (command.plot && !write_plot(&command, &validation, error)))
        return EXIT_FAILURE;

    int misses = validation_misses(&validation);

    if (misses > 0)
        cli_note("%d of %u rows missed", misses, command.rows.table->rows->len);
    return misses > 0 ? EXIT_FINDING : EXIT_SUCCESS;
}
