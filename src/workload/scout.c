#include "workload/scout.h"

#include "workload/cursor.h"

struct scout {
    struct cursor *cursor;
    action_test *skippable;
    /* Of the last loop at each depth, by its line, since its address may be reused. */
    struct verdict {
        int64_t line;
        bool skippable;
    } verdicts[MAX_NESTING];
};

static bool acts(const struct instruction *instruction)
{
    return instruction->opcode == OP_ACTION || instruction->opcode == OP_FIXED_ACTION;
}

bool cursor_may_come_to(const struct cursor *cursor, action_test *test)
{
    const struct instruction *at = cursor->depth ? cursor->loops[0].head : cursor->next;

    if (cursor->stretch)
        return true;
    if (!cursor->depth && at > cursor->instructions && acts(&at[-1]) && test(&at[-1].action))
        return true;
    for (int bodies = 1; bodies; at++) {
        if (at->opcode == OP_STRETCH || at->opcode == OP_PIECE_END ||
            (acts(at) && test(&at->action)))
            return true;
        bodies += (at->opcode == OP_START) - (at->opcode == OP_STOP);
    }
    return false;
}

struct scout *scout_new(const struct cursor *cursor, action_test *skippable)
{
    struct scout *scout = g_new0(struct scout, 1);

    scout->skippable = skippable;
    scout->cursor = cursor_copy(cursor);
    scout->cursor->is_scout = true;
    for (struct loop *loop = scout->cursor->loops; loop < scout->cursor->loops + cursor->depth;
         loop++)
        loop->round_of_news = loop->round;
    return scout;
}

void scout_free(struct scout *scout)
{
    cursor_free(scout->cursor);
    g_free(scout);
}

static bool draws(const struct term *terms, term_t index)
{
    const struct term *term = &terms[index];

    return term->kind >= TERM_RANDOM ||
           (term->kind > TERM_INPUT && (draws(terms, term->left) || draws(terms, term->right) ||
                                        draws(terms, term->condition)));
}

/* How much an instruction such as `let page = page + 8` adds; 0 for any other. */
static int64_t increment(const struct term *terms, const struct instruction *instruction)
{
    const struct term *sum = &terms[instruction->operands[OPERAND_VALUE]];

    if (instruction->opcode != OP_LET || sum->kind != TERM_ADD ||
        terms[sum->left].kind != TERM_VARIABLE || terms[sum->left].value != instruction->variable ||
        terms[sum->right].kind != TERM_LITERAL)
        return 0;
    return terms[sum->right].value;
}

/* The instruction that ends a loop's body. */
static const struct instruction *end_of(const struct cursor *cursor, const struct loop *loop)
{
    return cursor->instructions + loop->head->target - 1;
}

/* Whether a round leaves nothing to the next, but for increments that every round makes once. */
static bool is_skippable(const struct scout *scout, const struct loop *loop)
{
    const struct term *terms = scout->cursor->evaluator.terms;
    bool branches = false, increments = false;

    for (const struct instruction *at = loop->head + 1; at < end_of(scout->cursor, loop); at++) {
        for (int operand = 0; operand < OPERAND_COUNT; operand++)
            if (draws(terms, at->operands[operand]))
                return false;
        if (at->opcode == OP_JUMP || at->opcode == OP_JUMP_UNLESS || at->opcode == OP_LOOP ||
            at->opcode == OP_NEXT_ROUND)
            branches = true;
        else if (increment(terms, at) && at->variable != loop->head->variable)
            increments = true;
        else if (acts(at) ? !scout->skippable(&at->action) : at->opcode != OP_NOTHING)
            return false;
    }
    return loop->head->opcode == OP_LOOP && !(branches && increments);
}

/* A loop around the piece of a long trace that is now running does not. */
static bool lies_in_code(const struct cursor *cursor, const struct loop *loop)
{
    return (uintptr_t)loop->head - (uintptr_t)cursor->instructions <
           cursor->code.instructions->len * sizeof(struct instruction);
}

static bool may_leap(struct scout *scout, const struct loop *loop)
{
    struct verdict *verdict = &scout->verdicts[loop - scout->cursor->loops];

    if (verdict->line != loop->head->action.line)
        *verdict = (struct verdict){loop->head->action.line,
                                    lies_in_code(scout->cursor, loop) && is_skippable(scout, loop)};
    return verdict->skippable;
}

/* False if a variable overflows. */
static bool leap(struct cursor *cursor, struct loop *loop, int64_t rounds)
{
    int64_t *variables = cursor->evaluator.variables;

    loop->round += rounds;
    loop->round_after_leap = loop->round;
    for (const struct instruction *at = loop->head + 1; at < end_of(cursor, loop); at++) {
        int64_t gain = increment(cursor->evaluator.terms, at);

        if (!gain)
            continue;
        /* With no branch in it, the rest of this round can be that of the later one. */
        variables[loop->head->variable] = loop->round;
        if (__builtin_mul_overflow(gain, rounds, &gain) ||
            __builtin_add_overflow(variables[at->variable], gain, &variables[at->variable]))
            return false;
    }
    return true;
}

const struct action *scout_next(struct scout *scout, bool was_news)
{
    struct cursor *cursor = scout->cursor;

    for (struct loop *loop = cursor->loops; loop < cursor->loops + cursor->depth; loop++) {
        if (was_news) {
            loop->round_of_news = loop->round;
        } else if (loop->round > loop->round_after_leap && may_leap(scout, loop)) {
            int64_t idle = loop->round - loop->round_of_news - 1;

            if (idle > 0 && !leap(cursor, loop, MIN(idle, loop->length - loop->round - 1)))
                return NULL;
        }
    }
    return cursor_next(cursor, 0, NULL);
}
