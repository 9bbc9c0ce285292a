/* mmusim measure --boot: traces on kernels under QEMU, and the simulator's prediction of them. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/measure.h"
#include "cli/progress.h"
#include "report/trials.h"

enum { DEFAULT_REPEATS = 3, MAX_BOOTS = 2 };

static void draw_progress(void *progress, double share, const char *detail)
{
    progress_draw(progress, share, detail);
}

static bool read_options(const struct measure_command *command, struct boot_options *options,
                         GError **error)
{
    int64_t repeats = DEFAULT_REPEATS;

    *options = (struct boot_options){command->append, 2 * GIB, 180 * SECOND,
                                     .counts_work = command->work, .progress = draw_progress};
    if (g_strv_length(command->boots) > MAX_BOOTS)
        return fail_input(error, "give --boot once, or twice for before and after");
    if (!cli_number("--repeats", command->repeats, TYPE_COUNT, 1, MAX_REPEATS, &repeats, error))
        return false;
    options->repeats = (int)repeats;
    return cli_number("--memory", command->memory, TYPE_BYTES, GIB / 4, 1024 * GIB,
                      &options->memory, error) &&
           cli_number("--time-limit", command->time_limit, TYPE_DURATION, SECOND, TIME_LIMIT,
                      &options->time_limit, error);
}

static struct experiment *load(const struct measure_command *command, const char *operand,
                               GError **error)
{
    return pool_keep(command->pool, inputs_load(&command->inputs, operand, error),
                     (GDestroyNotify)experiment_free);
}

/* With two kernels, an experiment's two variants are before and after. One kernel runs them all. */
static bool add_trials(const struct measure_command *command, const char *operand,
                       const struct kernel_files *const *kernels, GArray *trials, GError **error)
{
    static const char *const sides[MAX_BOOTS] = {"before", "after"};
    const struct experiment *whole = load(command, operand, error);
    const char *subject = operand ? operand : command->inputs.workload;
    guint boots = g_strv_length(command->boots), variants = whole ? whole->variants->len : 0;

    if (!whole)
        return false;

    g_autofree const char **files = input_files(whole, NULL);

    if (!cli_check_outputs(OUTPUTS(command->output), files, error))
        return false;
    if (boots > 1 && variants > boots)
        return fail_input(error, "%s has %u variants; choose before and after with --variant",
                          subject, variants);
    for (guint i = 0; i < trials->len; i++)
        if (g_str_equal(g_array_index(trials, struct trial, i).subject, subject))
            return fail_input(error, "%s is named twice; --repeats runs it again", subject);
    for (guint i = 0; i < MAX(boots, variants); i++) {
        const struct variant *variant = whole->variants->pdata[i % variants];
        struct trial trial = {load(command, operand, error), kernels[i % boots], subject,
                              variants > 1 ? variant->name
                              : boots > 1  ? sides[i]
                                           : "guest"};

        if (!trial.experiment ||
            !experiment_choose(trial.experiment, (const char *[]){variant->name, NULL}, subject,
                               error))
            return false;
        g_array_append_val(trials, trial);
    }
    return true;
}

static bool list_trials(const struct measure_command *command, GArray *trials, GError **error)
{
    const struct kernel_files *kernels[MAX_BOOTS] = {0};

    for (int i = 0; command->boots[i]; i++)
        if (!(kernels[i] = kernel_files_find(command->pool, command->boots[i], error)) ||
            !cli_check_outputs(OUTPUTS(command->output), (const char *[]){kernels[i]->image, NULL},
                               error))
            return false;
    if (kernels[1] && kernels[0]->arch != kernels[1]->arch)
        return fail_input(error,
                          "%s and %s are for different architectures; measure each by itself",
                          kernels[0]->path, kernels[1]->path);
    for (char **operand = command->operands; *operand; operand++)
        if (!add_trials(command, *operand, kernels, trials, error))
            return false;
    return trials->len > 0 || add_trials(command, NULL, kernels, trials, error);
}

static bool reaches_guest(enum param param)
{
    return param == P_SWAP || param == P_LRU || param == P_SWAPPINESS || param == P_READAHEAD ||
           (param >= P_KHUGEPAGED && param <= P_NUMA_SCAN_SIZE);
}

static void warn_before_boot(const struct trial *trial, bool compares)
{
    const GPtrArray *overrides = trial->simulated.plan->overrides;

    if (measured_nothing(trial->boot.trace, trial->rehearsal->metrics))
        cli_note("warning: %s: " MEASURED_NOTHING, trace_file_name(trial->boot.trace));
    for (guint i = 0; !compares && i < overrides->len; i++) {
        const struct change *change = overrides->pdata[i];

        if (change->kind == CHANGE_PARAM && !reaches_guest(change->index) &&
            g_str_has_prefix(change->key, "kernel."))
            cli_note("warning: %s: %s changes only what --compare simulates; give the guest boot "
                     "arguments with --append",
                     change->place, change->key);
    }
}

/* Returns whether the simulator found a violation or a deadlock, or another count. */
static bool remark_on(const struct trial *trial)
{
    const struct trace *trace = trial->boot.trace;
    const struct sim_result *simulated = trial->simulated.result;
    g_autoptr(GString) findings = g_string_new(NULL);
    bool differs = false;

    warn_of_caveats(trace, trial->boot.runs);
    if (!simulated)
        return false;
    if (simulated->metrics[M_COUNTER(N_PGSTEAL_KSWAPD)] > 0)
        cli_note(
            "note: %s: a guest has a cgroup's limit in place of memory_limit, and so no kswapd; "
            "expect differences, or use cgroup_limit",
            trace_file_name(trace));
    if (trace_has_timed_loops(trace) && trial_differs(trial, M_COUNTER(N_OPS)))
        cli_note("note: %s: 'repeat for' gets through other numbers of rounds under QEMU; read the "
                 "counts for each of its ops, or use 'repeat COUNT'",
                 trace_file_name(trace));
    append_findings(findings, &trial->simulated);
    fputs(findings->str, stderr);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        differs |= trial_differs(trial, metric);
    return differs || run_has_finding(simulated);
}

int measure_in_guests(const struct measure_command *command, GError **error)
{
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct trial));
    g_autoptr(GString) out = g_string_new(NULL);
    struct progress progress = progress_start();
    struct boot_options options;

    if (!read_options(command, &options, error) || !list_trials(command, list, error))
        return EXIT_FAILURE;

    struct trial *trials = &g_array_index(list, struct trial, 0), *end = trials + list->len;
    bool found = false;

    for (struct trial *trial = trials; trial < end; trial++) {
        if (!trial_prepare(command->pool, trial, &options, error))
            return EXIT_FAILURE;
        warn_before_boot(trial, command->compare);
        if (trial->rehearsal->end == SIM_DEADLOCKED) {
            append_findings(out, &(struct finished_run){trial->simulated.plan, trial->rehearsal});
            fputs(out->str, stderr);
            return EXIT_FINDING;
        }
    }
    options.progress_data = &progress;

    bool booted = trials_boot(command->pool, trials, (int)list->len, &options, error);

    progress_erase(&progress);
    if (!booted)
        return EXIT_FAILURE;
    for (struct trial *trial = trials; trial < end; trial++) {
        if (command->compare && !trial_simulate(command->pool, trial, error))
            return EXIT_FAILURE;
        found |= remark_on(trial);
    }
    report_trials(out, trials, (int)list->len, command->format);
    if (!cli_write(command->output, out->str, out->len, error))
        return EXIT_FAILURE;
    return found ? EXIT_FINDING : EXIT_SUCCESS;
}
