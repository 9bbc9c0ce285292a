/* A trace as the parser builds it, before a run gives it inputs. Private to src/workload. */
#pragma once

#include "util/units.h"
#include "workload/listing.h"
#include "workload/trace.h"

enum { MAX_NESTING = 64 };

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
    GArray *default_keys; /* of struct trace_default */
    struct trace_recording recording;
    bool has_windows, has_timed_loops, is_random, is_recording;
};

void code_init(struct code *code);
void code_clear(struct code *code);

/* The world's values, then `count` parameters' from `values`, or zeros. The caller frees them. */
int64_t *inputs_new(const struct trace_world *world, const int64_t *values, int count);

/* Code of the trace, in which all that the inputs decide has been done. */
struct bytecode *code_bind(const struct code *code, const struct trace *trace,
                           const int64_t *inputs);

term_t code_add_term(struct code *code, struct term term);

static inline struct term *code_term(const struct code *code, term_t term)
{
    return (struct term *)(void *)code->terms->data + term;
}

static inline struct instruction *code_instruction(const struct code *code, int32_t index)
{
    return (struct instruction *)(void *)code->instructions->data + index;
}
