/* The options that say what to simulate, shared by every command that takes an experiment. */
#pragma once

#include "cli/cli.h"
#include "config/advice.h"

struct inputs {
    char *machine, *kernel, *workload, *seed;
    GStrv sets, variants;
    GOptionEntry options[7]; /* for usage.shared_options; they point into this struct */
};

void inputs_init(struct inputs *inputs);
void inputs_clear(struct inputs *inputs);

/* The experiment of that name or path, which may be NULL, with the options applied. */
struct experiment *inputs_load(const struct inputs *inputs, const char *reference, GError **error);

/* Splits KEY=VALUE. Returns the key, which the caller frees, and points `value` into `text`. */
char *split_assignment(const char *option, const char *text, const char **value, GError **error);

/* cli_check_output() against every file that the experiment has read, and `other` if not NULL. */
bool check_output_beside(const struct experiment *experiment, const char *output, const char *other,
                         GError **error);

/* Prints the advice as warnings. */
void print_advice(const struct advice *advice, const struct experiment *experiment, bool swept);

typedef struct inputs inputs_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(inputs_t, inputs_clear)
