/*
 * Tables as CSV. Writing follows RFC 4180, and no text can turn into a spreadsheet formula. Reading
 * also takes what spreadsheets save: semicolons or tabs, and then decimal commas.
 */
#pragma once

#include <stdbool.h>

#include "util/pool.h"
#include "util/text_reader.h"

/* Each appends one cell and a comma. csv_end_row() turns the last comma into a line end. */
void csv_add_text(GString *csv, const char *text);
void csv_add_number(GString *csv, double number);
void csv_end_row(GString *csv);

struct csv_row {
    int line;
    const char **cells; /* one for each column, without the spaces around it */
};

struct csv {
    struct pool *pool;
    const char *name; /* stands for the file in messages */
    char separator;
    int column_count;
    const char **columns;
    GArray *rows; /* of struct csv_row; blank rows are left out */
};

void csv_free(struct csv *csv);

/*
 * Reads a table a row at a time. The header is the first row of several cells, so a title above it
 * is skipped. Every later row must have as many cells, and no number may have two readings.
 */
struct csv_reader;

/* Takes over `text`, which is NULL if it could not be opened, and reads the header. */
struct csv_reader *csv_reader_new(struct text_reader *text, GError **error);
void csv_reader_free(struct csv_reader *reader);

/* The table without its rows. */
const struct csv *csv_head(const struct csv_reader *reader);

/* Gives a row that lasts until the next call, or NULL after the last. */
bool csv_next(struct csv_reader *reader, const struct csv_row **row, GError **error);

/* Keeps the remaining rows in memory, with only these columns (of int), or all for NULL. */
struct csv *csv_collect(struct csv_reader *reader, const GArray *columns, GError **error);

/* All of a text that is as util/text.h gives it. */
struct csv *csv_parse(const char *name, const char *text, GError **error);

/* The length of `text` up to the end of its last complete row, for a file that was cut short. */
size_t csv_whole_rows(const char *text, size_t length);

static inline const struct csv_row *csv_row(const struct csv *csv, size_t row)
{
    return &g_array_index(csv->rows, struct csv_row, row);
}

/* The column of that name in any letter case, or -1. */
int csv_column(const struct csv *csv, const char *name);

/* The same, but a missing column is an error that names the nearest. */
int csv_require_column(const struct csv *csv, const char *name, GError **error);

/* Reads a cell of this table as a finite number. */
bool csv_number(const struct csv *csv, const char *cell, double *number);

typedef struct csv csv_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(csv_t, csv_free)
typedef struct csv_reader csv_reader_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(csv_reader_t, csv_reader_free)
