#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/value.h"
#include "report/report.h"

enum { MAX_JOBS = 1024 };

bool cli_number(const char *option, const char *text, enum param_type type, int64_t minimum,
                int64_t maximum, int64_t *value, GError **error)
{
    const struct param_info info = {.type = type, .minimum = minimum, .maximum = maximum};

    if (!text || value_parse(&info, text, value, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

bool cli_word(const char *option, const char *text, const char *words, int64_t *value,
              GError **error)
{
    if (!text || word_parse(words, text, value, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

char *cli_split(const char *option, const char *text, const char **value, GError **error)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text) {
        set_input_error(error, "%s: '%s' is not KEY=VALUE; write it like %s machine.cpus=8", option,
                        text, option);
        return NULL;
    }
    *value = equals + 1 + strspn(equals + 1, " ");
    return g_strndup(text, equals - text);
}

bool cli_format(const char *word, const char *output, int usual, int64_t *format, GError **error)
{
    const char *extension = output ? strrchr(output, '.') : NULL;

    if (!extension || !word_parse(FORMAT_WORDS, extension + 1, format, NULL))
        *format = usual;
    return cli_word("--format", word, FORMAT_WORDS, format, error);
}

bool cli_jobs(const char *text, int *jobs, GError **error)
{
    int64_t value = 0;
    bool valid = cli_number("--jobs", text, TYPE_COUNT, 1, MAX_JOBS, &value, error);

    *jobs = (int)value;
    return valid;
}

bool cli_is_standard_output(const char *path)
{
    return !path || g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout");
}

static bool check_output(const char *path, const char *const *inputs, GError **error)
{
    for (; inputs && *inputs; inputs++)
        if (output_is_same_file(path, *inputs))
            return fail_input(error, "%s is an input of this command; write to another file", path);
    return output_check(path, error);
}

bool cli_check_outputs(const char *const *paths, size_t count, const char *const *inputs,
                       GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (cli_is_standard_output(paths[i]))
            continue;
        for (size_t j = 0; j < i; j++)
            if (!cli_is_standard_output(paths[j]) && output_is_same_file(paths[i], paths[j]))
                return fail_input(error, "%s is named for two outputs; rename one", paths[i]);
        if (!check_output(paths[i], inputs, error))
            return false;
    }
    return true;
}

bool cli_write(const char *path, const char *bytes, size_t length, GError **error)
{
    if (cli_is_standard_output(path))
        return output_send(STDOUT_FILENO, "standard output", bytes, length, error);
    return output_write(path, bytes, length, error);
}

struct stream {
    cli_writer *write;
    const void *data;
};

static bool send_stream(void *data, int descriptor, const char *name, GError **error)
{
    const struct stream *stream = data;
    g_autoptr(GString) text = g_string_new(NULL);

    return stream->write(stream->data, &(struct outlet){text, descriptor, name}, error) &&
           output_send(descriptor, name, text->str, text->len, error);
}

bool cli_stream(const char *path, cli_writer *write, const void *data, GError **error)
{
    struct stream stream = {write, data};

    if (cli_is_standard_output(path))
        return send_stream(&stream, STDOUT_FILENO, "standard output", error);
    return output_produce(path, send_stream, &stream, error);
}

void cli_keep_scratch_beside(const char *path)
{
    if (cli_is_standard_output(path) || output_is_stream(path))
        return;

    g_autofree char *target = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(target ? target : path);

    g_setenv("TMPDIR", folder, FALSE);
}

bool cli_print(const char *text, GError **error)
{
    return cli_write(NULL, text, strlen(text), error);
}

void cli_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "mmusim: %s\n", message);
}

static GStrv refuse_usage(const char *command, const char *problem, GError **error)
{
    set_input_error(error, "%s; see 'mmusim %s --help'", problem, command);
    return NULL;
}

/* GLib wants "-j 4", where make has taught everyone "-j4". */
static GStrv detach_job_count(char **arguments)
{
    g_autoptr(GStrvBuilder) detached = g_strv_builder_new();

    for (char **word = arguments; *word; word++) {
        bool attached = g_str_has_prefix(*word, "-j") && (*word)[2] &&
                        !(*word)[2 + strspn(*word + 2, G_CSET_DIGITS)];

        if (attached)
            g_strv_builder_add(detached, "-j");
        g_strv_builder_add(detached, attached ? *word + 2 : *word);
    }
    return g_strv_builder_end(detached);
}

static void keep_values(struct pool *pool, const GOptionEntry *option)
{
    for (; option && option->long_name; option++) {
        if (option->arg == G_OPTION_ARG_FILENAME)
            pool_keep(pool, *(char **)option->arg_data, g_free);
        else if (option->arg == G_OPTION_ARG_FILENAME_ARRAY)
            pool_keep(pool, *(GStrv *)option->arg_data, (GDestroyNotify)g_strfreev);
    }
}

GStrv cli_parse(const struct arguments *arguments, const struct usage *usage, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(usage->operands);
    g_auto(GStrv) remaining = detach_job_count(arguments->words);
    g_auto(GStrv) operands = NULL;
    g_autoptr(GError) problem = NULL;
    gboolean help = FALSE;
    const GOptionEntry last[] = {
        OPTION_FLAG("help", 'h', &help, "Show this help"),
        OPTION_LIST(G_OPTION_REMAINING, 0, &operands, NULL, NULL),
        {0},
    };

    /* GLib's own help would pass through the locale, and ignore a failed write. */
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_set_description(context, usage->epilogue);
    if (usage->shared_options)
        g_option_context_add_main_entries(context, usage->shared_options, NULL);
    if (usage->options)
        g_option_context_add_main_entries(context, usage->options, NULL);
    g_option_context_add_main_entries(context, last, NULL);
    if (!g_option_context_parse_strv(context, &remaining, &problem))
        return refuse_usage(arguments->words[0], problem->message, error);
    keep_values(arguments->pool, usage->shared_options);
    keep_values(arguments->pool, usage->options);
    if (help) {
        g_autofree char *text = g_option_context_get_help(context, TRUE, NULL);

        if (cli_print(text, error))
            g_set_error_literal(error, MMUSIM_ERROR, EXIT_SUCCESS, "");
        return NULL;
    }

    int count = operands ? (int)g_strv_length(operands) : 0;

    if (count < usage->min_operands || count > usage->max_operands) {
        g_autofree char *mismatch =
            count < usage->min_operands
                ? g_strdup_printf("expected %s", usage->operands)
                : g_strdup_printf("unexpected argument '%s'", operands[usage->max_operands]);

        return refuse_usage(arguments->words[0], mismatch, error);
    }
    return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
}
