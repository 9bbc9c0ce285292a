/* mmusim run: every variant of one experiment, side by side. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/inputs.h"
#include "cli/progress.h"
#include "cli/timeline_file.h"
#include "cli/verdict.h"
#include "config/expectation.h"
#include "report/figure.h"
#include "report/reach.h"
#include "report/report.h"

struct run_command {
    struct inputs inputs;
    struct verdict *verdict;
    char *format_word, *output, *jobs;
    char *timeline, *timeline_from, *timeline_to, *timeline_events;
    gboolean full, per_cpu, symbols;

    int64_t format;
    int job_count;
    struct timeline_window window;
};

static GStrv parse(struct run_command *command, const struct arguments *arguments, GError **error)
{
    const GOptionEntry options[] = {
        RESULT_OPTIONS(&command->format_word, &command->output),
        OPTION_FLAG("full", 0, &command->full, "Text: show every metric that is not zero"),
        OPTION_FLAG("per-cpu", 0, &command->per_cpu, "Text and CSV: give a row for each CPU"),
        OPTION_FLAG("symbols", 0, &command->symbols, "Text: give CPU time by perf's symbols too"),
        OPTION_TEXT("jobs", 'j', &command->jobs, "N", "Variants at once (default: all cores)"),
        VERDICT_OPTIONS(command->verdict),
        OPTION_TEXT("timeline", 0, &command->timeline, "FILE",
                    "Write a timeline that Perfetto opens"),
        OPTION_TEXT("timeline-from", 0, &command->timeline_from, "TIME",
                    "Begin it at this simulated time, such as 1.5ms"),
        OPTION_TEXT("timeline-to", 0, &command->timeline_to, "TIME", "End it at this time"),
        OPTION_TEXT("timeline-events", 0, &command->timeline_events, "N",
                    "End it after this many events of a variant (default: 200000)"),
        {0},
    };
    const struct usage usage = {
        .operands = "[EXPERIMENT]",
        .max_operands = 1,
        .summary = "Simulate each variant of an experiment, and compare them. EXPERIMENT is a\n"
                   "shipped experiment or workload, a YAML file, a trace, or a JSON result.",
        .epilogue = "Examples:\n"
                    "  mmusim run riscv-batched-unmap --set workload.sleepers=0\n"
                    "  mmusim run --machine power9 --workload my.trace --format json\n",
        .shared_options = command->inputs.options,
        .options = options,
    };

    inputs_init(&command->inputs);
    return cli_parse(arguments, &usage, error);
}

static bool read_window(struct run_command *command, GError **error)
{
    struct timeline_window *window = &command->window;

    *window = (struct timeline_window){0, NEVER, DEFAULT_TIMELINE_EVENTS};
    if (!command->timeline &&
        (command->timeline_from || command->timeline_to || command->timeline_events))
        return fail_input(error, "a window or a cap applies to --timeline FILE; add that");
    if (!cli_number("--timeline-from", command->timeline_from, TYPE_DURATION, 0, TIME_LIMIT,
                    &window->from, error) ||
        !cli_number("--timeline-to", command->timeline_to, TYPE_DURATION, 0, TIME_LIMIT,
                    &window->to, error) ||
        !cli_number("--timeline-events", command->timeline_events, TYPE_COUNT, 1, 10000000,
                    &window->max_events, error))
        return false;
    return window->from < window->to ||
           fail_input(error, "--timeline-to is not after --timeline-from; swap or change them");
}

static bool read_options(struct run_command *command, const struct experiment *experiment,
                         GError **error)
{
    g_autofree const char **inputs = input_files(experiment, command->verdict->path);

    return cli_format(command->format_word, command->output, FORMAT_TEXT, &command->format,
                      error) &&
           read_window(command, error) && verdict_prepare(command->verdict, error) &&
           cli_check_outputs(OUTPUTS(command->output, command->timeline), inputs, error) &&
           cli_jobs(command->jobs, &command->job_count, error);
}

static void draw_progress(void *progress, double share, ps_t time)
{
    g_autofree char *figure = figure_text(UNIT_NS, (double)time / NS);
    g_autofree char *detail = g_strconcat(figure, " simulated", NULL);

    progress_draw(progress, share, detail);
}

static bool simulate(const struct run_command *command, struct batch *batch,
                     const struct experiment *experiment, GError **error)
{
    struct progress progress = progress_start();
    struct batch_options options = {
        .jobs = command->job_count,
        .want_cpus = command->format == FORMAT_JSON || command->per_cpu,
        .progress = progress.enabled ? draw_progress : NULL,
        .progress_data = &progress,
    };
    bool finished = batch_simulate(batch, experiment, &options, error);

    progress_erase(&progress);
    return finished;
}

/* A run at a time, because each holds every metric of every CPU. */
static bool write_json(const void *data, const struct outlet *outlet, GError **error)
{
    const struct batch *batch = data;

    report_json_begin(outlet->text);
    for (size_t i = 0; i < batch->count; i++) {
        g_autoptr(json_t) run = run_to_json(&batch->runs[i]);

        report_json_run(g_string_append(outlet->text, i > 0 ? "," : ""), run);
        if (!outlet_drain(outlet, error))
            return false;
    }
    report_json_end(outlet->text, batch->count);
    return true;
}

static bool write_report(const struct run_command *command, const struct batch *batch,
                         GError **error)
{
    const struct report_options options = {command->full, command->per_cpu, command->symbols};
    g_autoptr(GString) out = g_string_new(NULL);

    if (command->format == FORMAT_JSON)
        return cli_stream(command->output, write_json, batch, error);
    if (command->format == FORMAT_CSV)
        report_csv(out, batch->runs, batch->count, &options);
    else
        report_text(out, batch->runs, batch->count, &options);
    return cli_write(command->output, out->str, out->len, error);
}

/* A text report on standard output holds these itself. */
static void print_remarks(const struct batch *batch)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) findings = g_string_new(NULL);

    for (size_t i = 0; i < batch->count; i++) {
        reach_add_caveats(batch->runs, &batch->runs[i], notes);
        run_add_caveats(&batch->runs[i], notes);
        append_findings(findings, &batch->runs[i]);
    }
    print_notes(notes);
    fputs(findings->str, stderr);
}

static void warn_of_reach(const struct batch *batch)
{
    for (size_t i = 1; i < batch->count; i++) {
        if (reach_hides(batch->runs, &batch->runs[i], M_TIME)) {
            g_autofree char *why = reach_explanation(batch->runs, &batch->runs[i]);

            cli_note("warning: the run cannot tell how time and TLB misses change: %s", why);
        }
    }
}

static int judge(struct run_command *command, const struct experiment *experiment,
                 const struct batch *batch, GError **error)
{
    g_autoptr(advice_t) advice = advice_new();
    g_autofree const double **metrics = g_new(const double *, batch->count);
    bool found = false;

    for (size_t i = 0; i < batch->count; i++) {
        advice_add(advice, batch->runs[i].plan, batch->runs[i].result);
        metrics[i] = batch->runs[i].result->metrics;
        found |= run_has_finding(batch->runs[i].result);
    }
    print_advice(advice, experiment, false);
    warn_of_reach(batch);
    if (command->format != FORMAT_TEXT || command->output)
        print_remarks(batch);
    command->verdict->checked = expectations_check(experiment, metrics, command->verdict->misses);
    if (!verdict_compare_batch(command->verdict, batch, !command->inputs.variants, error))
        return EXIT_FAILURE;
    return verdict_print(command->verdict) && !found ? EXIT_SUCCESS : EXIT_FINDING;
}

int command_run(const struct arguments *arguments, GError **error)
{
    g_auto(verdict_t) verdict = {0};
    struct run_command command = {.verdict = &verdict};
    g_auto(GStrv) operands = parse(&command, arguments, error);
    g_autoptr(experiment_t) experiment =
        operands ? inputs_load(&command.inputs, operands[0], error) : NULL;

    if (!experiment || !read_options(&command, experiment, error))
        return EXIT_FAILURE;

    g_autoptr(batch_t) batch = batch_plan(experiment, error);
    g_autoptr(GPtrArray) timelines =
        batch && command.timeline ? timelines_attach(batch, &command.window) : NULL;

    if (!batch || !simulate(&command, batch, experiment, error) ||
        !write_report(&command, batch, error) ||
        (timelines && !write_timeline(command.timeline, batch, timelines, error)))
        return EXIT_FAILURE;
    return judge(&command, experiment, batch, error);
}
