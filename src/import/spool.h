/*
 * A log interleaves its threads, and a trace nests them. So each thread's text goes to a temporary
 * file as a chain of chunks, and the chains are put in order at the end.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct spool {
    int file;
    int64_t size;
    GError *failure; /* the first; later writes are dropped */
};

struct strand {
    GString *text; /* not yet written; the owner appends to it */
    int64_t first, last;
};

bool spool_open(struct spool *spool, GError **error);
void spool_close(struct spool *spool);

/* Fails if anything could not be written or read. */
bool spool_check(const struct spool *spool, GError **error);

void strand_begin(struct spool *spool, struct strand *strand);

/* Writes the text out if enough has gathered. */
void strand_spill(struct spool *spool, struct strand *strand);

/* All that `inner` ever gets will stand at this point of `outer`. */
void strand_nest(struct spool *spool, struct strand *outer, const struct strand *inner);

void strand_end(struct spool *spool, struct strand *strand);

/* Writes `heading`, then the strand that was begun first with all that it nests. */
bool spool_copy(struct spool *spool, const char *heading, int descriptor, const char *name,
                GError **error);
