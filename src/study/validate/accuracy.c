/* Accuracy by study, so that a study with many rows counts no more than one with few. */
#include <math.h>

#include "study/validate/validate.h"
#include "util/number.h"

/* A published change smaller than this may be noise, and its sign is not judged. */
#define LEAST_CHANGE 1.05

static double as_figure(const struct measured_row *row, double value)
{
    if (row->comparison == COMPARE_GAIN)
        return 1 + value / 100;
    return row->comparison == COMPARE_SAVED ? 1 - value / 100 : value;
}

static double error_pct(double simulated, double measured)
{
    double ratio = simulated / measured;

    return ratio > 0 ? 100 * (fmax(ratio, 1 / ratio) - 1) : INFINITY;
}

/* The rows that count. */
struct scope {
    unsigned architectures;
    const char *machine; /* NULL for any */
};

static bool is_in_scope(const struct validation *validation, size_t row, struct scope scope)
{
    return scope.architectures & 1U << validation->outcomes[row].arch &&
           (!scope.machine || g_ascii_strcasecmp(measurement_at(validation->table, row)->machine,
                                                 scope.machine) == 0);
}

static struct study sum_up_study(const struct validation *validation,
                                 const struct measured_row *first, struct scope scope)
{
    g_autoptr(GArray) errors = numbers_new();
    struct study study = {first->study, first->grade};

    for (guint i = 0; i < validation->table->rows->len; i++) {
        const struct measured_row *row = measurement_at(validation->table, i);
        const struct outcome *outcome = &validation->outcomes[i];
        double error = error_pct(as_figure(row, outcome->value), as_figure(row, row->value));

        if (g_str_equal(row->study, study.name) && is_in_scope(validation, i, scope)) {
            g_array_append_val(errors, error);
            study.architectures |= 1U << outcome->arch;
            study.worst_pct = fmax(study.worst_pct, error);
        }
    }
    study.rows = (int)errors->len;
    study.error_pct = numbers_median(errors);
    return study;
}

/* Of the studies that have rows in the scope. It adds them to `studies`, unless that is NULL. */
static struct median_error sum_up_studies(const struct validation *validation, struct scope scope,
                                          GArray *studies)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) errors = numbers_new();

    for (guint i = 0; i < validation->table->rows->len; i++) {
        const struct measured_row *row = measurement_at(validation->table, i);

        if (is_in_scope(validation, i, scope) && g_hash_table_add(seen, (char *)row->study)) {
            struct study study = sum_up_study(validation, row, scope);

            g_array_append_val(errors, study.error_pct);
            if (studies)
                g_array_append_val(studies, study);
        }
    }
    return (struct median_error){(int)errors->len, numbers_median(errors)};
}

struct median_error validation_machine_error(const struct validation *validation,
                                             const char *machine)
{
    return sum_up_studies(validation, (struct scope){ON_ALL, machine}, NULL);
}

static bool is_before_and_after(const struct measured_row *row, const struct measured_row *other)
{
    return g_str_equal(row->variant, "before") && g_str_equal(other->variant, "after") &&
           g_str_equal(row->study, other->study) && g_str_equal(row->machine, other->machine) &&
           g_str_equal(row->set, other->set) && row->metric == other->metric &&
           row->comparison == other->comparison;
}

struct changes {
    GArray *errors, *large_errors;
    int right_signs;
};

/* Both are ratios of after to before. */
static void judge_change(struct changes *changes, double measured, double simulated)
{
    double error = error_pct(simulated, measured);

    g_array_append_val(changes->errors, error);
    if (fabs(log(measured)) >= log(LEAST_CHANGE)) {
        g_array_append_val(changes->large_errors, error);
        changes->right_signs += log(measured) * log(simulated) > 0;
    }
}

static void judge_changes(struct changes *changes, const struct validation *validation,
                          size_t index)
{
    const struct measurements *table = validation->table;
    const struct measured_row *row = measurement_at(table, index);
    double simulated = validation->outcomes[index].value;

    if (row->comparison == COMPARE_GAIN || row->comparison == COMPARE_SAVED)
        judge_change(changes, as_figure(row, row->value), as_figure(row, simulated));
    for (guint i = 0; i < table->rows->len; i++)
        if (is_before_and_after(row, measurement_at(table, i)))
            judge_change(changes, measurement_at(table, i)->value / row->value,
                         validation->outcomes[i].value / simulated);
}

struct accuracy validation_accuracy(const struct validation *validation)
{
    g_autoptr(GArray) errors = numbers_new(), large_errors = numbers_new();
    struct changes changes = {errors, large_errors};
    struct accuracy accuracy = {g_array_new(FALSE, FALSE, sizeof(struct study))};

    accuracy.median_pct =
        sum_up_studies(validation, (struct scope){ON_ALL}, accuracy.studies).median_pct;
    for (enum arch arch = 0; arch < ARCH_HASH; arch++)
        accuracy.of_arch[arch] = sum_up_studies(
            validation, (struct scope){arch == ARCH_RADIX ? ON_POWER : 1U << arch}, NULL);
    for (guint i = 0; i < validation->table->rows->len; i++)
        judge_changes(&changes, validation, i);
    accuracy.changes.count = (int)errors->len;
    accuracy.changes.large = (int)large_errors->len;
    accuracy.changes.right_signs = changes.right_signs;
    accuracy.changes.median_pct = numbers_median(errors);
    accuracy.changes.large_median_pct = numbers_median(large_errors);
    return accuracy;
}
