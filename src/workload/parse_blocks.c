/* Variables and blocks: the statements that the cursor runs itself. */
#include "workload/parser.h"

enum { MAX_VARIABLES = 1024 }; /* each thread has a copy of all */

static struct block *innermost(struct parser *parser)
{
    guint depth = parser->blocks->len;

    return depth ? &g_array_index(parser->blocks, struct block, depth - 1) : NULL;
}

static int32_t next_index(const struct parser *parser)
{
    return (int32_t)parser->code->instructions->len;
}

static int32_t emit_control(struct parser *parser, enum opcode opcode)
{
    struct instruction instruction = {.opcode = opcode};

    instruction.action.line = parser->lexer.line;
    return parser_emit(parser, &instruction);
}

static bool open_block(struct parser *parser, struct block block, const struct instruction *head)
{
    if (parser->blocks->len == MAX_NESTING)
        return lexer_fail(&parser->lexer, "blocks nest over %d deep; flatten them", MAX_NESTING);
    block.start = parser->mark;
    block.head = parser_emit(parser, head);
    block.shown = parser->shown ? parser->shown->len : 0;
    g_array_append_val(parser->blocks, block);
    return true;
}

static bool open_loop(struct parser *parser, struct block block, struct instruction *head)
{
    struct trace *checked = parser->checked;

    parser->loop_depth++;
    if (checked)
        checked->loop_depth = MAX(checked->loop_depth, parser->loop_depth);
    if (checked && block.counter) {
        block.counter_was_visible = block.counter->visible;
        block.counter->visible = true;
    }
    head->opcode = head->value_is_duration ? OP_TIMED_LOOP : OP_LOOP;
    head->variable = block.counter ? block.counter->slot : VARIABLE_UNNAMED;
    return open_block(parser, block, head);
}

/* A name has one slot and one type in the whole trace, so any line can be compiled on its own. */
static struct symbol *find_variable(struct parser *parser, const char *name,
                                    const struct expression *value)
{
    struct lexer *lexer = &parser->lexer;
    struct symbol *symbol = g_hash_table_lookup(parser->trace->symbol_by_name, name);

    if (expression_name_is_built_in(name) || (symbol && symbol->kind == SYMBOL_PARAM))
        lexer_report(lexer, "'%s' is %s and cannot be assigned; choose another name", name,
                     expression_name_is_built_in(name) ? "built in" : "a parameter");
    else if (symbol)
        return expression_check_type(lexer, value, symbol->type) ? symbol : NULL;
    else if (!parser->checked)
        parser_fail_changed(parser);
    else if (parser->trace->variable_count == MAX_VARIABLES)
        lexer_report(lexer, "too many variables; use some of the names again");
    else
        return trace_add_symbol(parser->checked, name, SYMBOL_VARIABLE, value->type);
    return NULL;
}

static bool parse_let(struct parser *parser, struct instruction *instruction)
{
    struct expression value;
    name_t name;

    if (!lexer_expect_name(&parser->lexer, "a name", name) ||
        !lexer_expect_sign(&parser->lexer, "=") ||
        !expression_parse(parser_context(parser, TO_LINE_END), &value))
        return false;

    struct symbol *symbol = find_variable(parser, name, &value);

    if (!symbol)
        return false;
    if (parser->checked) {
        if (!symbol->visible)
            g_ptr_array_add(parser->shown, symbol);
        symbol->visible = true;
        symbol->params |= value.params;
    }
    instruction->opcode = OP_LET;
    instruction->variable = symbol->slot;
    instruction->operands[OPERAND_VALUE] = value.term;
    parser_emit(parser, instruction);
    return true;
}

static bool parse_repeat(struct parser *parser, struct instruction *instruction)
{
    struct block block = {.kind = BLOCK_REPEAT, .keyword = "repeat"};
    bool timed = lexer_take_keyword(&parser->lexer, "for");
    name_t name;

    if (!parser_typed(parser, TO_LINE_END, timed ? DIMENSION_DURATION : DIMENSION_NONE,
                      &instruction->operands[OPERAND_VALUE]))
        return false;
    if (lexer_take_keyword(&parser->lexer, "as")) {
        if (!lexer_expect_name(&parser->lexer, "a name", name))
            return false;
        block.counter = find_variable(parser, name, &(struct expression){0});
        if (!block.counter)
            return false;
    }
    if (parser->checked)
        parser->checked->has_timed_loops |= timed;
    instruction->value_is_duration = timed;
    return open_loop(parser, block, instruction);
}

/* A loop whose every round starts one thread at the body, and steps over it. */
static bool parse_threads(struct parser *parser, struct instruction *instruction)
{
    bool forks = instruction->action.kind == ACTION_PROCESS;
    struct instruction start = *instruction;
    struct block block = {
        .kind = BLOCK_THREADS,
        .keyword = forks                 ? "processes"
                   : start.action.adopts ? "kthreads"
                                         : "threads",
        .counter = g_hash_table_lookup(parser->trace->symbol_by_name, forks ? "process" : "thread"),
    };

    if (!parser_typed(parser, TO_LINE_END, DIMENSION_NONE, &instruction->operands[OPERAND_VALUE]) ||
        !open_loop(parser, block, instruction))
        return false;
    start.action.empty = forks && lexer_take_keyword(&parser->lexer, "empty");
    if (lexer_take_keyword(&parser->lexer, "on") &&
        !parser_typed(parser, TO_LINE_END, DIMENSION_NONE, &start.operands[OPERAND_CPU]))
        return false;
    start.opcode = OP_START;
    parser_emit(parser, &start);
    return true;
}

static bool parse_kthreads(struct parser *parser, struct instruction *instruction)
{
    instruction->action.adopts = true;
    return parse_threads(parser, instruction);
}

static bool open_if(struct parser *parser, struct instruction *instruction, bool is_else_if)
{
    struct block block = {.kind = BLOCK_IF, .keyword = "if", .is_else_if = is_else_if};
    struct expression condition;

    if (!expression_parse(parser_context(parser, TO_LINE_END), &condition) ||
        (condition.type.words_of &&
         !expression_check_type(&parser->lexer, &condition, PLAIN_NUMBER)))
        return false;
    instruction->opcode = OP_JUMP_UNLESS;
    instruction->operands[OPERAND_VALUE] = condition.term;
    return open_block(parser, block, instruction);
}

static bool parse_if(struct parser *parser, struct instruction *instruction)
{
    return open_if(parser, instruction, false);
}

static bool parse_else(struct parser *parser, struct instruction *instruction)
{
    struct block *block = innermost(parser);

    if (!block || block->kind != BLOCK_IF)
        return lexer_fail(&parser->lexer, "this else has no if; look for a missing or extra end");

    int32_t jump = emit_control(parser, OP_JUMP);

    code_instruction(parser->code, block->head)->target = next_index(parser);
    block->kind = BLOCK_ELSE;
    block->head = jump;
    return !lexer_take_keyword(&parser->lexer, "if") || open_if(parser, instruction, true);
}

static bool parse_batch(struct parser *parser, struct instruction *instruction)
{
    parser->in_batch = true;
    return open_block(parser, (struct block){.kind = BLOCK_BATCH, .keyword = "batch"}, instruction);
}

static void close_loop(struct parser *parser, const struct block *block)
{
    parser->loop_depth--;
    if (block->kind == BLOCK_THREADS) {
        emit_control(parser, OP_STOP);
        code_instruction(parser->code, block->head + 1)->target = next_index(parser);
    }
    emit_control(parser, OP_NEXT_ROUND);
    if (!parser->checked)
        return;
    if (block->counter)
        block->counter->visible = block->counter_was_visible;
    /* The starter never sees what its threads assign. */
    while (block->kind == BLOCK_THREADS && parser->shown->len > block->shown) {
        struct symbol *symbol = g_ptr_array_remove_index(parser->shown, parser->shown->len - 1);

        symbol->visible = false;
    }
}

static bool parse_end(struct parser *parser, struct instruction *instruction)
{
    struct block block;

    if (!innermost(parser))
        return lexer_fail(&parser->lexer, "this end closes no block; remove it");
    do {
        block = g_array_index(parser->blocks, struct block, parser->blocks->len - 1);
        g_array_set_size(parser->blocks, parser->blocks->len - 1);
        if (block.kind == BLOCK_REPEAT || block.kind == BLOCK_THREADS)
            close_loop(parser, &block);
        if (block.kind == BLOCK_BATCH) {
            parser->in_batch = false;
            parser_emit(parser, instruction);
        }
        code_instruction(parser->code, block.head)->target = next_index(parser);
    } while (block.is_else_if);
    parser->mark = block.start;
    return true;
}

const struct statement control_statements[] = {
    {"end", parse_end, ACTION_BATCH_END, true, "end"},
    {"let", parse_let, 0, true, "let NAME = VALUE"},
    {"repeat", parse_repeat, 0, true, "repeat COUNT [as NAME], or repeat for DURATION [as NAME]"},
    {"if", parse_if, 0, true, "if CONDITION"},
    {"else", parse_else, 0, true, "else [if CONDITION]"},
    {"threads", parse_threads, ACTION_THREAD, false, "threads COUNT [on CPU|any]"},
    {"kthreads", parse_kthreads, ACTION_THREAD, false, "kthreads COUNT [on CPU|any]"},
    {"processes", parse_threads, ACTION_PROCESS, false, "processes COUNT [empty] [on CPU|any]"},
    {"batch", parse_batch, ACTION_BATCH_BEGIN, false, "batch"},
    {"param", parse_param, 0, false, "param NAME = DEFAULT [of WORD|WORD...]", "a parameter"},
    {"default", parse_default_key, 0, false, "default kernel.KEY = VALUE", "a default"},
    {"recorded", parse_recorded, 0, false, "recorded CYCLES [misses COUNT]", "this line"},
    {0},
};
