/* mmusim race: each variant under many schedules, until one breaks it. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inputs.h"
#include "cli/progress.h"
#include "cli/timeline_file.h"
#include "cli/verdict.h"
#include "report/race/race.h"

#define MOST_SCHEDULES INT64_C(1000000000)

struct race_command {
    struct inputs inputs;
    struct verdict verdict;
    char *schedules, *format_word, *output, *jobs, *timeline;
    gboolean exhaustive;

    GStrv operands;
    int64_t format;
    struct race_options options;
    GArray *races; /* one for each variant */
};

static void race_command_clear(struct race_command *command)
{
    verdict_clear(&command->verdict);
    g_strfreev(command->operands);
    for (guint i = 0; i < command->races->len; i++)
        race_clear(&g_array_index(command->races, struct race, i));
    g_array_unref(command->races);
}

typedef struct race_command race_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(race_command_t, race_command_clear)

static bool parse(struct race_command *command, const struct arguments *arguments, GError **error)
{
    const GOptionEntry options[] = {
        OPTION_TEXT("schedules", 0, &command->schedules, "N",
                    "Schedules to draw for each variant (default: 2000, or fewer of a long run)"),
        OPTION_FLAG("exhaustive", 0, &command->exhaustive,
                    "Also try every schedule with up to two holds"),
        OPTION_TEXT("jobs", 'j', &command->jobs, "N", "Schedules at once (default: all cores)"),
        RESULT_OPTIONS(&command->format_word, &command->output),
        OPTION_TEXT("timeline", 0, &command->timeline, "FILE",
                    "Write a timeline of the schedules that were found"),
        VERDICT_OPTIONS(&command->verdict),
        {0},
    };
    const struct usage usage = {
        .operands = "[EXPERIMENT]",
        .max_operands = 1,
        .summary =
            "Run each variant under many schedules of delays and preemptions. If one ends in\n"
            "a violation or a deadlock, shrink it, tell its story and exit with status 1.\n"
            "With no workload, search the built-in suite and then the workload 'random'.",
        .epilogue = "Examples:\n"
                    "  mmusim race --machine milan --kernel linux-7.3\n"
                    "  mmusim race race-mremap-truncate\n"
                    "  mmusim race --workload random --machine power9 --schedules 20000\n",
        .shared_options = command->inputs.options,
        .options = options,
    };

    inputs_init(&command->inputs);
    command->operands = cli_parse(arguments, &usage, error);
    return command->operands != NULL;
}

static bool read_options(struct race_command *command, const struct experiment *experiment,
                         GError **error)
{
    g_autofree const char **inputs = input_files(experiment, command->verdict.path);

    command->options.exhaustive = command->exhaustive;
    return cli_number("--schedules", command->schedules, TYPE_COUNT, 1, MOST_SCHEDULES,
                      &command->options.schedules, error) &&
           cli_jobs(command->jobs, &command->options.jobs, error) &&
           cli_format(command->format_word, command->output, FORMAT_TEXT, &command->format,
                      error) &&
           verdict_prepare(&command->verdict, error) &&
           cli_check_outputs(OUTPUTS(command->output, command->timeline), inputs, error);
}

static void draw_progress(void *progress, double share, int64_t tried)
{
    g_autofree char *detail = g_strdup_printf("%" PRId64 " schedules", tried);

    progress_draw(progress, share, detail);
}

/* A plan that names no workload has the default one, and the suite comes before it. */
static bool search_plan(const struct experiment *experiment, struct plan *plan,
                        const struct race_options *options, struct race *race, GError **error)
{
    bool wants_suite = !plan->chose_workload;
    g_autoptr(suite_t) suite = wants_suite ? suite_new(plan, experiment->pool, error) : NULL;

    return (suite || !wants_suite) && race_search(plan, suite, options, race, error);
}

static bool search(struct race_command *command, const struct experiment *experiment,
                   const struct batch *batch, GError **error)
{
    g_array_set_size(command->races, (guint)batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        struct progress progress = progress_start();
        struct race_options options = command->options;

        options.progress = progress.enabled ? draw_progress : NULL;
        options.progress_data = &progress;

        bool worked = search_plan(experiment, batch->runs[i].plan, &options,
                                  &g_array_index(command->races, struct race, i), error);

        progress_erase(&progress);
        if (!worked) {
            name_variant(error, experiment, i);
            return false;
        }
    }
    return true;
}

/* The replay states these itself. */
static bool is_replaced(const char *word)
{
    static const char *const prefixes[] = {
        "--variant=", "--seed=", "--set=seed=", "--set=run.schedule="};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(word, prefixes[i]))
            return true;
    return false;
}

/* A case of the suite is named by its words and by the numbers that it was told. */
static void name_case(GPtrArray *words, const struct plan *plan)
{
    const struct trace *trace = plan->workload->trace;

    for (guint i = words->len; i-- > 0;)
        if (g_str_has_prefix(words->pdata[i], "--set=" WORKLOAD_PREFIX))
            g_ptr_array_remove_index(words, i);
    for (int param = 0; param < trace_param_count(trace); param++) {
        g_autofree char *value = plan_trace_param_text(plan, param);
        const char *usual = trace_param_default(trace, param);

        if (trace_param_words(trace, param) ||
            (g_ascii_isdigit(*usual) && !g_str_equal(value, usual)))
            g_ptr_array_add(words, g_strdup_printf("--set=" WORKLOAD_PREFIX "%s=%s",
                                                   trace_param_name(trace, param), value));
    }
}

static char *replay_command(const struct race_command *command, const struct plan *plan,
                            const struct race *race)
{
    g_autoptr(GPtrArray) words = inputs_as_words(&command->inputs, command->operands[0]);
    const char *schedule = settings_text(&plan->settings, P_SCHEDULE);
    GString *line = g_string_new(NULL);

    for (guint i = words->len; i-- > 0;)
        if (is_replaced(words->pdata[i]))
            g_ptr_array_remove_index(words, i);
    if (race->suite.cases)
        g_ptr_array_add(words, g_strconcat("--workload=", plan->names[PART_WORKLOAD], NULL));
    for (guint i = 0; i < plan->overrides->len; i++) {
        const struct change *change = plan->overrides->pdata[i];

        if (g_str_equal(change->place, SUITE_PLACE))
            g_ptr_array_add(words, g_strdup_printf("--set=%s=%s", change->key, change->text));
    }
    if (race->suite.broke)
        name_case(words, plan);
    if (!g_str_equal(plan->variant, ONLY_VARIANT) || command->races->len > 1 ||
        command->inputs.variants)
        g_ptr_array_add(words, g_strconcat("--variant=", plan->variant, NULL));
    g_ptr_array_add(words, g_strdup_printf("--seed=%" PRId64, plan->settings.value[P_SEED]));
    if (schedule)
        g_ptr_array_add(words, g_strconcat("--set=run.schedule=", schedule, NULL));
    if (race->steps_searched)
        g_ptr_array_add(words,
                        g_strdup_printf("--set=run.max_events=%" PRId64, race->steps_searched));
    g_ptr_array_add(words, g_strdup("--timeline=race-timeline.json"));
    if (race->timeline_from)
        g_ptr_array_add(words,
                        g_strdup_printf("--timeline-from=%" PRId64 "us", race->timeline_from / US));
    append_shell_word(line, program_invocation_name);
    append_shell_word(line, "run");
    for (guint i = 0; i < words->len; i++)
        append_shell_word(line, words->pdata[i]);
    return g_string_free(line, false);
}

static bool write_report(const struct race_command *command, const struct batch *batch,
                         GError **error)
{
    g_autoptr(json_t) runs = json_array();
    g_autoptr(GString) out = g_string_new(NULL);

    if (command->format == FORMAT_CSV)
        race_add_csv_columns(out);
    for (size_t i = 0; i < batch->count; i++) {
        const struct finished_run *run = &batch->runs[i];
        const struct race *race = &g_array_index(command->races, struct race, i);
        g_autofree char *replay = replay_command(command, run->plan, race);

        json_array_append_new(runs, race_to_json(run, race, replay));
        if (command->format == FORMAT_CSV)
            race_add_csv_row(out, run, race, replay);
        if (command->format == FORMAT_TEXT)
            race_append_text(g_string_append(out, i ? "\n" : ""), run, race, replay);
    }
    if (command->format == FORMAT_JSON)
        report_json(out, runs);
    return cli_write(command->output, out->str, out->len, error);
}

static int judge(struct race_command *command, const struct experiment *experiment,
                 const struct batch *batch, GError **error)
{
    g_autoptr(advice_t) advice = advice_new();
    bool found = false;

    /* One run says little about which keys the other schedules consulted. */
    for (size_t i = 0; i < batch->count; i++) {
        advice_add(advice, batch->runs[i].plan, NULL);
        found |= g_array_index(command->races, struct race, i).found;
    }
    print_advice(advice, experiment, false);
    if (!verdict_compare_batch(&command->verdict, batch, !command->inputs.variants, error))
        return EXIT_FAILURE;
    return verdict_print(&command->verdict) && !found ? EXIT_SUCCESS : EXIT_FINDING;
}

int command_race(const struct arguments *arguments, GError **error)
{
    g_auto(race_command_t) command = {.races = g_array_new(false, true, sizeof(struct race))};
    g_autoptr(experiment_t) experiment =
        parse(&command, arguments, error) ? inputs_load(&command.inputs, command.operands[0], error)
                                          : NULL;

    if (!experiment || !experiment_set_default(experiment, PART_WORKLOAD, "random", error) ||
        !read_options(&command, experiment, error))
        return EXIT_FAILURE;

    const struct timeline_window window = {0, NEVER, DEFAULT_TIMELINE_EVENTS};
    const struct batch_options options = {command.options.jobs, .want_cpus = true};
    g_autoptr(batch_t) batch = batch_plan(experiment, error);
    g_autoptr(GPtrArray) timelines =
        batch && command.timeline ? timelines_attach(batch, &window) : NULL;

    if (!batch || !search(&command, experiment, batch, error) ||
        !batch_simulate(batch, experiment, &options, error) ||
        !write_report(&command, batch, error) ||
        (timelines && !write_timeline(command.timeline, batch, timelines, error)))
        return EXIT_FAILURE;
    return judge(&command, experiment, batch, error);
}
