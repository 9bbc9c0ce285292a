/*
 * Runs compiled expressions. All arithmetic is on checked 64-bit
 * integers, so that every host gives the same values. A failure leaves a note and goes on with 0;
 * the caller looks at the note once for each instruction.
 */
#pragma once

#include "util/rng.h"
#include "workload/bytecode.h"

struct evaluator {
    const struct term *terms;
    const int64_t *inputs;
    int64_t *variables;
    struct rng rng;
    char *failure; /* the first one's message, without a place; for heap_free() */
};

void evaluator_fail(struct evaluator *evaluator, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

int64_t evaluate_operation(struct evaluator *evaluator, const struct term *term);

static inline int64_t evaluate(struct evaluator *evaluator, term_t index)
{
    const struct term *term = &evaluator->terms[index];

    if (term->kind == TERM_LITERAL)
        return term->value;
    if (term->kind == TERM_VARIABLE)
        return evaluator->variables[term->value];
    return evaluate_operation(evaluator, term);
}
