#include "config/expectation.h"

#include <string.h>

#include "config/value.h"
#include "util/error.h"
#include "util/number.h"
#include "util/units.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._"

enum { MAX_NESTING = 64 };

/* An expectation is short, so it is evaluated as it is read. */
struct evaluation {
    const struct experiment *experiment;
    const double *const *metrics; /* NULL to check only the form */
    guint current;                /* the variant of a metric that names none */
    const char *at;
    int nesting;
    bool uses_current, uses_metric, lacks_result;
    GString *values; /* "after.ipis = 12, ..." */
};

static bool accept(struct evaluation *evaluation, const char *token)
{
    evaluation->at += strspn(evaluation->at, " \t\n");
    if (!g_str_has_prefix(evaluation->at, token))
        return false;
    evaluation->at += strlen(token);
    return true;
}

static bool refuse_form(const struct evaluation *evaluation, const char *wanted, GError **error)
{
    return fail_input(error, "expected %s at %s%s%s; write it like 'after.ipis < before.ipis / 10'",
                      wanted, *evaluation->at ? "'" : "the end", evaluation->at,
                      *evaluation->at ? "'" : "");
}

static int find_metric(const char *text)
{
    g_autofree char *name = g_ascii_strdown(text, (gssize)strspn(text, NAME_CHARACTERS));

    return metric_find(name);
}

/* The variant whose name and a dot come next, before a metric. Names may hold any character. */
static const struct variant *match_variant(const struct evaluation *evaluation, bool needs_metric)
{
    const GPtrArray *variants = evaluation->experiment->all_variants;

    for (guint i = 0; i < variants->len; i++) {
        const struct variant *variant = variants->pdata[i];
        size_t length = strlen(variant->name);

        if (g_ascii_strncasecmp(evaluation->at, variant->name, length) == 0 &&
            evaluation->at[length] == '.' &&
            (!needs_metric || find_metric(evaluation->at + length + 1) >= 0))
            return variant;
    }
    return NULL;
}

static bool refuse_name(const struct evaluation *evaluation, GError **error)
{
    const struct variant *variant = match_variant(evaluation, false);
    const char *start = evaluation->at + (variant ? strlen(variant->name) + 1 : 0);
    g_autofree char *name = g_strndup(start, strspn(start, NAME_CHARACTERS));
    const char *dot = strchr(name, '.');

    if (!*name)
        return refuse_form(evaluation, "a metric or a number", error);
    if (!variant && dot && find_metric(dot + 1) >= 0) {
        g_autofree char *prefix = g_strndup(name, dot - name);

        return experiment_find_variant(evaluation->experiment, prefix, name, error) != NULL;
    }
    return metric_require(name, error) >= 0;
}

static bool read_metric(struct evaluation *evaluation, const struct variant *variant, double *value)
{
    const GPtrArray *chosen = evaluation->experiment->variants;
    guint row = evaluation->current;

    evaluation->at += variant ? strlen(variant->name) + 1 : 0;

    int metric = find_metric(evaluation->at);

    evaluation->at += strlen(metric_table[metric].name);
    evaluation->uses_metric = true;
    evaluation->uses_current |= !variant;
    if (!evaluation->metrics ||
        (variant && !g_ptr_array_find((GPtrArray *)chosen, variant, &row)) ||
        !evaluation->metrics[row]) {
        evaluation->lacks_result = true;
        *value = 0;
        return true;
    }
    *value = evaluation->metrics[row][metric];
    g_string_append_printf(evaluation->values, "%s%s.%s = ", evaluation->values->len ? ", " : "",
                           ((const struct variant *)chosen->pdata[row])->name,
                           metric_table[metric].name);
    number_append(evaluation->values, *value);
    return true;
}

/* Durations count nanoseconds and sizes bytes, as the metrics do. */
static bool read_number(struct evaluation *evaluation, double *value, GError **error)
{
    enum { DECIMALS = 6, SCALE = 1000000 };
    const char *start = evaluation->at, *end = start;
    struct quantity quantity;

    while (*end && (strchr(NAME_CHARACTERS, *end) || (guchar)*end >= 0x80 ||
                    (strchr("+-", *end) && g_ascii_tolower(end[-1]) == 'e') ||
                    (*end == ' ' && g_ascii_isalpha(end[1]))))
        end++;

    g_autofree char *text = g_strndup(start, end - start);
    bool whole = quantity_parse(text, &quantity, NULL);

    if (!whole && !quantity_parse_fixed(text, DECIMALS, &quantity, error))
        return false;
    if (quantity.dimension == DIMENSION_CYCLES || quantity.dimension == DIMENSION_FREQUENCY)
        return fail_input(error, "no metric has the unit of '%s'; use a time or a size", text);
    *value = (double)quantity.value / (whole ? 1 : SCALE);
    if (quantity.dimension == DIMENSION_DURATION)
        *value /= NS;
    evaluation->at = end;
    return true;
}

static bool read_sum(struct evaluation *evaluation, double *value, GError **error);

static bool read_factor(struct evaluation *evaluation, double *value, GError **error)
{
    double sign = accept(evaluation, "-") ? -1 : 1;
    bool read;

    if (accept(evaluation, "(")) {
        if (++evaluation->nesting > MAX_NESTING)
            return fail_input(error, "more than %d open brackets; simplify it", MAX_NESTING);
        read = read_sum(evaluation, value, error) &&
               (accept(evaluation, ")") || refuse_form(evaluation, "')'", error));
        evaluation->nesting--;
    } else if (match_variant(evaluation, true) || find_metric(evaluation->at) >= 0) {
        read = read_metric(evaluation, match_variant(evaluation, true), value);
    } else if (g_ascii_isdigit(*evaluation->at) || *evaluation->at == '.') {
        read = read_number(evaluation, value, error);
    } else {
        (void)refuse_name(evaluation, error);
        return false;
    }
    if (read)
        *value *= sign;
    return read;
}

static bool read_product(struct evaluation *evaluation, double *value, GError **error)
{
    if (!read_factor(evaluation, value, error))
        return false;
    for (bool times; (times = accept(evaluation, "*")) || accept(evaluation, "/");) {
        double operand;

        if (!read_factor(evaluation, &operand, error))
            return false;
        *value = times ? *value * operand : *value / operand;
    }
    return true;
}

static bool read_sum(struct evaluation *evaluation, double *value, GError **error)
{
    if (!read_product(evaluation, value, error))
        return false;
    for (bool plus; (plus = accept(evaluation, "+")) || accept(evaluation, "-");) {
        double operand;

        if (!read_product(evaluation, &operand, error))
            return false;
        *value += plus ? operand : -operand;
    }
    return true;
}

struct relation {
    const char *token;
    bool if_less, if_equal, if_greater;
};

static const struct relation *accept_relation(struct evaluation *evaluation)
{
    static const struct relation relations[] = {
        {"<=", true, true, false}, {">=", false, true, true}, {"==", false, true, false},
        {"!=", true, false, true}, {"<", true, false, false}, {">", false, false, true},
        {"=", false, true, false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(relations); i++)
        if (accept(evaluation, relations[i].token))
            return &relations[i];
    return NULL;
}

/* 0 / 0 stands in no relation to anything, so it misses. */
static bool evaluate(struct evaluation *evaluation, bool *holds, GError **error)
{
    double left, right;
    int relations = 0;

    *holds = true;
    if (!read_sum(evaluation, &left, error))
        return false;
    for (const struct relation *relation; (relation = accept_relation(evaluation)); relations++) {
        if (!read_sum(evaluation, &right, error))
            return false;
        *holds &= (relation->if_less && left < right) || (relation->if_equal && left == right) ||
                  (relation->if_greater && left > right);
        left = right;
    }
    if (relations == 0 || *evaluation->at)
        return refuse_form(evaluation, "an operator or one of < <= == != >= >", error);
    return evaluation->uses_metric || fail_input(error, "it names no metric; add one");
}

bool expectations_validate(const struct experiment *experiment, GError **error)
{
    for (guint i = 0; i < experiment->expectations->len; i++) {
        const struct node *line = experiment->expectations->pdata[i];
        struct evaluation evaluation = {experiment, .at = line->text};
        bool holds;

        if (!evaluate(&evaluation, &holds, error)) {
            g_prefix_error(error, "%s: expect: ", line->place);
            return false;
        }
    }
    return true;
}

static bool check_line(const struct experiment *experiment, const struct node *line,
                       const double *const *metrics, GPtrArray *misses)
{
    bool checked = false;

    for (guint current = 0; current < experiment->variants->len; current++) {
        g_autoptr(GString) values = g_string_new(NULL);
        struct evaluation evaluation = {experiment, metrics, current, line->text, .values = values};
        bool holds, valid = evaluate(&evaluation, &holds, NULL);

        g_assert(valid);
        checked |= !evaluation.lacks_result;
        if (!evaluation.lacks_result && !holds)
            g_ptr_array_add(misses, g_strdup_printf("%s: expected %s, but %s", line->place,
                                                    line->text, values->str));
        if (!evaluation.uses_current)
            break;
    }
    return checked;
}

int expectations_check(const struct experiment *experiment, const double *const *metrics,
                       GPtrArray *misses)
{
    int checked = 0;

    for (guint i = 0; experiment_has_expectations(experiment) && i < experiment->expectations->len;
         i++)
        checked += check_line(experiment, experiment->expectations->pdata[i], metrics, misses);
    return checked;
}
