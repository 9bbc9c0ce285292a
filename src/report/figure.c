#include "report/figure.h"

#include <math.h>

#include "util/number.h"

static void append_significant(GString *text, double value)
{
    int decimals = 3;

    for (int limit = 10; decimals > 0 && fabs(value) >= limit; limit *= 10)
        decimals--;
    number_append_grouped(text, value, decimals);
}

static void append_scaled(GString *text, double value, const char *const *units, double step)
{
    bool scaled = false;

    for (; units[1] && fabs(value) >= step; units++) {
        value /= step;
        scaled = true;
    }
    if (scaled || value != floor(value))
        append_significant(text, value);
    else
        number_append_grouped(text, value, 0);
    g_string_append_printf(text, " %s", *units);
}

char *figure_text(enum metric_unit unit, double value)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    GString *text = g_string_new(NULL);

    if (value == 0)
        g_string_append_c(text, '0');
    else if (unit == UNIT_NS)
        append_scaled(text, value, times, 1000);
    else if (unit == UNIT_BYTES)
        append_scaled(text, value, sizes, 1024);
    else if (value != floor(value))
        append_significant(text, value);
    else
        number_append_grouped(text, value, 0);
    return g_string_free(text, FALSE);
}

char *figure_percent(double part, double whole)
{
    GString *text = g_string_new(NULL);
    double percent = whole == 0 ? 0 : 100 * part / whole;

    number_append_grouped(text, percent, fabs(percent) < 1000);
    return g_string_free(g_string_append_c(text, '%'), FALSE);
}

char *figure_change(double before, double after)
{
    if (before == after || before == 0)
        return g_strdup(before == after ? "" : "new");

    g_autofree char *percent = figure_percent(after - before, before);

    return g_strconcat(after > before ? "+" : "", percent, NULL);
}

const char *unit_name(enum metric_unit unit)
{
    static const char *const names[] = {[UNIT_COUNT] = "count",
                                        [UNIT_NS] = "ns",
                                        [UNIT_PER_SECOND] = "1/s",
                                        [UNIT_BYTES] = "bytes"};

    return names[unit];
}
