#include "cli/importing.h"

#include <unistd.h>

#include "report/self_check.h"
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
            OPTION_TEXT("arch", 0, &importing->arch, LOG_ARCH_WORDS,
                        "Its architecture, by which numeric flags are read"),
            OPTION_TEXT("page-size", 0, &importing->page_size, "SIZE",
                        "Its page size (default: 4KiB)"),
            OPTION_TEXT("thp", 0, &importing->thp, LOG_THP_WORDS,
                        "Its setting of transparent huge pages (default: madvise)"),
            OPTION_TEXT("silent", 0, &importing->silent, SILENCE_WORDS,
                        "What threads do that a filtered log does not show"),
            OPTION_FLAG("names", 0, &importing->names, "Keep the names and ids of threads"),
            OPTION_FLAG("no-check", 0, &importing->no_check,
                        "Do not replay the trace beside the kernel's counts"),
        }};
}

static bool read_host(const struct importing *importing, struct recorded_host *host, GError **error)
{
    int64_t arch = host->arch, thp = host->thp;

    if (!cli_word("--arch", importing->arch, LOG_ARCH_WORDS, &arch, error) ||
        !cli_word("--thp", importing->thp, LOG_THP_WORDS, &thp, error) ||
        !cli_number("--page-size", importing->page_size, TYPE_BYTES, 4 << 10, 64 << 10,
                    &host->page_size, error))
        return false;
    host->arch = arch;
    host->thp = thp;
    return !(host->page_size & (host->page_size - 1)) ||
           fail_input(error, "--page-size: give a power of two, such as 64KiB");
}

bool importing_read_options(struct importing *importing, GError **error)
{
    struct import_options *options = &importing->options;
    int64_t touch = options->touch, placement = options->placement, silence = options->silence;
    bool valid = read_host(importing, &options->host, error) &&
                 cli_word("--silent", importing->silent, SILENCE_WORDS, &silence, error) &&
                 cli_word("--touch", importing->touch, TOUCH_WORDS, &touch, error) &&
                 cli_word("--place", importing->place, PLACEMENT_WORDS, &placement, error) &&
                 cli_number("--touch-limit", importing->touch_limit, TYPE_BYTES, 4096,
                            INT64_C(1) << 40, &options->touch_limit, error) &&
                 cli_number("--clock", importing->clock, TYPE_FREQUENCY, SLOWEST_CLOCK_HZ,
                            FASTEST_CLOCK_HZ, &options->clock_hz, error);

    options->touch = touch;
    options->placement = placement;
    options->silence = silence;
    options->keeps_names = importing->names;
    return valid;
}

static bool send_trace(void *import, int descriptor, const char *name, GError **error)
{
    return import_write(import, descriptor, name, error);
}

static bool write_result(const struct importing *importing, struct import *import, GError **error)
{
    g_autofree char *flushes = import_flush_summary(import);

    if (flushes || import_statistics(import))
        return cli_print(flushes ? flushes : import_statistics(import), error);
    return cli_is_standard_output(importing->output)
               ? import_write(import, STDOUT_FILENO, "standard output", error)
               : output_produce(importing->output, send_trace, import, error);
}

struct import *importing_convert(const struct importing *importing, const char *log, GError **error)
{
    g_autoptr(import_t) import =
        g_str_equal(log, "-") ? import_read(stdin, "standard input", &importing->options, error)
                              : import_file(log, &importing->options, error);

    return import && write_result(importing, import, error) ? g_steal_pointer(&import) : NULL;
}

void importing_report(const struct importing *importing, struct import *import)
{
    if (import_statistics(import))
        return;

    g_autofree char *flushes = import_flush_summary(import);
    g_autofree char *summary = import_summary(import);
    g_autofree char *check = flushes || importing->no_check ? NULL : self_check(import);
    g_autofree char *both = g_strconcat(summary, check, NULL);

    cli_note("%s", g_strchomp(both));
}
