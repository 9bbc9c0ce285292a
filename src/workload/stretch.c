/* Cursors on a trace. They have the stretches of a long one compiled as they reach them. */
#include <inttypes.h>

#include "util/error.h"
#include "util/hints.h"
#include "workload/cursor.h"
#include "workload/parser.h"

enum { PIECE_INSTRUCTIONS = 128 };

/* While a stretch runs, the cursor's bytecode is one piece of it, and this is the way back. */
struct stretch {
    struct reader reader;
    struct bytecode *bytecode;
    const struct instruction *next;
};

struct cursor *cursor_new(const struct trace *trace, const struct trace_world *world,
                          const int64_t *values)
{
    g_autofree int64_t *inputs = inputs_new(world, values, trace_param_count(trace));
    struct cursor *cursor = cursor_start(code_bind(&trace->code, trace, inputs), world->seed);

    cursor->trace = trace;
    return cursor;
}

static struct bytecode *compile_piece(const struct trace *trace, struct reader *reader, int most,
                                      const int64_t *inputs, GError **error)
{
    struct code code;

    code_init(&code);

    struct bytecode *piece =
        parse_piece(trace, reader, most, &code, error) ? code_bind(&code, trace, inputs) : NULL;

    code_clear(&code);
    return piece;
}

struct bytecode *trace_compile(const struct trace *trace, const struct trace_world *world,
                               const int64_t *values, int most, GError **error)
{
    g_autofree int64_t *inputs = inputs_new(world, values, trace_param_count(trace));
    const struct listing *listing = &trace->listing;
    struct reader reader;

    reader_init(&reader, listing, (struct place){listing->start, 0}, listing->end);

    struct bytecode *bytecode = compile_piece(trace, &reader, most, inputs, error);

    if (bytecode && (!reader_at_end(&reader) || bytecode->instruction_count > most)) {
        set_input_error(error,
                        "%s:%" PRId64 ": a guest takes %d lines of a trace; shorten this one",
                        listing->name, reader.place.lines_before, most);
        g_clear_pointer(&bytecode, bytecode_release);
    }
    if (bytecode)
        bytecode->instructions[bytecode->instruction_count - 1].opcode = OP_STOP;
    reader_clear(&reader);
    return bytecode;
}

static void enter_stretch(struct cursor *cursor, const struct instruction *instruction)
{
    struct stretch *stretch = g_new(struct stretch, 1);

    reader_init(&stretch->reader, &cursor->trace->listing, instruction->from, instruction->to);
    stretch->bytecode = bytecode_share(cursor->bytecode);
    stretch->next = instruction + 1;
    cursor->stretch = stretch;
}

static void leave_stretch(struct cursor *cursor)
{
    struct stretch *stretch = g_steal_pointer(&cursor->stretch);

    cursor_jump(cursor, stretch->bytecode, stretch->next);
    reader_clear(&stretch->reader);
    g_free(stretch);
}

/* Returns whether a cursor that has stopped can go on. */
G_GNUC_NO_INLINE static bool enter_next_piece(struct cursor *cursor, GError **error)
{
    const struct instruction *at = cursor->next;

    if (cursor->evaluator.failure)
        return fail_input(error, "%s:%" PRId64 ": %s", trace_file_name(cursor->trace),
                          at->action.line, cursor->evaluator.failure);
    if (at->opcode == OP_STOP)
        return false;
    if (at->opcode == OP_STRETCH)
        enter_stretch(cursor, at);
    if (reader_at_end(&cursor->stretch->reader)) {
        leave_stretch(cursor);
        return true;
    }

    struct bytecode *piece = compile_piece(cursor->trace, &cursor->stretch->reader,
                                           PIECE_INSTRUCTIONS, cursor->evaluator.inputs, error);

    if (piece)
        cursor_jump(cursor, piece, piece->instructions);
    return piece;
}

const struct action *cursor_next(struct cursor *cursor, ps_t now, GError **error)
{
    for (;;) {
        const struct action *action = cursor_step(cursor, now);

        if (likely(action) || !enter_next_piece(cursor, error))
            return action;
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

void cursor_free(struct cursor *cursor)
{
    if (!cursor)
        return;
    if (cursor->stretch)
        leave_stretch(cursor);
    cursor_release(cursor);
}
