/* The interpreter: one thread's place in a trace, with its loops, variables and random stream. */
#include <inttypes.h>
#include <string.h>

#include "util/error.h"
#include "workload/evaluate.h"
#include "workload/operands.h"
#include "workload/parser.h"

enum {
    MAX_STEPS_WITHOUT_ACTION = 1 << 24,
    MAX_ROUNDS_WITHOUT_TIME = 1 << 22,
};

struct loop {
    const struct instruction *head;
    int64_t round;
    int64_t length; /* rounds, or a duration */
    int64_t hidden; /* what the counter's variable held before the loop */
    ps_t start, now;
    int64_t round_at_now;
};

struct cursor {
    const struct instruction *next, *instructions;
    struct evaluator evaluator;
    int depth;
    struct action action;
    struct code code;
    struct run *run;
    struct stretch *stretch;
    struct rng seeds; /* for the threads it starts; apart from its own draws, so they stay put */
    struct loop loops[];
};

/* What the threads of one run share. */
struct run {
    const struct trace *trace;
    int64_t *inputs;
};

/* While a stretch runs, the cursor's code is one piece of it, and this is the way back. */
struct stretch {
    struct reader reader;
    struct code code;
    const struct instruction *next;
};

static void run_clear(gpointer data)
{
    g_free(((struct run *)data)->inputs);
}

/* Takes over the caller's reference to `code`. */
static void enter_code(struct cursor *cursor, struct code code, const struct instruction *next)
{
    code_clear(&cursor->code);
    cursor->code = code;
    cursor->instructions = code_instruction(&code, 0);
    cursor->evaluator.terms = code_term(&code, 0);
    cursor->next = next ? next : cursor->instructions;
}

static struct cursor *cursor_in_run(struct run *run, uint64_t seed)
{
    const struct trace *trace = run->trace;
    struct cursor *cursor = g_malloc0(sizeof *cursor + trace->loop_depth * sizeof(struct loop));
    struct rng mixer = {seed};

    cursor->run = run;
    cursor->evaluator.inputs = run->inputs;
    cursor->evaluator.variables = g_new0(int64_t, trace->variable_count);
    cursor->evaluator.rng.state = rng_next(&mixer);
    cursor->seeds.state = rng_next(&mixer);
    return cursor;
}

struct cursor *cursor_new(const struct trace *trace, const struct trace_world *world,
                          const int64_t *values)
{
    struct run *run = g_atomic_rc_box_new(struct run);
    struct code code = code_copy(&trace->code);

    *run = (struct run){trace, inputs_new(world, values, trace_param_count(trace))};
    specialise(&code, run->inputs);

    struct cursor *cursor = cursor_in_run(run, world->seed);

    enter_code(cursor, code, NULL);
    return cursor;
}

static struct cursor *cursor_beside(const struct cursor *other, uint64_t seed,
                                    const struct instruction *next)
{
    struct cursor *cursor = cursor_in_run(g_atomic_rc_box_acquire(other->run), seed);

    memcpy(cursor->evaluator.variables, other->evaluator.variables,
           other->run->trace->variable_count * sizeof(int64_t));
    enter_code(cursor, code_share(&other->code), next);
    return cursor;
}

static void leave_stretch(struct cursor *cursor)
{
    struct stretch *stretch = g_steal_pointer(&cursor->stretch);

    enter_code(cursor, stretch->code, stretch->next);
    reader_clear(&stretch->reader);
    g_free(stretch);
}

static void enter_stretch(struct cursor *cursor, const struct instruction *instruction)
{
    struct stretch *stretch = g_new(struct stretch, 1);

    reader_init(&stretch->reader, &cursor->run->trace->listing, instruction->from, instruction->to);
    stretch->code = code_share(&cursor->code);
    stretch->next = instruction + 1;
    cursor->stretch = stretch;
}

G_GNUC_NO_INLINE static bool enter_next_piece(struct cursor *cursor, GError **error)
{
    struct code piece;

    if (reader_at_end(&cursor->stretch->reader)) {
        leave_stretch(cursor);
        return true;
    }
    code_init(&piece);
    if (!parse_piece(cursor->run->trace, &cursor->stretch->reader, &piece, error)) {
        code_clear(&piece);
        return false;
    }
    specialise(&piece, cursor->run->inputs);
    enter_code(cursor, piece, NULL);
    return true;
}

void cursor_free(struct cursor *cursor)
{
    if (!cursor)
        return;
    if (cursor->stretch)
        leave_stretch(cursor);
    code_clear(&cursor->code);
    g_atomic_rc_box_release_full(cursor->run, run_clear);
    g_free(cursor->evaluator.variables);
    g_free(cursor);
}

/* Each of these gives the instruction to run next. */

static const struct instruction *enter_loop(struct cursor *cursor, const struct instruction *head,
                                            ps_t now)
{
    int64_t length = evaluate_amount(&cursor->evaluator, head);
    int64_t *counter = &cursor->evaluator.variables[head->variable];

    if (cursor->depth == cursor->run->trace->loop_depth)
        evaluator_fail(&cursor->evaluator, "the file changed during the run; run it again");
    if (length == 0 || cursor->evaluator.failure)
        return cursor->instructions + head->target;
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

G_GNUC_NO_INLINE static const struct action *fail(struct cursor *cursor,
                                                  const struct instruction *at, GError **error)
{
    g_autofree char *failure = g_steal_pointer(&cursor->evaluator.failure);

    g_set_error(error, MMUSIM_ERROR, ERROR_INPUT, "%s:%" PRId64 ": %s",
                trace_file_name(cursor->run->trace), at->action.line, failure);
    return NULL;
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
        return cursor->instructions + at->target;
    case OP_JUMP_UNLESS:
        return evaluate(evaluator, at->operands[OPERAND_VALUE]) ? at + 1
                                                                : cursor->instructions + at->target;
    case OP_LOOP:
    case OP_TIMED_LOOP:
        return enter_loop(cursor, at, now);
    case OP_NEXT_ROUND:
        return next_round(cursor, at, now);
    default:
        return at + 1;
    }
}

const struct action *cursor_next(struct cursor *cursor, ps_t now, GError **error)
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
            cursor->action.body = cursor_beside(cursor, rng_next(&cursor->seeds), at + 1);
            cursor->next = cursor->instructions + at->target;
            return &cursor->action;
        case OP_STOP:
            cursor->next = at;
            return NULL;
        case OP_STRETCH:
        case OP_PIECE_END:
            if (at->opcode == OP_STRETCH)
                enter_stretch(cursor, at);
            if (!enter_next_piece(cursor, error))
                return NULL;
            continue;
        default:
            cursor->next = step(cursor, at, now);
            if (steps > MAX_STEPS_WITHOUT_ACTION && cursor->next <= at)
                evaluator_fail(evaluator, "this loop goes round without doing anything; put an "
                                          "operation in it, or shorten it");
        }
        if (G_UNLIKELY(evaluator->failure))
            return fail(cursor, at, error);
    }
}

bool cursor_in_timed_loop(const struct cursor *cursor)
{
    for (int depth = 0; depth < cursor->depth; depth++)
        if (cursor->loops[depth].head->opcode == OP_TIMED_LOOP)
            return true;
    return false;
}

double cursor_progress(const struct cursor *cursor)
{
    const struct loop *loop = &cursor->loops[0];

    /* A loop that only starts threads is over at once, and says nothing of the run. */
    if (cursor->depth == 0 || loop->head[1].opcode == OP_START) {
        if (!cursor->stretch)
            return -1;

        const struct instruction *stretch = cursor->stretch->next - 1;

        return (double)(cursor->stretch->reader.place.offset - stretch->from.offset) /
               (double)(stretch->to - stretch->from.offset);
    }
    return (double)(loop->head->opcode == OP_LOOP ? loop->round : loop->now - loop->start) /
           (double)loop->length;
}
