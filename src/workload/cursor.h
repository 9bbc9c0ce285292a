/* The interpreter: one thread's place in a bytecode, with its loops, variables and random stream.
 */
#pragma once

#include "workload/evaluate.h"

struct loop {
    const struct instruction *head;
    int64_t round;
    int64_t length; /* rounds, or a duration */
    int64_t hidden; /* what the counter's variable held before the loop */
    ps_t start, now;
    int64_t round_at_now;
};

struct cursor {
    const struct instruction *next;
    struct bytecode *bytecode;
    struct evaluator evaluator;
    int depth;
    struct action action;
    struct rng seeds; /* for the threads it starts; apart from its own draws, so they stay put */
    /* Only cursor_next() uses these two, to compile a long trace as it goes. */
    const struct trace *trace;
    struct stretch *stretch;
    struct loop loops[]; /* the variables follow them */
};

/* Both take over the caller's reference to the bytecode. */
struct cursor *cursor_start(struct bytecode *bytecode, uint64_t seed);
void cursor_jump(struct cursor *cursor, struct bytecode *bytecode, const struct instruction *next);

/*
 * cursor_next() within one bytecode. It returns NULL with `next` at the instruction that stopped
 * it: one that failed, as `evaluator.failure` says, the thread's end, or the edge of a piece.
 */
const struct action *cursor_step(struct cursor *cursor, ps_t now);

/* For a cursor that only cursor_step() has moved. */
void cursor_release(struct cursor *cursor);
