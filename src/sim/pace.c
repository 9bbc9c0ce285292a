#include "sim/pace.h"

#include <math.h>
#include <stddef.h>

static void widen_slots(struct pace *pace)
{
    for (size_t slot = 0; slot < PACE_SLOTS; slot++)
        pace->ops[slot] = slot < PACE_SLOTS / 2 ? pace->ops[2 * slot] + pace->ops[2 * slot + 1] : 0;
    pace->slot_shift++;
}

void pace_add(struct pace *pace, ps_t time, int64_t ops)
{
    while (time >> pace->slot_shift >= PACE_SLOTS)
        widen_slots(pace);
    pace->ops[time >> pace->slot_shift] += (double)ops;
}

double pace_error(const struct pace *pace, ps_t length)
{
    double end = ldexp((double)length, -pace->slot_shift);
    double total = 0, done = 0, ahead = 0, behind = 0;

    for (int slot = 0; slot < PACE_SLOTS; slot++)
        total += pace->ops[slot];
    for (int slot = 0; total > 0 && slot < PACE_SLOTS && slot + 1 < end; slot++) {
        done += pace->ops[slot];
        ahead = fmax(ahead, done / total - (slot + 1) / end);
        behind = fmax(behind, (slot + 1) / end - done / total);
    }
    return ahead + behind;
}
