/*
 * A sweep's CSV, gathered from any number of files. Each row ends with its point's number and the
 * sweep's identity, so rows find their place in any order and those of other inputs are refused.
 *
 * The identity is "v1 FINGERPRINT AXIS...", with the variants as the last axis. An axis is its
 * labels between bars; "#COUNT:FIRST:STEP" if they are evenly spaced numbers; or only "#COUNT".
 */
#pragma once

#include <stdint.h>

#include "study/store.h"
#include "util/csv.h"
#include "util/output.h"

/* The columns that follow those of the run. */
#define SWEEP_COLUMNS "error,point,sweep"

struct sweep_table {
    char *header;       /* with its line end; NULL while the table is new */
    char *identity;     /* NULL until the table has a sweep */
    size_t count;       /* the points of the whole sweep */
    struct store *rows; /* the line of each that it has */
};

/* `axes` is a list of lists of labels. The caller frees the identity. */
char *sweep_identity(uint64_t fingerprint, const GPtrArray *axes);

/* Takes over both texts. */
void sweep_table_init(struct sweep_table *table, char *header, char *identity, size_t count);
void sweep_table_clear(struct sweep_table *table);

/*
 * Adds the rows of a file. A zeroed table takes on the file's sweep. Rows that are already there
 * must agree. With `skip_failed`, failed points stay open to be run again.
 */
bool sweep_table_absorb(struct sweep_table *table, struct csv_reader *reader, bool skip_failed,
                        GError **error);

/* The header and the rows that it has, in order. */
bool sweep_table_write(const struct sweep_table *table, const struct outlet *outlet,
                       GError **error);

/* Reads back the rows of these points (of size_t), or all for NULL. Keep both until it ends. */
struct csv_reader *sweep_table_read(const struct sweep_table *table, const GArray *points,
                                    GError **error);

/* The point of a row that was read back. */
size_t sweep_row_point(const struct csv *table, const struct csv_row *row);

/* "machine.cpus=8 variant=after", for any point, present or not. The caller frees it. */
char *sweep_table_describe(const struct sweep_table *table, size_t point);

typedef struct sweep_table sweep_table_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sweep_table_t, sweep_table_clear)
