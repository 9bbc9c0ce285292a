/*
 * What a trace compiles to: instructions, whose operands are trees of terms. Names, units and types
 * are gone by then, so that running them needs no look-up. Private to src/workload.
 */
#pragma once

#include "util/units.h"
#include "workload/listing.h"
#include "workload/trace.h"

enum { MAX_NESTING = 64 };

/* The values that are fixed for one run: the world's, then the parameters'. */
enum { INPUT_CPUS, INPUT_SMT, INPUT_SOCKET_CPUS, INPUT_PAGE_SIZE, INPUT_FIRST_PARAM };

enum term_kind {
    TERM_LITERAL,
    TERM_VARIABLE,
    TERM_INPUT,
    TERM_ADD,
    TERM_SUBTRACT,
    TERM_MULTIPLY,
    TERM_DIVIDE,
    TERM_DIVIDE_UP,
    TERM_REMAINDER,
    TERM_MIN,
    TERM_MAX,
    TERM_EQUAL,
    TERM_UNEQUAL,
    TERM_LESS,
    TERM_AT_MOST,
    TERM_GREATER,
    TERM_AT_LEAST,
    TERM_AND,
    TERM_OR,
    TERM_SELECT,
    TERM_RANDOM,
    TERM_SKEWED,
};

/* An index into the terms. The first is the literal 0, and stands for an operand left out. */
typedef int32_t term_t;
enum { NO_TERM = 0 };

/* Children come before their parent. */
struct term {
    enum term_kind kind;
    term_t left, right, condition;
    int64_t value; /* the literal, or the slot of the variable or input */
};

enum opcode {
    OP_ACTION,       /* completes `action` from the operands */
    OP_FIXED_ACTION, /* `action` is complete */
    OP_NOTHING,
    OP_LET,         /* variable = VALUE */
    OP_JUMP,        /* to target */
    OP_JUMP_UNLESS, /* VALUE */
    OP_LOOP,        /* enters a loop of VALUE rounds; with none, goes to target */
    OP_TIMED_LOOP,  /* the same for a duration */
    OP_NEXT_ROUND,  /* goes back, or leaves the loop */
    OP_START,       /* the new thread takes the next instruction, and this one goes to target */
    OP_STOP,
    OP_STRETCH, /* lines of a long trace, compiled piece by piece when they are reached */
    OP_PIECE_END,
};

enum operand {
    OPERAND_INDEX,
    OPERAND_FIRST,
    OPERAND_SIZE,
    OPERAND_FILE_INDEX,
    OPERAND_FILE_OFFSET,
    OPERAND_ADDRESS,
    OPERAND_CPU,
    OPERAND_VALUE,
    OPERAND_COUNT
};

/* Slot 0 takes the rounds of a loop that does not name them. */
enum { VARIABLE_UNNAMED, VARIABLE_THREAD, VARIABLE_PROCESS, FIRST_NAMED_VARIABLE };

struct instruction {
    enum opcode opcode;
    int32_t target, variable;
    term_t operands[OPERAND_COUNT];
    bool in_bytes[OPERAND_COUNT], value_is_duration;
    struct action action; /* its line is set for every opcode */
    struct place from;    /* OP_STRETCH */
    int64_t to;
};

struct code {
    GArray *instructions, *terms;
};

struct type {
    enum dimension dimension;
    const struct trace_param *words_of; /* set if the value is one of this parameter's words */
};

#define PLAIN_NUMBER ((struct type){DIMENSION_NONE, NULL})

struct trace_param {
    char *name, *help, *default_text;
    char **words;
    int64_t line;
    struct type type;
    term_t default_value;
    bool is_size; /* it is used as one, so a user may give it in bytes */
};

enum symbol_kind { SYMBOL_PARAM, SYMBOL_VARIABLE };

struct symbol {
    enum symbol_kind kind;
    int32_t slot;
    struct type type;
    uint64_t params; /* see struct expression */
    bool visible;    /* at the line being checked */
    char name[];
};

struct trace {
    struct listing listing;
    char *description;
    struct code code, defaults;
    GPtrArray *params, *symbols, *words;
    GHashTable *symbol_by_name, *word_by_name;
    int32_t variable_count, loop_depth;
    bool has_windows, has_timed_loops;
};

/* Code is counted by reference, because threads outlive the piece that started them. */
void code_init(struct code *code);
void code_clear(struct code *code);
struct code code_copy(const struct code *code);
struct code code_share(const struct code *code);

term_t code_add_term(struct code *code, struct term term);

static inline struct term *code_term(const struct code *code, term_t term)
{
    return (struct term *)(void *)code->terms->data + term;
}

static inline struct instruction *code_instruction(const struct code *code, int32_t index)
{
    return (struct instruction *)(void *)code->instructions->data + index;
}
