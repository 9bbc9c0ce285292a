#include "workload/cursor.h"

#include <inttypes.h>

#include "util/hints.h"
#include "workload/operands.h"

enum {
    MAX_STEPS_WITHOUT_ACTION = 1 << 24,
    MAX_ROUNDS_WITHOUT_TIME = 1 << 22,
};

void cursor_jump(struct cursor *cursor, struct bytecode *bytecode, const struct instruction *next)
{
    if (cursor->bytecode)
        bytecode_release(cursor->bytecode);
    cursor->bytecode = bytecode;
    cursor->evaluator.terms = bytecode_terms(bytecode);
    cursor->evaluator.inputs = bytecode_inputs(bytecode);
    cursor->next = next;
}

struct cursor *cursor_start(struct bytecode *bytecode, uint64_t seed)
{
    struct cursor *cursor = heap_alloc(sizeof *cursor + bytecode->loop_depth * sizeof(struct loop) +
                                       bytecode->variable_count * sizeof(int64_t));
    struct rng mixer = {seed};

    cursor->evaluator.variables = (int64_t *)(cursor->loops + bytecode->loop_depth);
    cursor->evaluator.rng.state = rng_next(&mixer);
    cursor->seeds.state = rng_next(&mixer);
    cursor_jump(cursor, bytecode, bytecode->instructions);
    return cursor;
}

static struct cursor *cursor_beside(struct cursor *other, const struct instruction *next)
{
    struct cursor *cursor = cursor_start(bytecode_share(other->bytecode), rng_next(&other->seeds));

    memcpy(cursor->evaluator.variables, other->evaluator.variables,
           other->bytecode->variable_count * sizeof(int64_t));
    cursor->trace = other->trace;
    cursor->next = next;
    return cursor;
}

void cursor_release(struct cursor *cursor)
{
    bytecode_release(cursor->bytecode);
    heap_free(cursor->evaluator.failure);
    heap_free(cursor);
}

/* Each of these gives the instruction to run next. */

static const struct instruction *enter_loop(struct cursor *cursor, const struct instruction *head,
                                            ps_t now)
{
    int64_t length = evaluate_amount(&cursor->evaluator, head);
    int64_t *counter = &cursor->evaluator.variables[head->variable];

    if (cursor->depth == cursor->bytecode->loop_depth)
        evaluator_fail(&cursor->evaluator, "the file changed during the run; run it again");
    if (length == 0 || cursor->evaluator.failure)
        return cursor->bytecode->instructions + head->target;
    cursor->loops[cursor->depth++] =
        (struct loop){.head = head, .length = length, .hidden = *counter, .start = now, .now = now};
    *counter = 0;
    return head + 1;
}

static bool has_time_left(struct cursor *cursor, struct loop *loop, ps_t now)
{
    if (now != loop->now) {
        loop->now = now;
        loop->round_at_now = loop->round;
    } else if (loop->round - loop->round_at_now > MAX_ROUNDS_WITHOUT_TIME) {
        evaluator_fail(&cursor->evaluator,
                       "the rounds of the loop from line %" PRId64
                       " take no time, so it never ends; add work to it, or use repeat COUNT",
                       loop->head->action.line);
    }
    return now - loop->start < loop->length;
}

static const struct instruction *next_round(struct cursor *cursor, const struct instruction *end,
                                            ps_t now)
{
    struct loop *loop = &cursor->loops[cursor->depth - 1];
    int64_t *counter = &cursor->evaluator.variables[loop->head->variable];

    loop->round++;
    if (loop->head->opcode == OP_LOOP ? loop->round < loop->length
                                      : has_time_left(cursor, loop, now)) {
        *counter = loop->round;
        return loop->head + 1;
    }
    *counter = loop->hidden;
    cursor->depth--;
    return end + 1;
}

/* Runs an instruction that moves the cursor or changes a variable. */
static inline const struct instruction *step(struct cursor *cursor, const struct instruction *at,
                                             ps_t now)
{
    struct evaluator *evaluator = &cursor->evaluator;

    switch (at->opcode) {
    case OP_LET:
        evaluator->variables[at->variable] = evaluate(evaluator, at->operands[OPERAND_VALUE]);
        return at + 1;
    case OP_JUMP:
        return cursor->bytecode->instructions + at->target;
    case OP_JUMP_UNLESS:
        return evaluate(evaluator, at->operands[OPERAND_VALUE])
                   ? at + 1
                   : cursor->bytecode->instructions + at->target;
    case OP_LOOP:
    case OP_TIMED_LOOP:
        return enter_loop(cursor, at, now);
    case OP_NEXT_ROUND:
        return next_round(cursor, at, now);
    default:
        return at + 1;
    }
}

const struct action *cursor_step(struct cursor *cursor, ps_t now)
{
    struct evaluator *evaluator = &cursor->evaluator;

    for (int64_t steps = 0;; steps++) {
        const struct instruction *at = cursor->next;

        cursor->next = at + 1;
        if (at->opcode == OP_FIXED_ACTION)
            return &at->action;
        switch (at->opcode) {
        case OP_ACTION:
            if (complete_action(evaluator, at, &cursor->action))
                return &cursor->action;
            break;
        case OP_START:
            if (!complete_action(evaluator, at, &cursor->action))
                break;
            cursor->action.body = cursor_beside(cursor, at + 1);
            cursor->next = cursor->bytecode->instructions + at->target;
            return &cursor->action;
        case OP_STOP:
        case OP_STRETCH:
        case OP_PIECE_END:
            cursor->next = at;
            return NULL;
        default:
            cursor->next = step(cursor, at, now);
            if (steps > MAX_STEPS_WITHOUT_ACTION && cursor->next <= at)
                evaluator_fail(evaluator, "this loop goes round without doing anything; put an "
                                          "operation in it, or shorten it");
        }
        if (unlikely(evaluator->failure)) {
            cursor->next = at;
            return NULL;
        }
    }
}
