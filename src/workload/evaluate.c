#include "workload/evaluate.h"

#include <inttypes.h>

void evaluator_fail(struct evaluator *evaluator, const char *format, ...)
{
    va_list arguments;

    if (evaluator->failure)
        return;
    va_start(arguments, format);
    evaluator->failure = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

static int64_t overflow(struct evaluator *evaluator)
{
    evaluator_fail(evaluator, "a result does not fit in 64 bits; use smaller values");
    return 0;
}

static int64_t divide(struct evaluator *evaluator, enum term_kind kind, int64_t a, int64_t b)
{
    if (b == 0) {
        evaluator_fail(evaluator, "division by zero; guard the divisor, as in max(1, N)");
        return 0;
    }
    if (a == INT64_MIN && b == -1)
        return overflow(evaluator);
    if (kind == TERM_REMAINDER)
        return a % b;
    return a / b + (kind == TERM_DIVIDE_UP && a % b > 0);
}

/*
 * A value x in [low, high] with a probability in proportion to 1/x. Each doubling of `low` holds
 * the same share, so this picks one, and then rejects within it.
 */
static uint64_t draw_reciprocal(struct rng *rng, uint64_t low, uint64_t high)
{
    int doublings = 64 - __builtin_clzll(high / low);

    for (;;) {
        uint64_t base = low << rng_below(rng, doublings);
        uint64_t x = base + rng_below(rng, doublings == 1 ? high - low + 1 : base);

        if (x <= high && rng_below(rng, x) < base)
            return x;
    }
}

static int64_t draw(struct evaluator *evaluator, enum term_kind kind, int64_t low, int64_t high)
{
    int64_t span;

    if (low > high) {
        evaluator_fail(evaluator,
                       "nothing lies from %" PRId64 " to %" PRId64 "; give the lower bound first",
                       low, high);
        return 0;
    }
    if (__builtin_sub_overflow(high, low, &span) || span == INT64_MAX)
        return overflow(evaluator);
    if (kind == TERM_RANDOM)
        return low + (int64_t)rng_below(&evaluator->rng, span + 1);
    if (low > 0)
        return (int64_t)draw_reciprocal(&evaluator->rng, low, high);
    return low + ((int64_t)draw_reciprocal(&evaluator->rng, 1, span + 1) - 1);
}

static int64_t apply(struct evaluator *evaluator, enum term_kind kind, int64_t a, int64_t b)
{
    int64_t result;

    switch (kind) {
    case TERM_ADD:
        return __builtin_add_overflow(a, b, &result) ? overflow(evaluator) : result;
    case TERM_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? overflow(evaluator) : result;
    case TERM_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? overflow(evaluator) : result;
    case TERM_DIVIDE:
    case TERM_DIVIDE_UP:
    case TERM_REMAINDER:
        return divide(evaluator, kind, a, b);
    case TERM_MIN:
        return MIN(a, b);
    case TERM_MAX:
        return MAX(a, b);
    case TERM_EQUAL:
        return a == b;
    case TERM_UNEQUAL:
        return a != b;
    case TERM_LESS:
        return a < b;
    case TERM_AT_MOST:
        return a <= b;
    case TERM_GREATER:
        return a > b;
    case TERM_AT_LEAST:
        return a >= b;
    default:
        return draw(evaluator, kind, a, b);
    }
}

int64_t evaluate_operation(struct evaluator *evaluator, const struct term *term)
{
    switch (term->kind) {
    case TERM_INPUT:
        return evaluator->inputs[term->value];
    case TERM_AND:
        return evaluate(evaluator, term->left) && evaluate(evaluator, term->right);
    case TERM_OR:
        return evaluate(evaluator, term->left) || evaluate(evaluator, term->right);
    case TERM_SELECT:
        return evaluate(evaluator, evaluate(evaluator, term->condition) ? term->left : term->right);
    default: {
        /* In this order on every compiler, because both sides may draw random numbers. */
        int64_t left = evaluate(evaluator, term->left);
        int64_t right = evaluate(evaluator, term->right);

        return apply(evaluator, term->kind, left, right);
    }
    }
}

static bool is_decided(const struct term *terms, const struct term *term)
{
    return term->kind >= TERM_INPUT && term->kind < TERM_RANDOM &&
           terms[term->left].kind == TERM_LITERAL && terms[term->right].kind == TERM_LITERAL &&
           terms[term->condition].kind == TERM_LITERAL;
}

void fold_terms(struct code *code, const int64_t *inputs)
{
    struct term *terms = code_term(code, 0);
    struct evaluator evaluator = {.terms = terms, .inputs = inputs};

    for (struct term *term = terms; term < terms + code->terms->len; term++) {
        if (is_decided(terms, term)) {
            int64_t value = evaluate_operation(&evaluator, term);

            if (!evaluator.failure)
                *term = (struct term){.kind = TERM_LITERAL, .value = value};
            g_clear_pointer(&evaluator.failure, g_free);
        } else if (term->kind == TERM_SELECT && terms[term->condition].kind == TERM_LITERAL) {
            *term = terms[terms[term->condition].value ? term->left : term->right];
        }
    }
}

int64_t *inputs_new(const struct trace_world *world, const int64_t *values, int count)
{
    int64_t *inputs = g_new0(int64_t, INPUT_FIRST_PARAM + count);

    g_assert(world->page_size > 0 && (world->page_size & (world->page_size - 1)) == 0);
    inputs[INPUT_CPUS] = world->cpus;
    inputs[INPUT_SMT] = world->smt;
    inputs[INPUT_SOCKET_CPUS] = world->socket_cpus;
    inputs[INPUT_PAGE_SIZE] = world->page_size;
    for (int i = 0; values && i < count; i++)
        inputs[INPUT_FIRST_PARAM + i] = values[i];
    return inputs;
}
