#include "config/axis.h"

#include <string.h>

#include "config/value.h"
#include "util/error.h"
#include "util/units.h"

/* Values of ranges are in thousandths where cycles or factors may have decimals. */
enum { DECIMALS = 3, ONE = 1000 };

struct range {
    enum dimension dimension;
    int64_t from, to;
    int64_t step;   /* if there is no factor */
    int64_t factor; /* in thousandths, or 0 */
};

struct builder {
    struct axis *axis;
    size_t room;    /* the values that it may have within the limit on points */
    bool ends_only; /* of a range, whose other values are only counted */
    GHashTable *labels;
};

static bool count_values(const struct builder *builder, uint64_t count, GError **error)
{
    struct axis *axis = builder->axis;

    if (count > builder->room - axis->size)
        return fail_input(error,
                          "%s: %s takes the sweep past the limit of 1,000,000 points; use a larger "
                          "step, or a factor as in 1..4096:x2",
                          axis->place, axis->key);
    axis->size += count;
    return true;
}

/* A plain number beside one with a unit counts bytes, or is zero. */
static bool parse_bound(const char *text, struct range *range, int64_t *value, GError **error)
{
    struct quantity quantity;
    bool in_cycles = strcasestr(text, "cycle") != NULL;

    if (!quantity_parse_fixed(text, in_cycles ? DECIMALS : 0, &quantity, error))
        return false;
    if (range->dimension == DIMENSION_NONE && range->from == 0 && range->to == 0)
        range->dimension = quantity.dimension;
    *value = quantity.value;
    if (quantity.dimension == range->dimension || quantity.value == 0)
        return true;
    return fail_input(error, "'%s' is %s, unlike the rest of the range; give each part a unit",
                      text, dimension_name(quantity.dimension));
}

static bool parse_factor(const char *text, struct range *range, GError **error)
{
    struct quantity factor;

    if (!quantity_parse_fixed(text, DECIMALS, &factor, error))
        return false;
    if (factor.dimension != DIMENSION_NONE || factor.value <= ONE || range->from <= 0)
        return fail_input(error, "a factor must be above 1 and start above 0, as in 1..64:x2");
    range->factor = factor.value;
    return true;
}

static bool parse_range(const char *text, struct range *range, GError **error)
{
    g_auto(GStrv) halves = g_strsplit(text, ":", 2);
    g_auto(GStrv) ends = g_strsplit(halves[0], "..", 2);
    const char *step = halves[1] ? g_strstrip(halves[1]) : NULL;

    *range = (struct range){.step = 1};
    if (g_strv_length(ends) != 2 || *ends[1] == '.')
        return fail_input(error, "'%s' is not a range; write FROM..TO:STEP", text);
    if (!parse_bound(ends[0], range, &range->from, error) ||
        !parse_bound(ends[1], range, &range->to, error))
        return false;
    if (range->from > range->to)
        return fail_input(error, "the range '%s' runs backwards; write the smaller end first",
                          text);
    if (!step && range->dimension != DIMENSION_NONE)
        return fail_input(error, "the range '%s' needs a step; add :STEP or :xFACTOR", text);
    if (step && g_ascii_tolower(*step) == 'x')
        return parse_factor(step + 1, range, error);
    if (step && !parse_bound(step, range, &range->step, error))
        return false;
    return range->step > 0 || fail_input(error, "the step of '%s' must be above 0", text);
}

/* Moves to the range's next value, if it has one. A factor rounds, but always advances. */
static bool range_next(const struct range *range, int64_t *value)
{
    __extension__ __int128 next = *value;

    next =
        range->factor ? MAX((next * range->factor + ONE / 2) / ONE, next + 1) : next + range->step;
    *value = (int64_t)next;
    return next <= range->to;
}

/* The number of values, or more than any sweep may have; and the last value. */
static uint64_t range_size(const struct range *range, int64_t *last)
{
    uint64_t steps = 0;

    *last = range->from;
    if (range->factor) {
        for (int64_t value = range->from; range_next(range, &value); steps++)
            *last = value;
    } else {
        steps = ((uint64_t)range->to - range->from) / range->step;
        *last = (int64_t)(range->from + steps * range->step);
    }
    return MIN(steps, MAX_SWEEP_POINTS) + 1;
}

/* One spelling for each value, so that "yes" and "1e3" read as "true" and "1000" in the table. */
static void settle_label(struct pool *pool, struct change *change)
{
    struct param_info info;

    if (!change_info(change, &info))
        return;
    if (info.type == TYPE_BOOL || info.type == TYPE_CHOICE ||
        (info.type == TYPE_COUNT && change->text[strspn(change->text, G_CSET_DIGITS)])) {
        g_autofree char *label = value_text(&info, change->value);

        change->text = pool_text(pool, label);
    }
}

/* Keeps the axis's last change, unless an earlier one has its label. */
static void drop_repeat(const struct builder *builder)
{
    GPtrArray *changes = builder->axis->changes;
    const struct change *last = changes->pdata[changes->len - 1];

    if (!g_hash_table_add(builder->labels, (char *)last->text))
        g_ptr_array_set_size(changes, (int)changes->len - 1);
}

static bool varies_base(const struct axis *axis)
{
    return ((const struct change *)axis->changes->pdata[0])->kind == CHANGE_BASE;
}

static bool add_value(struct builder *builder, const char *text, GError **error)
{
    struct axis *axis = builder->axis;
    struct layer layer = axis->layer;
    const struct node node = {NODE_SCALAR, axis->place, .text = pool_text(layer.pool, text)};

    if (!*text)
        return fail_input(error, "%s: %s has an empty value; write a,b,c or FROM..TO", axis->place,
                          axis->key);
    if (axis->changes->len > 0 && !varies_base(axis)) {
        /* The key is known from the first value, and there may be a million more. */
        struct change *change = pool_make(layer.pool, struct change);

        *change = *(const struct change *)axis->changes->pdata[0];
        change->text = node.text;
        if (!change_parse(change, error))
            return false;
        g_ptr_array_add(axis->changes, change);
    } else {
        layer.changes = axis->changes;
        if (!layer_set(&layer, axis->key, &node, error))
            return false;
    }
    settle_label(layer.pool, axis->changes->pdata[axis->changes->len - 1]);
    drop_repeat(builder);
    return true;
}

static bool add_number(struct builder *builder, enum dimension dimension, int64_t value,
                       GError **error)
{
    g_autofree char *label = quantity_text_fixed((struct quantity){dimension, value},
                                                 dimension == DIMENSION_CYCLES ? DECIMALS : 0);

    return add_value(builder, label, error);
}

static bool add_range(struct builder *builder, const char *text, GError **error)
{
    struct range range;
    int64_t last;

    if (!parse_range(text, &range, error)) {
        g_prefix_error(error, "%s: %s: ", builder->axis->place, builder->axis->key);
        return false;
    }
    if (!count_values(builder, range_size(&range, &last), error))
        return false;

    int64_t value = range.from;

    do {
        if (!add_number(builder, range.dimension, value, error))
            return false;
    } while (!builder->ends_only && range_next(&range, &value));
    return !builder->ends_only || add_number(builder, range.dimension, last, error);
}

static bool add_item(struct builder *builder, const char *text, GError **error)
{
    /* Machines, kernels and workloads may be paths, where two dots mean something else. */
    if (part_find(builder->axis->key) < 0 && strstr(text, ".."))
        return add_range(builder, text, error);
    return count_values(builder, 1, error) && add_value(builder, text, error);
}

/* Commas within brackets belong to an expression for a trace. */
static bool add_items(struct builder *builder, const char *text, GError **error)
{
    int depth = 0;

    for (const char *at = text;; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at && (*at != ',' || depth > 0))
            continue;

        g_autofree char *item = g_strstrip(g_strndup(text, at - text));

        if (!add_item(builder, item, error))
            return false;
        if (!*at)
            return true;
        text = at + 1;
    }
}

static bool fill_axis(struct axis *axis, size_t room, bool ends_only, GError **error)
{
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    struct builder builder = {axis, room, ends_only, labels};
    const struct node *values = axis->values;

    axis->size = 0;
    axis->changes = pool_list(axis->layer.pool);
    if (values->kind == NODE_SCALAR || node_count(values) == 0)
        return add_items(&builder, values->kind == NODE_SCALAR ? values->text : "", error);
    if (!node_require(values, NODE_LIST, axis->key, error))
        return false;
    for (size_t i = 0; i < node_count(values); i++) {
        const struct node *item = node_child(values, i);

        if (!node_require(item, NODE_SCALAR, "each value", error) ||
            !add_item(&builder, item->text, error))
            return false;
    }
    return true;
}

static int find_axis(const GPtrArray *axes, const char *key)
{
    for (guint i = 0; i < axes->len; i++)
        if (g_ascii_strcasecmp(((const struct axis *)axes->pdata[i])->key, key) == 0)
            return (int)i;
    return -1;
}

static size_t axes_size(const GPtrArray *axes)
{
    size_t size = 1;

    for (size_t i = 0; i < axes->len; i++)
        size *= ((const struct axis *)axes->pdata[i])->size;
    return size;
}

bool axes_add(GPtrArray *axes, const struct layer *layer, const char *key,
              const struct node *values, GError **error)
{
    struct axis *axis = pool_make(layer->pool, struct axis);

    *axis = (struct axis){key, values->place, *layer, values};

    int position = find_axis(axes, axis->key);
    const struct axis *old = position < 0 ? NULL : axes->pdata[position];
    size_t others = axes_size(axes) / (old ? old->size : 1);

    if (g_str_equal(axis->key, "variant"))
        return fail_input(error, "%s: a sweep runs every variant; choose some with --variant",
                          axis->place);
    if (old && old->layer.source == layer->source)
        return fail_input(error, "%s: duplicate key '%s', first varied at %s; join the values",
                          axis->place, axis->key, old->place);
    if (!fill_axis(axis, MAX_SWEEP_POINTS / others, true, error))
        return false;
    if (old)
        axes->pdata[position] = axis;
    else
        g_ptr_array_add(axes, axis);
    return true;
}

bool axes_expand(GPtrArray *axes, size_t variants, GError **error)
{
    size_t points = axes_size(axes) * variants;

    if (points > MAX_SWEEP_POINTS)
        return fail_input(error,
                          "with its variants the sweep has %zu points, past the limit of "
                          "1,000,000; use fewer values, or --variant",
                          points);
    for (size_t i = 0; i < axes->len; i++)
        if (!fill_axis(axes->pdata[i], MAX_SWEEP_POINTS, false, error))
            return false;
    return true;
}

struct axis *axes_find(const GPtrArray *axes, const char *key)
{
    int position = find_axis(axes, key);

    return position < 0 ? NULL : axes->pdata[position];
}

static size_t combinations_from(const GPtrArray *axes, size_t first)
{
    size_t count = 1;

    for (size_t i = first; i < axes->len; i++)
        count *= ((const struct axis *)axes->pdata[i])->changes->len;
    return count;
}

size_t axes_combinations(const GPtrArray *axes)
{
    return combinations_from(axes, 0);
}

const struct change *axes_change(const GPtrArray *axes, size_t combination, size_t index)
{
    const GPtrArray *changes = ((const struct axis *)axes->pdata[index])->changes;

    return changes->pdata[combination / combinations_from(axes, index + 1) % changes->len];
}
