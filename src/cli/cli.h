/*
 * What the commands share. This folder is the only code that prints or exits: results go to
 * standard output, and everything else to standard error.
 */
#pragma once

#include <stdbool.h>

#include "schema/settings.h"
#include "util/error.h"
#include "util/output.h"
#include "util/pool.h"

/* The other exit statuses are the codes of util/error.h. */
enum { EXIT_FINDING = 1 };

struct arguments {
    char **words;      /* the command's own name comes first */
    struct pool *pool; /* keeps the values of its options until it ends */
};

/*
 * A command gets its arguments, and returns its exit status. If it sets `error`
 * instead, main() prints the message and exits with the error's code.
 */
#define COMMAND(name, summary) \
    int command_##name(const struct arguments *arguments, GError **error);
#include "cli/commands.def"
#undef COMMAND

/*
 * Options that take a value. They keep the bytes as typed, where GLib's string options would
 * depend on the locale. A list is NULL-terminated.
 */
#define OPTION_TEXT(name, letter, target, value, help)              \
    {                                                               \
        name, letter, 0, G_OPTION_ARG_FILENAME, target, help, value \
    }
#define OPTION_LIST(name, letter, target, value, help)                    \
    {                                                                     \
        name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, target, help, value \
    }
#define OPTION_FLAG(name, letter, target, help)                \
    {                                                          \
        name, letter, 0, G_OPTION_ARG_NONE, target, help, NULL \
    }

/* --format and --output, for a command whose result is text unless cli_format() finds otherwise. */
#define RESULT_OPTIONS(format, output)                                               \
    OPTION_TEXT("format", 0, format, FORMAT_WORDS,                                   \
                "Output format (default: by the name of the output file, or text)"), \
        OPTION_TEXT("output", 'o', output, "FILE", "Write the result to this file")

struct usage {
    const char *operands; /* as the help shows them: "[EXPERIMENT]" */
    int min_operands, max_operands;
    const char *summary;
    const char *epilogue;               /* examples and notes below the options, or NULL */
    const GOptionEntry *shared_options; /* shown first, or NULL */
    const GOptionEntry *options;
};

/*
 * Parses a command's options and returns its operands. Given --help, it prints that and ends the
 * command with an error whose code is EXIT_SUCCESS.
 */
GStrv cli_parse(const struct arguments *arguments, const struct usage *usage, GError **error);

/*
 * Read an option's value as a parameter of that type and range, or as one of the words between
 * bars. An option that was not given, NULL, leaves `value` alone.
 */
bool cli_number(const char *option, const char *text, enum param_type type, int64_t minimum,
                int64_t maximum, int64_t *value, GError **error);
bool cli_word(const char *option, const char *text, const char *words, int64_t *value,
              GError **error);

/* Splits KEY=VALUE. Returns the key, which the caller frees, and points `value` into `text`. */
char *cli_split(const char *option, const char *text, const char **value, GError **error);

/* An enum report_format: from --format, or else from the output's extension, or else `usual`. */
bool cli_format(const char *word, const char *output, int usual, int64_t *format, GError **error);

/* The number of threads for --jobs, where 0, the default, is one for each processor. */
bool cli_jobs(const char *text, int *jobs, GError **error);

/*
 * Fails if one of a command's outputs cannot be written, or is the same file as another or as one
 * of the NULL-terminated `inputs`. An output may be NULL. OUTPUTS(a, b) gives the first two
 * arguments.
 */
bool cli_check_outputs(const char *const *paths, size_t count, const char *const *inputs,
                       GError **error);

#define OUTPUTS(...) (const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__}))

/* Whether an output's path, which may be NULL or "-", means standard output. */
bool cli_is_standard_output(const char *path);

/* Writes a result whole, to a file or to standard output. */
bool cli_write(const char *path, const char *bytes, size_t length, GError **error);

/* The same for a result that is too long to hold in memory. */
typedef bool cli_writer(const void *data, const struct outlet *outlet, GError **error);
bool cli_stream(const char *path, cli_writer *write, const void *data, GError **error);

/*
 * Unless TMPDIR is set, temporary files go to the folder of this result, because /tmp may be in
 * memory. Call it before the first is made.
 */
void cli_keep_scratch_beside(const char *path);

/* Writes to standard output, and fails if the text does not arrive. */
bool cli_print(const char *text, GError **error);

/* A line on standard error, after "mmusim: ". */
void cli_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
