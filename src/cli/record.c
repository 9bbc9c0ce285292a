/* mmusim record: a trace from a program as it runs. */
#include <stdlib.h>

#include "cli/importing.h"
#include "import/record/record.h"
#include "native/native.h"
#include "util/output.h"
#include "util/time.h"

struct record_command {
    struct importing importing;
    char *tool, *log, *pid, *duration;
    struct recording_request request;
};

static GStrv parse(struct record_command *command, const struct arguments *arguments,
                   GError **error)
{
    const GOptionEntry options[] = {
        OPTION_TEXT("pid", 'p', &command->pid, "PID",
                    "Record this process and its descendants, which go on"),
        OPTION_TEXT("duration", 0, &command->duration, "TIME",
                    "With -p, for this long (default: until it ends, or Ctrl-C)"),
        OPTION_TEXT("tool", 0, &command->tool, RECORDER_WORDS,
                    "The recorder (default: perf if it is allowed, else strace)"),
        OPTION_TEXT("log", 0, &command->log, "FILE", "Also keep its log, to import again"),
        {0},
    };
    const struct usage usage = {
        .operands = "(-- COMMAND [ARGUMENT...] | -p PID)",
        .max_operands = INT_MAX,
        .summary = "Write the threads, memory calls and page faults of a program as a trace.\n"
                   "A signal such as Ctrl-C ends the recording and keeps it. A COMMAND gets the "
                   "signal too.",
        .epilogue = "Example:\n"
                    "  mmusim record -o app.trace -- ./app --threads 4\n"
                    "  mmusim record -o server.trace --names -p 4100 --duration 2s\n"
                    "  mmusim run --machine power9 --workload app.trace\n",
        .shared_options = command->importing.entries,
        .options = options,
    };

    importing_init(&command->importing);
    return cli_parse(arguments, &usage, error);
}

static bool read_target(struct record_command *command, char **words, GError **error)
{
    int64_t pid = 0, duration = 0;

    if (!words[0] == !command->pid)
        return fail_input(error,
                          "expected either -- COMMAND or -p PID; see 'mmusim record --help'");
    if (command->duration && !command->pid)
        return fail_input(error, "--duration is for -p PID; for a command, use 'timeout'");
    if (!cli_number("--pid", command->pid, TYPE_COUNT, 1, INT32_MAX, &pid, error) ||
        !cli_number("--duration", command->duration, TYPE_DURATION, MS, 3600 * SECOND, &duration,
                    error))
        return false;
    command->request.command = words[0] ? words : NULL;
    command->request.pid = (pid_t)pid;
    command->request.duration_us = duration / US;
    return true;
}

static void notify(const char *news)
{
    cli_note("%s", news);
}

static bool read_options(struct record_command *command, char **words, GError **error)
{
    enum { CLOCK_STEP_HZ = 100000000 };
    struct importing *importing = &command->importing;
    g_autofree char *program = words[0] ? g_find_program_in_path(words[0]) : NULL;
    const char *const inputs[] = {program, NULL};
    int64_t recorder = RECORDER_AUTO;

    if (!read_target(command, words, error))
        return false;
    if (cli_is_standard_output(importing->output))
        return fail_input(error, "standard output is the program's; name the trace with -o FILE");
    if (g_strcmp0(command->log, "-") == 0)
        return fail_input(error, "standard output is the program's; give --log a file");
    if (words[0] && !program)
        return fail_input(error, "%s: no such program, or it is not executable", words[0]);
    if (!cli_word("--tool", command->tool, RECORDER_WORDS, &recorder, error))
        return false;
    command->request.recorder = recorder;
    command->request.keeps_names = importing->names;
    command->request.notify = notify;
    importing->options.clock_hz = (native_clock_hz() / CLOCK_STEP_HZ + 1) * CLOCK_STEP_HZ;
    return importing_read_options(importing, error) &&
           cli_check_outputs(OUTPUTS(importing->output, command->log), inputs, error);
}

static bool send_log(void *recording, int descriptor, const char *name, GError **error)
{
    return copy_file(recording_log(recording), descriptor, name, error);
}

int command_record(const struct arguments *arguments, GError **error)
{
    struct record_command command = {0};
    g_auto(GStrv) words = parse(&command, arguments, error);
    g_autoptr(recording_t) recording = words && read_options(&command, words, error)
                                           ? recording_new(&command.request, error)
                                           : NULL;
    bool succeeded;

    if (!recording)
        return EXIT_FAILURE;
    if (recording_caveat(recording))
        cli_note("warning: %s", recording_caveat(recording));
    if (!recording_run(recording, &succeeded, error))
        return EXIT_FAILURE;
    if (!succeeded)
        cli_note("warning: %s failed or was interrupted; the trace has what it did", words[0]);
    if (command.log && !output_produce(command.log, send_log, recording, error))
        return EXIT_FAILURE;

    g_autoptr(import_t) import =
        importing_convert(&command.importing, recording_log(recording), error);

    if (!import)
        return EXIT_FAILURE;
    recording_release_signals(recording);
    importing_report(&command.importing, import);
    return EXIT_SUCCESS;
}
