#include "report/baseline.h"

#include <math.h>

#include "config/value.h"
#include "report/figure.h"
#include "study/store.h"
#include "util/error.h"
#include "util/host_memory.h"
#include "util/number.h"

/* What a saved run takes in memory beside its label. */
enum { RUN_OVERHEAD_BYTES = 128 };

struct saved_metric {
    int64_t metric;
    double value;
};

struct baseline {
    double tolerance_pct;
    bool has_older_model;
    bool is_compared[METRIC_COUNT]; /* some run has it, and no pin leaves it out */
    GPtrArray *labels;              /* of the runs, in the file's order */
    GHashTable *unmatched;          /* from a label to its place in that order */
    struct store *metrics;          /* for each run, its struct saved_metric */
};

/* "after", or in a sweep "after at machine.cpus=8". The keys are sorted, as JSON has no order. */
static char *run_label(const char *variant, const json_t *point)
{
    g_autoptr(GString) label = g_string_new(variant);
    g_autoptr(GSList) keys = NULL;
    const char *key;
    const json_t *value;

    json_object_foreach((json_t *)point, key, value)
        keys = g_slist_insert_sorted(keys, (char *)key, (GCompareFunc)g_strcmp0);
    for (const GSList *at = keys; at; at = at->next) {
        value = json_object_get(point, at->data);
        g_string_append_printf(label, "%s%s=%s", at == keys ? " at " : " ", (char *)at->data,
                               json_is_string(value) ? json_string_value(value) : "?");
    }
    return g_utf8_make_valid(label->str, -1);
}

static bool read_metrics(json_t *metrics, GArray *saved, GError **error)
{
    const char *name;
    const json_t *value;
    int metric = -1;

    if (json_object_size(metrics) == 0)
        return fail_input(error, "it has no metrics; save the result again");
    json_object_foreach(metrics, name, value) {
        /* They were saved in the table's order, which spares a search for each. */
        if (++metric == METRIC_COUNT || !g_str_equal(name, metric_table[metric].name))
            metric = metric_require(name, error);
        if (metric < 0)
            return false;
        if (!json_is_number(value))
            return fail_input(error, "%s is not a number; write one without quotes", name);
        g_array_append_vals(saved, &(struct saved_metric){metric, json_number_value(value)}, 1);
    }
    return true;
}

static bool add_run(struct baseline *baseline, const char *name, const json_t *run, GError **error)
{
    g_autoptr(GArray) saved = g_array_new(FALSE, FALSE, sizeof(struct saved_metric));
    guint index = baseline->labels->len;

    if (!read_metrics(json_object_get(run, "metrics"), saved, error)) {
        g_prefix_error(error, "%s: run %u: ", name, index + 1);
        return false;
    }
    for (guint i = 0; i < saved->len; i++)
        baseline->is_compared[g_array_index(saved, struct saved_metric, i).metric] = true;
    g_ptr_array_add(baseline->labels,
                    run_label(result_variant(run), json_object_get(run, "point")));
    g_hash_table_insert(baseline->unmatched, baseline->labels->pdata[index],
                        GUINT_TO_POINTER(index));
    return store_put(baseline->metrics, index, saved->data,
                     saved->len * sizeof(struct saved_metric), error);
}

struct baseline *baseline_read(struct text_reader *text, double tolerance_pct, GError **error)
{
    if (!text)
        return NULL;

    g_autoptr(result_reader_t) reader = result_reader_new(text);
    g_autoptr(baseline_t) baseline = g_new(struct baseline, 1);
    size_t bytes = 0, budget = host_memory_budget();
    json_t *run;

    *baseline = (struct baseline){tolerance_pct, .labels = g_ptr_array_new_with_free_func(g_free),
                                  g_hash_table_new(g_str_hash, g_str_equal), store_new()};
    while (result_next(reader, &run, error)) {
        if (!run) {
            baseline->has_older_model = result_reader_has_older_model(reader);
            return g_steal_pointer(&baseline);
        }
        if (!add_run(baseline, text->name, run, error))
            break;
        bytes += RUN_OVERHEAD_BYTES + strlen(baseline->labels->pdata[baseline->labels->len - 1]);
        if (bytes > budget) {
            set_input_error(error, "%s: it has too many runs; give the process more memory",
                            text->name);
            break;
        }
    }
    return NULL;
}

void baseline_free(struct baseline *baseline)
{
    store_free(baseline->metrics);
    g_hash_table_unref(baseline->unmatched);
    g_ptr_array_unref(baseline->labels);
    g_free(baseline);
}

bool baseline_has_older_model(const struct baseline *baseline)
{
    return baseline->has_older_model;
}

int baseline_metric_count(const struct baseline *baseline)
{
    int count = 0;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        count += baseline->is_compared[metric];
    return count;
}

static bool pin_matches(const char *pin, int metric)
{
    return g_str_equal(pin, ALL_COUNTS) ? metric_table[metric].unit == UNIT_COUNT
                                        : g_pattern_match_simple(pin, metric_table[metric].name);
}

/* A pin that matched nothing would let a test pass that checks nothing. */
static bool apply_pin(const struct baseline *baseline, const char *pin, bool *pinned,
                      GError **error)
{
    bool adds = *pin != '-', is_known = false, is_saved = false;
    g_autofree char *pattern = g_ascii_strdown(pin + !adds, -1);

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (pin_matches(pattern, metric)) {
            pinned[metric] = adds;
            is_known = true;
            is_saved |= baseline->is_compared[metric];
        }
    }
    if (!is_known && strpbrk(pattern, "*?"))
        return fail_input(error, "'%s' matches no metric; 'mmusim list metrics' shows them",
                          pattern);
    if (!is_known)
        return metric_require(pattern, error) >= 0;
    return is_saved || !adds ||
           fail_input(error, "the saved result has no '%s'; save it again, or drop that", pattern);
}

bool baseline_pin(struct baseline *baseline, const char *pins, GError **error)
{
    g_auto(GStrv) list = g_strsplit(pins, ",", -1);
    bool pinned[METRIC_COUNT];

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        pinned[metric] = *pins == '-';
    for (char **pin = list; *pin; pin++)
        if (!apply_pin(baseline, g_strstrip(*pin), pinned, error))
            return false;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        baseline->is_compared[metric] &= pinned[metric];
    return baseline_metric_count(baseline) > 0 ||
           fail_input(error, "no metric is left to compare; name some, or '" ALL_COUNTS "'");
}

static void compare_metric(const struct baseline *baseline, const char *label,
                           struct saved_metric saved, double now, GPtrArray *misses)
{
    const struct metric_info *info = &metric_table[saved.metric];
    double allowed =
        info->unit == UNIT_COUNT ? 0 : fabs(saved.value) * baseline->tolerance_pct / 100;

    if (fabs(now - saved.value) <= allowed)
        return;

    g_autofree char *change = figure_change(saved.value, now);
    GString *line = g_string_new(NULL);

    g_string_printf(line, "%s: %s moved from ", label, info->name);
    number_append(line, saved.value);
    number_append(g_string_append(line, " to "), now);
    g_string_append_printf(line, " (%s)", change);
    g_ptr_array_add(misses, g_string_free(line, FALSE));
}

bool baseline_compare(struct baseline *baseline, const char *variant, const json_t *point,
                      const double *metrics, GPtrArray *misses, GError **error)
{
    g_autofree char *label = run_label(variant, point);
    g_autoptr(GString) bytes = g_string_new(NULL);
    struct saved_metric saved;
    bool has_compared = false;
    void *index;

    if (!g_hash_table_steal_extended(baseline->unmatched, label, NULL, &index)) {
        g_ptr_array_add(misses, g_strdup_printf("%s: the saved result has no such run", label));
        return true;
    }
    if (!store_read(baseline->metrics, GPOINTER_TO_UINT(index), bytes, error))
        return false;
    for (size_t at = 0; at < bytes->len; at += sizeof saved) {
        memcpy(&saved, bytes->str + at, sizeof saved);
        if (baseline->is_compared[saved.metric]) {
            compare_metric(baseline, label, saved, metrics[saved.metric], misses);
            has_compared = true;
        }
    }
    if (!has_compared)
        g_ptr_array_add(misses, g_strdup_printf("%s: it was saved with no pinned metric", label));
    return true;
}

void baseline_add_unmatched(const struct baseline *baseline, GPtrArray *misses)
{
    for (guint i = 0; i < baseline->labels->len; i++) {
        const char *label = baseline->labels->pdata[i];

        if (g_hash_table_contains(baseline->unmatched, label))
            g_ptr_array_add(misses, g_strdup_printf("%s: it was saved, but has not run", label));
    }
}
