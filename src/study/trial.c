#include "study/trial.h"

#include "util/error.h"
#include "util/number.h"
#include "util/shipped.h"

/* The preset of the nearest version; Debian's, if that built the kernel and there is one. */
static bool choose_preset(struct trial *trial, const char *release, GError **error)
{
    g_auto(GStrv) versions = g_strsplit(param_table[P_VERSION].words, "|", -1);
    int wanted = version_number(release), nearest = LINUX_COUNT - 1, distance = INT_MAX;

    for (int i = 0; wanted && i < LINUX_COUNT; i++) {
        /* Linux begins a major version after about twenty releases. */
        int number = version_number(versions[i]);
        int away = abs((number / 1000 - wanted / 1000) * 20 + number % 1000 - wanted % 1000);

        if (away <= distance) {
            nearest = i;
            distance = away;
        }
    }

    g_autofree char *debian = g_strconcat("debian-", versions[nearest], NULL);
    g_autofree char *plain = g_strconcat("linux-", versions[nearest], NULL);
    bool is_debian =
        trial->boot.facts && strstr(release, "+deb") && shipped_find("configs/kernels", debian);

    return experiment_set_default(trial->experiment, PART_KERNEL, is_debian ? debian : plain,
                                  error);
}

static bool make_plan(struct pool *pool, struct trial *trial, GError **error)
{
    const struct experiment *experiment = trial->experiment;

    trial->simulated.plan =
        pool_keep(pool, plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, error),
                  (GDestroyNotify)plan_free);
    return trial->simulated.plan;
}

static bool is_overridden(const struct plan *plan, enum param param)
{
    return plan->param_changes[param] &&
           g_ptr_array_find(plan->overrides, plan->param_changes[param], NULL);
}

static bool is_turned_on(const struct plan *plan, enum param param)
{
    return plan->settings.value[param] && is_overridden(plan, param);
}

struct rehearsal {
    struct trial *trial;
    struct survey *survey;
    int64_t deadline;
};

static void note_action(void *data, const struct action *action)
{
    struct rehearsal *rehearsal = data;
    enum action_kind kind = action->kind;

    rehearsal->trial->switches_mm |= kind == ACTION_PROCESS || kind == ACTION_FORK_EXIT ||
                                     kind == ACTION_EXEC || kind == ACTION_EXIT;
    survey_note(rehearsal->survey, action);
}

static bool goes_on(void *data, double share, ps_t time)
{
    const struct rehearsal *rehearsal = data;

    return !rehearsal->survey->refusal && g_get_monotonic_time() < rehearsal->deadline;
}

bool trial_prepare(struct pool *pool, struct trial *trial, const struct boot_options *options,
                   GError **error)
{
    const struct kernel_files *kernel = trial->kernel;

    if (!experiment_set_default(trial->experiment, PART_MACHINE, boot_usual_machine(kernel),
                                error) ||
        !choose_preset(trial, kernel_version(kernel), error) || !make_plan(pool, trial, error))
        return false;

    const struct plan *plan = trial->simulated.plan;
    const char *file = trace_file_name(plan->workload->trace);

    if (!boot_check_machine(&plan->settings, kernel, error)) {
        g_prefix_error(error, "%s on %s: ", trial->subject, plan->names[PART_MACHINE]);
        return false;
    }

    /* QEMU is more than ten times slower. */
    struct rehearsal rehearsal = {
        trial, survey_new(pool, &plan->settings, options->memory, options->counts_work),
        g_get_monotonic_time() + options->time_limit / US / 10};
    struct sim_input input = plan_input(plan);

    rehearsal.survey->sets_lru = is_overridden(plan, P_LRU);
    rehearsal.survey->runs_khugepaged = is_turned_on(plan, P_KHUGEPAGED);
    rehearsal.survey->balances_numa =
        is_turned_on(plan, P_NUMA_BALANCING) &&
        plan->settings.value[P_SOCKET_CPUS] < plan->settings.value[P_CPUS];
    input.on_action = note_action;
    input.progress = goes_on;
    input.progress_data = &rehearsal;

    struct sim_result *result =
        pool_keep(pool, sim_run(&input, error), (GDestroyNotify)sim_result_free);

    if (!result || !survey_check(rehearsal.survey, file, kernel, error))
        return false;
    if (result->end == SIM_CANCELLED)
        return fail_input(
            error, "%s: a guest would not finish it; shorten it, or raise --time-limit", file);
    trial->rehearsal = result;
    trial->repeats = options->repeats;
    trial->boot = (struct boot_trace){plan->workload->trace, plan_world(plan), plan->trace_params,
                                      rehearsal.survey};
    return true;
}

/* What the user has set stays: it is what the simulator is to predict. */
static bool adopt_settings(struct pool *pool, struct trial *trial, GError **error)
{
    const struct guest_facts *facts = trial->boot.facts;

    if (!choose_preset(trial, facts->release, error) || !make_plan(pool, trial, error))
        return false;

    const struct plan *plan = trial->simulated.plan;

    for (int param = 0; param < PARAM_COUNT; param++) {
        const char *text = facts->settings[param];
        struct change change = {CHANGE_PARAM, param_table[param].key, text, .index = param};

        /* Without PCIDs, KPTI adds only writes of CR3, and the model has it only with them. */
        if (!text || is_overridden(plan, param) ||
            (param == P_KPTI && plan_runs_on(plan, ON_X86)) ||
            (change_parse(&change, NULL) && change.value == plan->settings.value[param]))
            continue;
        if (!experiment_set(trial->experiment, change.key, text, "the guest's settings", error))
            return false;
    }
    return make_plan(pool, trial, error);
}

bool trials_boot(struct pool *pool, struct trial *trials, int count,
                 const struct boot_options *options, GError **error)
{
    for (struct trial *first = trials; first < trials + count; first++) {
        g_autoptr(GPtrArray) traces = g_ptr_array_new();

        for (struct trial *trial = first; !first->boot.facts && trial < trials + count; trial++)
            if (trial->kernel == first->kernel &&
                boot_same_machine(trial->boot.survey->settings, first->boot.survey->settings))
                g_ptr_array_add(traces, &trial->boot);
        if (traces->len && !boot_run(pool, first->kernel, options,
                                     (struct boot_trace **)traces->pdata, (int)traces->len, error))
            return false;
        if (!adopt_settings(pool, first, error))
            return false;
    }
    return true;
}

bool trial_simulate(struct pool *pool, struct trial *trial, GError **error)
{
    struct sim_input input = plan_input(trial->simulated.plan);

    input.want_cpus = true;
    trial->simulated.result =
        pool_keep(pool, sim_run(&input, error), (GDestroyNotify)sim_result_free);
    return trial->simulated.result;
}

struct native_span trial_span(const struct trial *trial, int metric)
{
    return native_span(trial->boot.runs, trial->repeats, metric);
}

bool trial_has_count(const struct trial *trial, int metric)
{
    return trial->boot.runs->measured[metric] && (metric == M_FENCES || metric >= M_FIRST_COUNTER);
}

bool trial_compares(const struct trial *trial, int metric)
{
    const struct plan *plan = trial->simulated.plan;
    bool counts_cr3 = metric == M_COUNTER(N_CR3_WRITE) || metric == M_COUNTER(N_CR3_FLUSH) ||
                      (metric == M_FENCES && plan_runs_on(plan, ON_X86));

    /* CR3 is also written for the guest's own program, and with KPTI at every interrupt. */
    if (counts_cr3 &&
        (trial->switches_mm || g_strcmp0(trial->boot.facts->settings[P_KPTI], "true") == 0))
        return false;
    return trial->simulated.result && trial_has_count(trial, metric);
}

bool trial_differs(const struct trial *trial, int metric)
{
    if (!trial_compares(trial, metric))
        return false;

    struct native_span span = trial_span(trial, metric);
    double simulated = trial->simulated.result->metrics[metric];

    /* Reclaim under a limit and scanners do not repeat, so a count may be a tenth or 100 off. */
    if (trial->boot.survey->need_lines[NEED_LIMIT] || survey_has_scanners(trial->boot.survey))
        return simulated < MIN(span.least * 0.9, span.least - 100) ||
               simulated > MAX(span.most * 1.1, span.most + 100);
    return simulated < span.least || simulated > span.most;
}

double trial_count(const struct trial *trial, int cpu, int counter)
{
    g_autofree double *counts = g_new0(double, trial->repeats);

    for (int repeat = 0; repeat < trial->repeats; repeat++)
        for (int each = 0; each < trial->boot.world.cpus; each++)
            if (cpu < 0 || each == cpu)
                counts[repeat] += (double)trial->boot.cpu_counts[repeat][each][counter];
    numbers_sort(counts, trial->repeats);
    return counts[(trial->repeats - 1) / 2];
}
