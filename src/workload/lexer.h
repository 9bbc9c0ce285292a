/*
 * The words, signs and numbers of one line. A `take` function consumes what it names if that comes
 * next; an `expect` function fails without it, and quotes the statement's form as the remedy.
 */
#pragma once

#include "util/units.h"

enum { MAX_NAME_LENGTH = 63 };
typedef char name_t[MAX_NAME_LENGTH + 1];

struct lexer {
    const char *file; /* NULL if the caller adds the place */
    int64_t line;
    const char *at;
    const char *form; /* of the statement being read, or NULL */
    GError **error;
};

void lexer_report(struct lexer *lexer, const char *format, ...) G_GNUC_PRINTF(2, 3);
void lexer_report_unexpected(struct lexer *lexer, const char *expected);

#define lexer_fail(lexer, ...) (lexer_report(lexer, __VA_ARGS__), false)
#define lexer_fail_unexpected(lexer, expected) (lexer_report_unexpected(lexer, expected), false)

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

/* Skips blanks, and gives the character after them. */
static inline char lexer_peek(struct lexer *lexer)
{
    while (is_blank(*lexer->at))
        lexer->at++;
    return *lexer->at;
}

bool lexer_take_sign(struct lexer *lexer, const char *sign);
bool lexer_expect_sign(struct lexer *lexer, const char *sign);

/* Keywords ignore letter case. `keywords` ends with NULL, and `*choice` is an index into it. */
bool lexer_take_keyword(struct lexer *lexer, const char *keyword);
bool lexer_take_choice(struct lexer *lexer, const char *const *keywords, int *choice);
bool lexer_expect_choice(struct lexer *lexer, const char *const *keywords, int *choice);

/* A name is a C identifier. A word may also start with a digit, and hold hyphens. */
bool lexer_expect_name(struct lexer *lexer, const char *what, name_t name);
bool lexer_expect_word(struct lexer *lexer, name_t word);

/* Text in double quotes, in which a backslash takes the next character as it is. */
bool lexer_expect_text(struct lexer *lexer, name_t text);

/* The # that starts the line's comment, or NULL. */
char *lexer_find_comment(char *line);

/* What may follow a number without ending it. */
struct number_context {
    bool blank_ends; /* it is one of several operands, so only KiB and the like may stand apart */
    bool comma_ends;
};

/* The second is only for where the first holds. */
bool lexer_is_at_number(struct lexer *lexer);
bool lexer_read_number(struct lexer *lexer, struct number_context context, struct quantity *number);

bool lexer_expect_end(struct lexer *lexer);
