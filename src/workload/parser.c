#include "workload/parser.h"

#include <string.h>

#include "util/host_memory.h"
#include "util/suggest.h"

enum {
    WORD_BYTES = 256,        /* a name with its places in the tables */
    LONG_BLOCK_LINES = 1024, /* a shorter block is compiled whole, as part of a piece */
};

struct context parser_context(struct parser *parser, enum extent extent)
{
    return (struct context){
        .is_random = parser->checked ? &parser->checked->is_random : NULL,
        .lexer = &parser->lexer,
        .trace = parser->trace,
        .code = parser->code,
        .checks_scope = parser->checked != NULL,
        .blank_ends = extent == TO_BLANK,
    };
}

bool parser_typed(struct parser *parser, enum extent extent, enum dimension dimension, term_t *term)
{
    struct expression value;

    if (!expression_parse(parser_context(parser, extent), &value))
        return false;
    *term = value.term;
    return expression_check_type(&parser->lexer, &value, (struct type){.dimension = dimension});
}

int32_t parser_emit(struct parser *parser, const struct instruction *instruction)
{
    g_array_append_vals(parser->code->instructions, instruction, 1);
    return (int32_t)parser->code->instructions->len - 1;
}

bool parser_fail_changed(struct parser *parser)
{
    return lexer_fail(&parser->lexer, "the file changed during the run; run it again");
}

struct symbol *trace_add_symbol(struct trace *trace, const char *name, enum symbol_kind kind,
                                struct type type)
{
    size_t size = strlen(name) + 1;
    struct symbol *symbol = g_malloc0(sizeof *symbol + size);

    symbol->kind = kind;
    symbol->slot = kind == SYMBOL_PARAM ? (int32_t)trace->params->len - 1 : trace->variable_count++;
    symbol->type = type;
    memcpy(symbol->name, name, size);
    g_ptr_array_add(trace->symbols, symbol);
    g_hash_table_insert(trace->symbol_by_name, symbol->name, symbol);
    return symbol;
}

static const struct statement *take_statement(struct lexer *lexer, const struct statement *table)
{
    for (; table->keyword; table++)
        if (lexer_take_keyword(lexer, table->keyword))
            return table;
    return NULL;
}

const char *trace_keyword(enum action_kind kind)
{
    for (const struct statement *row = action_statements; row->keyword; row++)
        if (row->kind == kind)
            return row->keyword;
    if (kind == ACTION_THREAD || kind == ACTION_PROCESS)
        return kind == ACTION_THREAD ? "threads" : "processes";
    return "batch";
}

static bool is_in_loop(const struct parser *parser)
{
    for (guint depth = parser->blocks->len; depth-- > 0;) {
        enum block_kind kind = g_array_index(parser->blocks, struct block, depth).kind;

        if (kind == BLOCK_REPEAT || kind == BLOCK_THREADS)
            return kind == BLOCK_REPEAT;
    }
    return false;
}

static bool refuse_statement(struct parser *parser)
{
    g_autoptr(GPtrArray) keywords = g_ptr_array_new();
    name_t word;

    if (!lexer_expect_name(&parser->lexer, "an operation such as mmap or touch", word))
        return false;
    for (const struct statement *row = action_statements; row->keyword; row++)
        g_ptr_array_add(keywords, (char *)row->keyword);
    for (const struct statement *row = control_statements; row->keyword; row++)
        g_ptr_array_add(keywords, (char *)row->keyword);

    g_autofree char *remedy =
        suggest_remedy(word, (const char *const *)keywords->pdata, keywords->len,
                       lexer_peek(&parser->lexer) == '=' ? "to assign it, start the line with let"
                                                         : "docs/trace-language.md lists them");

    return lexer_fail(&parser->lexer, "unknown operation '%s'%s", word, remedy);
}

static bool parse_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const struct statement *action = take_statement(lexer, action_statements);
    const struct statement *statement = action ? action : take_statement(lexer, control_statements);

    if (!statement)
        return refuse_statement(parser);
    if (parser->in_batch && !statement->fits_batch)
        return lexer_fail(lexer,
                          "a batch holds only dontneed, free, repeat, if and let; move "
                          "this %s out of it",
                          statement->keyword);
    if (statement->declares && !parser->checked)
        return true;
    if (statement->declares && parser->blocks->len > 0)
        return lexer_fail(lexer, "%s cannot be inside a block; move it to the top",
                          statement->declares);

    struct instruction instruction = {
        .opcode = OP_ACTION,
        .action = {.kind = statement->kind,
                   .line = lexer->line,
                   .repeats = is_in_loop(parser),
                   .cpu = ANY_CPU},
    };

    lexer->form = statement->form;
    if ((statement->parse && !statement->parse(parser, &instruction)) || !lexer_expect_end(lexer))
        return false;
    if (action)
        parser_emit(parser, &instruction);
    return true;
}

/* Drops what was compiled since the mark, and keeps only where its lines are. */
static void fold_into_stretch(struct parser *parser, int64_t end)
{
    const struct mark *mark = &parser->mark;

    g_array_set_size(parser->code->instructions, mark->instructions);
    g_array_set_size(parser->code->terms, mark->terms);
    if (mark->follows_stretch) {
        code_instruction(parser->code, (int32_t)mark->instructions - 1)->to = end;
    } else {
        struct instruction stretch = {.opcode = OP_STRETCH, .from = mark->place, .to = end};

        stretch.action.line = mark->place.lines_before + 1;
        parser_emit(parser, &stretch);
    }
    parser->follows_stretch = true;
}

static bool parse_line(struct parser *parser, struct reader *reader)
{
    struct trace *checked = parser->checked;
    guint depth = parser->blocks->len;

    parser->mark = (struct mark){reader->place, parser->code->instructions->len,
                                 parser->code->terms->len, parser->follows_stretch};

    char *line = reader_line(reader, parser->lexer.error);

    if (!line)
        return false;

    char *hash = lexer_find_comment(line);

    parser->comment = hash ? g_strstrip(hash + strspn(hash, "#")) : NULL;
    if (hash)
        *hash = '\0';
    parser->lexer.at = line;
    parser->lexer.line = reader->place.lines_before;
    parser->lexer.form = NULL;
    if (!lexer_peek(&parser->lexer)) {
        if (checked && !checked->description && hash && *parser->comment)
            checked->description = g_strdup(parser->comment);
        return true;
    }

    struct lexer start = parser->lexer;
    bool is_else = lexer_take_keyword(&start, "else");

    if (!parse_statement(parser))
        return false;
    parser->follows_stretch = false;
    if (checked && trace_is_streamed(checked) && parser->blocks->len <= depth && !is_else &&
        parser->lexer.line - parser->mark.place.lines_before <= LONG_BLOCK_LINES)
        fold_into_stretch(parser, reader->place.offset);
    return true;
}

/* Names and long blocks stay in memory, in arrays that grow by doubling. */
static bool check_room(struct parser *parser, size_t budget)
{
    const struct code *code = parser->code;
    size_t bytes = (size_t)parser->trace->words->len * WORD_BYTES +
                   2 * sizeof(struct instruction) * code->instructions->len +
                   2 * sizeof(struct term) * code->terms->len;

    return bytes <= budget ||
           lexer_fail(&parser->lexer,
                      "the trace needs more memory than this host can read it in, %zu MiB; use "
                      "fewer names, as in a[1] and a[2], or give the process more memory",
                      budget >> 20);
}

static bool check_blocks_closed(struct parser *parser)
{
    if (parser->blocks->len == 0)
        return true;

    const struct block *open =
        &g_array_index(parser->blocks, struct block, parser->blocks->len - 1);

    parser->lexer.line = open->start.place.lines_before + 1;
    return lexer_fail(&parser->lexer, "this %s is never closed; add its end", open->keyword);
}

static bool check_regions_mapped(struct parser *parser)
{
    g_autoptr(GPtrArray) mapped = g_ptr_array_new();
    const char *unmapped = NULL;

    for (guint word = 0; word < parser->regions->len; word++) {
        const struct region_use *use = &g_array_index(parser->regions, struct region_use, word);

        if (use->mapped) {
            g_ptr_array_add(mapped, parser->trace->words->pdata[word]);
        } else if (use->first_line && !unmapped) {
            unmapped = parser->trace->words->pdata[word];
            parser->lexer.line = use->first_line;
        }
    }
    if (!unmapped)
        return true;

    g_autofree char *remedy = suggest_remedy(unmapped, (const char *const *)mapped->pdata,
                                             mapped->len, "map it first, with mmap");

    return lexer_fail(&parser->lexer, "unknown region '%s'%s", unmapped, remedy);
}

/* That is what a failed export leaves, and its results would be zeros. */
static bool check_not_blank(struct parser *parser)
{
    parser->lexer.line = 1;
    return parser->code->instructions->len > 0 || parser->trace->description ||
           parser->trace->params->len > 0 ||
           lexer_fail(&parser->lexer, "the trace is empty; is it the right file?");
}

static struct parser parser_new(const struct trace *trace, struct code *code, GError **error)
{
    return (struct parser){
        .trace = trace,
        .code = code,
        .lexer = {.file = trace->listing.name, .error = error},
        .blocks = g_array_new(false, false, sizeof(struct block)),
    };
}

bool parse_trace(struct trace *trace, GError **error)
{
    struct parser parser = parser_new(trace, &trace->code, error);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GArray) regions = g_array_new(false, true, sizeof(struct region_use));
    size_t budget = host_memory_budget();
    struct reader reader;
    bool parsed = true;

    parser.checked = trace;
    parser.shown = shown;
    parser.regions = regions;
    trace->variable_count = VARIABLE_THREAD;
    trace_add_symbol(trace, "thread", SYMBOL_VARIABLE, PLAIN_NUMBER);
    trace_add_symbol(trace, "process", SYMBOL_VARIABLE, PLAIN_NUMBER);
    reader_init(&reader, &trace->listing, (struct place){trace->listing.start, 0},
                trace->listing.end);
    while (parsed && !reader_at_end(&reader))
        parsed = parse_line(&parser, &reader) && check_room(&parser, budget);
    parsed = parsed && check_blocks_closed(&parser) && check_regions_mapped(&parser) &&
             check_not_blank(&parser);
    parser_emit(&parser, &(struct instruction){.opcode = OP_STOP});
    reader_clear(&reader);
    g_array_unref(parser.blocks);
    return parsed;
}

bool parse_piece(const struct trace *trace, struct reader *reader, int enough, struct code *code,
                 GError **error)
{
    struct parser parser = parser_new(trace, code, error);
    bool parsed = true;

    while (parsed && !reader_at_end(reader) &&
           (parser.blocks->len > 0 || code->instructions->len < (guint)enough))
        parsed = parse_line(&parser, reader);
    parsed = parsed && check_blocks_closed(&parser);
    parser_emit(&parser, &(struct instruction){.opcode = OP_PIECE_END});
    g_array_unref(parser.blocks);
    return parsed;
}
