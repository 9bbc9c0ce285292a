#include "study/sweep/dataset.h"

#include <math.h>

#include "config/value.h"
#include "util/error.h"

const char *const name_columns[PART_COUNT] = {"machine_name", "kernel_name", "workload_name"};

const char *dataset_label(const struct csv *table, const struct csv_row *row, int column)
{
    const char *cell = row->cells[column];
    double number;

    if (g_ascii_strcasecmp(cell, "true") == 0)
        return "true";
    if (g_ascii_strcasecmp(cell, "false") == 0)
        return "false";
    if (!strpbrk(cell, ",.") || !csv_number(table, cell, &number))
        return cell;

    char *label = g_strdelimit((char *)pool_text(table->pool, cell), ",", '.');
    char *point = strchr(label, '.');

    if (point > label && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
    return label;
}

bool dataset_number(const struct csv *table, const struct csv_row *row, int column, double *number,
                    GError **error)
{
    return csv_number(table, row->cells[column], number) ||
           fail_input(error,
                      "%s:%d: '%s' under %s is not a number; write it as 1234.5, with no unit or "
                      "grouping",
                      table->name, row->line, row->cells[column], table->columns[column]);
}

bool dataset_filter(struct csv *table, const char *key, const char *label, GError **error)
{
    int column = csv_require_column(table, key, error);
    guint kept = 0;

    if (column < 0)
        return false;
    for (guint i = 0; i < table->rows->len; i++)
        if (g_ascii_strcasecmp(dataset_label(table, csv_row(table, i), column), label) == 0)
            g_array_index(table->rows, struct csv_row, kept++) = *csv_row(table, i);
    g_array_set_size(table->rows, kept);
    return kept > 0 || fail_input(error, "%s: no row has %s=%s; use a value from that column",
                                  table->name, key, label);
}

const char *dataset_status(const struct csv *table, const struct csv_row *row)
{
    /* From the end, where it is: this is asked of every row. */
    for (int column = table->column_count; column-- > 0;)
        if (g_ascii_strcasecmp(table->columns[column], "status") == 0)
            return row->cells[column];
    return "ok";
}

GArray *columns_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int));
}

bool columns_contain(const GArray *columns, int column)
{
    for (guint i = 0; i < columns->len; i++)
        if (column_at(columns, i) == column)
            return true;
    return false;
}

void columns_add(GArray *columns, int column)
{
    if (!columns_contain(columns, column))
        g_array_append_val(columns, column);
}

void columns_add_metric(GArray *columns, const struct csv *table, int metric)
{
    int column = csv_column(table, metric_table[metric].name);

    if (column >= 0)
        columns_add(columns, column);
}

bool columns_add_named(GArray *columns, const struct csv *table, const char *names, GError **error)
{
    g_auto(GStrv) list = g_strsplit(names ? names : "", ",", -1);

    for (char **name = list; *name; name++) {
        int column = csv_require_column(table, g_strstrip(*name), error);

        if (column < 0)
            return false;
        columns_add(columns, column);
    }
    return true;
}

/* Whether its labels speak for themselves, without the key. */
static bool holds_names(const char *column)
{
    g_autofree char *key = g_ascii_strdown(column, -1);

    return g_str_equal(key, "variant") || part_find(key) >= 0;
}

GArray *dataset_keys(const struct csv *table)
{
    GArray *keys = columns_new();
    int variant = csv_column(table, "variant");

    for (int column = 0; column < table->column_count; column++) {
        g_autofree char *key = g_ascii_strdown(table->columns[column], -1);
        struct change change = {.key = key};

        if (part_find(key) >= 0 || g_str_equal(key, "cpu") ||
            (change_identify(&change) && !g_str_equal(key, param_table[P_SEED].key)))
            g_array_append_val(keys, column);
    }
    if (variant >= 0)
        g_array_append_val(keys, variant);
    return keys;
}

bool dataset_varies(const struct csv *table, int column)
{
    for (guint i = 1; i < table->rows->len; i++)
        if (!g_str_equal(csv_row(table, i)->cells[column], csv_row(table, 0)->cells[column]))
            return true;
    return false;
}

const char *dataset_describe(const struct csv *table, const struct csv_row *row,
                             const GArray *columns)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < columns->len; i++) {
        int column = column_at(columns, i);

        g_string_append(text, i ? ", " : "");
        if (!holds_names(table->columns[column]))
            g_string_append_printf(text, "%s=", table->columns[column]);
        g_string_append(text, dataset_label(table, row, column));
    }
    return pool_text(table->pool, text->str);
}

GPtrArray *dataset_groups(const struct csv *table, const GArray *columns)
{
    GPtrArray *groups = pool_list(table->pool);
    g_autoptr(GHashTable) index = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < table->rows->len; i++) {
        const struct csv_row *row = csv_row(table, i);

        if (g_ascii_strcasecmp(dataset_status(table, row), "failed") == 0)
            continue;

        const char *labels = dataset_describe(table, row, columns);
        GPtrArray *group = g_hash_table_lookup(index, labels);

        if (!group) {
            group = pool_list(table->pool);
            g_ptr_array_add(groups, group);
            g_hash_table_insert(index, (char *)labels, group);
        }
        g_ptr_array_add(group, (void *)row);
    }
    return groups;
}

/* The 97.5th percentile of Student's t. Beyond the table, the series is good to 0.1%. */
static double student_t(int degrees)
{
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
    double n = degrees;

    return degrees <= (int)G_N_ELEMENTS(table) ? table[degrees - 1]
                                               : 1.95996 + (2.3723 + (2.8225 + 2.556 / n) / n) / n;
}

void mean_add(struct mean *mean, double value)
{
    double step = value - mean->value;

    mean->value += step / ++mean->count;
    mean->squares += step * (value - mean->value);
}

struct estimate mean_estimate(const struct mean *mean)
{
    int degrees = mean->count - 1;
    double margin =
        degrees > 0 ? student_t(degrees) * sqrt(mean->squares / degrees / mean->count) : 0;

    return (struct estimate){mean->value, margin, mean->count, .low = mean->value - margin,
                             .high = mean->value + margin};
}

bool mean_add_cell(struct mean *mean, const struct csv *table, const struct csv_row *row,
                   int column, GError **error)
{
    double value;

    if (!*row->cells[column])
        return true;
    if (!dataset_number(table, row, column, &value, error))
        return false;
    mean_add(mean, value);
    return true;
}

bool dataset_estimate(const struct csv *table, const GPtrArray *rows, int column,
                      struct estimate *estimate, GError **error)
{
    struct mean mean = {0};

    for (guint i = 0; i < rows->len; i++)
        if (!mean_add_cell(&mean, table, rows->pdata[i], column, error))
            return false;
    *estimate = mean_estimate(&mean);
    return true;
}

int dataset_beside(const struct csv *table, int column, const char *suffix)
{
    g_autofree char *name = g_strconcat(table->columns[column], suffix, NULL);

    return csv_column(table, name);
}

bool dataset_range(const struct csv *table, const GPtrArray *rows, int column,
                   struct estimate *estimate, GError **error)
{
    int low_column = dataset_beside(table, column, LOW_SUFFIX);
    int high_column = low_column < 0 ? -1 : dataset_beside(table, column, HIGH_SUFFIX);
    int typical_column = dataset_beside(table, column, TYPICAL_SUFFIX);
    struct estimate low = {0}, high = {0};

    /* A single seed may be an unusual one. */
    if (rows->len == 1 && typical_column >= 0 &&
        *((const struct csv_row *)rows->pdata[0])->cells[typical_column])
        column = typical_column;
    if (!dataset_estimate(table, rows, column, estimate, error) ||
        (high_column >= 0 && (!dataset_estimate(table, rows, low_column, &low, error) ||
                              !dataset_estimate(table, rows, high_column, &high, error))))
        return false;
    estimate->has_range = low.count > 0 && high.count > 0;
    if (estimate->has_range) {
        estimate->low = low.mean;
        estimate->high = high.mean;
    }
    return true;
}

enum metric_unit dataset_unit(const struct csv *table, int column)
{
    int metric = metric_require(table->columns[column], NULL);

    return metric < 0 ? UNIT_COUNT : metric_table[metric].unit;
}
