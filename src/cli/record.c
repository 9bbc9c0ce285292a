/* mmusim record: a trace from a program as it runs. */
#include <errno.h>
#include <stdlib.h>

#include "cli/importing.h"
#include "import/record.h"
#include "native/native.h"
#include "util/output.h"
#include "util/text.h"

struct record_command {
    struct importing importing;
    char *tool, *log;
    int64_t recorder;
};

static void record_command_clear(struct record_command *command)
{
    importing_clear(&command->importing);
    g_free(command->tool);
    g_free(command->log);
}

typedef struct record_command record_command_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(record_command_t, record_command_clear)

static GStrv parse(struct record_command *command, char **arguments, GError **error)
{
    const GOptionEntry options[] = {
        OPTION_TEXT("tool", 0, &command->tool, RECORDER_WORDS,
                    "The recorder (default: perf if it is allowed, else strace)"),
        OPTION_TEXT("log", 0, &command->log, "FILE", "Also keep its log, to import again"),
        {0},
    };
    const struct usage usage = {
        .operands = "-- COMMAND [ARGUMENT...]",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .summary =
            "Run a program, and write its threads, memory calls and page faults as a trace.\n"
            "Ctrl-C, SIGTERM or SIGHUP ends the program and keeps what was recorded.",
        .epilogue = "Example:\n"
                    "  mmusim record -o app.trace -- ./app --threads 4\n"
                    "  mmusim run --machine power9 --workload app.trace\n",
        .shared_options = command->importing.entries,
        .options = options,
    };

    importing_init(&command->importing);
    return cli_parse(arguments, &usage, error);
}

static bool read_options(struct record_command *command, const char *name, GError **error)
{
    enum { CLOCK_STEP_HZ = 100000000 };
    struct importing *importing = &command->importing;
    g_autofree char *program = g_find_program_in_path(name);
    const char *const inputs[] = {program, NULL};

    if (cli_is_standard_output(importing->output))
        return fail_input(error, "standard output is the program's; name the trace with -o FILE");
    if (g_strcmp0(command->log, "-") == 0)
        return fail_input(error, "standard output is the program's; give --log a file");
    if (!program)
        return fail_input(error, "%s: no such program, or it is not executable", name);
    importing->options.clock_hz = (native_clock_hz() / CLOCK_STEP_HZ + 1) * CLOCK_STEP_HZ;
    return importing_read_options(importing, error) &&
           cli_word("--tool", command->tool, RECORDER_WORDS, &command->recorder, error) &&
           cli_check_outputs(OUTPUTS(importing->output, command->log), inputs, error);
}

static bool send_log(void *recording, int descriptor, const char *name, GError **error)
{
    FILE *log = text_open(recording_log(recording), error);
    char block[1 << 16];
    bool sent = log != NULL;

    for (size_t count; sent && (count = fread(block, 1, sizeof block, log)) > 0;)
        sent = output_send(descriptor, name, block, count, error);
    if (sent && ferror(log))
        sent = fail_environment(error, "cannot read the log back: %s", g_strerror(errno));
    if (log)
        (void)fclose(log);
    return sent;
}

int command_record(char **arguments, GError **error)
{
    g_auto(record_command_t) command = {0};
    g_auto(GStrv) words = parse(&command, arguments, error);
    g_autoptr(recording_t) recording = words && read_options(&command, words[0], error)
                                           ? recording_new(command.recorder, error)
                                           : NULL;
    bool succeeded;

    if (!recording)
        return EXIT_FAILURE;
    if (recording_caveat(recording))
        cli_note("warning: %s", recording_caveat(recording));
    if (!recording_run(recording, words, &succeeded, error))
        return EXIT_FAILURE;
    if (!succeeded)
        cli_note("warning: %s failed or was interrupted; the trace has what it did", words[0]);
    return (!command.log || output_produce(command.log, send_log, recording, error)) &&
                   importing_convert(&command.importing, recording_log(recording), error)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
