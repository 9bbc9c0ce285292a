/* mmusim list: what can be named in a run. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "report/catalogue.h"
#include "report/json_schema.h"
#include "report/listing.h"
#include "util/shipped.h"

/* The first four follow enum file_kind. */
#define TOPIC_WORDS "machines|kernels|workloads|experiments|params|metrics|schema"

enum { TOPIC_PARAMS = FILE_EXPERIMENT + 1, TOPIC_METRICS, TOPIC_SCHEMA };

#define TRUST_NOTE                                                                        \
    "A hardware cost that is neither measured nor fitted is assumed. \"Off by\" is the\n" \
    "median error on published studies, with the machine left out of the fit."

static const char *const file_columns[] = {"description", NULL};
static const char *const machine_columns[] = {"origins", "error", "description", NULL};
static const char *const param_columns[] = {"default", "description", NULL};
static const char *const metric_columns[] = {"unit", "description", NULL};

struct list_command {
    int64_t format;
    struct listing_filter filter;
    bool with_headings;
    size_t rows; /* listed so far */
};

static void append_table(GString *out, struct list_command *command, json_t *table,
                         const char *const *columns)
{
    listing_filter(table, &command->filter);
    command->rows += json_array_size(table);
    if (command->format == FORMAT_TEXT)
        listing_append_text(out, table, columns, command->with_headings);
    else if (command->format == FORMAT_JSON)
        append_json(out, table);
    else
        append_objects_as_csv(out, table);
}

static bool append_files(GString *out, struct list_command *command, enum file_kind kind,
                         GError **error)
{
    g_autoptr(json_t) table = catalogue_files(kind, error);
    bool shows_trust = kind == FILE_MACHINE && command->format == FORMAT_TEXT;

    if (!table)
        return false;
    if (shows_trust)
        catalogue_word_trust(table);
    append_table(out, command, table, shows_trust ? machine_columns : file_columns);
    if (shows_trust && command->with_headings && json_array_size(table) > 0)
        g_string_append(out, "\n" TRUST_NOTE "\n");
    return true;
}

static bool append_overview(GString *out, struct list_command *command, GError **error)
{
    static const char *const headings[] = {"Machines", "Kernels", "Workloads", "Experiments"};

    if (command->format != FORMAT_TEXT)
        return fail_input(error, "JSON and CSV hold one list; name one of " TOPIC_WORDS);
    for (int kind = 0; kind <= FILE_EXPERIMENT; kind++) {
        g_autoptr(GString) lines = g_string_new(NULL);

        if (!append_files(lines, command, kind, error))
            return false;
        if (lines->len > 0)
            g_string_append_printf(out, "%s:\n%s\n", headings[kind], lines->str);
    }
    g_string_append(out, "See also 'mmusim list params' and 'mmusim list metrics'.\n");
    return true;
}

static bool append_file(GString *out, enum file_kind kind, const char *name, GError **error)
{
    const struct shipped_file *file = shipped_find(file_ref_folder(kind), name);

    if (!file) {
        g_autofree char *remedy = file_ref_suggest(kind, name);

        return fail_input(error, "nothing of that kind is named '%s' (--search finds words)%s",
                          name, remedy);
    }
    g_string_append(out, file->text);
    return true;
}

static json_t *trace_params(const char *name, GError **error)
{
    g_autoptr(pool_t) pool = pool_new();
    const struct workload *workload = workload_open(pool, name, error);

    return workload ? catalogue_trace_params(workload) : NULL;
}

static bool append_schema(GString *out, const char *name, GError **error)
{
    int64_t kind = FILE_EXPERIMENT;

    if (!cli_word("schema", name, "machine|kernel|experiment", &kind, error))
        return false;

    g_autoptr(json_t) schema = json_schema(kind <= FILE_KERNEL ? kind : FILE_EXPERIMENT);

    append_json(out, schema);
    return true;
}

static bool append_topic(GString *out, struct list_command *command, char **operands,
                         GError **error)
{
    const char *name = operands[1];
    g_autoptr(json_t) table = NULL;
    int64_t topic = 0;

    if (!cli_word("list", operands[0], TOPIC_WORDS, &topic, error))
        return false;
    if ((command->filter.words || command->filter.arch) &&
        (topic == TOPIC_SCHEMA || (topic < TOPIC_PARAMS && name)))
        return fail_input(error, "a file is printed as it is; drop --search and --arch");
    if (topic == TOPIC_SCHEMA)
        return append_schema(out, name, error);
    if (topic == TOPIC_METRICS && name)
        return fail_input(error, "unexpected argument '%s'; see 'mmusim list --help'", name);
    if (topic < TOPIC_PARAMS && name && command->format != FORMAT_TEXT)
        return fail_input(error, "a file is printed as it is; drop --format");
    if (topic < TOPIC_PARAMS)
        return name ? append_file(out, topic, name, error)
                    : append_files(out, command, topic, error);
    if (topic == TOPIC_METRICS)
        table = catalogue_metrics();
    else
        table = name ? trace_params(name, error) : catalogue_params();
    if (table)
        append_table(out, command, table, topic == TOPIC_PARAMS ? param_columns : metric_columns);
    return table != NULL;
}

int command_list(const struct arguments *arguments, GError **error)
{
    char *format_word = NULL, *words = NULL, *arch = NULL;
    const struct usage usage = {
        .operands = "[machines|kernels|experiments|workloads|params|metrics|schema] [NAME]",
        .max_operands = 2,
        .summary =
            "Show what can be named in a run. With a NAME, print that shipped file, or\n"
            "after params, the parameters of that workload. schema prints a JSON Schema for\n"
            "editors: of an experiment, or with the NAME machine or kernel, of such a file.\n\n"
            "The list of machines shows how far the times of each can be trusted.\n" TRUST_NOTE,
        .epilogue = "Examples:\n"
                    "  mmusim list machines --arch riscv\n"
                    "  mmusim list --search 'batch reclaim'\n"
                    "  mmusim list machines visionfive2 > my-board.yaml\n"
                    "  mmusim list params pageout\n",
        .options =
            (const GOptionEntry[]){OPTION_TEXT("search", 0, &words, "WORDS",
                                               "List only entries that have all these words"),
                                   OPTION_TEXT("arch", 0, &arch, param_table[P_ARCH].words,
                                               "List only what applies to this architecture"),
                                   OPTION_TEXT("format", 0, &format_word, FORMAT_WORDS,
                                               "Output format (default: text)"),
                                   {0}},
    };
    g_auto(GStrv) operands = cli_parse(arguments, &usage, error);
    g_autoptr(GString) out = g_string_new(NULL);
    struct list_command command = {FORMAT_TEXT, {words, arch}, isatty(STDOUT_FILENO)};
    int64_t unused;

    if (!operands || !cli_word("--format", format_word, FORMAT_WORDS, &command.format, error) ||
        !cli_word("--arch", arch, param_table[P_ARCH].words, &unused, error) ||
        !(operands[0] ? append_topic(out, &command, operands, error)
                      : append_overview(out, &command, error)))
        return EXIT_FAILURE;
    if ((words || arch) && command.rows == 0)
        cli_note("nothing matches; try fewer or shorter words");
    return cli_print(out->str, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
