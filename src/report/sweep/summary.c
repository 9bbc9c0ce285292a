#include "report/sweep/summary.h"

#include <math.h>

#include "config/value.h"
#include "report/figure.h"
#include "report/grid.h"
#include "study/sweep/pairs.h"

static char *estimate_text(enum metric_unit unit, const struct estimate *estimate)
{
    g_autofree char *mean = figure_text(unit, estimate->mean);
    g_autofree char *margin = figure_text(unit, estimate->margin);
    g_autofree char *range =
        range_text(unit, (struct range){estimate->low, .high = estimate->high});

    if (estimate->has_range && estimate->low < estimate->high)
        return g_strdup_printf("%s (%s)", mean, range);
    return estimate->count > 1 ? g_strconcat(mean, " +/- ", margin, NULL) : g_steal_pointer(&mean);
}

static void add_names(struct grid *grid, const struct csv *table, const GArray *columns)
{
    for (guint i = 0; i < columns->len; i++)
        grid_add(grid, table->columns[column_at(columns, i)]);
}

bool summary_text(GString *out, const struct csv *table, const GArray *metrics, size_t max_rows,
                  GError **error)
{
    g_autoptr(GArray) keys = dataset_keys(table);
    g_autoptr(grid_t) grid = grid_new("r");
    const GPtrArray *groups = dataset_groups(table, keys);
    bool averaged = false, ranged = false;

    /* The one variant of an experiment, which is the last key, tells no rows apart. */
    if (keys->len > 1 && !dataset_varies(table, column_at(keys, keys->len - 1)))
        g_array_set_size(keys, keys->len - 1);

    grid_row(grid);
    add_names(grid, table, keys);
    add_names(grid, table, metrics);
    for (guint i = 0; i < MIN(groups->len, max_rows); i++) {
        const GPtrArray *rows = groups->pdata[i];

        grid_row(grid);
        for (guint key = 0; key < keys->len; key++)
            grid_add(grid, dataset_label(table, rows->pdata[0], column_at(keys, key)));
        for (guint metric = 0; metric < metrics->len; metric++) {
            int column = column_at(metrics, metric);
            struct estimate estimate;

            if (!dataset_range(table, rows, column, &estimate, error))
                return false;
            ranged |= estimate.has_range;
            grid_take(grid, estimate_text(dataset_unit(table, column), &estimate));
        }
        averaged |= rows->len > 1;
    }
    grid_append(grid, out, 0);
    if (groups->len > max_rows)
        g_string_append_printf(out, "and %zu more rows; --summary FILE.csv has them all\n",
                               groups->len - max_rows);
    if (averaged)
        g_string_append(out,
                        "Each figure is a mean over seeds, +/- its 95% confidence interval.\n");
    if (ranged)
        g_string_append(out, "An 80% range stands in parentheses.\n");
    return true;
}

static void add_part_names(GString *out, const struct csv *table, const struct csv_row *row)
{
    for (int part = 0; part < PART_COUNT; part++) {
        int column = csv_column(table, name_columns[part]);

        csv_add_text(out, column < 0 ? "" : row->cells[column]);
    }
}

/* Each group's rows are read again from the sweep's table, which has every metric. */
struct means {
    const struct csv *table;
    GArray *keys;
    struct csv_reader *whole_rows;
    int count;
    struct mean_column {
        int column; /* in the whole rows */
        int ranged; /* its column in `table` if it has a range, or else -1 */
        struct mean mean;
    } columns[METRIC_COUNT];
};

static void add_means_header(GString *out, struct means *means)
{
    const struct csv *table = means->table, *head = csv_head(means->whole_rows);

    for (guint key = 0; key < means->keys->len; key++)
        csv_add_text(out, table->columns[column_at(means->keys, key)]);
    csv_add_text(out, "seeds");
    for (int column = 0; column < head->column_count; column++) {
        const char *name = head->columns[column];

        if (metric_find(name) < 0)
            continue;

        int ranged = dataset_beside(head, column, LOW_SUFFIX) < 0 ? -1 : csv_column(table, name);

        means->columns[means->count++] = (struct mean_column){column, ranged};
        g_string_append_printf(out, "%s,%s.ci95,", name, name);
        if (ranged >= 0)
            g_string_append_printf(out, "%s" LOW_SUFFIX ",%s" HIGH_SUFFIX ",", name, name);
    }
    for (int part = 0; part < PART_COUNT; part++)
        csv_add_text(out, name_columns[part]);
    csv_end_row(out);
}

static bool average_next_rows(struct means *means, guint rows, GError **error)
{
    const struct csv_row *row;

    for (int i = 0; i < means->count; i++)
        means->columns[i].mean = (struct mean){0};
    while (rows-- > 0) {
        if (!csv_next(means->whole_rows, &row, error))
            return false;
        for (int i = 0; i < means->count; i++)
            if (!mean_add_cell(&means->columns[i].mean, csv_head(means->whole_rows), row,
                               means->columns[i].column, error))
                return false;
    }
    return true;
}

static bool add_means_row(GString *out, struct means *means, const GPtrArray *rows, GError **error)
{
    const struct csv *table = means->table;

    if (!average_next_rows(means, rows->len, error))
        return false;
    for (guint key = 0; key < means->keys->len; key++)
        csv_add_text(out, dataset_label(table, rows->pdata[0], column_at(means->keys, key)));
    csv_add_number(out, rows->len);
    for (int i = 0; i < means->count; i++) {
        struct estimate estimate = mean_estimate(&means->columns[i].mean);
        int ranged = means->columns[i].ranged;

        if (ranged >= 0 && !dataset_range(table, rows, ranged, &estimate, error))
            return false;
        csv_add_number(out, estimate.mean);
        csv_add_number(out, estimate.margin);
        if (ranged >= 0) {
            csv_add_number(out, estimate.low);
            csv_add_number(out, estimate.high);
        }
    }
    add_part_names(out, table, rows->pdata[0]);
    csv_end_row(out);
    return true;
}

static GArray *points_of_groups(const struct csv *table, const GPtrArray *groups)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(size_t));

    for (guint i = 0; i < groups->len; i++) {
        const GPtrArray *rows = groups->pdata[i];

        for (guint j = 0; j < rows->len; j++) {
            size_t point = sweep_row_point(table, rows->pdata[j]);

            g_array_append_val(points, point);
        }
    }
    return points;
}

bool summary_csv(const struct outlet *outlet, const struct sweep_table *whole,
                 const struct csv *table, GError **error)
{
    g_autoptr(GArray) keys = dataset_keys(table);
    const GPtrArray *groups = dataset_groups(table, keys);
    g_autoptr(GArray) points = points_of_groups(table, groups);
    g_autoptr(csv_reader_t) whole_rows = sweep_table_read(whole, points, error);
    struct means means = {table, keys, whole_rows};

    if (!whole_rows)
        return false;
    add_means_header(outlet->text, &means);
    for (guint i = 0; i < groups->len; i++)
        if (!add_means_row(outlet->text, &means, groups->pdata[i], error) ||
            !outlet_drain(outlet, error))
            return false;
    return true;
}

bool goal_parse(const char *text, struct goal *goal, GError **error)
{
    bool highest = g_ascii_strncasecmp(text, "max:", 4) == 0;
    bool stated = highest || g_ascii_strncasecmp(text, "min:", 4) == 0;

    goal->metric = metric_require(stated ? text + 4 : text, error);
    goal->highest =
        stated ? highest : goal->metric == M_OPS_PER_S || goal->metric == M_COUNTER(N_OPS);
    return goal->metric >= 0;
}

void goal_add_columns(struct goal goal, const struct csv *head, GArray *columns)
{
    columns_add_metric(columns, head, goal.metric);
    columns_add_metric(columns, head, M_COUNTER(N_SHOOTDOWNS));
    columns_add_metric(columns, head, M_COUNTER(N_LOCAL_FLUSHES));
}

struct point {
    const GPtrArray *rows;
    struct estimate estimate;
};

/* The points that are compared with one another. */
struct point_group {
    const char *labels;              /* that they share */
    GPtrArray *flushing, *unflushed; /* of struct point */
};

struct contest {
    const struct csv *table;
    struct goal goal;
    int column;
    const GArray *compared; /* the keys that name a point */
};

/* How one point does against another, draw by draw and seed by seed. */
struct duel {
    int draws, wins, losses;
    double lead; /* of its mean */
    bool within_noise;
};

struct best_point {
    const struct point *first, *second; /* NULL if there is none */
    struct duel duel;                   /* of those two */
    int ties;
};

/* A window that ends before the first flush has the gains of putting it off, and not its cost. */
static bool holds_flush(const struct csv *table, const GPtrArray *rows)
{
    int remote = csv_column(table, metric_table[M_COUNTER(N_SHOOTDOWNS)].name);
    int local = csv_column(table, metric_table[M_COUNTER(N_LOCAL_FLUSHES)].name);

    for (guint i = 0; i < rows->len && remote >= 0 && local >= 0; i++) {
        const struct csv_row *row = rows->pdata[i];

        if (g_str_equal(row->cells[remote], "0") && g_str_equal(row->cells[local], "0"))
            return false;
    }
    return true;
}

static bool is_eligible(const struct csv *table, const GPtrArray *rows)
{
    for (guint i = 0; i < rows->len; i++) {
        const char *status = dataset_status(table, rows->pdata[i]);

        if (!g_str_equal(status, "ok") && !g_str_equal(status, "bounded"))
            return false;
    }
    return true;
}

static bool fight(const struct contest *contest, const struct point *point,
                  const struct point *other, struct duel *duel, GError **error)
{
    const struct point_pair pair = {contest->table, other->rows, point->rows, contest->column};
    bool highest = contest->goal.highest;
    struct difference difference;

    if (!pair_difference(&pair, &difference, error))
        return false;
    *duel =
        (struct duel){difference.draws, highest ? difference.sides.higher : difference.sides.lower,
                      highest ? difference.sides.lower : difference.sides.higher,
                      (point->estimate.mean - other->estimate.mean) * (highest ? 1 : -1),
                      fabs(difference.over_seeds.mean) < difference.over_seeds.margin};
    return true;
}

static bool is_won(const struct duel *duel)
{
    return duel->wins != duel->losses ? duel->wins > duel->losses : duel->lead > 0;
}

/* Nine wins in ten keep the 80% range of the lead above zero. */
static bool is_clear(const struct duel *duel)
{
    return !duel->within_noise && 10 * duel->wins >= 9 * duel->draws;
}

static bool is_closer(const struct duel *duel, const struct duel *other)
{
    if (is_clear(duel) != is_clear(other))
        return is_clear(other);
    return duel->wins != other->wins ? duel->wins < other->wins : duel->lead < other->lead;
}

/* The runner-up is the point that the winner beats least surely, which need not be the nearest. */
static bool find_best(const struct contest *contest, const GPtrArray *points,
                      struct best_point *best, GError **error)
{
    struct duel duel;

    *best = (struct best_point){points->len > 0 ? points->pdata[0] : NULL};
    for (guint i = 1; i < points->len; i++) {
        if (!fight(contest, points->pdata[i], best->first, &duel, error))
            return false;
        if (is_won(&duel))
            best->first = points->pdata[i];
    }
    for (guint i = 0; i < points->len; i++) {
        if (points->pdata[i] == best->first)
            continue;
        if (!fight(contest, best->first, points->pdata[i], &duel, error))
            return false;
        if (duel.lead == 0 && duel.wins == duel.losses) {
            best->ties++;
        } else if (!best->second || is_closer(&duel, &best->duel)) {
            best->second = points->pdata[i];
            best->duel = duel;
        }
    }
    return true;
}

static void append_point(GString *line, const struct contest *contest, const struct point *point)
{
    g_autofree char *figure =
        estimate_text(metric_table[contest->goal.metric].unit, &point->estimate);

    g_string_append_printf(
        line, "%s at %s", figure,
        dataset_describe(contest->table, point->rows->pdata[0], contest->compared));
}

static void append_winner(GString *line, const struct contest *contest,
                          const struct best_point *best)
{
    append_point(line, contest, best->first);
    if (best->ties > 0)
        g_string_append_printf(line, ", tied with %d more", best->ties);
}

static void append_doubt(GString *line, const struct contest *contest,
                         const struct best_point *best)
{
    g_string_append(line, ". It cannot be told from the runner-up, ");
    append_point(line, contest, best->second);
    if (best->duel.within_noise)
        g_string_append(line, ": the seeds differ by more");
    else
        g_string_append_printf(line, ": it wins only %d of %d draws", best->duel.wins,
                               best->duel.draws);
}

static bool append_best(GString *out, const struct contest *contest,
                        const struct point_group *group, GError **error)
{
    struct best_point flushing, unflushed;
    struct duel left_out = {0};

    if (!find_best(contest, group->flushing, &flushing, error) ||
        !find_best(contest, group->unflushed, &unflushed, error) ||
        (flushing.first && unflushed.first &&
         !fight(contest, unflushed.first, flushing.first, &left_out, error)))
        return false;

    const struct best_point *best = flushing.first ? &flushing : &unflushed;
    g_autoptr(GString) line = g_string_new(NULL);

    g_string_printf(line, "Best (%s) %s%s%s: ", contest->goal.highest ? "highest" : "lowest",
                    metric_table[contest->goal.metric].name, *group->labels ? " for " : "",
                    group->labels);
    if (best->first)
        append_winner(line, contest, best);
    else
        g_string_append(line, "no point is safe and finished");
    if (best == &unflushed && best->first)
        g_string_append(line, "; but no point's window held a flush");
    if (best->second && best->ties == 0 && !is_clear(&best->duel))
        append_doubt(line, contest, best);
    if (is_won(&left_out)) {
        g_string_append(line, ". Left out, because its window held no flush: ");
        append_winner(line, contest, &unflushed);
        g_string_append(line, "; measure for longer if one was still to come");
    }
    append_paragraph(out, line->str, SIZE_MAX);
    return true;
}

/* Parts the keys into those that set the groups apart, and those compared within a group. */
static void divide_keys(const struct csv *table, const GArray *keys, const GArray *by,
                        GArray *grouping, GArray *compared)
{
    for (guint i = 0; i < keys->len; i++) {
        int column = column_at(keys, i);
        bool is_variant = column == csv_column(table, "variant");

        if (is_variant && keys->len > 1 && !dataset_varies(table, column))
            continue;
        if (columns_contain(by, column) || (is_variant && keys->len > 1))
            g_array_append_val(grouping, column);
        else
            g_array_append_val(compared, column);
    }
}

bool summary_best(GString *out, const struct csv *table, struct goal goal, const GArray *by,
                  GError **error)
{
    g_autoptr(GArray) keys = dataset_keys(table);
    g_autoptr(GArray) grouping = columns_new();
    g_autoptr(GArray) compared = columns_new();
    const GPtrArray *groups = dataset_groups(table, keys);
    GPtrArray *bests = pool_list(table->pool);
    GHashTable *index = pool_table(table->pool);
    int column = csv_require_column(table, metric_table[goal.metric].name, error);

    if (column < 0)
        return false;
    divide_keys(table, keys, by, grouping, compared);
    for (guint i = 0; i < groups->len; i++) {
        const GPtrArray *rows = groups->pdata[i];
        const char *labels = dataset_describe(table, rows->pdata[0], grouping);
        struct point_group *group = g_hash_table_lookup(index, labels);
        struct point *point = pool_make(table->pool, struct point);

        if (!group) {
            group = pool_make(table->pool, struct point_group);
            *group = (struct point_group){labels, pool_list(table->pool), pool_list(table->pool)};
            g_ptr_array_add(bests, group);
            g_hash_table_insert(index, (char *)labels, group);
        }
        point->rows = rows;
        if (!dataset_range(table, rows, column, &point->estimate, error))
            return false;
        if (is_eligible(table, rows))
            g_ptr_array_add(holds_flush(table, rows) ? group->flushing : group->unflushed, point);
    }
    for (guint i = 0; i < bests->len; i++)
        if (!append_best(out, &(struct contest){table, goal, column, compared}, bests->pdata[i],
                         error))
            return false;
    return true;
}
