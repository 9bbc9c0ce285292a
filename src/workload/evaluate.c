#include "workload/evaluate.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

enum { FAILURE_BYTES = 256 };

void evaluator_fail(struct evaluator *evaluator, const char *format, ...)
{
    va_list arguments;

    if (evaluator->failure)
        return;
    va_start(arguments, format);
    evaluator->failure = heap_alloc(FAILURE_BYTES);
    (void)vsnprintf(evaluator->failure, FAILURE_BYTES, format, arguments);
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
