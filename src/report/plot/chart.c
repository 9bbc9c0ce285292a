#include "report/plot/chart.h"

#include "report/plot/labels.h"
#include "study/sweep/pairs.h"
#include "util/compare.h"
#include "util/error.h"
#include "util/units.h"

enum { MAX_PANELS = 24, MAX_SERIES = 40, MAX_HEATMAP_ROWS = 4096 };

/* The part that each column plays. */
struct roles {
    GArray *x, *y, *by, *panel;
};

struct builder {
    const struct csv *table;
    struct pool *pool;
    struct roles roles;
    struct chart *chart;
    GHashTable *levels, *series, *panels; /* from a label to its index */

    /* For changes: the rows that they are from, by their labels in all columns but the variant. */
    GHashTable *bases;
    GArray *base_columns;
};

static GArray *keep_array(struct pool *pool, GArray *array)
{
    return pool_keep(pool, array, (GDestroyNotify)g_array_unref);
}

static bool is_placed(const struct roles *roles, int column)
{
    return columns_contain(roles->x, column) || columns_contain(roles->by, column) ||
           columns_contain(roles->panel, column);
}

static bool is_all_zero(const struct csv *table, int column)
{
    for (guint i = 0; i < table->rows->len; i++)
        if (csv_row(table, i)->cells[column][strspn(csv_row(table, i)->cells[column], "0.,")])
            return false;
    return table->rows->len > 0;
}

static bool add_default_metrics(struct builder *builder, GError **error)
{
    if (builder->chart->kind != CHART_STACK)
        return columns_add_named(builder->roles.y, builder->table, "ipis,fences", error);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
        const char *name = metric_table[M_ACTIVITY(activity)].name;

        /* A table has only the activities that were known when it was written. */
        if (activity != ACTIVITY_USER && csv_column(builder->table, name) < 0)
            continue;

        int column = csv_require_column(builder->table, name, error);

        if (column < 0)
            return false;
        if (activity == ACTIVITY_USER || !is_all_zero(builder->table, column))
            g_array_append_val(builder->roles.y, column);
    }
    return true;
}

bool chart_add_columns(const struct chart_request *request, const struct csv *head, GArray *columns,
                       GError **error)
{
    columns_add_metric(columns, head, M_COUNTER(N_IPIS));
    columns_add_metric(columns, head, M_FENCES);
    for (int activity = 0; request->kind == CHART_STACK && activity < ACTIVITY_COUNT; activity++)
        columns_add_metric(columns, head, M_ACTIVITY(activity));
    return columns_add_named(columns, head, request->x, error) &&
           columns_add_named(columns, head, request->y, error) &&
           columns_add_named(columns, head, request->by, error) &&
           columns_add_named(columns, head, request->panel, error);
}

/* Gives each key that varies and has no part yet the first part that is open. */
static void place_other_keys(struct builder *builder)
{
    struct roles *roles = &builder->roles;
    const GArray *keys = keep_array(builder->pool, dataset_keys(builder->table));

    for (guint i = 0; i < keys->len; i++) {
        int column = column_at(keys, i);
        bool rows_taken = builder->chart->kind == CHART_HEATMAP && roles->by->len > 0;
        GArray *role = rows_taken ? roles->panel : roles->by;

        if (!is_placed(roles, column) && dataset_varies(builder->table, column))
            g_array_append_vals(roles->x->len == 0 ? roles->x : role, &column, 1);
    }
    if (roles->x->len == 0 && keys->len > 0)
        g_array_append_vals(roles->x, keys->data, 1);
}

static bool assign_roles(struct builder *builder, const struct chart_request *request,
                         GError **error)
{
    struct pool *pool = builder->pool;
    const struct csv *table = builder->table;
    struct roles *roles = &builder->roles;

    *roles = (struct roles){keep_array(pool, columns_new()), keep_array(pool, columns_new()),
                            keep_array(pool, columns_new()), keep_array(pool, columns_new())};
    if (!columns_add_named(roles->x, table, request->x, error) ||
        !columns_add_named(roles->y, table, request->y, error) ||
        !columns_add_named(roles->by, table, request->by, error) ||
        !columns_add_named(roles->panel, table, request->panel, error) ||
        (roles->y->len == 0 && !add_default_metrics(builder, error)))
        return false;
    place_other_keys(builder);
    if (roles->x->len != 1)
        return fail_input(error, "%s: the x axis takes one column; name it with --x", table->name);
    if (builder->chart->kind == CHART_HEATMAP && roles->by->len != 1)
        return fail_input(error, "a heat map takes two keys; name one with --x and one with --by");
    for (guint i = 0; builder->chart->kind == CHART_STACK && i < roles->y->len; i++)
        if (dataset_unit(table, column_at(roles->y, i)) !=
            dataset_unit(table, column_at(roles->y, 0)))
            return fail_input(error, "a stack adds up its metrics; give --y metrics of one unit");
    return true;
}

/* Finds the label's index, and returns whether it is new. */
static bool intern(GHashTable *indices, const char *label, int *index)
{
    void *found;

    if (g_hash_table_lookup_extended(indices, label, NULL, &found)) {
        *index = GPOINTER_TO_INT(found);
        return false;
    }
    *index = (int)g_hash_table_size(indices);
    g_hash_table_insert(indices, (char *)label, GINT_TO_POINTER(*index));
    return true;
}

static int level_of(struct builder *builder, const struct csv_row *row)
{
    const char *label = dataset_label(builder->table, row, column_at(builder->roles.x, 0));
    int index;

    if (builder->chart->kind == CHART_STACK && builder->roles.by->len > 0)
        label = pool_printf(builder->pool, "%s, %s", label,
                            dataset_describe(builder->table, row, builder->roles.by));
    if (intern(builder->levels, label, &index)) {
        struct level *level = pool_make(builder->pool, struct level);

        *level = (struct level){label, index};
        g_ptr_array_add(builder->chart->levels, level);
    }
    return index;
}

static int series_of(struct builder *builder, const struct csv_row *row, int metric)
{
    const struct csv *table = builder->table;
    const char *label = dataset_describe(table, row, builder->roles.by);
    int index;

    if (builder->chart->kind == CHART_STACK)
        label = table->columns[metric];
    else if (builder->chart->kind == CHART_HEATMAP)
        label = dataset_label(table, row, column_at(builder->roles.by, 0));
    if (intern(builder->series, label, &index))
        g_ptr_array_add(builder->chart->series, (char *)label);
    return index;
}

static struct panel *panel_of(struct builder *builder, const struct csv_row *row, int metric)
{
    const char *facet = dataset_describe(builder->table, row, builder->roles.panel);
    const char *name = builder->chart->kind == CHART_STACK ? "" : builder->table->columns[metric];
    const char *title =
        pool_printf(builder->pool, "%s%s%s", facet, *facet && *name ? ": " : "", name);
    int index;

    if (intern(builder->panels, title, &index)) {
        struct panel *panel = pool_make(builder->pool, struct panel);

        *panel = (struct panel){
            title, *name ? column_words(builder->table, metric) : "total",
            dataset_unit(builder->table, metric),
            keep_array(builder->pool, g_array_new(FALSE, FALSE, sizeof(struct datum)))};
        g_ptr_array_add(builder->chart->panels, panel);
    }
    return builder->chart->panels->pdata[index];
}

static bool find_bases(struct builder *builder, const GPtrArray *groups, const GArray *columns,
                       GError **error)
{
    const struct csv *table = builder->table;
    const char *name = builder->chart->relative_to;
    int variant = csv_require_column(table, "variant", error);

    if (variant < 0)
        return false;
    builder->bases = pool_table(builder->pool);
    builder->base_columns = keep_array(builder->pool, columns_new());
    for (guint i = 0; i < columns->len; i++)
        if (column_at(columns, i) != variant)
            columns_add(builder->base_columns, column_at(columns, i));
    for (guint i = 0; i < groups->len; i++) {
        GPtrArray *rows = groups->pdata[i];
        const char *label = dataset_label(table, rows->pdata[0], variant);

        if (g_ascii_strcasecmp(label, name) != 0)
            continue;
        builder->chart->relative_to = label;
        g_hash_table_insert(builder->bases,
                            (char *)dataset_describe(table, rows->pdata[0], builder->base_columns),
                            rows);
    }
    if (g_hash_table_size(builder->bases) == 0)
        return fail_input(error,
                          "%s: --relative-to: no finished run has the variant '%s'; use a value "
                          "from that column, which --where must keep",
                          table->name, name);
    return g_hash_table_size(builder->bases) < groups->len ||
           fail_input(error,
                      "%s: --relative-to: there is no variant but '%s'; run another too, or drop "
                      "the option",
                      table->name, name);
}

static bool add_group(struct builder *builder, const GPtrArray *rows, GError **error)
{
    const struct csv_row *row = rows->pdata[0];
    const GPtrArray *base =
        builder->bases
            ? g_hash_table_lookup(builder->bases,
                                  dataset_describe(builder->table, row, builder->base_columns))
            : NULL;

    if (builder->bases && (!base || base == rows))
        return true;
    for (guint i = 0; i < builder->roles.y->len; i++) {
        int metric = column_at(builder->roles.y, i);
        struct datum datum = {.level = level_of(builder, row),
                              .series = series_of(builder, row, metric)};
        struct panel *panel = panel_of(builder, row, metric);

        if (base ? !pair_change(&(struct point_pair){builder->table, base, rows, metric},
                                &datum.value, error)
                 : !dataset_range(builder->table, rows, metric, &datum.value, error))
            return false;
        if (datum.value.mean < 0 && builder->chart->log_y)
            return fail_input(error, "%s:%d: a log axis cannot show %s; drop --logy",
                              builder->table->name, row->line, row->cells[metric]);
        builder->chart->has_ranges |= datum.value.has_range;
        if (datum.value.count > 0)
            g_array_append_val(panel->data, datum);
    }
    return true;
}

static bool add_data(struct builder *builder, GError **error)
{
    const struct roles *roles = &builder->roles;
    const struct chart *chart = builder->chart;
    GArray *all = keep_array(builder->pool, g_array_copy(roles->x));

    g_array_append_vals(all, roles->by->data, roles->by->len);
    g_array_append_vals(all, roles->panel->data, roles->panel->len);

    const GPtrArray *groups = dataset_groups(builder->table, all);

    if (chart->relative_to && !find_bases(builder, groups, all, error))
        return false;
    for (guint i = 0; i < groups->len; i++) {
        if (!add_group(builder, groups->pdata[i], error))
            return false;
        if (chart->panels->len > MAX_PANELS ||
            chart->series->len > (chart->kind == CHART_HEATMAP ? MAX_HEATMAP_ROWS : MAX_SERIES))
            return fail_input(error,
                              "more than %d series or %d panels cannot be told apart; pick rows "
                              "with --where KEY=VALUE, or try --kind heatmap",
                              MAX_SERIES, MAX_PANELS);
    }
    return chart->panels->len > 0 ||
           fail_input(error, "%s: it has no finished run to plot", builder->table->name);
}

/* Reads "8", "0.5" or "64KiB". `unit` becomes that of the number, if it has one. */
static bool read_position(const struct csv *table, const char *label, double *position,
                          const char **unit)
{
    static const char *const units[] = {[DIMENSION_BYTES] = "bytes",
                                        [DIMENSION_DURATION] = "ns",
                                        [DIMENSION_CYCLES] = "cycles",
                                        [DIMENSION_FREQUENCY] = "Hz"};
    struct quantity quantity;

    if (csv_number(table, label, position))
        return true;
    if (!quantity_parse_fixed(label, 3, &quantity, NULL))
        return false;

    const char *own = units[quantity.dimension];
    bool whole = quantity.dimension == DIMENSION_BYTES || quantity.dimension == DIMENSION_FREQUENCY;

    *position = (double)quantity.value / (whole ? 1 : 1000);
    if (own && *unit && own != *unit)
        return false;
    *unit = own ? own : *unit;
    return true;
}

/* Values such as 4, 8, 16, 32 were meant for a log axis. */
static bool is_geometric(const double *positions, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (positions[i - 1] <= 0 || positions[i] < 2 * positions[i - 1])
            return false;
    return count >= 4;
}

/* Millions of nanoseconds would crowd the axis. Returns the unit that the positions now have. */
static const char *shorten_durations(double *positions, size_t count, const char *unit)
{
    double longest = 0;

    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, positions[i]);
    if (g_strcmp0(unit, "ns") != 0 || longest < 1e6)
        return unit;
    for (size_t i = 0; i < count; i++)
        positions[i] /= 1e6;
    return "ms";
}

static bool place_levels(struct builder *builder, GError **error)
{
    struct chart *chart = builder->chart;
    g_autofree double *positions = g_new(double, chart->levels->len);
    const char *unit = NULL;
    int x = column_at(builder->roles.x, 0);
    bool numeric = chart->kind == CHART_LINES ||
                   (chart->kind == CHART_AUTO && x != csv_column(builder->table, "cpu"));

    for (guint i = 0; numeric && i < chart->levels->len; i++) {
        numeric = read_position(builder->table, chart_level(chart, i)->label, &positions[i], &unit);
        if (numeric && positions[i] < 0 && chart->log_x)
            return fail_input(error, "a log axis cannot show %s; drop --logx",
                              chart_level(chart, i)->label);
    }
    if (chart->kind == CHART_AUTO)
        chart->kind = numeric ? CHART_LINES : CHART_BARS;
    chart->numeric_x = numeric;
    unit = numeric ? shorten_durations(positions, chart->levels->len, unit) : NULL;
    chart->log_x = numeric && (chart->log_x || is_geometric(positions, chart->levels->len));
    for (guint i = 0; numeric && i < chart->levels->len; i++)
        ((struct level *)chart->levels->pdata[i])->position = positions[i];
    chart->x_label = key_label(builder->table, x, unit);
    return true;
}

static int compare_data(const void *a, const void *b, void *chart)
{
    const struct datum *left = a, *right = b;
    double first = chart_level(chart, left->level)->position;
    double second = chart_level(chart, right->level)->position;

    return left->series != right->series ? left->series - right->series : COMPARE(first, second);
}

const struct chart *chart_new(const struct csv *table, const struct chart_request *request,
                              GError **error)
{
    struct pool *pool = table->pool;
    struct chart *chart = pool_make(pool, struct chart);
    struct builder builder = {
        table, pool, .chart = chart, pool_table(pool), pool_table(pool), pool_table(pool)};

    *chart =
        (struct chart){request->kind,   request->title,  .log_x = request->log_x, request->log_y,
                       pool_list(pool), pool_list(pool), pool_list(pool),         1};
    chart->relative_to = request->relative_to;
    if (chart->relative_to && (chart->kind == CHART_STACK || chart->log_y)) {
        set_input_error(error,
                        "changes can be negative, and do not add up; with --relative-to, drop %s",
                        chart->log_y ? "--logy" : "--kind stack");
        return NULL;
    }
    if (chart->kind == CHART_STACK && chart->log_y) {
        set_input_error(error, "the parts of a stack do not add up on a log axis; drop --logy");
        return NULL;
    }
    if (!assign_roles(&builder, request, error) || !add_data(&builder, error))
        return NULL;
    chart->caption = table_caption(table);
    if (chart->relative_to)
        chart->caption = pool_printf(pool, "%s Changes are from the variant '%s'.", chart->caption,
                                     chart->relative_to);
    if (chart->has_ranges && chart->kind != CHART_STACK && chart->kind != CHART_HEATMAP)
        chart->caption = pool_printf(pool, "%s Ranges are 80%%.", chart->caption);
    if (chart->kind == CHART_HEATMAP)
        chart->series_label = key_label(table, column_at(builder.roles.by, 0), NULL);
    if (chart->kind != CHART_STACK)
        chart->metric_count = (int)builder.roles.y->len;
    if (!place_levels(&builder, error))
        return NULL;
    for (guint i = 0; i < chart->panels->len; i++)
        g_array_sort_with_data(((struct panel *)chart->panels->pdata[i])->data, compare_data,
                               chart);
    return chart;
}
