/* Which dimensions go together, what they give, and what to tell a user who mixed them. */
#include "workload/expression.h"

bool expression_has_type(const struct expression *expression, struct type type)
{
    if (expression->is_bare_zero)
        return !type.words_of;
    return expression->type.dimension == type.dimension &&
           expression->type.words_of == type.words_of;
}

static const char *type_name(struct type type)
{
    return type.words_of ? "a word" : dimension_name(type.dimension);
}

static const char *type_remedy(struct type a, struct type b)
{
    enum dimension dimension = a.dimension == DIMENSION_NONE ? b.dimension : a.dimension;

    if (a.words_of || b.words_of)
        return "a word parameter can only be compared, as in PARAM == WORD";
    if (a.dimension != DIMENSION_NONE && b.dimension != DIMENSION_NONE)
        return "check the units";
    if (dimension == DIMENSION_BYTES)
        return "pages(SIZE) turns bytes into a number of pages, and N * page_size does the reverse";
    return "write times with a unit, as in 10us or 200cycles, and counts without one";
}

bool expression_check_type(struct lexer *lexer, const struct expression *expression,
                           struct type type)
{
    return expression_has_type(expression, type) ||
           lexer_fail(lexer, "expected %s, found %s; %s", type_name(type),
                      type_name(expression->type), type_remedy(type, expression->type));
}

static bool common_type(const struct context *context, const struct expression *a,
                        const struct expression *b, struct type *type)
{
    struct type bytes = {DIMENSION_BYTES, NULL};

    *type = a->is_bare_zero ? b->type : a->type;
    if (expression_has_type(a, *type) && expression_has_type(b, *type))
        return true;
    *type = bytes;
    if (context->is_address &&
        (expression_has_type(a, PLAIN_NUMBER) || expression_has_type(a, bytes)) &&
        (expression_has_type(b, PLAIN_NUMBER) || expression_has_type(b, bytes)))
        return true;
    return lexer_fail(context->lexer, "cannot combine %s with %s; %s", type_name(a->type),
                      type_name(b->type), type_remedy(a->type, b->type));
}

bool expression_result_type(const struct context *context, enum term_kind kind,
                            const struct expression *a, const struct expression *b,
                            struct type *type)
{
    bool compares = kind >= TERM_EQUAL && kind <= TERM_AT_LEAST;
    bool takes_words = kind == TERM_EQUAL || kind == TERM_UNEQUAL || kind == TERM_SELECT;

    *type = PLAIN_NUMBER;
    if (!takes_words && (a->type.words_of || b->type.words_of))
        return lexer_fail(context->lexer, "%s", type_remedy(a->type, b->type));
    if (kind == TERM_AND || kind == TERM_OR)
        return true;
    if (kind == TERM_MULTIPLY || (kind == TERM_DIVIDE && expression_has_type(b, PLAIN_NUMBER))) {
        *type = expression_has_type(b, PLAIN_NUMBER) ? a->type : b->type;
        return expression_has_type(a, PLAIN_NUMBER) ||
               expression_check_type(context->lexer, b, PLAIN_NUMBER);
    }
    if (!common_type(context, a, b, type))
        return false;
    if (compares || kind == TERM_DIVIDE || kind == TERM_DIVIDE_UP)
        *type = PLAIN_NUMBER;
    return true;
}
