/* mmusim estimate: the variants of an experiment, with ranges that say how far to trust them. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/inputs.h"
#include "cli/progress.h"
#include "cli/recipe.h"
#include "report/estimate/estimate.h"
#include "report/grid.h"
#include "report/report.h"
#include "study/sweep/dataset.h"

#define ESTIMATE_FORMATS "text|json|commit"

enum { ESTIMATE_TEXT, ESTIMATE_JSON, ESTIMATE_COMMIT };

struct estimate_command {
    struct inputs inputs;
    const char *reference; /* to the experiment, or NULL */
    GStrv metric_names, measured_texts;
    char *samples, *format_word, *output, *jobs;
    gboolean with_draws;

    int64_t format;
    GArray *metrics, *measured;
    struct estimate_options options;
};

static GStrv parse(struct estimate_command *command, const struct arguments *arguments,
                   GError **error)
{
    const GOptionEntry options[] = {
        OPTION_LIST("metric", 0, &command->metric_names, "METRIC,...",
                    "What to estimate; the answer speaks of the first"),
        OPTION_LIST("measured", 0, &command->measured_texts, "VARIANT.METRIC=VALUE",
                    "Your own figure, to narrow the ranges; may be repeated"),
        OPTION_TEXT("samples", 0, &command->samples, "N",
                    "Simulate at least N of the draws (default: by the run's length)"),
        OPTION_FLAG("draws", 0, &command->with_draws,
                    "In JSON, also give the figures of each draw"),
        OPTION_TEXT("format", 0, &command->format_word, ESTIMATE_FORMATS,
                    "Output format (default: json for a .json file, or text)"),
        OPTION_TEXT("output", 'o', &command->output, "FILE", "Write the result to this file"),
        OPTION_TEXT("jobs", 'j', &command->jobs, "N", "Runs at once (default: all cores)"),
        {0},
    };
    const struct usage usage = {
        .operands = "[EXPERIMENT]",
        .max_operands = 1,
        .summary = "Compare each variant with the first, with 80% ranges. They come from draws of\n"
                   "the machine's uncertain costs, and from the model's error in cross-validation.",
        .epilogue = "Examples:\n"
                    "  mmusim estimate riscv-batched-unmap --format commit\n"
                    "  mmusim estimate riscv-batched-unmap --measured before.time_ns=27.4s\n"
                    "  mmusim estimate dontneed --machine milan --metric ops_per_s,ipis\n",
        .shared_options = command->inputs.options,
        .options = options,
    };

    inputs_init(&command->inputs);
    return cli_parse(arguments, &usage, error);
}

static bool read_options(struct estimate_command *command, const struct experiment *experiment,
                         GError **error)
{
    g_autofree const char **inputs = input_files(experiment, NULL);
    int64_t draws = 0, by_name;

    for (char **names = command->metric_names; names && *names; names++)
        if (!metrics_add_named(command->metrics, *names, error))
            return false;
    for (char **text = command->measured_texts; text && *text; text++)
        if (!measured_add(command->measured, experiment, *text, error))
            return false;
    if (!cli_number("--samples", command->samples, TYPE_COUNT, 1, MOST_DRAWS, &draws, error) ||
        !cli_format(NULL, command->output, FORMAT_TEXT, &by_name, error))
        return false;
    command->options = (struct estimate_options){(int)draws, .metrics = command->metrics,
                                                 .measured = command->measured};
    command->format = by_name == FORMAT_JSON ? ESTIMATE_JSON : ESTIMATE_TEXT;
    if (!cli_word("--format", command->format_word, ESTIMATE_FORMATS, &command->format, error))
        return false;
    if (command->with_draws && command->format != ESTIMATE_JSON)
        return fail_input(error, "--draws adds to JSON; add --format json");
    return cli_jobs(command->jobs, &command->options.jobs, error) &&
           cli_check_outputs(OUTPUTS(command->output), inputs, error);
}

static void show_first_runs(void *progress, double share, G_GNUC_UNUSED ps_t time)
{
    progress_draw(progress, share, "with the costs as given");
}

static struct estimation *simulate(const struct estimate_command *command, struct batch *batch,
                                   const struct experiment *experiment, GError **error)
{
    struct progress progress = progress_start();
    const struct batch_options options = {command->options.jobs, .want_critical_path = true,
                                          .progress = progress.enabled ? show_first_runs : NULL,
                                          .progress_data = &progress};
    bool finished = batch_simulate(batch, experiment, &options, error);

    progress_erase(&progress);
    if (!finished)
        return NULL;

    struct estimate_options draws = command->options;

    draws.progress = progress_count(&progress, "runs with drawn costs");

    struct estimation *estimation = estimation_run(batch, experiment, &draws, error);

    progress_erase(&progress);
    return estimation;
}

/* It leaves out --jobs and --output, which do not change the result. */
static void append_recipe(GString *out, const struct estimate_command *command,
                          const struct experiment *experiment)
{
    g_autoptr(GPtrArray) words = inputs_as_words(&command->inputs, command->reference);

    words_add(words, "metric", command->metric_names);
    words_add(words, "measured", command->measured_texts);
    words_add(words, "samples", (char *[]){command->samples, NULL});
    g_ptr_array_add(words, g_strdup("--format=commit"));
    g_string_append(out, "\nTo repeat it with mmusim " MMUSIM_VERSION ":\n");
    recipe_append_files(out, experiment, command->inputs.policies);
    recipe_append_command(out, "mmusim estimate", words);
}

static bool write_report(const struct estimate_command *command,
                         const struct experiment *experiment, const struct estimation *estimation,
                         GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);

    if (command->format == ESTIMATE_JSON)
        estimation_append_json(out, estimation, command->with_draws);
    else
        estimation_append_text(
            out, estimation, command->format == ESTIMATE_COMMIT ? COMMIT_COLUMNS : SCREEN_COLUMNS);
    if (command->format == ESTIMATE_COMMIT)
        append_recipe(out, command, experiment);
    return cli_write(command->output, out->str, out->len, error);
}

static void print_remarks(const struct estimate_command *command,
                          const struct experiment *experiment, const struct estimation *estimation)
{
    g_autoptr(advice_t) advice = advice_new();
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) findings = g_string_new(NULL);

    for (size_t i = 0; i < estimation->batch->count; i++)
        advice_add(advice, estimation->batch->runs[i].plan, estimation->batch->runs[i].result);
    print_advice(advice, experiment, false);
    /* A text on standard output holds the rest itself. */
    if (command->format != ESTIMATE_JSON && cli_is_standard_output(command->output))
        return;
    for (size_t i = 1; i < estimation->batch->count; i++)
        if (estimation_withholds(estimation, i, estimation_metric(estimation, 0)))
            g_ptr_array_add(notes, estimation_answer(estimation, i));
    for (guint i = 0; i < estimation->measured->len; i++)
        if (!estimation_measured(estimation, i)->is_reached)
            g_ptr_array_add(notes, estimation_measured_text(estimation, i));
    estimation_add_caveats(estimation, notes);
    estimation_append_findings(findings, estimation);
    print_notes(notes);
    fputs(findings->str, stderr);
}

int command_estimate(const struct arguments *arguments, GError **error)
{
    g_autoptr(GArray) metrics = columns_new();
    g_autoptr(GArray) measured = g_array_new(FALSE, FALSE, sizeof(struct measured_figure));
    struct estimate_command command = {.metrics = metrics, .measured = measured};
    g_auto(GStrv) operands = parse(&command, arguments, error);
    g_autoptr(experiment_t) experiment =
        operands ? inputs_load(&command.inputs, operands[0], error) : NULL;

    if (!experiment || !read_options(&command, experiment, error))
        return EXIT_FAILURE;
    command.reference = operands[0];

    g_autoptr(batch_t) batch = batch_plan(experiment, error);
    g_autoptr(estimation_t) estimation =
        batch ? simulate(&command, batch, experiment, error) : NULL;

    if (!estimation || !write_report(&command, experiment, estimation, error))
        return EXIT_FAILURE;
    print_remarks(&command, experiment, estimation);
    return estimation_has_finding(estimation) ? EXIT_FINDING : EXIT_SUCCESS;
}
