#include "workload/lexer.h"

#include <inttypes.h>
#include <string.h>

#include "util/error.h"

enum { MAX_QUOTED_CHARACTERS = 40 };

void lexer_report(struct lexer *lexer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    GError *error = g_error_new_valist(MMUSIM_ERROR, ERROR_INPUT, format, arguments);
    va_end(arguments);
    if (lexer->file)
        g_prefix_error(&error, "%s:%" PRId64 ": ", lexer->file, lexer->line);
    g_propagate_error(lexer->error, error);
}

/* The text up to the next blank. What cannot be seen, such as a no-break space, is spelt out. */
static char *quote_next(const char *at)
{
    GString *quoted = g_string_new("'");

    for (int i = 0; *at && !is_blank(*at) && i < MAX_QUOTED_CHARACTERS; i++) {
        gunichar character = g_utf8_get_char(at);

        if (g_unichar_isgraph(character))
            g_string_append_unichar(quoted, character);
        else
            g_string_append_printf(quoted, "<U+%04X>", character);
        at = g_utf8_next_char(at);
    }
    return g_string_free(g_string_append_c(quoted, '\''), false);
}

void lexer_report_unexpected(struct lexer *lexer, const char *expected)
{
    g_autofree char *found = lexer_peek(lexer) ? quote_next(lexer->at) : g_strdup("nothing");

    lexer_report(lexer, "expected %s, found %s%s%s", expected, found,
                 lexer->form ? "; write: " : "", lexer->form ? lexer->form : "");
}

static bool is_name_character(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

bool lexer_take_sign(struct lexer *lexer, const char *sign)
{
    if (lexer_peek(lexer) != sign[0] || strncmp(lexer->at, sign, strlen(sign)) != 0)
        return false;
    lexer->at += strlen(sign);
    return true;
}

bool lexer_expect_sign(struct lexer *lexer, const char *sign)
{
    if (lexer_take_sign(lexer, sign))
        return true;

    g_autofree char *quoted = g_strdup_printf("'%s'", sign);

    return lexer_fail_unexpected(lexer, quoted);
}

bool lexer_take_keyword(struct lexer *lexer, const char *keyword)
{
    /* Setting this bit lowers a letter's case, which rules out most keywords without a call. */
    if ((lexer_peek(lexer) | 0x20) != keyword[0])
        return false;

    size_t length = strlen(keyword);

    if (g_ascii_strncasecmp(lexer->at, keyword, length) || is_name_character(lexer->at[length]))
        return false;
    lexer->at += length;
    return true;
}

bool lexer_take_choice(struct lexer *lexer, const char *const *keywords, int *choice)
{
    for (int i = 0; keywords[i]; i++) {
        if (lexer_take_keyword(lexer, keywords[i])) {
            *choice = i;
            return true;
        }
    }
    return false;
}

bool lexer_expect_choice(struct lexer *lexer, const char *const *keywords, int *choice)
{
    if (lexer_take_choice(lexer, keywords, choice))
        return true;

    g_autofree char *expected = g_strjoinv(" or ", (char **)keywords);

    return lexer_fail_unexpected(lexer, expected);
}

static bool copy_token(struct lexer *lexer, const char *end, name_t token)
{
    size_t length = end - lexer->at;

    if (length > MAX_NAME_LENGTH)
        return lexer_fail(lexer, "a name or number is over %d characters long; shorten it",
                          MAX_NAME_LENGTH);
    memcpy(token, lexer->at, length);
    token[length] = '\0';
    lexer->at = end;
    return true;
}

static const char *skip_name(const char *at)
{
    while (is_name_character(*at))
        at++;
    return at;
}

bool lexer_expect_name(struct lexer *lexer, const char *what, name_t name)
{
    char first = lexer_peek(lexer);

    if (!is_name_character(first) || g_ascii_isdigit(first))
        return lexer_fail_unexpected(lexer, what);
    return copy_token(lexer, skip_name(lexer->at), name);
}

bool lexer_expect_word(struct lexer *lexer, name_t word)
{
    if (!is_name_character(lexer_peek(lexer)))
        return lexer_fail_unexpected(lexer, "a word");

    const char *end = skip_name(lexer->at);

    while (*end == '-')
        end = skip_name(end + 1);
    return copy_token(lexer, end, word);
}

bool lexer_expect_text(struct lexer *lexer, name_t text)
{
    size_t length = 0;

    if (!lexer_take_sign(lexer, "\""))
        return lexer_fail_unexpected(lexer, "text in double quotes");
    for (; *lexer->at && *lexer->at != '"'; lexer->at++) {
        lexer->at += *lexer->at == '\\' && lexer->at[1];
        if (length == MAX_NAME_LENGTH)
            return lexer_fail(lexer, "the text is over %d bytes long; shorten it", MAX_NAME_LENGTH);
        text[length++] = *lexer->at;
    }
    text[length] = '\0';
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        if (!g_unichar_isprint(g_utf8_get_char(at)))
            return lexer_fail(lexer, "the text holds U+%04X, which cannot be printed; remove it",
                              g_utf8_get_char(at));
    return lexer_expect_sign(lexer, "\"");
}

char *lexer_find_comment(char *line)
{
    bool in_text = false;

    for (char *at = line; (at = strpbrk(at, "#\"\\")); at++) {
        if (*at == '#' && !in_text)
            return at;
        in_text ^= *at == '"';
        at += in_text && *at == '\\' && at[1];
    }
    return NULL;
}

static bool is_unit_character(char c)
{
    return g_ascii_isalpha(c) || (unsigned char)c >= 0x80;
}

/* Takes in more than a number can hold, so that the message is about the whole of "1,5". */
static const char *skip_number(const char *start, struct number_context context)
{
    bool is_hexadecimal = start[0] == '0' && g_ascii_tolower(start[1]) == 'x';

    for (const char *at = start + 1;; at++) {
        bool is_exponent_sign =
            (*at == '+' || *at == '-') && !is_hexadecimal && g_ascii_tolower(at[-1]) == 'e';

        if (is_name_character(*at) || is_unit_character(*at) || *at == '.')
            continue;
        if (!(is_exponent_sign || (*at == ',' && !context.comma_ends)) || !g_ascii_isdigit(at[1]))
            return at;
    }
}

static const char *skip_separate_unit(const char *number_end, struct number_context context)
{
    static const char *const sizes[] = {"kib", "mib", "gib", "tib", NULL};
    static const char *const not_units[] = {"as", "on", "of", "empty", NULL};
    struct lexer ahead = {.at = number_end};
    int ignored;

    if (!is_unit_character(lexer_peek(&ahead)))
        return number_end;
    if (context.blank_ends)
        return lexer_take_choice(&ahead, sizes, &ignored) ? ahead.at : number_end;
    if (lexer_take_choice(&ahead, not_units, &ignored))
        return number_end;
    while (is_unit_character(*ahead.at))
        ahead.at++;
    return ahead.at;
}

bool lexer_is_at_number(struct lexer *lexer)
{
    return g_ascii_isdigit(lexer_peek(lexer)) || *lexer->at == '.';
}

bool lexer_read_number(struct lexer *lexer, struct number_context context, struct quantity *number)
{
    g_autoptr(GError) error = NULL;
    name_t text;

    if (!copy_token(lexer, skip_separate_unit(skip_number(lexer->at, context), context), text))
        return false;
    if (!quantity_parse(text, number, &error))
        return lexer_fail(lexer, "%s", error->message);
    if (number->dimension == DIMENSION_FREQUENCY)
        return lexer_fail(lexer, "a trace has no use for the frequency '%s'; give a duration",
                          text);
    return true;
}

bool lexer_expect_end(struct lexer *lexer)
{
    return !lexer_peek(lexer) || lexer_fail_unexpected(lexer, "the end of the line");
}
