/*
 * Mutations that know of lines. libFuzzer's own nearly always break a keyword, and the input then
 * gets no further than the message about that.
 */
#include <string.h>

#include "fuzz.h"
#include "util/rng.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t room, unsigned seed);

static size_t line_start(const uint8_t *data, size_t offset)
{
    while (offset > 0 && data[offset - 1] != '\n')
        offset--;
    return offset;
}

static size_t skip_lines(const uint8_t *data, size_t size, size_t offset, uint64_t count)
{
    for (; offset < size && count > 0; offset++)
        count -= data[offset] == '\n';
    return offset;
}

static bool is_in_word(uint8_t byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '.';
}

/* The first word from `*start` on that is neither the first of its line nor a key or a call. */
static size_t find_value(const uint8_t *data, size_t size, size_t *start)
{
    for (size_t end; *start < size; *start = end + 1) {
        for (end = *start; end < size && is_in_word(data[end]);)
            end++;

        bool starts_word = end > *start && *start > 0 && !is_in_word(data[*start - 1]);

        if (starts_word && data[*start - 1] != '\n' && (end == size || !strchr(":(=", data[end])))
            return end - *start;
    }
    return 0;
}

/* Mostly changes one value, or puts a word of the dictionary in its place. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    enum { MAX_VALUE_BYTES = 32 };
    struct rng rng = {seed};
    size_t start = rng_below(&rng, size), length = find_value(data, size, &start);
    uint8_t value[MAX_VALUE_BYTES];

    if (length == 0 || length > sizeof value || rng_below(&rng, 4) == 0)
        return LLVMFuzzerMutate(data, size, room);
    memcpy(value, data + start, length);

    size_t new_length = LLVMFuzzerMutate(value, rng_below(&rng, 3) ? length : 0, sizeof value);

    if (size - length + new_length > room)
        return LLVMFuzzerMutate(data, size, room);
    memmove(data + start + new_length, data + start + length, size - start - length);
    memcpy(data + start, value, new_length);
    return size - length + new_length;
}

/* Puts up to three lines of the second input in place of up to two of the first. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t room, unsigned seed)
{
    struct rng rng = {seed};
    size_t cut = line_start(first, rng_below(&rng, first_size + 1));
    size_t rest = skip_lines(first, first_size, cut, rng_below(&rng, 3));
    size_t from = line_start(second, rng_below(&rng, second_size + 1));
    size_t length = skip_lines(second, second_size, from, rng_below(&rng, 4)) - from;
    size_t size = cut + length + first_size - rest;

    if (size > room)
        return 0;
    memcpy(out, first, cut);
    memcpy(out + cut, second + from, length);
    memcpy(out + cut + length, first + rest, first_size - rest);
    return size;
}
