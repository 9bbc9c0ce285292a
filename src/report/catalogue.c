#include "report/catalogue.h"

#include "config/value.h"
#include "report/figure.h"
#include "study/trust.h"
#include "util/shipped.h"

static const char *describe(struct pool *pool, enum file_kind kind, const struct shipped_file *file,
                            GError **error)
{
    const struct file_ref source = {file->name, file->path, file->path, file->text, NULL};

    if (kind == FILE_WORKLOAD) {
        const struct workload *workload = workload_load(pool, &source, error);

        return workload ? trace_description(workload->trace) : NULL;
    }

    const struct node *root = file_ref_parse(pool, &source, file->text, error);

    return root ? node_text(root, "description", "") : NULL;
}

/* A comment, so that both languages can hold it and no run depends on it. */
static json_t *group_of(const struct shipped_file *file)
{
    static const char mark[] = "\n# group: ";
    const char *line = strstr(file->text, mark);

    return line ? json_stringn(line + strlen(mark), strcspn(line + strlen(mark), "\n"))
                : json_string("Other");
}

/* Those of its variants, and of the other machines that it is written for. */
static bool add_architectures(json_t *row, const char *name, GError **error)
{
    g_autoptr(experiment_t) experiment = experiment_load(name, error);
    g_autoptr(batch_t) batch = experiment ? batch_plan(experiment, error) : NULL;
    unsigned architectures = 0;
    struct trust trust;

    if (!batch)
        return false;
    for (size_t i = 0; i < batch->count; i++)
        architectures |= 1U << batch->runs[i].plan->settings.value[P_ARCH];
    for (guint i = 0; i < experiment->per_machine->len; i++) {
        const struct base *machine = experiment->per_machine->pdata[i];

        if (!machine_trust(machine->name, &trust, error))
            return false;
        architectures |= 1U << trust.arch;
    }
    json_object_set_new(row, "architectures", json_take_text(architectures_text(architectures)));
    return true;
}

static bool add_trust(json_t *row, const char *name, GError **error)
{
    struct trust trust;

    if (!machine_trust(name, &trust, error))
        return false;

    g_autofree char *arch = architectures_text(1U << trust.arch);
    struct median_error left_out = trust.left_out;

    json_object_update_new(
        row, json_pack("{ss ss si si si si so}", "group", arch, "architectures", arch, "costs",
                       trust.costs, "measured_costs", trust.measured, "fitted_costs", trust.fitted,
                       "left_out_studies", left_out.studies, "left_out_error_pct",
                       left_out.studies ? json_real(left_out.median_pct) : json_null()));
    return true;
}

void catalogue_word_trust(json_t *machines)
{
    size_t index;
    json_t *row;

    json_array_foreach(machines, index, row) {
        int costs, measured, fitted, studies;
        double error = json_number_value(json_object_get(row, "left_out_error_pct"));

        json_unpack(row, "{si si si si}", "costs", &costs, "measured_costs", &measured,
                    "fitted_costs", &fitted, "left_out_studies", &studies);
        json_object_set_new(
            row, "origins",
            json_sprintf("%d of %d costs measured, %d fitted", measured, costs, fitted));
        json_object_set_new(row, "error",
                            studies ? json_sprintf("off by %.0f%% in %d stud%s", error, studies,
                                                   studies > 1 ? "ies" : "y")
                                    : json_string("no study to check it"));
    }
}

json_t *catalogue_files(enum file_kind kind, GError **error)
{
    g_autoptr(pool_t) pool = pool_new();
    g_autoptr(json_t) table = json_array();

    for (const struct shipped_file *file = shipped_files; file->name; file++) {
        if (!g_str_equal(file->folder, file_ref_folder(kind)))
            continue;

        g_autofree char *description = g_strdup(describe(pool, kind, file, error));

        if (!description)
            return NULL;

        json_t *row =
            json_pack("{ss ss}", "name", file->name, "description", g_strstrip(description));

        json_array_append_new(table, row);
        if (kind == FILE_WORKLOAD || kind == FILE_EXPERIMENT)
            json_object_set_new(row, "group", group_of(file));
        if ((kind == FILE_EXPERIMENT && !add_architectures(row, file->name, error)) ||
            (kind == FILE_MACHINE && !add_trust(row, file->name, error)))
            return NULL;
    }
    return g_steal_pointer(&table);
}

static void add_param(json_t *table, const char *key, const char *initial, const char *values,
                      unsigned architectures, const char *help, const char *release)
{
    g_autofree char *where = architectures_text(architectures);

    json_array_append_new(table, json_pack("{ss ss ss ss ss ss}", "name", key, "default", initial,
                                           "values", values, "architectures", where, "description",
                                           help, "release", release));
}

static void add_param_info(json_t *table, const char *key, const struct param_info *info)
{
    g_autofree char *initial = value_text(info, info->initial);
    g_autofree char *values = value_range_text(info);

    add_param(table, key, info->initial == 0 && info->minimum > 0 ? "" : initial, values,
              info->architectures, info->help, info->release ? info->release : "");
}

json_t *catalogue_params(void)
{
    json_t *table = json_array();

    for (int param = 0; param < PARAM_COUNT; param++)
        add_param_info(table, param_table[param].key, &param_table[param]);
    for (int i = 0; i < CLUSTER_FIELD_COUNT; i++) {
        struct param_info info = cluster_field_info((FIELD_CPUS + i) % CLUSTER_FIELD_COUNT);
        g_autofree char *key = g_strconcat(CLUSTERS_KEY ".N", info.key + strlen("machine"), NULL);

        if (info.initial == AUTO)
            info.help = "The same for the cores of cluster N; auto takes the machine's";
        add_param_info(table, key, &info);
    }
    for (int cost = 0; cost < COST_COUNT; cost++) {
        g_autofree char *key = g_strconcat(COST_PREFIX, cost_table[cost].name, NULL);

        add_param(table, key, "auto", "a time or cycles, or auto", cost_table[cost].architectures,
                  cost_table[cost].help, "");
    }
    return table;
}

json_t *catalogue_trace_params(const struct workload *workload)
{
    json_t *table = json_array();

    for (int param = 0; param < trace_param_count(workload->trace); param++) {
        g_autofree char *key =
            g_strconcat(WORKLOAD_PREFIX, trace_param_name(workload->trace, param), NULL);

        add_param(table, key, trace_param_default(workload->trace, param), "", ON_ALL,
                  trace_param_help(workload->trace, param), "");
    }
    return table;
}

json_t *catalogue_metrics(void)
{
    json_t *table = json_array();

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = &metric_table[metric];
        g_autofree char *where = architectures_text(info->architectures);

        json_array_append_new(table, json_pack("{ss ss ss ss}", "name", info->name, "unit",
                                               unit_name(info->unit), "architectures", where,
                                               "description", info->help));
    }
    return table;
}
