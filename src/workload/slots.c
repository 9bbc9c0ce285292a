#include "workload/slots.h"

#define GIGABYTE (INT64_C(1) << 30)
#define FIXED_SIZE (GIGABYTE / 4)

enum { FIXED_SLOTS = 3 };

struct slot slots_take(struct slots *slots, int64_t size, int64_t table_span)
{
    if (slots->fixed < FIXED_SLOTS && size <= FIXED_SIZE / 2)
        return (struct slot){FIRST_ANCHOR + ++slots->fixed * FIXED_SIZE, FIXED_SIZE / 2};

    /* One empty table between regions keeps them from merging. */
    struct slot slot = {.half = (size + 2 * table_span - 1) & -table_span};
    int64_t filled = slots->used % GIGABYTE;

    if (filled && filled + 2 * slot.half > GIGABYTE)
        slots->used += GIGABYTE - filled;
    if (slots->used % GIGABYTE == 0) {
        slot.anchor = FIRST_ANCHOR + GIGABYTE + slots->used;
        slots->used += 2 * table_span;
    }
    slot.start = FIRST_ANCHOR + GIGABYTE + slots->used;
    slots->used += 2 * slot.half;
    return slot;
}
