/* A cursor's state. Private to src/workload. */
#pragma once

#include "workload/evaluate.h"

struct loop {
    const struct instruction *head;
    int64_t round;
    int64_t length; /* rounds, or a duration */
    int64_t hidden; /* what the counter's variable held before the loop */
    ps_t start, now;
    int64_t round_at_now;
    int64_t round_of_news, round_after_leap; /* a scout's */
};

struct cursor {
    const struct instruction *next, *instructions;
    struct evaluator evaluator;
    int depth;
    bool is_scout;
    struct action action;
    struct code code;
    struct run *run;
    struct stretch *stretch;
    struct rng seeds; /* for the threads it starts; apart from its own draws, so they stay put */
    struct loop loops[];
};

/* At the same place, with the same variables and random stream. It must start no thread. */
struct cursor *cursor_copy(const struct cursor *cursor);
