/* What an instruction of a guest counts as. Every guest is little-endian. */
#pragma once

#include <stddef.h>

#include "native/guest/protocol.h"

enum { NOT_COUNTED = -1 };

/* BULK clears or copies memory, which takes the time of the memory and not of the loop. */
enum work { WORK_PLAIN, WORK_ATOMIC, WORK_BULK };

/* Its bytes are padded with zeros. */
struct machine_code {
    uint64_t address;
    size_t size;
    union {
        uint8_t bytes[24];
        uint32_t word;
    };
};

struct decoder {
    const char *architecture; /* as the compiler's name begins */
    int (*counter)(const struct machine_code *code);
    enum work (*work)(const struct machine_code *code);
    int entry_offset; /* from a function's symbol to where every call of it passes */
};

/* Or NULL. */
const struct decoder *decoder_for(const char *architecture);

/* Firmware runs at physical addresses, and programs in the lower half. */
static inline bool is_in_kernel(const struct machine_code *code)
{
    return code->address >> 63;
}
