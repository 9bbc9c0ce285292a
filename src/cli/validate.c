/* mmusim validate: the simulator against measurements from real hardware. */
#include <stdlib.h>

#include "cli/picture.h"
#include "cli/rows.h"
#include "report/report.h"
#include "report/validate/validate.h"

struct validate_command {
    struct rows rows;
    struct rows studies; /* left out, for the summary that follows the whole published table */
    char *format_word, *output, *plot;
    int64_t format, plot_format;
};

static void validate_command_clear(struct validate_command *command)
{
    rows_clear(&command->rows);
    rows_clear(&command->studies);
}

typedef struct validate_command validate_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(validate_command_t, validate_command_clear)

static GStrv parse(struct validate_command *command, const struct arguments *arguments,
                   GError **error)
{
    const GOptionEntry options[] = {
        ROWS_OPTIONS(&command->rows),
        OPTION_FLAG("left-out", 0, &command->rows.left_out,
                    "Predict every published row with its machine left out of the fit"),
        RESULT_OPTIONS(&command->format_word, &command->output),
        OPTION_TEXT("plot", 0, &command->plot, "FILE", "Draw the errors, as .svg, .png or .pdf"),
        {0},
    };
    const struct usage usage = {
        .operands = "[FILE]",
        .max_operands = 1,
        .summary = "Simulate each row of a table of measurements, and show the errors. Without\n"
                   "FILE, the table is the published one, and a summary of --left-out follows.\n"
                   "Exits 1 if a row misses its tolerance.",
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

/* `left_out` may have no table. */
static bool write_report(const struct validate_command *command,
                         const struct validation *validation, const struct validation *left_out,
                         GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);

    if (command->format == FORMAT_JSON) {
        g_autoptr(json_t) result = validation_to_json(validation);

        if (left_out->table)
            json_object_set_new(result, "left_out", studies_to_json(left_out));
        append_json(out, result);
    } else if (command->format == FORMAT_CSV) {
        validation_append_csv(out, validation);
    } else {
        validation_append_text(out, validation);
        if (left_out->table)
            studies_append_text(out, left_out);
    }
    return cli_write(command->output, out->str, out->len, error);
}

static bool write_plot(const struct validate_command *command, const struct validation *validation,
                       const struct validation *left_out, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);

    validation_append_plot(script, validation, left_out, (enum picture_format)command->plot_format);
    return picture_write(command->plot, script->str, error);
}

static bool plan(struct validate_command *command, const char *path, GError **error)
{
    struct rows *rows = &command->rows, *studies = &command->studies;

    if (rows->left_out && path)
        return fail_input(error, "--left-out runs the published studies; leave out FILE");
    if (!rows_load(rows, path, error) || !rows_plan(rows, error) || !check_outputs(command, error))
        return false;
    if (path || rows->left_out || rows->machine || rows->names || rows->sets ||
        (command->format == FORMAT_CSV && !command->plot))
        return true;
    *studies =
        (struct rows){.jobs = rows->jobs, .every_round = rows->every_round, .left_out = true};
    return rows_load(studies, NULL, error) && rows_plan(studies, error);
}

static struct outcome *simulate(struct rows *rows, GError **error)
{
    struct outcome *outcomes = measurement_runs_simulate(rows->runs, error);

    rows_finish(rows);
    return outcomes;
}

int command_validate(const struct arguments *arguments, GError **error)
{
    g_auto(validate_command_t) command = {0};
    g_auto(GStrv) operands = parse(&command, arguments, error);

    if (!operands || !plan(&command, operands[0], error))
        return EXIT_FAILURE;

    g_autofree struct outcome *outcomes = simulate(&command.rows, error);
    g_autofree struct outcome *predictions =
        outcomes && command.studies.table ? simulate(&command.studies, error) : NULL;
    const struct validation validation = {command.rows.table, outcomes};
    const struct validation studies = {command.studies.table, predictions};
    const struct validation *left_out = command.rows.left_out ? &validation : &studies;

    if (!outcomes || (studies.table && !predictions) ||
        !write_report(&command, &validation, left_out, error) ||
        (command.plot && !write_plot(&command, &validation, left_out, error)))
        return EXIT_FAILURE;

    int misses = validation_misses(&validation);

    if (misses > 0)
        cli_note("%d of %u rows missed", misses, command.rows.table->rows->len);
    return misses > 0 ? EXIT_FINDING : EXIT_SUCCESS;
}
