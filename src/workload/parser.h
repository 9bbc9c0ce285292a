/*
 * Compiles lines to instructions. The first pass checks the whole trace and gives every name its
 * number. Of a long trace it keeps only the long blocks, with the stretches of lines between them
 * as places in the listing; a cursor has those compiled again, a piece at a time.
 */
#pragma once

#include "workload/expression.h"

bool parse_trace(struct trace *trace, GError **error);

/* Compiles whole statements until it has `enough` instructions, and adds OP_PIECE_END. */
bool parse_piece(const struct trace *trace, struct reader *reader, int enough, struct code *code,
                 GError **error);

/* The rest is shared by the parser's own files. */

/* How much had been compiled before some line. */
struct mark {
    struct place place;
    guint instructions, terms;
    bool follows_stretch;
};

enum block_kind { BLOCK_REPEAT, BLOCK_IF, BLOCK_ELSE, BLOCK_THREADS, BLOCK_BATCH };

struct block {
    enum block_kind kind;
    const char *keyword;
    struct mark start;
    int32_t head;           /* the instruction whose target is the block's end */
    bool is_else_if;        /* its `end` is also that of the block around it */
    struct symbol *counter; /* or NULL */
    bool counter_was_visible;
    guint shown; /* the length of parser.shown at its start */
};

struct parser {
    const struct trace *trace;
    struct trace *checked; /* the same trace in the first pass, which alone may change it */
    struct code *code;
    struct lexer lexer;
    struct mark mark;    /* before this line; `end` moves it to before its block */
    const char *comment; /* on this line, or NULL */
    bool follows_stretch;
    GArray *blocks;
    int loop_depth;
    bool in_batch;
    GPtrArray *shown; /* variables, in the order that `let` made them visible */
    GArray *regions;  /* struct region_use, by word */
};

struct region_use {
    int64_t first_line; /* 0 if it is no region */
    bool mapped;
};

struct statement {
    const char *keyword;
    bool (*parse)(struct parser *parser, struct instruction *instruction);
    enum action_kind kind;
    bool fits_batch;
    const char *form;
    const char *declares; /* "a parameter" or the like, if the line does nothing as it runs */
};

/* Each ends with a row of zeros. Actions only fill in their instruction; the others emit theirs. */
extern const struct statement action_statements[], control_statements[];

enum extent { TO_BLANK, TO_LINE_END };

struct context parser_context(struct parser *parser, enum extent extent);
bool parser_typed(struct parser *parser, enum extent extent, enum dimension dimension,
                  term_t *term);
int32_t parser_emit(struct parser *parser, const struct instruction *instruction);

/* Fails because a line that passed the first pass no longer compiles. */
bool parser_fail_changed(struct parser *parser);

struct symbol *trace_add_symbol(struct trace *trace, const char *name, enum symbol_kind kind,
                                struct type type);

/* These are called in the first pass alone. */
bool parse_param(struct parser *parser, struct instruction *instruction);
bool parse_default_key(struct parser *parser, struct instruction *instruction);
bool parse_recorded(struct parser *parser, struct instruction *instruction);

/* Sums the work of a recording that does not state it. The lexer is after the word `compute`. */
void add_to_old_recording(struct parser *parser);
