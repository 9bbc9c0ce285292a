#include "import/statistics/statistics.h"

#include "util/number.h"

enum { MAX_COUNTERS = 64 };

char *statistics_explain(const char *text, bool is_cut)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);

    explain_interrupts(out, valid);
    explain_vmstat(out, valid);
    explain_call_counts(out, valid);
    explain_profile(out, valid);
    if (out->len == 0)
        return g_string_free(out, true);
    if (is_cut)
        g_string_append(out, "The file is long, and only its start was read.\n");
    g_string_append(out, "No trace is written, since a replay needs each call. As root, record the "
                         "process:\n"
                         "  mmusim record -o app.trace -p PID --duration 1s\n"
                         "To find which process sends shootdowns, on x86:\n"
                         "  perf record -a -e tlb:tlb_flush -- sleep 1\n"
                         "  perf script | mmusim import -\n");
    return g_string_free(out, false);
}

GMatchInfo *find_matches(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    GMatchInfo *match;

    g_regex_match(regex, text, 0, &match);
    return match;
}

void append_count_line(GString *out, double count, const char *label)
{
    g_autoptr(GString) digits = g_string_new(NULL);

    number_append_grouped(digits, count, 0);
    g_string_append_printf(out, "%15s  %s\n", digits->str, label);
}

static void counter_free(gpointer data)
{
    struct counter *counter = data;

    g_array_unref(counter->first);
    g_array_unref(counter->last);
    g_free(counter->name);
    g_free(counter);
}

GPtrArray *counters_new(void)
{
    return g_ptr_array_new_with_free_func(counter_free);
}

static GArray *read_numbers(const char *text)
{
    GArray *numbers = g_array_new(false, false, sizeof(double));

    for (char *end;; text = end) {
        double number = (double)g_ascii_strtoull(text, &end, 10);

        if (end == text)
            return numbers;
        g_array_append_val(numbers, number);
    }
}

static void add_snapshot(struct counter *counter, GArray *numbers)
{
    counter->went_back |= numbers->len != counter->last->len;
    for (guint i = 0; i < numbers->len && !counter->went_back; i++)
        counter->went_back =
            g_array_index(numbers, double, i) < g_array_index(counter->last, double, i);
    g_array_unref(counter->last);
    counter->last = g_array_ref(numbers);
    counter->snapshots++;
}

void counters_add(GPtrArray *counters, const char *name, int kind, const char *numbers)
{
    g_autoptr(GArray) values = read_numbers(numbers);

    for (guint i = 0; i < counters->len; i++) {
        if (g_str_equal(((struct counter *)counters->pdata[i])->name, name)) {
            add_snapshot(counters->pdata[i], values);
            return;
        }
    }
    if (counters->len < MAX_COUNTERS) {
        struct counter *counter = g_new(struct counter, 1);

        *counter = (struct counter){g_strdup(name), kind, g_array_ref(values), g_array_ref(values),
                                    .snapshots = 1};
        g_ptr_array_add(counters, counter);
    }
}

double counter_value(const struct counter *counter, guint column)
{
    bool is_difference = counter->snapshots > 1 && !counter->went_back;

    return g_array_index(counter->last, double, column) -
           (is_difference ? g_array_index(counter->first, double, column) : 0);
}

double counter_total(const struct counter *counter)
{
    double total = 0;

    for (guint i = 0; i < counter->last->len; i++)
        total += counter_value(counter, i);
    return total;
}

char *counter_period(const struct counter *counter)
{
    if (counter->snapshots == 1)
        return g_strdup("since boot");
    return g_strdup_printf(counter->went_back
                               ? "in the last of %d snapshots (no difference is taken: a count "
                                 "falls, or the columns differ)"
                               : "between the first and last of %d snapshots",
                           counter->snapshots);
}
