/*
 * Numbers as people type them: 1_000, 1e6, 0x10, 64KiB, 1.5 us, 2.4GHz, 280cycles. Reading is exact
 * and ignores the locale; what has two readings, or does not fit, is refused. Messages quote the
 * text and have no place, which the caller knows.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum dimension {
    DIMENSION_NONE,
    DIMENSION_BYTES,
    DIMENSION_DURATION, /* picoseconds */
    DIMENSION_CYCLES,
    DIMENSION_FREQUENCY, /* hertz */
};

struct quantity {
    enum dimension dimension;
    int64_t value;
};

bool quantity_parse(const char *text, struct quantity *quantity, GError **error);

/* The same, but plain numbers and cycles may have `decimals` places: with 3, "1.5" gives 1500. */
bool quantity_parse_fixed(const char *text, int decimals, struct quantity *quantity,
                          GError **error);

/* The text that the matching parser reads back to the same quantity. The caller frees it. */
char *quantity_text(struct quantity quantity);
char *quantity_text_fixed(struct quantity quantity, int decimals);

/* For messages: "a plain number", "a size in bytes", "a duration"... */
const char *dimension_name(enum dimension dimension);

/* true, yes, on, 1 and their opposites, in any letter case. */
bool boolean_parse(const char *text, bool *value, GError **error);
