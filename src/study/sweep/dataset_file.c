#include "study/sweep/dataset_file.h"

#include "config/file_ref.h"
#include "config/result_file.h"

static bool is_bulk(const struct csv *head, int column)
{
    const char *name = head->columns[column];

    return g_str_equal(name, "sweep") ||
           (metric_find(name) >= 0 && dataset_beside(head, column, LOW_SUFFIX) < 0);
}

struct csv *dataset_collect(struct csv_reader *reader, struct dataset_needs needs, GError **error)
{
    const struct csv *head = csv_head(reader);
    g_autoptr(GArray) needed = columns_new();
    g_autoptr(GArray) kept = columns_new();

    if (!needs.add_columns(needs.data, head, needed, error))
        return NULL;
    for (int column = 0; column < head->column_count; column++)
        if (!is_bulk(head, column) || columns_contain(needed, column))
            g_array_append_val(kept, column);
    return csv_collect(reader, kept, error);
}

/* A result as the text of a CSV file. */
struct json_table {
    struct result_reader *reader;
    bool per_cpu;
    json_t *keys; /* the point of the first run */
    json_t *run;
    size_t rows; /* that the run has given */
    bool has_metric[METRIC_COUNT];
};

/* A CPU leaves out the metrics that are zero. A run leaves out those that it does not know. */
static void add_json_cell(GString *csv, const json_t *value, bool per_cpu)
{
    if (json_is_number(value) || (!value && per_cpu)) {
        csv_add_number(csv, json_number_value(value));
        return;
    }

    g_autofree char *text = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;

    csv_add_text(csv, text ? text : "");
}

static void add_json_names(GString *csv, const json_t *run)
{
    g_autoptr(pool_t) pool = pool_new();

    for (int part = 0; part < PART_COUNT; part++) {
        const json_t *keys = json_object_get(json_object_get(run, "config"), part_keys[part]);
        const char *name = json_string_value(json_object_get(keys, "name"));
        const char *file =
            json_string_value(json_object_get(json_object_get(keys, "extends"), "file"));

        if (!name)
            name = file ? file_ref_name(pool, file) : "";
        csv_add_text(csv, name);
    }
}

static void add_json_header(GString *csv, const struct json_table *table)
{
    const char *key;
    const json_t *value;

    if (table->per_cpu)
        csv_add_text(csv, "cpu");
    json_object_foreach(table->keys, key, value)
        csv_add_text(csv, key);
    csv_add_text(csv, "variant");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        csv_add_text(csv, metric_table[metric].name);
    for (int part = 0; part < PART_COUNT; part++)
        csv_add_text(csv, name_columns[part]);
    csv_end_row(csv);
}

static void add_json_row(GString *csv, struct json_table *table)
{
    const json_t *run = table->run, *value;
    const json_t *metrics = table->per_cpu
                                ? json_array_get(json_object_get(run, "cpus"), table->rows)
                                : json_object_get(run, "metrics");
    const char *key;

    if (table->per_cpu)
        csv_add_number(csv, (double)table->rows);
    json_object_foreach(table->keys, key, value) {
        value = json_object_get(json_object_get(run, "point"), key);
        csv_add_text(csv, json_is_string(value) ? json_string_value(value) : "");
    }
    csv_add_text(csv, result_variant(run));
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        value = json_object_get(metrics, metric_table[metric].name);
        table->has_metric[metric] |= value || table->per_cpu;
        add_json_cell(csv, value, table->per_cpu);
    }
    add_json_names(csv, run);
    csv_end_row(csv);
    table->rows++;
}

static bool has_more_rows(const struct json_table *table)
{
    return table->rows <
           (table->per_cpu ? json_array_size(json_object_get(table->run, "cpus")) : 1);
}

static bool next_json_row(void *data, GString *csv, GError **error)
{
    struct json_table *table = data;

    if (!table->keys) {
        if (!result_next(table->reader, &table->run, error))
            return false;

        json_t *point = json_object_get(table->run, "point");

        table->keys = point ? json_incref(point) : json_object();
        add_json_header(csv, table);
    }
    while (table->run && !has_more_rows(table)) {
        table->rows = 0;
        if (!result_next(table->reader, &table->run, error))
            return false;
    }
    if (table->run)
        add_json_row(csv, table);
    return true;
}

static struct csv *read_csv(struct text_reader *text, struct dataset_needs needs, GError **error)
{
    g_autoptr(csv_reader_t) reader = csv_reader_new(text, error);

    return reader ? dataset_collect(reader, needs, error) : NULL;
}

struct csv *dataset_read(struct text_reader *text, bool per_cpu, struct dataset_needs needs,
                         GError **error)
{
    if (!text || !starts_as_json(text->at))
        return read_csv(text, needs, error);

    g_autoptr(result_reader_t) reader = result_reader_new(text);
    struct json_table json = {reader, per_cpu};
    struct csv *table =
        read_csv(text_reader_new(text->name, next_json_row, &json, NULL), needs, error);

    json_decref(json.keys);
    /* Only now is it known which metrics no run has. A column without a name is never found. */
    for (int column = 0; table && column < table->column_count; column++)
        if (metric_find(table->columns[column]) >= 0 &&
            !json.has_metric[metric_find(table->columns[column])])
            table->columns[column] = "";
    return table;
}
