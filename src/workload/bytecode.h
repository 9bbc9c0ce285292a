/*
 * What a trace compiles to: instructions, whose operands are trees of terms. Names, units and types
 * are gone by then, so that running them needs no look-up. This and the code that runs it need only
 * the C library, because a booted guest runs them too.
 */
#pragma once

#include <stddef.h>

#include "util/heap.h"
#include "workload/action.h"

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

/* A place between two lines. */
struct place {
    int64_t offset;
    int64_t lines_before;
};

struct instruction {
    enum opcode opcode;
    int32_t target, variable;
    term_t operands[OPERAND_COUNT];
    bool in_bytes[OPERAND_COUNT], value_is_duration;
    struct action action; /* its line is set for every opcode */
    struct place from;    /* OP_STRETCH */
    int64_t to;
};

/*
 * Code with the inputs of one run. It holds no pointer, so a guest can take its bytes. It is
 * counted by reference, because threads outlive the piece of a long trace that started them.
 */
struct bytecode {
    _Atomic int32_t references;
    int32_t instruction_count, term_count, input_count;
    int32_t variable_count, loop_depth;
    bool has_windows;
    bool has_timed_loops;              /* if not, cursors ignore the clock */
    struct instruction instructions[]; /* the terms follow them, and then the inputs */
};

static inline struct term *bytecode_terms(const struct bytecode *bytecode)
{
    return (struct term *)(bytecode->instructions + bytecode->instruction_count);
}

static inline int64_t *bytecode_inputs(const struct bytecode *bytecode)
{
    return (int64_t *)(bytecode_terms(bytecode) + bytecode->term_count);
}

static inline size_t bytecode_bytes(const struct bytecode *bytecode)
{
    return sizeof *bytecode + bytecode->instruction_count * sizeof(struct instruction) +
           bytecode->term_count * sizeof(struct term) + bytecode->input_count * sizeof(int64_t);
}

static inline struct bytecode *bytecode_share(struct bytecode *bytecode)
{
    bytecode->references++;
    return bytecode;
}

static inline void bytecode_release(struct bytecode *bytecode)
{
    if (--bytecode->references == 0)
        heap_free(bytecode);
}
