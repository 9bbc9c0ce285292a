#include "study/sweep/sweep.h"

#include "config/expectation.h"
#include "study/sweep/dataset.h"
#include "util/error.h"
#include "util/rng.h"

static struct plan *plan_point(const struct experiment *experiment, size_t point, GError **error)
{
    return plan_new(experiment, variant_of(experiment, point), combination_of(experiment, point),
                    error);
}

char *combination_text(const struct experiment *experiment, size_t combination)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < experiment->axes->len; i++) {
        const struct change *change = axes_change(experiment->axes, combination, i);

        g_string_append_printf(text, " %s=%s", change->key, change->text);
    }
    return g_string_free(text, FALSE);
}

static void mix(uint64_t *fingerprint, int64_t value)
{
    *fingerprint = rng_next(&(struct rng){*fingerprint ^ (uint64_t)value});
}

static void mix_text(uint64_t *fingerprint, const char *text)
{
    do
        mix(fingerprint, (unsigned char)*text);
    while (*text++);
}

/* Everything that decides the point's row, and nothing of where its files are. */
static void mix_plan(uint64_t *fingerprint, const struct plan *plan)
{
    struct settings settings = plan->settings;

    for (int param = 0; param < PARAM_COUNT; param++)
        if (param_table[param].type == TYPE_TEXT && settings.value[param])
            mix_text(fingerprint, settings_text(&settings, param));
        else
            mix(fingerprint, settings.value[param]);
    for (const struct cost_setting *cost = settings.cost; cost < settings.cost + COST_COUNT; cost++)
        mix(fingerprint, cost->thousandths * 16 + cost->origin * 2 + cost->in_cycles);
    for (int kind = 0; kind < settings.cluster_kinds; kind++)
        for (int field = 0; field < CLUSTER_FIELD_COUNT; field++)
            mix(fingerprint, *cluster_field(&settings.clusters[kind], field));
    for (int param = 0; param < trace_param_count(plan->workload->trace); param++)
        mix(fingerprint, plan->trace_params[param]);
    mix_text(fingerprint, plan->workload->sha256);
    if (plan->policy)
        mix_text(fingerprint, plan->policy->sha256);
}

static bool check_points(struct sweep *sweep, size_t count, uint64_t *fingerprint, GError **error)
{
    const struct experiment *experiment = sweep->experiment;

    for (size_t point = 0; point < count; point++) {
        g_autoptr(plan_t) plan = plan_point(experiment, point, error);

        if (!plan) {
            g_autofree char *labels =
                combination_text(experiment, combination_of(experiment, point));

            error_append(error, " (at%s variant=%s)", labels, variant_of(experiment, point)->name);
            return false;
        }
        mix_plan(fingerprint, plan);
        advice_add(sweep->advice, plan, NULL);
        reach_survey_add(&sweep->reach, &(struct finished_run){plan});
        sweep->writer->add_caveats(sweep, &(struct sweep_point){point, {plan}});
    }
    /* Where workloads are varied, each takes the parameters that it has; but one must have it. */
    for (guint i = 0; i < experiment->overrides->len; i++) {
        const struct change *change = experiment->overrides->pdata[i];

        if (change->kind == CHANGE_TRACE_PARAM && !advice_was_used(sweep->advice, change->key))
            return fail_input(error,
                              "%s: unknown key '%s': no workload of the sweep has it; see "
                              "'mmusim list params WORKLOAD'",
                              change->place, change->key);
    }
    return true;
}

static char *make_identity(const struct experiment *experiment, uint64_t fingerprint)
{
    g_autoptr(pool_t) pool = pool_new();
    GPtrArray *axes = pool_list(pool);

    for (guint i = 0; i <= experiment->axes->len; i++) {
        const struct axis *axis = i < experiment->axes->len ? experiment->axes->pdata[i] : NULL;
        GPtrArray *labels = pool_list(pool);

        for (guint j = 0; j < (axis ? axis->changes->len : experiment->variants->len); j++) {
            const char *label = axis ? ((const struct change *)axis->changes->pdata[j])->text
                                     : variant_of(experiment, j)->name;

            mix_text(&fingerprint, label);
            g_ptr_array_add(labels, (char *)label);
        }
        g_ptr_array_add(axes, labels);
    }
    mix_text(&fingerprint, MMUSIM_VERSION);
    return sweep_identity(fingerprint, axes);
}

/* Their names are part of the identity. */
static void ranges_add_columns(GString *csv, const struct sweep_ranges *ranges)
{
    static const char *const suffixes[] = {LOW_SUFFIX, HIGH_SUFFIX, DRAWS_SUFFIX, ELASTICITY_SUFFIX,
                                           TYPICAL_SUFFIX};

    for (guint i = 0; i < ranges->metrics->len; i++) {
        const char *name = metric_table[column_at(ranges->metrics, i)].name;

        for (size_t suffix = 0; suffix < G_N_ELEMENTS(suffixes); suffix++)
            g_string_append_printf(csv, "%s%s,", name, suffixes[suffix]);
    }
}

struct sweep *sweep_new(struct experiment *experiment, const struct sweep_ranges *ranges,
                        const struct sweep_writer *writer, GError **error)
{
    if (!axes_expand(experiment->axes, experiment->variants->len, error))
        return NULL;

    g_autoptr(sweep_t) sweep = g_new(struct sweep, 1);
    size_t count = axes_combinations(experiment->axes) * experiment->variants->len;
    g_autoptr(GString) range_columns = g_string_new(NULL);
    uint64_t fingerprint = 0;

    *sweep = (struct sweep){experiment, ranges, writer, .advice = advice_new(),
                            .caveats = g_ptr_array_new_with_free_func(g_free)};
    if (!check_points(sweep, count, &fingerprint, error))
        return NULL;
    ranges_add_columns(range_columns, ranges);
    if (range_columns->len > 0) {
        mix_text(&fingerprint, range_columns->str);
        mix(&fingerprint, ranges->draws);
    }
    sweep_table_init(&sweep->table, writer->header(sweep, range_columns->str),
                     make_identity(experiment, fingerprint), count);
    return g_steal_pointer(&sweep);
}

void sweep_free(struct sweep *sweep)
{
    if (sweep->runs)
        store_free(sweep->runs);
    sweep_table_clear(&sweep->table);
    advice_free(sweep->advice);
    reach_survey_clear(&sweep->reach);
    g_ptr_array_unref(sweep->caveats);
    g_free(sweep);
}

struct runner {
    struct sweep *sweep;
    const struct sweep_options *options;
    GArray *points; /* of size_t: those to run */
    GMutex lock;    /* over the rest, whatever the sweep gathers, and the journal */
    bool write_failed;
};

/* Runs the draws of a point, one after another. */
static struct draws *ranges_simulate(const struct sweep_ranges *ranges,
                                     const struct finished_run *run, GError **error)
{
    g_autoptr(draws_t) draws = draws_new(run);
    struct task_span tasks = draws_extend(draws, ranges->draws);

    for (int task = tasks.first; task < tasks.end; task++)
        if (!draws_simulate(draws, task, error))
            return NULL;
    return g_steal_pointer(&draws);
}

static bool keep_point(const struct runner *runner, const struct sweep_point *point,
                       const char *row, const char *json, GError **error)
{
    const struct sweep *sweep = runner->sweep;
    struct journal *journal = runner->options->journal;

    /* A failed point is run again next time, so the journal does not need it. */
    return (!journal || point->failure || journal_append(journal, row, error)) &&
           store_put(sweep->table.rows, point->number, row, strlen(row), error) &&
           (!json || store_put(sweep->runs, point->number, json, strlen(json), error));
}

static bool run_point(void *data, size_t index, GError **error)
{
    struct runner *runner = data;
    struct sweep *sweep = runner->sweep;
    size_t point = g_array_index(runner->points, size_t, index);
    g_autoptr(plan_t) plan = plan_point(sweep->experiment, point, NULL);
    g_autoptr(GError) failure = NULL;
    struct sim_input input = plan_input(plan);

    input.want_cpus = sweep->runs != NULL;
    input.want_critical_path = sweep->ranges->metrics->len > 0;

    g_autoptr(sim_result_t) result = sim_run(&input, &failure);
    struct finished_run run = {plan, result};
    g_autoptr(draws_t) draws = result && sweep->ranges->metrics->len > 0
                                   ? ranges_simulate(sweep->ranges, &run, &failure)
                                   : NULL;
    const struct sweep_point finished = {point, {plan, failure ? NULL : result}, draws, failure};

    g_autofree char *row = sweep->writer->row(sweep, &finished);
    g_autofree char *json = sweep->runs && !failure ? sweep->writer->json(sweep, &finished) : NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&runner->lock);

    advice_add(sweep->advice, plan, result);
    reach_survey_add(&sweep->reach, &run);
    sweep->writer->add_caveats(sweep, &finished);
    sweep->failure = MAX(sweep->failure, failure ? error_status(failure) : 0);
    if (!runner->write_failed)
        runner->write_failed = !keep_point(runner, &finished, row, json, error);
    return !runner->write_failed;
}

bool sweep_run(struct sweep *sweep, const struct sweep_options *options, GError **error)
{
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(size_t));
    struct runner runner = {sweep, options, .points = points};

    for (size_t point = 0; point < sweep->table.count; point++)
        if (combination_of(sweep->experiment, point) % options->shards == options->shard &&
            !store_has(sweep->table.rows, point))
            g_array_append_val(points, point);
    /* Only if every point runs here can it be known that none looked at a key. */
    if (points->len == sweep->table.count) {
        advice_free(sweep->advice);
        sweep->advice = advice_new();
        reach_survey_clear(&sweep->reach);
    }
    if (options->keep_runs)
        sweep->runs = store_new();
    g_mutex_init(&runner.lock);
    parallel_run(
        &(struct parallel_work){points->len, options->jobs, run_point, &runner, options->progress},
        error);
    g_mutex_clear(&runner.lock);
    return !runner.write_failed;
}

static bool read_metrics(const struct sweep *sweep, const struct csv *head,
                         const struct csv_row *row, double *metrics)
{
    const char *const *cells = row->cells + sweep->experiment->axes->len + 1;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (!csv_number(head, cells[metric], &metrics[metric]))
            return false;
    return true;
}

bool sweep_visit_results(const struct sweep *sweep, sweep_visitor *visit, void *data,
                         GError **error)
{
    g_autoptr(csv_reader_t) reader = sweep_table_read(&sweep->table, NULL, error);
    const struct csv_row *row;
    double metrics[METRIC_COUNT];

    while (reader && csv_next(reader, &row, error)) {
        if (!row)
            return true;
        if (read_metrics(sweep, csv_head(reader), row, metrics) &&
            !visit(data, sweep_row_point(csv_head(reader), row), metrics, error))
            break;
    }
    return false;
}

/* The results of one combination's variants, as they are gathered. */
struct combination {
    const struct experiment *experiment;
    size_t number;
    double *values;
    const double **metrics; /* for each variant, its values or NULL */
    int checked;
    GPtrArray *misses;
};

static void check_combination(struct combination *combination)
{
    const struct experiment *experiment = combination->experiment;
    g_autofree char *labels = combination_text(experiment, combination->number);
    GPtrArray *misses = combination->misses;
    guint first = misses->len;

    combination->checked += expectations_check(experiment, combination->metrics, misses);
    for (guint i = first; i < misses->len && *labels; i++) {
        g_autofree char *miss = misses->pdata[i];

        misses->pdata[i] = g_strdup_printf("%s (at%s)", miss, labels);
    }
    memset(combination->metrics, 0, experiment->variants->len * sizeof *combination->metrics);
}

static bool gather_result(void *data, size_t point, const double *metrics, GError **error)
{
    struct combination *combination = data;
    size_t variant = point % combination->experiment->variants->len;

    if (combination_of(combination->experiment, point) != combination->number)
        check_combination(combination);
    combination->number = combination_of(combination->experiment, point);
    combination->metrics[variant] = memcpy(&combination->values[variant * METRIC_COUNT], metrics,
                                           METRIC_COUNT * sizeof *metrics);
    return true;
}

bool sweep_check_expectations(const struct sweep *sweep, int *checked, GPtrArray *misses,
                              GError **error)
{
    size_t variants = sweep->experiment->variants->len;
    g_autofree double *values = g_new(double, variants *METRIC_COUNT);
    g_autofree const double **metrics = g_new0(const double *, variants);
    struct combination combination = {sweep->experiment, 0, values, metrics, .misses = misses};

    if (!sweep_visit_results(sweep, gather_result, &combination, error))
        return false;
    check_combination(&combination);
    *checked = combination.checked;
    return true;
}
