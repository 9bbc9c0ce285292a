#include <math.h>

#include "config/value.h"
#include "report/grid.h"
#include "report/validate/validate.h"

static void add_median(struct grid *grid, const char *name, int count, double median_pct)
{
    if (!count)
        return;
    grid_row(grid);
    grid_take(grid, g_strdup(name));
    grid_take(grid, g_strdup_printf("%d", count));
    grid_take(grid, g_strdup_printf("%.0f%%", median_pct));
}

static void append_medians(GString *out, const struct accuracy *accuracy)
{
    g_autoptr(grid_t) grid = grid_new("lr");

    grid_headings(grid, (const char *[]){"", "number", "median error", NULL});
    for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
        g_autofree char *word = word_text(param_table[P_ARCH].words, arch);
        g_autofree char *name = g_strconcat("studies on ", word, NULL);

        add_median(grid, name, accuracy->of_arch[arch].studies, accuracy->of_arch[arch].median_pct);
    }
    add_median(grid, "changes", accuracy->changes.count, accuracy->changes.median_pct);
    add_median(grid, "changes of 5% or more", accuracy->changes.large,
               accuracy->changes.large_median_pct);
    grid_append(grid, g_string_append_c(out, '\n'), 0);
}

void studies_append_text(GString *out, const struct validation *validation)
{
    struct accuracy accuracy = validation_accuracy(validation);
    g_autoptr(GArray) studies = accuracy.studies;
    g_autoptr(grid_t) grid = grid_new("llr");

    grid_headings(grid, (const char *[]){"with its machine left out of the fit", "grade", "rows",
                                         "error", "worst row", NULL});
    for (guint i = 0; i < studies->len; i++) {
        const struct study *study = &g_array_index(studies, struct study, i);

        grid_row(grid);
        grid_add(grid, study->name);
        grid_add(grid, study->grade);
        grid_take(grid, g_strdup_printf("%d", study->rows));
        grid_take(grid, g_strdup_printf("%.0f%%", study->error_pct));
        grid_take(grid, g_strdup_printf("%.0f%%", study->worst_pct));
    }
    grid_append(grid, g_string_append_c(out, '\n'), 0);
    append_medians(out, &accuracy);
    g_string_append_printf(out,
                           "\nThe median study of %u is off by %.0f%%; half and double are both "
                           "100%%.\n%d of %d gains or losses of 5%% or more have the right sign.\n",
                           studies->len, accuracy.median_pct, accuracy.changes.right_signs,
                           accuracy.changes.large);
}

static json_t *json_percent(double percent)
{
    return isfinite(percent) ? json_real(round(percent * 10) / 10) : json_null();
}

/* Rows whose source names no machine have no entry. */
static json_t *machines_to_json(const struct validation *validation)
{
    g_autoptr(GPtrArray) machines = validation_machines(validation);
    json_t *list = json_array();

    for (guint i = 0; i < machines->len; i++) {
        const char *machine = machines->pdata[i];
        struct median_error error = validation_machine_error(validation, machine);

        if (*machine)
            json_array_append_new(list, json_pack("{so si so}", "machine", json_text(machine),
                                                  "studies", error.studies, "error_pct",
                                                  json_percent(error.median_pct)));
    }
    return list;
}

json_t *studies_to_json(const struct validation *validation)
{
    struct accuracy accuracy = validation_accuracy(validation);
    g_autoptr(GArray) studies = accuracy.studies;
    json_t *list = json_array(), *of_arch = json_object();

    for (guint i = 0; i < studies->len; i++) {
        const struct study *study = &g_array_index(studies, struct study, i);

        json_array_append_new(list, json_pack("{ss ss si so so}", "study", study->name, "grade",
                                              study->grade, "rows", study->rows, "error_pct",
                                              json_percent(study->error_pct), "worst_error_pct",
                                              json_percent(study->worst_pct)));
    }
    for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
        g_autofree char *word = word_text(param_table[P_ARCH].words, arch);

        if (accuracy.of_arch[arch].studies)
            json_object_set_new(of_arch, word, json_percent(accuracy.of_arch[arch].median_pct));
    }
    return json_pack("{so so so so so si si so}", "studies", list, "median_error_pct",
                     json_percent(accuracy.median_pct), "architecture_error_pct", of_arch,
                     "change_error_pct", json_percent(accuracy.changes.median_pct),
                     "large_change_error_pct", json_percent(accuracy.changes.large_median_pct),
                     "changes", accuracy.changes.large, "right_signs", accuracy.changes.right_signs,
                     "machines", machines_to_json(validation));
}
