#include "cli/importing.h"

#include <unistd.h>

#include "util/output.h"

#define SLOWEST_CLOCK_HZ INT64_C(1000000)
#define FASTEST_CLOCK_HZ INT64_C(20000000000)

void importing_init(struct importing *importing)
{
    *importing = (struct importing){
        .options = IMPORT_DEFAULTS,
        .entries = {
            OPTION_TEXT("output", 'o', &importing->output, "FILE", "Write the trace to this file"),
            OPTION_TEXT("touch", 0, &importing->touch, TOUCH_WORDS,
                        "Accesses to assume (default: all, unless the log has page faults)"),
            OPTION_TEXT("touch-limit", 0, &importing->touch_limit, "SIZE",
                        "The most that they cover for one call (default: 256MiB)"),
            OPTION_TEXT("place", 0, &importing->place, PLACEMENT_WORDS,
                        "Where threads run (default: any, the scheduler's choice)"),
            OPTION_TEXT("clock", 0, &importing->clock, "FREQUENCY",
                        "The recorded machine's (default: 2GHz; record measures it)"),
        }};
}

void importing_clear(struct importing *importing)
{
    g_free(importing->output);
    g_free(importing->touch);
    g_free(importing->touch_limit);
    g_free(importing->place);
    g_free(importing->clock);
}

bool importing_read_options(struct importing *importing, GError **error)
{
    struct import_options *options = &importing->options;
    int64_t touch = options->touch, placement = options->placement;
    bool valid = cli_word("--touch", importing->touch, TOUCH_WORDS, &touch, error) &&
                 cli_word("--place", importing->place, PLACEMENT_WORDS, &placement, error) &&
                 cli_number("--touch-limit", importing->touch_limit, TYPE_BYTES, 4096,
                            INT64_C(1) << 40, &options->touch_limit, error) &&
                 cli_number("--clock", importing->clock, TYPE_FREQUENCY, SLOWEST_CLOCK_HZ,
                            FASTEST_CLOCK_HZ, &options->clock_hz, error);

    options->touch = touch;
    options->placement = placement;
    return valid;
}

static bool send_trace(void *import, int descriptor, const char *name, GError **error)
{
    return import_write(import, descriptor, name, error);
}

bool importing_convert(const struct importing *importing, const char *log, GError **error)
{
    g_autoptr(import_t) import =
        g_str_equal(log, "-") ? import_read(stdin, "standard input", &importing->options, error)
                              : import_file(log, &importing->options, error);

    if (!import || !(cli_is_standard_output(importing->output)
                         ? import_write(import, STDOUT_FILENO, "standard output", error)
                         : output_produce(importing->output, send_trace, import, error)))
        return false;

    g_autofree char *summary = import_summary(import);

    cli_note("%s", g_strchomp(summary));
    return true;
}
