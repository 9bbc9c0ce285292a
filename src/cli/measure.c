/* mmusim measure: a trace on this machine's own kernel. */
#include "cli/measure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "report/measurement.h"
#include "util/suggest.h"

enum { DEFAULT_REPEATS = 5 };

static GStrv parse(struct measure_command *command, const struct arguments *arguments,
                   char **format, GError **error)
{
    const GOptionEntry options[] = {
        OPTION_TEXT("repeats", 0, &command->repeats, "N",
                    "Runs to take medians of (default: 5, or 3 in a guest)"),
        RESULT_OPTIONS(format, &command->output),
        OPTION_LIST("boot", 0, &command->boots, "PATH",
                    "Boot this image, build tree or folder of unpacked packages under QEMU; twice "
                    "for before and after"),
        OPTION_TEXT("append", 0, &command->append, "WORDS", "Add these boot arguments"),
        OPTION_FLAG("compare", 0, &command->compare,
                    "Simulate the guest too, and exit 1 if a count differs"),
        OPTION_TEXT("memory", 0, &command->memory, "SIZE", "The guest's memory (default: 2GiB)"),
        OPTION_TEXT("time-limit", 0, &command->time_limit, "TIME",
                    "For the boot, and for each run in it (default: 3min)"),
        OPTION_FLAG("instructions", 0, &command->work,
                    "Count the instructions of the guest's kernel too"),
        {0},
    };
    const struct usage usage = {
        .operands = "TRACE...",
        .max_operands = INT_MAX,
        .summary =
            "Run a trace on a real kernel: this machine's, or with --boot one under QEMU.\n"
            "TRACE is a shipped workload or a file. It needs no privilege. A guest also takes\n"
            "several traces, an experiment, a qemu-* machine and the simulator's keys.",
        .epilogue =
            "Examples:\n"
            "  mmusim measure my.trace --set workload.pages=33 --format json\n"
            "  mmusim measure my.trace --boot ~/linux --machine qemu-riscv64-sbi --compare\n",
        .shared_options = command->inputs.options,
        .options = options,
    };

    inputs_init(&command->inputs);
    return cli_parse(arguments, &usage, error);
}

static bool check_for_host(const struct measure_command *command, GError **error)
{
    const struct inputs *inputs = &command->inputs;
    const struct {
        const char *name;
        bool given;
    } options[] = {
        {"machine", inputs->machine},    {"kernel", inputs->kernel},
        {"variant", inputs->variants},   {"load-policy", inputs->policies},
        {"append", command->append},     {"compare", command->compare},
        {"memory", command->memory},     {"time-limit", command->time_limit},
        {"instructions", command->work},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].given)
            return fail_input(error, "--%s applies to a guest; add --boot PATH, or leave it out",
                              options[i].name);
    return g_strv_length(command->operands) + (inputs->workload != NULL) == 1 ||
           fail_input(error, "expected one TRACE; see 'mmusim measure --help'");
}

static int find_param(const struct workload *workload, const char *key, GError **error)
{
    size_t prefix = strlen(WORKLOAD_PREFIX);
    const char *name = key + (g_ascii_strncasecmp(key, WORKLOAD_PREFIX, prefix) ? 0 : prefix);
    int param = workload_find_param(workload, name), count = trace_param_count(workload->trace);

    if (param >= 0)
        return param;

    g_autofree const char **names = g_new(const char *, count + 1);

    for (int i = 0; i < count; i++)
        names[i] = trace_param_name(workload->trace, i);

    g_autofree char *remedy =
        suggest_remedy(name, names, count, "on a real machine, only the trace's can be set");

    set_input_error(error, "--set: '%s' is not a parameter of %s%s", key, workload->file, remedy);
    return -1;
}

static bool bind_sets(const struct workload *workload, const struct trace_world *world, GStrv sets,
                      int64_t *values, GError **error)
{
    g_autofree const char **texts = g_new0(const char *, trace_param_count(workload->trace) + 1);
    int culprit;

    for (char **set = sets; set && *set; set++) {
        const char *value;
        g_autofree char *key = cli_split("--set", *set, &value, error);
        int param = key ? find_param(workload, key, error) : -1;

        if (param < 0)
            return false;
        texts[param] = value;
    }
    if (trace_bind(workload->trace, world, texts, values, &culprit, error))
        return true;
    if (culprit >= 0)
        g_prefix_error(
            error, "--set: " WORKLOAD_PREFIX "%s: ", trace_param_name(workload->trace, culprit));
    return false;
}

void warn_of_caveats(const struct trace *trace, const struct native_result *run)
{
    const char *file = trace_file_name(trace);

    for (int caveat = 0; caveat < CAVEAT_COUNT; caveat++)
        if (run->caveat_lines[caveat])
            cli_note("warning: %s:%" PRId64 ": %s", file, run->caveat_lines[caveat],
                     native_caveat_text(caveat));
}

static int measure(struct measurement measurement, int64_t format, const char *output,
                   GError **error)
{
    const char *file = trace_file_name(measurement.trace);
    g_autofree struct native_result *runs = g_new(struct native_result, measurement.count);
    g_autoptr(GString) out = g_string_new(NULL);

    for (int i = 0; i < measurement.count; i++) {
        if (!native_run(measurement.trace, &measurement.world, measurement.values, &runs[i], error))
            return EXIT_FAILURE;
        if (runs[i].deadlock_line) {
            cli_note("%s:%" PRId64 ": deadlock: every thread waits for another, one of them here",
                     file, runs[i].deadlock_line);
            return EXIT_FINDING;
        }
    }
    warn_of_caveats(measurement.trace, runs);
    if (measured_nothing(measurement.trace, runs->metrics))
        cli_note("warning: %s: " MEASURED_NOTHING, file);
    measurement.runs = runs;
    report_measurement(out, &measurement, format);
    return cli_write(output, out->str, out->len, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int measure_on_host(const struct measure_command *command, GError **error)
{
    const struct inputs *inputs = &command->inputs;
    int64_t seed = param_table[P_SEED].initial, repeats = DEFAULT_REPEATS;

    if (!check_for_host(command, error) ||
        !cli_number("--seed", inputs->seed, TYPE_COUNT, 0, param_table[P_SEED].maximum, &seed,
                    error) ||
        !cli_number("--repeats", command->repeats, TYPE_COUNT, 1, MAX_REPEATS, &repeats, error))
        return EXIT_FAILURE;

    const struct workload *workload = workload_open(
        command->pool, inputs->workload ? inputs->workload : command->operands[0], error);

    if (!workload ||
        !cli_check_outputs(OUTPUTS(command->output), (const char *[]){workload->file, NULL}, error))
        return EXIT_FAILURE;

    g_autofree int64_t *values = g_new0(int64_t, trace_param_count(workload->trace) + 1);
    struct measurement measurement = {workload->trace, native_world(seed), values, NULL,
                                      (int)repeats};

    if (!bind_sets(workload, &measurement.world, inputs->sets, values, error))
        return EXIT_FAILURE;
    return measure(measurement, command->format, command->output, error);
}

int command_measure(const struct arguments *arguments, GError **error)
{
    struct measure_command command = {arguments->pool};
    char *format = NULL;
    g_auto(GStrv) operands = command.operands = parse(&command, arguments, &format, error);

    if (!operands || !cli_format(format, command.output, FORMAT_TEXT, &command.format, error))
        return EXIT_FAILURE;
    if (!operands[0] && !command.inputs.workload) {
        set_input_error(error, "expected one TRACE; see 'mmusim measure --help'");
        return EXIT_FAILURE;
    }
    return command.boots ? measure_in_guests(&command, error) : measure_on_host(&command, error);
}
