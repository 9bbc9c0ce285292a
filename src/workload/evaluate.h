/*
 * Runs compiled expressions. All arithmetic is on checked 64-bit
 * integers, so that every host gives the same values. A failure leaves a note and goes on with 0;
 * the caller looks at the note once for each instruction.
 */
#pragma once

#include "util/rng.h"
#include "workload/code.h"

struct evaluator {
    const struct term *terms;
    const int64_t *inputs;
    int64_t *variables;
    struct rng rng;
    char *failure; /* the first one's message, without a place; the caller frees it */
};

void evaluator_fail(struct evaluator *evaluator, const char *format, ...) G_GNUC_PRINTF(2, 3)
    __attribute__((cold));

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

/* Turns into a literal each term that the inputs decide, unless it fails: it may never be run. */
void fold_terms(struct code *code, const int64_t *inputs);

/* The world's values, then `count` parameters' from `values`, or zeros. The caller frees them. */
int64_t *inputs_new(const struct trace_world *world, const int64_t *values, int count);
