/* The data for plots/templates/validation-*.gp. */
#include <math.h>

#include "report/validate/validate.h"
#include "util/compare.h"

enum { PAGE_WIDTH = 140, STUDIES_HEIGHT = 36, ROWS_HEIGHT = 34 };

static void append_numbers(GString *script, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        gnuplot_append_number(script, numbers[i]);
        g_string_append_c(script, i + 1 < count ? ' ' : '\n');
    }
}

static void append_block(GString *script, const struct validation *validation, const char *name,
                         enum role role)
{
    g_string_append_printf(script, "$%s << END\n", name);
    for (guint i = 0; i < validation->table->rows->len; i++) {
        const struct measured_row *row = measurement_at(validation->table, i);
        const double columns[] = {i + 1, row->value, validation->outcomes[i].value,
                                  validation_error_pct(validation, i), row->tolerance_pct};

        if (row->role != role || isnan(columns[3]))
            continue;
        append_numbers(script, columns, G_N_ELEMENTS(columns));
    }
    /* gnuplot complains of a block with no line at all. */
    g_string_append(script, "NaN NaN NaN NaN NaN\nEND\n");
}

/* A tick in the middle of each machine's rows. */
static void append_machine_ticks(GString *script, const struct measurements *table)
{
    g_string_append(script, "set xtics (");
    for (guint first = 0, end = 1; end <= table->rows->len; end++) {
        const char *machine = measurement_at(table, first)->machine;

        if (end < table->rows->len && g_str_equal(measurement_at(table, end)->machine, machine))
            continue;
        gnuplot_append_text(g_string_append(script, first ? ", " : ""), machine, true);
        gnuplot_append_number(g_string_append_c(script, ' '), (first + 1 + end) / 2.0);
        first = end;
    }
    g_string_append(script, ")\n");
}

static void append_variable(GString *script, const char *name, double value)
{
    g_string_append_printf(script, "%s = ", name);
    gnuplot_append_number(script, value);
    g_string_append_c(script, '\n');
}

static int compare_errors(const void *a, const void *b)
{
    const struct study *left = a, *right = b;

    return COMPARE(left->error_pct, right->error_pct);
}

/* Its colour: the architecture, with both MMUs of POWER as one, or -1 for several. */
static int family_of(const struct study *study)
{
    unsigned mask = study->architectures & ON_POWER ? (study->architectures & ~ON_POWER) | ON_RADIX
                                                    : study->architectures;

    return mask & (mask - 1) ? -1 : g_bit_nth_lsf(mask, -1);
}

static void append_studies(GString *script, const struct validation *left_out)
{
    struct accuracy accuracy = validation_accuracy(left_out);
    g_autoptr(GArray) studies = accuracy.studies;
    double worst = 100;

    g_array_sort(studies, compare_errors);
    g_string_append(script, "$studies << END\n");
    for (guint i = 0; i < studies->len; i++) {
        const struct study *study = &g_array_index(studies, struct study, i);
        const double columns[] = {i + 1, study->error_pct, study->worst_pct, family_of(study)};

        append_numbers(script, columns, G_N_ELEMENTS(columns));
        worst = isfinite(study->worst_pct) ? fmax(worst, study->worst_pct) : worst;
    }
    g_string_append(script, "END\nset xtics (");
    for (guint i = 0; i < studies->len; i++) {
        gnuplot_append_text(g_string_append(script, i ? ", " : ""),
                            g_array_index(studies, struct study, i).name, true);
        g_string_append_printf(script, " %u", i + 1);
    }
    g_string_append(script, ")\n");
    append_variable(script, "studies", studies->len);
    append_variable(script, "median", fmin(accuracy.median_pct, worst));
    append_variable(script, "worst", worst);
    gnuplot_append_template(script, "validation-studies");
}

static void append_rows(GString *script, const struct validation *validation)
{
    double least = INFINITY, most = 1, widest = 1;

    for (guint i = 0; i < validation->table->rows->len; i++) {
        const struct measured_row *row = measurement_at(validation->table, i);
        const double values[] = {row->value, validation->outcomes[i].value};

        if (row->role == ROLE_REPORT)
            continue;
        for (size_t j = 0; j < G_N_ELEMENTS(values); j++) {
            least = values[j] > 0 ? fmin(least, values[j]) : least;
            most = fmax(most, values[j]);
        }
        widest = fmax(widest, fmax(row->tolerance_pct, fabs(validation_error_pct(validation, i))));
    }
    append_block(script, validation, "fitted", ROLE_FIT);
    append_block(script, validation, "predicted", ROLE_PREDICT);
    append_variable(script, "least", fmin(least, most));
    append_variable(script, "most", most);
    append_variable(script, "widest", widest);
    append_variable(script, "rows", validation->table->rows->len);
    gnuplot_append_template(script, "validation-values");
    append_machine_ticks(script, validation->table);
    gnuplot_append_template(script, "validation-errors");
}

void validation_append_plot(GString *script, const struct validation *validation,
                            const struct validation *left_out, enum picture_format format)
{
    int upper = left_out->table ? STUDIES_HEIGHT : 0;
    int lower = validation != left_out ? ROWS_HEIGHT : 0;

    gnuplot_append_page(script, format == PICTURE_TEXT ? 100 : PAGE_WIDTH, upper + lower, format);
    append_variable(script, "lower", (double)lower / (upper + lower));
    g_string_append(script, "set multiplot\n");
    if (upper > 0)
        append_studies(script, left_out);
    if (lower > 0)
        append_rows(script, validation);
    g_string_append(script, "unset multiplot\n");
}
