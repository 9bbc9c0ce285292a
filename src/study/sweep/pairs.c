#include "study/sweep/pairs.h"

#include <math.h>

#include "util/error.h"
#include "util/number.h"

static bool add_draws(GArray *draws, const struct csv *table, const struct csv_row *row, int column,
                      GError **error)
{
    for (const char *text = row->cells[column]; *text; text += strspn(text, " ")) {
        char *end;
        double figure = g_ascii_strtod(text, &end);

        if (end == text || !isfinite(figure) || figure < 0)
            return fail_input(error,
                              "%s:%d: %s is not a list of figures; make the table again with "
                              "'mmusim sweep --ranges'",
                              table->name, row->line, table->columns[column]);
        g_array_append_val(draws, figure);
        text = end;
    }
    return true;
}

/* The draws of all its rows, one row after another; there may be none. */
static bool read_sample(const struct point_pair *pair, const GPtrArray *rows, struct sample *sample,
                        GError **error)
{
    int draws_column = dataset_beside(pair->table, pair->column, DRAWS_SUFFIX);
    int elasticity_column = dataset_beside(pair->table, pair->column, ELASTICITY_SUFFIX);
    g_autoptr(GArray) draws = numbers_new();
    struct estimate value, elasticity = {0};

    if (!dataset_range(pair->table, rows, pair->column, &value, error) ||
        (elasticity_column >= 0 &&
         !dataset_estimate(pair->table, rows, elasticity_column, &elasticity, error)))
        return false;
    for (guint i = 0; draws_column >= 0 && i < rows->len; i++)
        if (!add_draws(draws, pair->table, rows->pdata[i], draws_column, error))
            return false;
    *sample = (struct sample){value.mean, NULL, (int)draws->len, level_error(elasticity.mean),
                              elasticity.mean};
    sample->draws = g_array_steal(draws, NULL);
    return true;
}

static const char *label_or_blank(const struct csv *table, const struct csv_row *row, int column)
{
    return column < 0 ? "" : dataset_label(table, row, column);
}

static double less(double to, double from)
{
    return to - from;
}

static double percent_above(double to, double from)
{
    return to == from ? 0 : 100 * (to / from - 1);
}

/* The mean of a comparison over the seeds that both points have, where it is finite. */
static bool compare_seeds(const struct point_pair *pair, double (*compare)(double to, double from),
                          struct estimate *estimate, GError **error)
{
    const struct csv *table = pair->table;
    int seed = csv_column(table, param_table[P_SEED].key);
    g_autoptr(GHashTable) by_seed = g_hash_table_new(g_str_hash, g_str_equal);
    struct mean mean = {0};

    for (guint i = 0; i < pair->from->len; i++)
        g_hash_table_insert(by_seed, (char *)label_or_blank(table, pair->from->pdata[i], seed),
                            pair->from->pdata[i]);
    for (guint i = 0; i < pair->to->len; i++) {
        const struct csv_row *row = pair->to->pdata[i];
        const struct csv_row *twin = g_hash_table_lookup(by_seed, label_or_blank(table, row, seed));
        double from, to;

        if (!twin || !*twin->cells[pair->column] || !*row->cells[pair->column])
            continue;
        if (!dataset_number(table, twin, pair->column, &from, error) ||
            !dataset_number(table, row, pair->column, &to, error))
            return false;

        double number = compare(to, from);

        if (isfinite(number))
            mean_add(&mean, number);
    }
    *estimate = mean_estimate(&mean);
    return true;
}

bool pair_difference(const struct point_pair *pair, struct difference *difference, GError **error)
{
    g_auto(sample_t) from = {0};
    g_auto(sample_t) to = {0};

    if (!read_sample(pair, pair->from, &from, error) || !read_sample(pair, pair->to, &to, error))
        return false;
    *difference = (struct difference){.draws = MIN(from.count, to.count)};
    for (int draw = 0; draw < difference->draws; draw++) {
        difference->sides.lower += to.draws[draw] < from.draws[draw];
        difference->sides.higher += to.draws[draw] > from.draws[draw];
    }
    return compare_seeds(pair, less, &difference->over_seeds, error);
}

static bool has_one_machine(const struct point_pair *pair)
{
    int column = csv_column(pair->table, name_columns[PART_MACHINE]);

    return g_str_equal(label_or_blank(pair->table, pair->from->pdata[0], column),
                       label_or_blank(pair->table, pair->to->pdata[0], column));
}

bool pair_change(const struct point_pair *pair, struct estimate *change, GError **error)
{
    g_auto(sample_t) from = {0};
    g_auto(sample_t) to = {0};

    if (!read_sample(pair, pair->from, &from, error) || !read_sample(pair, pair->to, &to, error) ||
        !compare_seeds(pair, percent_above, change, error))
        return false;

    g_auto(sample_t) ratio = sample_ratio(
        &from, &to, change_error(&from, &to, has_one_machine(pair)), has_one_machine(pair));

    if (ratio.draws) {
        struct range range = ratio_percent(&ratio);

        *change = (struct estimate){range.value, change->margin, change->count,
                                    true,        range.low,      range.high};
    }
    return true;
}
