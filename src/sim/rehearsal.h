/*
 * Threads of one process run ahead without the kernel, and add up the least host memory that their
 * actions will take. Whatever is in doubt is left out, but waits are taken to end.
 */
#pragma once

#include "sim/footprint.h"
#include "sim/run.h"

struct rehearsal {
    uint64_t peak; /* of the bytes that the budget will be checked against */
    int64_t line_of_peak;
    uint64_t name_bytes; /* of the regions that the process does not have yet */
    int64_t steps;       /* that the threads will take for what was rehearsed */

    struct run *run;
    struct thread *thread;
    unsigned counted; /* of enum holding */
    struct footprint footprint;
    uint64_t most_held;
    GHashTable *regions;
    vpn_t next_address;
};

void rehearsal_init(struct rehearsal *rehearsal, struct run *run, unsigned counted);

/* Its first four members stay. */
void rehearsal_finish(struct rehearsal *rehearsal);

/* Adds a thread's actions, until the budget is passed or what follows is in doubt. */
void rehearse(struct rehearsal *rehearsal, struct thread *thread, bool past_releases);

/* Whether pages that were touched before the action may be gone after it. */
bool may_release(const struct action *action);
