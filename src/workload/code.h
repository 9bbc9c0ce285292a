/*
 * What a trace compiles to: instructions, whose operands are trees of nodes. Names, units and types
 * are gone by then, so that running them needs no look-up. Private to src/workload.
 */
#pragma once

#include "util/units.h"
#include "workload/source.h"
#include "workload/trace.h"

enum { MAX_NESTING = 64 };

/* The values that are fixed for one run: the world's, then the parameters'. */
enum { INPUT_CPUS, INPUT_SMT, INPUT_SOCKET_CPUS, INPUT_PAGE_SIZE, INPUT_FIRST_PARAM };

enum node_kind {
    NODE_LITERAL,
    NODE_VARIABLE,
    NODE_INPUT,
    NODE_ADD,
    NODE_SUBTRACT,
    NODE_MULTIPLY,
    NODE_DIVIDE,
    NODE_DIVIDE_UP,
    NODE_REMAINDER,
    NODE_MIN,
    NODE_MAX,
    NODE_EQUAL,
    NODE_UNEQUAL,
    NODE_LESS,
    NODE_AT_MOST,
    NODE_GREATER,
    NODE_AT_LEAST,
    NODE_AND,
    NODE_OR,
    NODE_SELECT,
    NODE_RANDOM,
    NODE_SKEWED,
};

/* An index into the nodes. The first is the literal 0, and stands for an operand left out. */
typedef int32_t node_t;
enum { NO_NODE = 0 };

/* Children come before their parent. */
struct node {
    enum node_kind kind;
    node_t left, right, condition;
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
    node_t operands[OPERAND_COUNT];
    bool first_in_bytes, size_in_bytes, value_is_duration;
    struct action action; /* its line is set for every opcode */
    struct place from;    /* OP_STRETCH */
    int64_t to;
};

struct code {
    GArray *instructions, *nodes;
};

struct type {
    enum dimension dimension;
    const struct trace_param *words_of; /* set if the value is one of this parameter's words */
};

struct trace_param {
    char *name, *help, *default_text;
    char **words;
    int64_t line;
    struct type type;
    node_t default_value;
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
    struct source source;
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

node_t code_add_node(struct code *code, struct node node);

static inline struct node *code_node(const struct code *code, node_t node)
{
    return (struct node *)(void *)code->nodes->data + node;
}

static inline struct instruction *code_instruction(const struct code *code, int32_t index)
{
    return (struct instruction *)(void *)code->instructions->data + index;
}
