/* What a trace says of itself: the kernel settings that it expects, and that it is a recording. */
#include <string.h>

#include "workload/parser.h"

enum { MAX_DEFAULTS = 256 };

bool parse_default_key(struct parser *parser, struct instruction *instruction G_GNUC_UNUSED)
{
    struct lexer *lexer = &parser->lexer;
    GArray *defaults = parser->checked->default_keys;
    const char *sign = strchr(lexer->at, '=');

    lexer_peek(lexer);
    if (!sign || g_ascii_strncasecmp(lexer->at, "kernel.", strlen("kernel.")) != 0)
        return lexer_fail_unexpected(lexer, "a key of the kernel and its value");
    if (defaults->len == MAX_DEFAULTS)
        return lexer_fail(lexer, "more than %d defaults; give each key once", MAX_DEFAULTS);

    struct trace_default entry = {g_strndup(lexer->at, sign - lexer->at),
                                  g_strstrip(g_strdup(sign + 1)), lexer->line};

    g_array_append_val(defaults, entry);
    lexer->at = strchr(sign, '\0');
    return true;
}

static bool parse_literal(struct lexer *lexer, enum dimension dimension, int64_t *value)
{
    struct quantity number;

    if (!lexer_is_at_number(lexer))
        return lexer_fail_unexpected(lexer, dimension_name(dimension));
    if (!lexer_read_number(lexer, (struct number_context){.blank_ends = true}, &number))
        return false;
    *value = number.value;
    return number.dimension == dimension ||
           lexer_fail(lexer, "expected %s; write: %s", dimension_name(dimension), lexer->form);
}

bool parse_recorded(struct parser *parser, struct instruction *instruction G_GNUC_UNUSED)
{
    struct lexer *lexer = &parser->lexer;
    struct trace_recording *recording = &parser->checked->recording;

    parser->checked->is_recording = true;
    return parse_literal(lexer, DIMENSION_CYCLES, &recording->cycles) &&
           (!lexer_take_keyword(lexer, "misses") ||
            parse_literal(lexer, DIMENSION_NONE, &recording->tlb_misses));
}

/* Release 0.1 wrote no `recorded` line, but began each recording with this comment. */
static bool is_old_recording(const struct trace *trace)
{
    return !trace->is_recording && g_strcmp0(trace->description, "A recorded program.") == 0;
}

void add_to_old_recording(struct parser *parser)
{
    if (!parser->checked || !is_old_recording(parser->checked))
        return;

    struct trace_recording *recording = &parser->checked->recording;

    recording->cycles =
        (int64_t)((uint64_t)recording->cycles + g_ascii_strtoull(parser->lexer.at, NULL, 10));
}

const struct trace_default *trace_defaults(const struct trace *trace, int *count)
{
    *count = (int)trace->default_keys->len;
    return (const struct trace_default *)(void *)trace->default_keys->data;
}

const struct trace_recording *trace_recording(const struct trace *trace)
{
    return trace->is_recording || is_old_recording(trace) ? &trace->recording : NULL;
}
