/* When a run's operations came, to tell whether its window was long enough to give a steady rate.
 */
#pragma once

#include "util/time.h"

enum { PACE_SLOTS = 256 };

/* A zeroed one is empty. The slots widen, so that they always span the measured time. */
struct pace {
    int slot_shift;
    double ops[PACE_SLOTS];
};

/* `time` is on the windows' clock. */
void pace_add(struct pace *pace, ps_t time, int64_t ops);

/*
 * How far the operations got ahead of an even pace over `length`, plus how far they fell behind, as
 * a share of them all. A window that was placed a little differently can be off by that much.
 */
double pace_error(const struct pace *pace, ps_t length);
