#include "config/value.h"

#include "util/error.h"
#include "util/suggest.h"
#include "util/units.h"

static enum dimension dimension_of(enum param_type type)
{
    switch (type) {
    case TYPE_BYTES:
    case TYPE_SIZES:
        return DIMENSION_BYTES;
    case TYPE_DURATION:
        return DIMENSION_DURATION;
    case TYPE_FREQUENCY:
        return DIMENSION_FREQUENCY;
    default:
        return DIMENSION_NONE;
    }
}

/* "16KiB+64KiB": a comma would make it two values of a sweep. */
static char *sizes_text(int64_t sizes)
{
    GString *text = g_string_new(sizes ? NULL : "none");

    for (; sizes; sizes &= sizes - 1) {
        g_autofree char *size = quantity_text((struct quantity){DIMENSION_BYTES, sizes & -sizes});

        g_string_append_printf(text, "%s%s", text->len ? "+" : "", size);
    }
    return g_string_free(text, FALSE);
}

char *value_text(const struct param_info *info, int64_t value)
{
    if (value == AUTO)
        return g_strdup("auto");
    if (info->type == TYPE_BOOL)
        return g_strdup(value ? "true" : "false");
    if (info->type == TYPE_TEXT)
        return g_strdup(value ? g_quark_to_string((GQuark)value) : "none");
    if (info->type == TYPE_SIZES)
        return sizes_text(value);
    if (info->type == TYPE_CHOICE)
        return word_text(info->words, value);
    return quantity_text((struct quantity){dimension_of(info->type), value});
}

char *value_range_text(const struct param_info *info)
{
    const char *automatic = info->initial == AUTO ? ", or auto" : "";

    if (info->type == TYPE_TEXT)
        return g_strconcat(info->words, ", or none", NULL);
    if (info->type == TYPE_SIZES)
        return g_strdup("powers of two, as in 64KiB or 16KiB+64KiB, or none");
    if (info->type == TYPE_BOOL || info->type == TYPE_CHOICE) {
        g_autofree char *words = list_words(info->type == TYPE_BOOL ? "true|false" : info->words);

        return g_strconcat(words, automatic, NULL);
    }

    g_autofree char *minimum = value_text(info, info->minimum);
    g_autofree char *maximum = value_text(info, info->maximum);

    return g_strdup_printf("%s to %s%s", minimum, maximum, automatic);
}

static bool refuse_value(const struct param_info *info, const char *text, const char *fault,
                         GError **error)
{
    g_autofree char *range = value_range_text(info);

    return fail_input(error, "'%s' %s; use %s", text, fault, range);
}

static bool parse_number(const struct param_info *info, const char *text, int64_t *value,
                         GError **error)
{
    enum dimension wanted = dimension_of(info->type);
    struct quantity quantity;

    if (!strpbrk(text, "0123456789"))
        return refuse_value(info, text, "is not a number", error);
    if (!quantity_parse(text, &quantity, error))
        return false;
    if (quantity.dimension == DIMENSION_NONE && (wanted == DIMENSION_BYTES || !quantity.value))
        quantity.dimension = wanted;
    if (quantity.dimension != wanted)
        return refuse_value(info, text, quantity.dimension ? "has the wrong unit" : "needs a unit",
                            error);
    if (quantity.value < info->minimum || quantity.value > info->maximum)
        return refuse_value(info, text, "is out of range", error);
    *value = quantity.value;
    return true;
}

static bool parse_sizes(const struct param_info *info, const char *text, int64_t *sizes,
                        GError **error)
{
    g_auto(GStrv) parts = g_strsplit_set(text, "+,", -1);

    *sizes = 0;
    if (g_ascii_strcasecmp(text, "none") == 0)
        return true;
    for (char **part = parts; *part; part++) {
        int64_t size;

        if (!parse_number(info, g_strstrip(*part), &size, error))
            return false;
        if (!size || size & (size - 1))
            return refuse_value(info, *part, "is not a power of two", error);
        *sizes |= size;
    }
    return *sizes || refuse_value(info, text, "names no size", error);
}

bool value_takes_auto(const struct param_info *info)
{
    /* For a kernel switch that every version has alike, auto is its default. */
    return info->initial == AUTO || (info->key && g_str_has_prefix(info->key, "kernel."));
}

bool value_parse(const struct param_info *info, const char *text, int64_t *value, GError **error)
{
    bool truth;

    if (value_takes_auto(info) && g_ascii_strcasecmp(text, "auto") == 0) {
        *value = info->initial;
        return true;
    }
    switch (info->type) {
    case TYPE_BOOL:
        if (!boolean_parse(text, &truth, NULL))
            return refuse_value(info, text, "is not a truth value", error);
        *value = truth;
        return true;
    case TYPE_SIZES:
        return parse_sizes(info, text, value, error);
    case TYPE_TEXT:
        *value = text_value(text);
        return true;
    case TYPE_CHOICE:
        return word_parse(info->words, text, value, NULL) ||
               refuse_value(info, text, "is not a choice", error);
    default:
        return parse_number(info, text, value, error);
    }
}

bool cost_parse(const char *text, struct cost_setting *cost, GError **error)
{
    struct quantity quantity;

    if (g_ascii_strcasecmp(text, "auto") == 0) {
        *cost = (struct cost_setting){0};
        return true;
    }
    if (!quantity_parse_fixed(text, 3, &quantity, error))
        return false;
    if (quantity.dimension != DIMENSION_DURATION && quantity.dimension != DIMENSION_CYCLES &&
        (quantity.dimension != DIMENSION_NONE || quantity.value != 0))
        return fail_input(error, "'%s' needs a unit of time or cycles; write 300ns or 280cycles",
                          text);
    if (quantity.value < 0 || quantity.value > MAX_COST_THOUSANDTHS)
        return fail_input(error, "'%s' is out of range; use 0 to 1s, or 0 to 1e9cycles", text);
    *cost = (struct cost_setting){quantity.value, quantity.dimension == DIMENSION_CYCLES,
                                  ORIGIN_ASSUMED, true};
    return true;
}

char *cost_text(const struct cost_setting *cost)
{
    enum dimension dimension = cost->in_cycles ? DIMENSION_CYCLES : DIMENSION_DURATION;

    return quantity_text_fixed((struct quantity){dimension, cost->thousandths}, 3);
}

char *architectures_text(unsigned architectures)
{
    if (architectures == ON_ALL)
        return g_strdup("all");

    GString *text = g_string_new(NULL);

    for (int arch = 0; arch < ARCH_COUNT; arch++) {
        g_autofree char *name = value_text(&param_table[P_ARCH], arch);

        if (architectures & 1U << arch)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", name);
    }
    return g_string_free(text, FALSE);
}

int metric_require(const char *name, GError **error)
{
    const char *names[METRIC_COUNT];

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        names[metric] = metric_table[metric].name;
        if (g_ascii_strcasecmp(names[metric], name) == 0)
            return metric;
    }

    g_autofree char *remedy =
        suggest_remedy(name, names, METRIC_COUNT, "'mmusim list metrics' shows them");

    set_input_error(error, "unknown metric '%s'%s", name, remedy);
    return -1;
}
