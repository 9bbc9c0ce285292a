/* mmusim sweep: an experiment at many values of its keys. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/inputs.h"
#include "cli/progress.h"
#include "cli/review.h"
#include "cli/verdict.h"
#include "report/reach.h"
#include "report/report.h"
#include "report/sweep/rows.h"
#include "report/sweep/slurm.h"
#include "study/sweep/dataset.h"

#define INTERRUPTED "\nmmusim: interrupted; the finished points are kept"

/* The second is the default of MaxArraySize in slurm.conf. */
enum { MAX_ARRAY_TASKS = 100000, USUAL_ARRAY_LIMIT = 1001 };

struct sweep_command {
    struct inputs inputs;
    struct verdict verdict;
    struct review review;
    GStrv varied;
    char *output, *format_word, *jobs, *shard, *slurm, *shards, *timeline;
    char *range_metrics, *samples;
    gboolean overwrite;

    int64_t format;
    struct sweep_ranges ranges;
    struct sweep_options options;
};

static void sweep_command_clear(struct sweep_command *command)
{
    verdict_clear(&command->verdict);
    g_array_unref(command->ranges.metrics);
    g_clear_pointer(&command->options.journal, journal_close);
}

typedef struct sweep_command sweep_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sweep_command_t, sweep_command_clear)

static GStrv parse(struct sweep_command *command, const struct arguments *arguments, GError **error)
{
    const GOptionEntry options[] = {
        OPTION_LIST("vary", 0, &command->varied, "KEY=VALUES", "Add an axis; may be repeated"),
        OPTION_TEXT("output", 'o', &command->output, "FILE", "Write the table here; a CSV resumes"),
        OPTION_FLAG("overwrite", 0, &command->overwrite, "Start afresh, whatever that file holds"),
        OPTION_TEXT("format", 0, &command->format_word, FORMAT_WORDS,
                    "Output format (default: by the name of the output file, or csv)"),
        OPTION_TEXT("jobs", 'j', &command->jobs, "N", "Points at once (default: all cores)"),
        OPTION_TEXT("ranges", 0, &command->range_metrics, "METRIC,...",
                    "Give these metrics 80% ranges, as estimate does"),
        OPTION_TEXT("samples", 0, &command->samples, "N", "Of its draws, simulate N (default: 19)"),
        OPTION_TEXT("shard", 0, &command->shard, "I/N", "Run part I of N, counted from 0"),
        OPTION_TEXT("slurm", 0, &command->slurm, "FILE",
                    "Write a Slurm job array, and run nothing"),
        OPTION_TEXT("shards", 0, &command->shards, "N", "The tasks of that array (default: 8)"),
        VERDICT_OPTIONS(&command->verdict),
        REVIEW_OPTIONS(&command->review),
        {"timeline", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &command->timeline, NULL,
         NULL},
        {0},
    };
    const struct usage usage = {
        .operands = "[EXPERIMENT]",
        .max_operands = 1,
        .summary =
            "Run each variant at each combination of values, from --vary and the experiment's\n"
            "sweep section. KEY is any key, or machine, kernel, workload or seed. VALUES is\n"
            "a,b,c or FROM..TO or FROM..TO:STEP or FROM..TO:xFACTOR.",
        .epilogue =
            "Examples:\n"
            "  mmusim sweep riscv-batched-unmap --vary workload.sleepers=0..4 --plot ipis.svg\n"
            "  mmusim sweep my.yaml --vary kernel.flush_ceiling=1..512:x2 --vary seed=1..5 \\\n"
            "      --best ns_per_op -o ceilings.csv\n",
        .shared_options = command->inputs.options,
        .options = options,
    };

    inputs_init(&command->inputs);
    return cli_parse(arguments, &usage, error);
}

static struct experiment *load(const struct sweep_command *command, const char *reference,
                               GError **error)
{
    g_autoptr(experiment_t) experiment = inputs_load(&command->inputs, reference, error);

    for (char **axis = command->varied; experiment && axis && *axis; axis++) {
        const char *values;
        g_autofree char *key = cli_split("--vary", *axis, &values, error);

        if (!key || !experiment_vary(experiment, key, values, "--vary", error))
            return NULL;
    }
    return g_steal_pointer(&experiment);
}

static bool read_shard(const char *text, struct sweep_options *options, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text ? text : "0/1", "/", 2);
    guint64 shard, shards;

    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_unsigned(parts[1], 10, 1, MAX_SWEEP_POINTS, &shards, NULL) ||
        !g_ascii_string_to_unsigned(parts[0], 10, 0, shards - 1, &shard, NULL))
        return fail_input(error, "--shard: '%s' is not I/N with I from 0 to N-1; write it like 0/3",
                          text);
    options->shard = shard;
    options->shards = shards;
    return true;
}

static bool read_ranges(struct sweep_command *command, GError **error)
{
    int64_t draws = USUAL_SWEEP_DRAWS;

    if (command->samples && !command->range_metrics)
        return fail_input(error, "--samples sets the draws of --ranges METRIC; add that");
    if (command->range_metrics && command->format == FORMAT_JSON)
        return fail_input(error, "ranges are columns of a table; use --format csv or text");
    if (!cli_number("--samples", command->samples, TYPE_COUNT, 1, MOST_DRAWS, &draws, error))
        return false;
    command->ranges.draws = (int)draws;
    return metrics_add_named(command->ranges.metrics, command->range_metrics, error);
}

static bool read_options(struct sweep_command *command, const struct sweep *sweep, GError **error)
{
    g_autofree const char **inputs = input_files(sweep->experiment, command->verdict.path);

    if (command->timeline)
        return fail_input(error,
                          "a timeline shows one point; use 'mmusim run --timeline' with --set");
    if (command->shards && !command->slurm)
        return fail_input(error,
                          "--shards sizes the array of --slurm; to run one, use --shard I/N");
    command->options.keep_runs = command->format == FORMAT_JSON;
    return cli_jobs(command->jobs, &command->options.jobs, error) &&
           read_shard(command->shard, &command->options, error) &&
           verdict_prepare(&command->verdict, error) &&
           cli_check_outputs(OUTPUTS(command->output, command->slurm), inputs, error) &&
           review_check(&command->review, sweep->table.header, command->output, inputs, error);
}

static int write_slurm(const struct sweep_command *command, const char *reference, GError **error)
{
    g_autoptr(GPtrArray) options = inputs_as_words(&command->inputs, NULL);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_get_current_dir();
    const struct review *review = &command->review;
    int64_t shards = 8;

    if (command->shard || command->format != FORMAT_CSV || command->verdict.path || review->best ||
        review->summary || review->picture.path) {
        set_input_error(error, "the array chooses its shards and writes only CSV; give --best, "
                               "--summary and --plot to 'mmusim merge'");
        return EXIT_FAILURE;
    }
    if (!cli_number("--shards", command->shards, TYPE_COUNT, 1, MAX_ARRAY_TASKS, &shards, error))
        return EXIT_FAILURE;
    if (shards > USUAL_ARRAY_LIMIT)
        cli_note("warning: Slurm refuses an array of more than 1,001 tasks unless its MaxArraySize "
                 "was raised; see 'scontrol show config', or use fewer --shards");
    words_add(options, "vary", command->varied);
    words_add(options, "ranges", (char *[]){command->range_metrics, NULL});
    words_add(options, "samples", (char *[]){command->samples, NULL});
    if (command->overwrite)
        g_ptr_array_add(options, g_strdup("--overwrite"));

    g_autofree char *script =
        slurm_script(&(struct slurm_job){program ? program : "mmusim", directory, options,
                                         reference, command->output ? command->output : "sweep.csv",
                                         (int)shards, MAX(command->options.jobs, 1)});

    return cli_write(command->slurm, script, strlen(script), error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The journal is always up to date, so there is nothing to do but say so and die. */
static void die_saying(int number, const char *message)
{
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, message, strlen(message));

    signal(number, SIG_DFL);
    raise(number);
}

static void interrupt_sweep(int number)
{
    die_saying(number, INTERRUPTED ", and the same command resumes\n");
}

static void interrupt_overwriting(int number)
{
    die_saying(number,
               INTERRUPTED "; to resume, remove the old output and leave out --overwrite\n");
}

/* Before the points are checked, which can take long. */
static bool claim_output(struct sweep_command *command, GError **error)
{
    if (!cli_format(command->format_word, command->output, FORMAT_CSV, &command->format, error))
        return false;
    if (command->format != FORMAT_CSV || command->slurm ||
        cli_is_standard_output(command->output) || output_is_stream(command->output))
        return true;
    if (cli_check_outputs(OUTPUTS(command->output), NULL, error))
        command->options.journal = journal_open(command->output, error);
    return command->options.journal != NULL;
}

static bool resume(struct sweep_command *command, struct sweep *sweep, GError **error)
{
    size_t kept = 0;

    if (!command->options.journal)
        return true;
    if (!journal_resume(command->options.journal, &sweep->table, command->overwrite, error))
        return false;
    for (size_t point = 0; point < sweep->table.count; point++)
        kept += store_has(sweep->table.rows, point);
    if (kept > 0)
        cli_note("resuming: %zu of %zu points are already done", kept, sweep->table.count);
    if (signal(SIGINT, command->overwrite ? interrupt_overwriting : interrupt_sweep) == SIG_IGN)
        signal(SIGINT, SIG_IGN);
    return true;
}

static bool simulate(struct sweep_command *command, struct sweep *sweep, GError **error)
{
    struct progress progress;

    if (!resume(command, sweep, error))
        return false;

    struct sweep_options options = command->options;

    options.progress = progress_count(&progress, "points");

    bool finished = sweep_run(sweep, &options, error);

    progress_erase(&progress);
    return finished;
}

static bool write_json(const void *sweep, const struct outlet *outlet, GError **error)
{
    return sweep_write_json(sweep, outlet, error);
}

/* With a plot on the terminal and no file, the CSV would only bury the picture. */
static bool shows_only_plot(const struct sweep_command *command)
{
    const char *plot = command->review.picture.path;

    return !command->output && !command->format_word && plot &&
           (cli_is_standard_output(plot) || isatty(STDOUT_FILENO));
}

/* Before the table is read back, so that the points are safe if it proves too large for that. */
static bool write_points(const struct sweep_command *command, const struct sweep *sweep,
                         GError **error)
{
    if (command->format == FORMAT_TEXT || shows_only_plot(command))
        return true;
    if (command->format == FORMAT_JSON ? !cli_stream(command->output, write_json, sweep, error)
                                       : !review_write_csv(command->output, &sweep->table, error))
        return false;
    if (command->options.journal)
        journal_discard(command->options.journal);
    return true;
}

static bool write_means(const struct sweep_command *command, const struct csv *rows, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);

    return review_append_means(out, &command->review, rows, SIZE_MAX, error) &&
           cli_write(command->output, out->str, out->len, error);
}

struct comparison {
    struct verdict *verdict;
    const struct experiment *experiment;
};

static bool compare_point(void *data, size_t point, const double *metrics, GError **error)
{
    const struct comparison *comparison = data;
    g_autoptr(json_t) labels = sweep_point_json(comparison->experiment, point);

    return verdict_compare(comparison->verdict, variant_of(comparison->experiment, point)->name,
                           labels, metrics, error);
}

static bool judge(struct sweep_command *command, const struct sweep *sweep, GError **error)
{
    struct verdict *verdict = &command->verdict;

    if (experiment_has_expectations(sweep->experiment) &&
        !sweep_check_expectations(sweep, &verdict->checked, verdict->misses, error))
        return false;
    if (verdict->saved &&
        !sweep_visit_results(sweep, compare_point, &(struct comparison){verdict, sweep->experiment},
                             error))
        return false;
    if (!command->inputs.variants && !command->shard)
        verdict_require_all(verdict);
    return true;
}

static int conclude(struct sweep_command *command, const struct sweep *sweep, struct csv *rows,
                    GError **error)
{
    bool output_is_taken = cli_is_standard_output(command->output) &&
                           command->format != FORMAT_TEXT && !shows_only_plot(command);

    print_advice(sweep->advice, sweep->experiment, true);
    if (reach_survey_warning(&sweep->reach))
        cli_note("warning: %s", reach_survey_warning(&sweep->reach));
    print_notes(sweep->caveats);
    if (!judge(command, sweep, error))
        return EXIT_FAILURE;
    review_failures(rows);

    bool found = review_statuses(rows);
    bool met = verdict_print(&command->verdict);

    if (!review_print(&command->review, &sweep->table, rows, command->format != FORMAT_TEXT,
                      output_is_taken, error))
        return EXIT_FAILURE;
    if (sweep->failure)
        return sweep->failure;
    return met && !found ? EXIT_SUCCESS : EXIT_FINDING;
}

int command_sweep(const struct arguments *arguments, GError **error)
{
    g_auto(sweep_command_t) command = {.ranges.metrics = columns_new()};
    g_auto(GStrv) operands = parse(&command, arguments, error);

    cli_keep_scratch_beside(command.output);

    g_autoptr(experiment_t) experiment = operands ? load(&command, operands[0], error) : NULL;
    g_autoptr(sweep_t) sweep =
        experiment && claim_output(&command, error) && read_ranges(&command, error)
            ? sweep_new(experiment, &command.ranges, &sweep_writer, error)
            : NULL;

    if (!sweep || !read_options(&command, sweep, error))
        return EXIT_FAILURE;
    if (command.slurm)
        return write_slurm(&command, operands[0], error);
    if (!simulate(&command, sweep, error) || !write_points(&command, sweep, error))
        return EXIT_FAILURE;

    g_autoptr(csv_t) rows = review_read(&command.review, &sweep->table, error);

    if (!rows || (command.format == FORMAT_TEXT && !write_means(&command, rows, error)))
        return EXIT_FAILURE;
    return conclude(&command, sweep, rows, error);
}
