/* The statements that each compile to one action. */
#include "workload/parser.h"

/* Those of enum access, then the last two again with the right to execute. */
static const char *const protections[] = {"none", "r", "rw", "rx", "rwx", NULL};

static void set_protection(struct action *action, int choice)
{
    action->executes = choice > ACCESS_WRITE;
    action->access = action->executes ? choice - ACCESS_WRITE : choice;
}

static bool number_word(struct parser *parser, const char *name, int32_t *word)
{
    struct trace *checked = parser->checked;
    gpointer number;

    if (g_hash_table_lookup_extended(parser->trace->word_by_name, name, NULL, &number)) {
        *word = GPOINTER_TO_INT(number);
        return true;
    }
    if (!checked)
        return parser_fail_changed(parser);
    *word = (int32_t)checked->words->len;
    g_ptr_array_add(checked->words, g_strdup(name));
    g_hash_table_insert(checked->word_by_name, checked->words->pdata[*word],
                        GINT_TO_POINTER(*word));
    g_array_set_size(parser->regions, checked->words->len);
    return true;
}

static bool parse_name(struct parser *parser, struct name *name, term_t *index)
{
    name_t text;

    if (!lexer_expect_name(&parser->lexer, "a name", text) ||
        !number_word(parser, text, &name->word))
        return false;
    return !lexer_take_sign(&parser->lexer, "[") ||
           (parser_typed(parser, TO_LINE_END, DIMENSION_NONE, index) &&
            lexer_expect_sign(&parser->lexer, "]"));
}

static bool parse_named(struct parser *parser, struct instruction *instruction)
{
    return parse_name(parser, &instruction->action.name, &instruction->operands[OPERAND_INDEX]);
}

static bool parse_region(struct parser *parser, struct instruction *instruction)
{
    if (!parse_named(parser, instruction))
        return false;
    if (parser->checked) {
        struct region_use *use =
            &g_array_index(parser->regions, struct region_use, instruction->action.name.word);

        use->mapped |=
            instruction->action.kind == ACTION_MMAP || instruction->action.kind == ACTION_BRK;
        if (!use->first_line)
            use->first_line = parser->lexer.line;
    }
    return true;
}

static bool parse_pages(struct parser *parser, enum extent extent, enum operand operand,
                        struct instruction *instruction)
{
    struct expression size;

    if (!expression_parse(parser_context(parser, extent), &size))
        return false;
    if (size.type.words_of || size.type.dimension > DIMENSION_BYTES)
        return lexer_fail(&parser->lexer, "expected a size; give pages, or bytes as in 64KiB");
    if (parser->checked && operand == OPERAND_SIZE)
        expression_mark_sizes(parser->checked, &size);
    instruction->operands[operand] = size.term;
    instruction->in_bytes[operand] = size.type.dimension == DIMENSION_BYTES;
    return true;
}

static bool parse_range(struct parser *parser, struct instruction *instruction)
{
    return parse_region(parser, instruction) &&
           parse_pages(parser, TO_BLANK, OPERAND_FIRST, instruction) &&
           parse_pages(parser, TO_BLANK, OPERAND_SIZE, instruction);
}

static bool parse_try(struct parser *parser, struct instruction *instruction)
{
    instruction->action.may_fail = lexer_take_keyword(&parser->lexer, "try");
    return true;
}

static bool parse_range_call(struct parser *parser, struct instruction *instruction)
{
    return parse_range(parser, instruction) && parse_try(parser, instruction);
}

static bool parse_touch(struct parser *parser, struct instruction *instruction)
{
    static const char *const accesses[] = {"read", "write", NULL};
    int writes;

    if (!parse_range(parser, instruction) ||
        !lexer_expect_choice(&parser->lexer, accesses, &writes))
        return false;
    instruction->action.access = writes ? ACCESS_WRITE : ACCESS_READ;
    return parse_try(parser, instruction);
}

static bool parse_assume(struct parser *parser, struct instruction *instruction)
{
    static const char *const states[] = {"absent", "present", NULL};
    int is_present;

    if (!parse_range(parser, instruction) ||
        !lexer_expect_choice(&parser->lexer, states, &is_present))
        return false;
    instruction->action.access = is_present ? ACCESS_READ : ACCESS_NONE;
    return parse_try(parser, instruction);
}

static bool parse_mprotect(struct parser *parser, struct instruction *instruction)
{
    int access;

    if (!parse_range(parser, instruction) ||
        !lexer_expect_choice(&parser->lexer, protections, &access))
        return false;
    set_protection(&instruction->action, access);
    instruction->action.sets_key = lexer_take_keyword(&parser->lexer, "key");
    return (!instruction->action.sets_key || parser_typed(parser, TO_BLANK, DIMENSION_NONE,
                                                          &instruction->operands[OPERAND_VALUE])) &&
           parse_try(parser, instruction);
}

static bool parse_madvise(struct parser *parser, struct instruction *instruction)
{
    static const char *const words[] = {"hugepage",   "nohugepage", "dontfork",        "dofork",
                                        "wipeonfork", "keeponfork", "normal",          "random",
                                        "sequential", "cold",       "dontneed_locked", "collapse",
                                        NULL};
    int advice;

    if (!parse_range(parser, instruction) || !lexer_expect_choice(&parser->lexer, words, &advice))
        return false;
    instruction->action.advice = advice;
    return parse_try(parser, instruction);
}

static bool parse_migrate(struct parser *parser, struct instruction *instruction)
{
    if (!parse_range(parser, instruction))
        return false;
    instruction->action.sets_node = lexer_take_keyword(&parser->lexer, "node");
    return (!instruction->action.sets_node ||
            parser_typed(parser, TO_BLANK, DIMENSION_NONE,
                         &instruction->operands[OPERAND_VALUE])) &&
           parse_try(parser, instruction);
}

static bool parse_mlock(struct parser *parser, struct instruction *instruction)
{
    if (!parse_range(parser, instruction))
        return false;
    instruction->action.on_fault = lexer_take_keyword(&parser->lexer, "onfault");
    return parse_try(parser, instruction);
}

static bool parse_move(struct parser *parser, struct instruction *instruction)
{
    struct action *action = &instruction->action;

    if (!parse_range(parser, instruction) ||
        !parse_name(parser, &action->target, &instruction->operands[OPERAND_FILE_INDEX]) ||
        !parse_pages(parser, TO_BLANK, OPERAND_FILE_OFFSET, instruction))
        return false;
    action->keeps_source = lexer_take_keyword(&parser->lexer, "dontunmap");
    return parse_try(parser, instruction);
}

static bool parse_address(struct parser *parser, term_t *term)
{
    struct context context = parser_context(parser, TO_BLANK);
    struct expression address;

    context.is_address = true;
    if (!expression_parse(context, &address))
        return false;
    if (address.type.words_of || address.type.dimension > DIMENSION_BYTES)
        return lexer_fail(&parser->lexer, "expected an address, such as 0x10000000 or 64GiB");
    *term = address.term;
    return true;
}

enum mmap_option { MMAP_HUGE, MMAP_ACCESS, MMAP_PLACEMENT, MMAP_BACKING, MMAP_OFFSET };

static bool parse_mmap_option(struct parser *parser, struct instruction *instruction,
                              enum mmap_option *option)
{
    static const char *const backings[] = {"file", "tmpfs", "device", NULL};
    static const char *const placements[] = {"anywhere", "at", "near", "within", NULL};
    struct lexer *lexer = &parser->lexer;
    struct action *action = &instruction->action;
    int choice;

    if (lexer_take_keyword(lexer, "huge")) {
        *option = MMAP_HUGE;
        action->huge = true;
    } else if (lexer_take_keyword(lexer, "hugetlb")) {
        *option = MMAP_BACKING;
        action->hugetlb = true;
    } else if (lexer_take_choice(lexer, protections, &choice)) {
        *option = MMAP_ACCESS;
        set_protection(action, choice);
    } else if (lexer_take_choice(lexer, placements, &choice)) {
        *option = MMAP_PLACEMENT;
        action->placement = PLACE_KERNEL + choice;
        if (action->placement == PLACE_WITHIN)
            return parse_pages(parser, TO_BLANK, OPERAND_FIRST, instruction) &&
                   parse_try(parser, instruction);
        return action->placement == PLACE_KERNEL ||
               parse_address(parser, &instruction->operands[OPERAND_ADDRESS]);
    } else if (action->backing != BACKING_ANONYMOUS && lexer_take_keyword(lexer, "offset")) {
        *option = MMAP_OFFSET;
        return parse_pages(parser, TO_BLANK, OPERAND_FILE_OFFSET, instruction);
    } else if (lexer_take_choice(lexer, backings, &choice)) {
        *option = MMAP_BACKING;
        action->backing = BACKING_FILE + choice;
        return parse_name(parser, &action->file, &instruction->operands[OPERAND_FILE_INDEX]);
    } else {
        return lexer_fail_unexpected(lexer, "an option of mmap");
    }
    return true;
}

static bool parse_mmap(struct parser *parser, struct instruction *instruction)
{
    static const char *const sharing[] = {"private", "shared", NULL};
    unsigned given = 0;
    int shared;

    if (!parse_region(parser, instruction) ||
        !parse_pages(parser, TO_BLANK, OPERAND_SIZE, instruction) ||
        !lexer_expect_choice(&parser->lexer, sharing, &shared))
        return false;
    instruction->action.shared = shared;
    instruction->action.access = ACCESS_WRITE;
    while (lexer_peek(&parser->lexer)) {
        enum mmap_option option;

        if (!parse_mmap_option(parser, instruction, &option))
            return false;
        if (given & 1U << option)
            return lexer_fail(&parser->lexer,
                              "two options say the same thing or conflict; "
                              "write: %s",
                              parser->lexer.form);
        given |= 1U << option;
    }
    return true;
}

static bool parse_mremap(struct parser *parser, struct instruction *instruction)
{
    struct lexer *lexer = &parser->lexer;

    if (!parse_region(parser, instruction) || !parse_try(parser, instruction))
        return false;
    if (instruction->action.may_fail || !lexer_peek(lexer))
        return true;
    if (!parse_pages(parser, TO_BLANK, OPERAND_SIZE, instruction))
        return false;
    if (lexer_take_keyword(lexer, "anywhere")) {
        instruction->action.placement = PLACE_KERNEL;
    } else if (lexer_take_keyword(lexer, "near")) {
        instruction->action.placement = PLACE_NEAR;
        if (!parse_address(parser, &instruction->operands[OPERAND_ADDRESS]))
            return false;
    }
    return parse_try(parser, instruction);
}

static bool parse_pipe(struct parser *parser, struct instruction *instruction)
{
    if (!parse_named(parser, instruction))
        return false;
    instruction->action.on_exit =
        instruction->action.kind == ACTION_POST && lexer_take_keyword(&parser->lexer, "on_exit");
    instruction->action.quiet =
        instruction->action.on_exit || lexer_take_keyword(&parser->lexer, "quietly");
    return true;
}

static bool parse_resize(struct parser *parser, struct instruction *instruction)
{
    return parse_region(parser, instruction) &&
           parse_pages(parser, TO_BLANK, OPERAND_SIZE, instruction) &&
           parse_try(parser, instruction);
}

static bool parse_size(struct parser *parser, struct instruction *instruction)
{
    return parse_pages(parser, TO_LINE_END, OPERAND_SIZE, instruction);
}

static bool parse_pin(struct parser *parser, struct instruction *instruction)
{
    return parser_typed(parser, TO_LINE_END, DIMENSION_NONE, &instruction->operands[OPERAND_CPU]);
}

static bool parse_spawn(struct parser *parser, struct instruction *instruction)
{
    static const char *const habits[] = {"spin", "sleep", NULL};
    int sleeps;

    if (!parser_typed(parser, TO_BLANK, DIMENSION_NONE, &instruction->operands[OPERAND_CPU]) ||
        !lexer_expect_choice(&parser->lexer, habits, &sleeps))
        return false;
    instruction->action.spins = !sleeps;
    return true;
}

static bool parse_compute(struct parser *parser, struct instruction *instruction)
{
    struct expression work;

    add_to_old_recording(parser);
    if (!expression_parse(parser_context(parser, TO_LINE_END), &work))
        return false;
    instruction->operands[OPERAND_VALUE] = work.term;
    instruction->value_is_duration = work.type.dimension != DIMENSION_CYCLES;
    return !instruction->value_is_duration ||
           expression_check_type(&parser->lexer, &work, (struct type){DIMENSION_DURATION, NULL});
}

static bool parse_sleep(struct parser *parser, struct instruction *instruction)
{
    instruction->value_is_duration = true;
    return parser_typed(parser, TO_LINE_END, DIMENSION_DURATION,
                        &instruction->operands[OPERAND_VALUE]);
}

static bool parse_count(struct parser *parser, struct instruction *instruction)
{
    return parser_typed(parser, TO_LINE_END, DIMENSION_NONE, &instruction->operands[OPERAND_VALUE]);
}

static bool parse_barrier(struct parser *parser, struct instruction *instruction)
{
    return parse_named(parser, instruction) && parse_count(parser, instruction);
}

static bool parse_op(struct parser *parser, struct instruction *instruction)
{
    instruction->action.count = 1;
    return !lexer_peek(&parser->lexer) || parse_count(parser, instruction);
}

static bool parse_thread_name(struct parser *parser, struct instruction *instruction)
{
    name_t text;

    return lexer_expect_text(&parser->lexer, text) &&
           number_word(parser, text, &instruction->action.name.word) &&
           (!lexer_peek(&parser->lexer) || parse_count(parser, instruction));
}

static bool parse_window(struct parser *parser, struct instruction *instruction G_GNUC_UNUSED)
{
    if (parser->checked)
        parser->checked->has_windows = true;
    return true;
}

const struct statement action_statements[] = {
    {"touch", parse_touch, ACTION_TOUCH, false, "touch NAME FIRST COUNT read|write [try]"},
    {"compute", parse_compute, ACTION_COMPUTE, false, "compute DURATION|CYCLES"},
    {"mmap", parse_mmap, ACTION_MMAP, false,
     "mmap NAME SIZE private|shared [huge] [none|r|rw|rx|rwx] [hugetlb | file|tmpfs|device NAME "
     "[offset SIZE]] "
     "[anywhere | at|near ADDRESS | within FIRST [try]]"},
    {"mprotect", parse_mprotect, ACTION_MPROTECT, false,
     "mprotect NAME FIRST COUNT none|r|rw|rx|rwx [key KEY] [try]"},
    {"munmap", parse_range_call, ACTION_MUNMAP, false, "munmap NAME FIRST COUNT [try]"},
    {"dontneed", parse_range_call, ACTION_DONTNEED, true, "dontneed NAME FIRST COUNT [try]"},
    {"free", parse_range_call, ACTION_FREE, true, "free NAME FIRST COUNT [try]"},
    {"pageout", parse_range_call, ACTION_PAGEOUT, false, "pageout NAME FIRST COUNT [try]"},
    {"migrate", parse_migrate, ACTION_MIGRATE, false, "migrate NAME FIRST COUNT [node NODE] [try]"},
    {"writeback", parse_range_call, ACTION_WRITEBACK, false, "writeback NAME FIRST COUNT [try]"},
    {"truncate", parse_range_call, ACTION_TRUNCATE, false, "truncate NAME FIRST COUNT [try]"},
    {"ftruncate", parse_resize, ACTION_FTRUNCATE, false, "ftruncate NAME SIZE [try]"},
    {"mremap", parse_mremap, ACTION_MREMAP, false,
     "mremap NAME [SIZE [anywhere | near ADDRESS]] [try]"},
    {"move", parse_move, ACTION_MOVE, false,
     "move NAME FIRST COUNT TARGET FIRST [dontunmap] [try]"},
    {"madvise", parse_madvise, ACTION_MADVISE, false,
     "madvise NAME FIRST COUNT hugepage|nohugepage|dontfork|dofork|wipeonfork|keeponfork|normal|"
     "random|sequential|cold|dontneed_locked|collapse [try]"},
    {"mlock", parse_mlock, ACTION_MLOCK, false, "mlock NAME FIRST COUNT [onfault] [try]"},
    {"munlock", parse_range_call, ACTION_MUNLOCK, false, "munlock NAME FIRST COUNT [try]"},
    {"brk", parse_resize, ACTION_BRK, false, "brk NAME SIZE [try]"},
    {"gup", parse_touch, ACTION_GUP, false, "gup NAME FIRST COUNT read|write [try]"},
    {"assume", parse_assume, ACTION_ASSUME, false, "assume NAME FIRST COUNT present|absent [try]"},
    {"mincore", parse_range_call, ACTION_MINCORE, false, "mincore NAME FIRST COUNT [try]"},
    {"read_maps", NULL, ACTION_READ_MAPS, false, "read_maps"},
    {"membarrier", NULL, ACTION_MEMBARRIER, false, "membarrier"},
    {"memory_limit", parse_size, ACTION_MEMORY_LIMIT, false, "memory_limit SIZE"},
    {"cgroup_limit", parse_size, ACTION_CGROUP_LIMIT, false, "cgroup_limit SIZE"},
    {"cgroup_reclaim", parse_size, ACTION_CGROUP_RECLAIM, false, "cgroup_reclaim SIZE"},
    {"pin", parse_pin, ACTION_PIN, false, "pin CPU|any"},
    {"spawn", parse_spawn, ACTION_SPAWN, false, "spawn CPU|any spin|sleep"},
    {"exec", NULL, ACTION_EXEC, false, "exec"},
    {"join", NULL, ACTION_JOIN, false, "join"},
    {"fork_exit", NULL, ACTION_FORK_EXIT, false, "fork_exit"},
    {"exit", NULL, ACTION_EXIT, false, "exit"},
    {"sleep", parse_sleep, ACTION_SLEEP, false, "sleep DURATION"},
    {"barrier", parse_barrier, ACTION_BARRIER, false, "barrier NAME THREADS"},
    {"post", parse_pipe, ACTION_POST, false, "post NAME [quietly|on_exit]"},
    {"wait", parse_pipe, ACTION_WAIT, false, "wait NAME [quietly]"},
    {"lock", parse_named, ACTION_LOCK, false, "lock NAME"},
    {"unlock", parse_named, ACTION_UNLOCK, false, "unlock NAME"},
    {"name", parse_thread_name, ACTION_NAME, false, "name \"TEXT\" [ID]"},
    {"op", parse_op, ACTION_OP, false, "op [COUNT]"},
    {"measure_begin", parse_window, ACTION_MEASURE_BEGIN, false, "measure_begin"},
    {"measure_end", parse_window, ACTION_MEASURE_END, false, "measure_end"},
    {0},
};
