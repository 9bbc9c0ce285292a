/*
 * Where a sweep keeps each point as it finishes: FILE.partial, beside the FILE that it will write.
 * FILE itself appears only when it is whole. A row that a kill cut short is dropped.
 */
#pragma once

#include "study/sweep_table.h"

struct journal;

/*
 * Locks the journal of `output`, and adds to `table` the points that it and an earlier `output`
 * hold. Files of another sweep are refused, unless `overwrite` says to ignore both.
 */
struct journal *journal_open(const char *output, struct sweep_table *table, bool overwrite,
                             GError **error);

bool journal_append(struct journal *journal, const char *row, GError **error);

/* Removes the journal's file, once the output is written. */
void journal_discard(const struct journal *journal);

void journal_close(struct journal *journal);

typedef struct journal journal_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(journal_t, journal_close)
