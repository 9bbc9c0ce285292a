/* mmusim list: what can be named in a run. */
#include <stdlib.h>

#include "cli/cli.h"
#include "schema/metrics.h"

int command_list(char **arguments, GError **error)
{
    const struct usage usage = {.operands = "", .summary = "Show the metrics."};
    g_auto(GStrv) operands = cli_parse(arguments, &usage, error);
    g_autoptr(GString) text = g_string_new(NULL);

    if (!operands)
        return EXIT_FAILURE;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        g_string_append_printf(text, "%s\n", metric_table[metric].name);
    return cli_print(text->str, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
