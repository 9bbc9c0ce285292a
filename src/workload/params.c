/* A trace's parameters: their declarations, and their values in one run. */
#include <string.h>

#include "util/error.h"
#include "workload/evaluate.h"
#include "workload/parser.h"

static struct trace_param *param_at(const struct trace *trace, int param)
{
    g_assert(param >= 0 && (guint)param < trace->params->len);
    return trace->params->pdata[param];
}

bool param_find_word(struct lexer *lexer, const struct trace_param *param, const char *word,
                     int64_t *index)
{
    for (*index = 0; param->words[*index]; ++*index)
        if (g_ascii_strcasecmp(word, param->words[*index]) == 0)
            return true;

    g_autofree char *words = g_strjoinv(", ", param->words);

    return lexer_fail(lexer, "'%s' is not a value of %s; use one of %s", word, param->name, words);
}

void expression_mark_sizes(const struct trace *trace, const struct expression *expression)
{
    for (guint i = 0; expression->params && i < trace->params->len; i++) {
        struct trace_param *param = trace->params->pdata[i];

        param->is_size |= (expression->params >> i % 64) & 1;
    }
}

static bool starts_word_list(const struct lexer *lexer)
{
    struct lexer ahead = {.at = lexer->at};
    name_t word;

    return lexer_expect_word(&ahead, word) && lexer_take_keyword(&ahead, "of");
}

static bool parse_words(struct parser *parser, struct trace_param *param)
{
    struct lexer *lexer = &parser->lexer;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    struct term chosen = {.kind = TERM_LITERAL};
    name_t word;

    if (!lexer_expect_word(lexer, word) || !lexer_take_keyword(lexer, "of"))
        return false;
    param->default_text = g_strdup(word);
    do {
        if (!lexer_expect_word(lexer, word))
            return false;
        g_strv_builder_add(words, word);
    } while (lexer_take_sign(lexer, "|"));
    param->words = g_strv_builder_end(words);
    param->type.words_of = param;
    if (!param_find_word(lexer, param, param->default_text, &chosen.value))
        return false;
    param->default_value = code_add_term(&parser->checked->defaults, chosen);
    return true;
}

static bool parse_default(struct parser *parser, struct trace_param *param)
{
    struct context context = parser_context(parser, TO_LINE_END);
    struct expression value;

    context.code = &parser->checked->defaults;
    context.is_fixed = true;
    context.param_count = trace_param_count(parser->trace) - 1;
    param->default_text = g_strstrip(g_strdup(parser->lexer.at));
    if (!expression_parse(context, &value))
        return false;
    param->type = value.type;
    param->default_value = value.term;
    return true;
}

bool parse_param(struct parser *parser, struct instruction *instruction G_GNUC_UNUSED)
{
    struct lexer *lexer = &parser->lexer;
    struct trace *trace = parser->checked;
    name_t name;

    if (!lexer_expect_name(lexer, "a name", name) || !lexer_expect_sign(lexer, "="))
        return false;
    if (expression_name_is_built_in(name) || g_hash_table_contains(trace->symbol_by_name, name))
        return lexer_fail(lexer, "the name '%s' is taken; choose another", name);

    struct trace_param *param = g_new0(struct trace_param, 1);

    param->name = g_strdup(name);
    param->help = g_strdup(parser->comment ? parser->comment : "");
    param->line = lexer->line;
    g_ptr_array_add(trace->params, param);
    if (!(starts_word_list(lexer) ? parse_words(parser, param) : parse_default(parser, param)))
        return false;

    struct symbol *symbol = trace_add_symbol(trace, name, SYMBOL_PARAM, param->type);

    symbol->visible = true;
    symbol->params = UINT64_C(1) << symbol->slot % 64;
    return true;
}

int trace_param_count(const struct trace *trace)
{
    return (int)trace->params->len;
}

const char *trace_param_name(const struct trace *trace, int param)
{
    return param_at(trace, param)->name;
}

const char *trace_param_help(const struct trace *trace, int param)
{
    return param_at(trace, param)->help;
}

const char *const *trace_param_words(const struct trace *trace, int param)
{
    return (const char *const *)param_at(trace, param)->words;
}

const char *trace_param_default(const struct trace *trace, int param)
{
    return param_at(trace, param)->default_text;
}

char *trace_param_text(const struct trace *trace, int param, int64_t value)
{
    struct type type = param_at(trace, param)->type;

    if (type.words_of)
        return g_strdup(type.words_of->words[value]);
    return quantity_text((struct quantity){type.dimension, value});
}

static bool evaluate_fixed(struct lexer *place, const struct code *code, term_t term,
                           const int64_t *inputs, int64_t *value)
{
    struct evaluator evaluator = {.terms = code_term(code, 0), .inputs = inputs};

    *value = evaluate(&evaluator, term);

    g_autofree char *failure = evaluator.failure;

    return !failure || lexer_fail(place, "%s", failure);
}

static bool read_word(struct lexer *lexer, const struct trace_param *param, int64_t *value)
{
    bool given, word;

    /* YAML users write true for yes, and on for true. */
    if (g_ascii_isalpha(lexer->at[0]) && boolean_parse(lexer->at, &given, NULL))
        for (*value = 0; param->words[*value]; ++*value)
            if (boolean_parse(param->words[*value], &word, NULL) && word == given)
                return true;
    return param_find_word(lexer, param, lexer->at, value);
}

static bool read_quantity(struct lexer *lexer, const struct trace *trace, int param,
                          const int64_t *inputs, struct quantity *quantity)
{
    const char *written = param_at(trace, param)->default_text;
    struct code code;
    struct context context = {lexer, trace, &code, .is_fixed = true, .param_count = param};
    struct expression expression;
    bool truth;

    if (quantity_parse(lexer->at, quantity, NULL))
        return true;
    if (boolean_parse(written, &truth, NULL) && boolean_parse(lexer->at, &truth, NULL)) {
        *quantity = (struct quantity){DIMENSION_NONE, truth};
        return true;
    }
    code_init(&code);

    bool valid =
        expression_parse(context, &expression) && lexer_expect_end(lexer) &&
        (!expression.type.words_of || expression_check_type(lexer, &expression, PLAIN_NUMBER)) &&
        evaluate_fixed(lexer, &code, expression.term, inputs, &quantity->value);

    if (valid)
        quantity->dimension = expression.type.dimension;
    code_clear(&code);
    return valid;
}

/* A size may come as pages or as bytes, whichever its default was. */
static bool convert(const struct trace_param *param, const char *text, struct quantity given,
                    int64_t page_size, int64_t *value, GError **error)
{
    enum dimension wanted = param->type.dimension;
    bool is_size = wanted == DIMENSION_BYTES || (wanted == DIMENSION_NONE && param->is_size);

    *value = given.value;
    if (given.dimension == wanted || (given.dimension == DIMENSION_NONE && given.value == 0))
        return true;
    if (!is_size || given.dimension > DIMENSION_BYTES)
        return fail_input(error, "'%s' is %s, but %s takes %s, like its default of %s", text,
                          dimension_name(given.dimension), param->name,
                          is_size ? "pages or bytes" : dimension_name(wanted), param->default_text);
    if (wanted == DIMENSION_NONE)
        *value = given.value / page_size + (given.value % page_size > 0);
    else if (__builtin_mul_overflow(given.value, page_size, value))
        return fail_input(error, "'%s' pages is too large a size", text);
    return true;
}

static bool read_value(const struct trace *trace, int index, const char *typed,
                       const int64_t *inputs, int64_t *value, GError **error)
{
    const struct trace_param *param = param_at(trace, index);
    g_autofree char *text = g_strstrip(g_utf8_make_valid(typed, -1));
    struct lexer lexer = {.at = text, .error = error};
    struct quantity given;

    if (param->type.words_of)
        return read_word(&lexer, param->type.words_of, value);
    return read_quantity(&lexer, trace, index, inputs, &given) &&
           convert(param, text, given, inputs[INPUT_PAGE_SIZE], value, error);
}

bool trace_bind(const struct trace *trace, const struct trace_world *world,
                const char *const *texts, int64_t *values, int *culprit, GError **error)
{
    g_autofree int64_t *inputs = inputs_new(world, NULL, trace_param_count(trace));

    *culprit = -1;
    for (int i = 0; i < trace_param_count(trace); i++) {
        const struct trace_param *param = param_at(trace, i);
        struct lexer place = {.file = trace->listing.name, .line = param->line, .error = error};

        if (!texts || !texts[i]) {
            if (!evaluate_fixed(&place, &trace->defaults, param->default_value, inputs, &values[i]))
                return false;
        } else if (!read_value(trace, i, texts[i], inputs, &values[i], error)) {
            *culprit = i;
            return false;
        }
        inputs[INPUT_FIRST_PARAM + i] = values[i];
    }
    return true;
}
