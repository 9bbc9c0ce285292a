/*
 * The text of a trace, read line by line from any offset. A short one is held in memory; a long one
 * stays in its file, so that its length costs no memory. Readers share a listing without locking.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "workload/bytecode.h"

enum { LONG_LISTING_BYTES = 1 << 20 };

struct listing {
    char *name;
    char *text; /* or NULL, and then `fd` is open */
    int fd;
    int64_t start, end; /* a byte-order mark lies before `start` */
};

bool listing_from_bytes(struct listing *listing, const char *name, const char *bytes, size_t length,
                        GError **error);
bool listing_from_file(struct listing *listing, const char *path, GError **error);
void listing_clear(struct listing *listing);

struct reader {
    const struct listing *listing;
    struct place place;
    int64_t end;
    char *buffer;
    size_t capacity, next, filled; /* buffer[next] is the byte at place.offset */
};

void reader_init(struct reader *reader, const struct listing *listing, struct place from,
                 int64_t end);

static inline bool reader_at_end(const struct reader *reader)
{
    return reader->place.offset >= reader->end;
}

/* The next line without its ending, which the caller may change; or NULL with `error` set. */
char *reader_line(struct reader *reader, GError **error);

void reader_clear(struct reader *reader);
