#include "workload/code.h"

#include "workload/operands.h"

void code_init(struct code *code)
{
    code->instructions = g_array_new(false, false, sizeof(struct instruction));
    code->terms = g_array_new(false, false, sizeof(struct term));
    code_add_term(code, (struct term){.kind = TERM_LITERAL});
}

void code_clear(struct code *code)
{
    g_clear_pointer(&code->instructions, g_array_unref);
    g_clear_pointer(&code->terms, g_array_unref);
}

term_t code_add_term(struct code *code, struct term term)
{
    g_array_append_val(code->terms, term);
    return (term_t)code->terms->len - 1;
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

static bool is_decided(const struct term *terms, const struct term *term)
{
    return term->kind >= TERM_INPUT && term->kind < TERM_RANDOM &&
           terms[term->left].kind == TERM_LITERAL && terms[term->right].kind == TERM_LITERAL &&
           terms[term->condition].kind == TERM_LITERAL;
}

/* Turns into a literal each term that the inputs decide, unless it fails: it may never be run. */
static void fold_terms(struct bytecode *bytecode)
{
    struct term *terms = bytecode_terms(bytecode);
    struct evaluator evaluator = {.terms = terms, .inputs = bytecode_inputs(bytecode)};

    for (struct term *term = terms; term < terms + bytecode->term_count; term++) {
        if (is_decided(terms, term)) {
            int64_t value = evaluate_operation(&evaluator, term);

            if (!evaluator.failure)
                *term = (struct term){.kind = TERM_LITERAL, .value = value};
            g_clear_pointer(&evaluator.failure, heap_free);
        } else if (term->kind == TERM_SELECT && terms[term->condition].kind == TERM_LITERAL) {
            *term = terms[terms[term->condition].value ? term->left : term->right];
        }
    }
}

static bool has_only_literals(const struct term *terms, const struct instruction *instruction)
{
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (terms[instruction->operands[i]].kind != TERM_LITERAL)
            return false;
    return true;
}

static void fix_actions(struct bytecode *bytecode)
{
    struct evaluator evaluator = {.terms = bytecode_terms(bytecode),
                                  .inputs = bytecode_inputs(bytecode)};

    for (int i = 0; i < bytecode->instruction_count; i++) {
        struct instruction *instruction = &bytecode->instructions[i];
        struct action action;

        if (instruction->opcode != OP_ACTION || !has_only_literals(evaluator.terms, instruction))
            continue;
        if (complete_action(&evaluator, instruction, &action)) {
            instruction->opcode = OP_FIXED_ACTION;
            instruction->action = action;
        } else if (!evaluator.failure) {
            instruction->opcode = OP_NOTHING;
        }
        /* A line that fails does so again if it is reached. */
        g_clear_pointer(&evaluator.failure, heap_free);
    }
}

struct bytecode *code_bind(const struct code *code, const struct trace *trace,
                           const int64_t *inputs)
{
    struct bytecode head = {
        .references = 1,
        .instruction_count = (int32_t)code->instructions->len,
        .term_count = (int32_t)code->terms->len,
        .input_count = INPUT_FIRST_PARAM + trace_param_count(trace),
        .variable_count = trace->variable_count,
        .loop_depth = trace->loop_depth,
        .has_windows = trace->has_windows,
        .has_timed_loops = trace->has_timed_loops,
    };
    struct bytecode *bytecode = memcpy(heap_alloc(bytecode_bytes(&head)), &head, sizeof head);

    memcpy(bytecode->instructions, code->instructions->data,
           head.instruction_count * sizeof(struct instruction));
    memcpy(bytecode_terms(bytecode), code->terms->data, head.term_count * sizeof(struct term));
    memcpy(bytecode_inputs(bytecode), inputs, head.input_count * sizeof *inputs);
    fold_terms(bytecode);
    fix_actions(bytecode);
    return bytecode;
}
