/* mmusim import: a trace from a log that the user already has. */
#include <stdlib.h>

#include "cli/importing.h"

int command_import(const struct arguments *arguments, GError **error)
{
    struct importing importing;
    const struct usage usage = {
        .operands = "LOG",
        .min_operands = 1,
        .max_operands = 1,
        .summary =
            "Turn a log of 'strace -f', 'perf script', 'perf trace', ftrace or\n"
            "'trace-cmd report' into a trace. One with only tlb_flush events gets a summary,\n"
            "as do /proc/interrupts, /proc/vmstat, 'perf report' and 'strace -c'.\n"
            "LOG may be - for standard input. No path or data of the log is kept.",
        .epilogue = "Example:\n"
                    "  strace -f -tt -T -o app.log ./app\n"
                    "  mmusim import app.log -o app.trace\n"
                    "  mmusim run --machine power9 --workload app.trace\n",
        .shared_options = importing.entries,
    };

    importing_init(&importing);

    g_auto(GStrv) operands = cli_parse(arguments, &usage, error);

    if (!operands || !importing_read_options(&importing, error) ||
        !cli_check_outputs(OUTPUTS(importing.output), (const char *const *)operands, error))
        return EXIT_FAILURE;

    g_autoptr(import_t) import = importing_convert(&importing, operands[0], error);

    if (!import)
        return EXIT_FAILURE;
    importing_report(&importing, import);
    return EXIT_SUCCESS;
}
