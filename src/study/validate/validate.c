#include "study/validate/validate.h"

#include <math.h>

#include "util/number.h"

double validation_error_pct(const struct validation *validation, size_t row)
{
    double measured = measurement_at(validation->table, row)->value;

    return measured != 0 ? 100 * (validation->outcomes[row].value - measured) / fabs(measured)
                         : NAN;
}

bool validation_row_missed(const struct validation *validation, size_t row)
{
    const struct measured_row *measurement = measurement_at(validation->table, row);
    bool within = fabs(validation_error_pct(validation, row)) <= measurement->tolerance_pct;

    return validation->outcomes[row].unsound || (measurement->role != ROLE_REPORT && !within);
}

int validation_misses(const struct validation *validation)
{
    int misses = 0;

    for (guint row = 0; row < validation->table->rows->len; row++)
        misses += validation_row_missed(validation, row);
    return misses;
}

struct error_summary validation_summary(const struct validation *validation, enum role role,
                                        const char *machine)
{
    const struct measurements *table = validation->table;
    g_autoptr(GArray) sizes = numbers_new();
    struct error_summary summary = {.worst_pct = NAN};

    for (guint i = 0; i < table->rows->len; i++) {
        const struct measured_row *row = measurement_at(table, i);
        double error = validation_error_pct(validation, i);
        double size = isnan(error) ? INFINITY : fabs(error);

        if (row->role != role || (machine && g_ascii_strcasecmp(row->machine, machine) != 0))
            continue;
        g_array_append_val(sizes, size);
        summary.worst_pct = fmax(summary.worst_pct, size);
        summary.within += !validation_row_missed(validation, i);
    }
    summary.rows = (int)sizes->len;
    summary.median_pct = numbers_median(sizes);
    return summary;
}

static gboolean same_machine(const void *name, const void *other)
{
    return g_ascii_strcasecmp(name, other) == 0;
}

GPtrArray *validation_machines(const struct validation *validation)
{
    GPtrArray *machines = g_ptr_array_new();

    for (guint row = 0; row < validation->table->rows->len; row++) {
        const char *machine = measurement_at(validation->table, row)->machine;

        if (!g_ptr_array_find_with_equal_func(machines, machine, same_machine, NULL))
            g_ptr_array_add(machines, (char *)machine);
    }
    return machines;
}
