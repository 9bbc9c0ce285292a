#include "study/sweep/table.h"

#include <inttypes.h>

#include "config/axis.h"
#include "config/value.h"
#include "study/sweep/dataset.h"
#include "util/error.h"

#define IDENTITY_FORMAT "v1"

#define LAST_COLUMNS "status," SWEEP_COLUMNS
#define STATUS_WORDS "ok|bounded|violation|deadlock|failed"

enum { MAX_LISTED_BYTES = 160, IDENTITY_HEAD = 2 };

/* The last columns, counted from the end. Those between keys and status hold numbers or names. */
enum { IDENTITY_CELL = 1, POINT_CELL, ERROR_CELL, STATUS_CELL };

static bool parse_integer(const char *text, int64_t *value)
{
    return g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, value, NULL);
}

static bool is_evenly_spaced(const GPtrArray *labels, int64_t *first, int64_t *step)
{
    int64_t value;

    if (labels->len < 2 || !parse_integer(labels->pdata[0], first) ||
        !parse_integer(labels->pdata[1], &value))
        return false;
    *step = value - *first;
    for (guint i = 2; i < labels->len; i++)
        if (!parse_integer(labels->pdata[i], &value) || value != *first + i * *step)
            return false;
    return true;
}

static void append_axis(GString *identity, const GPtrArray *labels)
{
    g_autoptr(GString) listed = g_string_new(NULL);
    int64_t first, step;
    bool plain = true;

    for (guint i = 0; i < labels->len && plain; i++) {
        const char *label = labels->pdata[i];

        g_string_append_printf(listed, "%s%s", i ? "|" : "", label);
        plain = listed->len <= MAX_LISTED_BYTES && *label &&
                !label[strspn(label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/+")];
    }
    if (plain)
        g_string_append_printf(identity, " %s", listed->str);
    else if (is_evenly_spaced(labels, &first, &step))
        g_string_append_printf(identity, " #%u:%" PRId64 ":%" PRId64, labels->len, first, step);
    else
        g_string_append_printf(identity, " #%u", labels->len);
}

char *sweep_identity(uint64_t fingerprint, const GPtrArray *axes)
{
    GString *identity = g_string_new(NULL);

    g_string_printf(identity, IDENTITY_FORMAT " %016" PRIx64, fingerprint);
    for (guint i = 0; i < axes->len; i++)
        append_axis(identity, axes->pdata[i]);
    return g_string_free(identity, FALSE);
}

/* The number of labels in an axis of an identity, or 0 if it is damaged. */
static size_t axis_size(const char *axis)
{
    g_auto(GStrv) parts = g_strsplit(axis, *axis == '#' ? ":" : "|", -1);
    int64_t count;

    if (*axis != '#')
        return g_strv_length(parts);
    return parse_integer(parts[0] + 1, &count) && count > 0 ? (size_t)count : 0;
}

static char *axis_label(const char *axis, size_t index)
{
    g_auto(GStrv) parts = g_strsplit(axis, *axis == '#' ? ":" : "|", -1);
    int64_t first, step;

    if (*axis != '#')
        return g_strdup(parts[index]);
    if (g_strv_length(parts) == 3 && parse_integer(parts[1], &first) &&
        parse_integer(parts[2], &step))
        return g_strdup_printf("%" PRId64, first + (int64_t)index * step);
    return g_strdup_printf("(value %zu of %zu)", index + 1, axis_size(axis));
}

/* The number of points of a sweep with that many columns of keys, or 0 if it is damaged. */
static size_t identity_points(const char *identity, int keys)
{
    g_auto(GStrv) words = g_strsplit(identity, " ", -1);
    size_t points = 1;

    if ((int)g_strv_length(words) != IDENTITY_HEAD + keys ||
        !g_str_equal(words[0], IDENTITY_FORMAT))
        return 0;
    for (char **axis = words + IDENTITY_HEAD; *axis && points <= MAX_SWEEP_POINTS; axis++)
        points *= axis_size(*axis);
    return points <= MAX_SWEEP_POINTS ? points : 0;
}

char *sweep_table_describe(const struct sweep_table *table, size_t point)
{
    g_auto(GStrv) words = g_strsplit(table->identity, " ", -1);
    g_auto(GStrv) keys = g_strsplit(table->header, ",", (int)g_strv_length(words));
    GString *text = g_string_new(NULL);
    size_t stride = table->count;

    for (int i = 0; words[IDENTITY_HEAD + i]; i++) {
        const char *axis = words[IDENTITY_HEAD + i];
        size_t size = axis_size(axis);

        stride /= size;

        g_autofree char *label = axis_label(axis, point / stride % size);

        g_string_append_printf(text, "%s%s=%s", i ? " " : "", keys[i], label);
    }
    return g_string_free(text, FALSE);
}

void sweep_table_init(struct sweep_table *table, char *header, char *identity, size_t count)
{
    *table = (struct sweep_table){header, identity, count, store_new()};
}

void sweep_table_clear(struct sweep_table *table)
{
    if (table->rows)
        store_free(table->rows);
    g_free(table->identity);
    g_free(table->header);
    *table = (struct sweep_table){0};
}

static char *header_of(const struct csv *file)
{
    GString *header = g_string_new(NULL);

    for (int column = 0; column < file->column_count; column++) {
        g_autofree char *name = g_ascii_strdown(file->columns[column], -1);

        csv_add_text(header, name);
    }
    csv_end_row(header);
    return g_string_free(header, FALSE);
}

static bool is_text_column(const char *column)
{
    g_autofree char *lower = g_ascii_strdown(column, -1);

    for (int part = 0; part < PART_COUNT; part++)
        if (g_str_equal(lower, name_columns[part]))
            return true;
    return g_str_has_suffix(lower, DRAWS_SUFFIX);
}

static bool add_cell(GString *line, const struct csv *file, const struct csv_row *row, int column,
                     bool is_text, GError **error)
{
    double number;

    if (!*row->cells[column] || is_text)
        csv_add_text(line, row->cells[column]);
    else if (dataset_number(file, row, column, &number, error))
        csv_add_number(line, number);
    else
        return false;
    return true;
}

/* The row as the sweep wrote it, even if a spreadsheet has saved it since. */
static char *line_of(const struct csv *file, const bool *is_text, const struct csv_row *row,
                     int keys, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const char *const *end = row->cells + file->column_count;
    int64_t status;

    for (int column = 0; column < keys; column++)
        csv_add_text(line, file->separator == ',' ? row->cells[column]
                                                  : dataset_label(file, row, column));
    for (int column = keys; column < file->column_count - STATUS_CELL; column++)
        if (!add_cell(line, file, row, column, is_text[column], error))
            return NULL;
    if (!word_parse(STATUS_WORDS, end[-STATUS_CELL], &status, error)) {
        g_prefix_error(error, "%s:%d: status: ", file->name, row->line);
        return NULL;
    }

    g_autofree char *word = word_text(STATUS_WORDS, status);

    csv_add_text(line, word);
    csv_add_text(line, end[-ERROR_CELL]);
    csv_add_text(line, dataset_label(file, row, file->column_count - POINT_CELL));
    csv_add_text(line, end[-IDENTITY_CELL]);
    csv_end_row(line);
    return g_strdup(line->str);
}

static bool refuse_other_sweep(const struct csv *file, int line, GError **error)
{
    return fail_input(error, "%s:%d: it comes from different inputs, or another version of mmusim",
                      file->name, line);
}

static bool absorb_row(struct sweep_table *table, const struct csv *file, const bool *is_text,
                       const struct csv_row *row, bool skip_failed, GError **error)
{
    const char *identity = row->cells[file->column_count - IDENTITY_CELL];
    int keys = csv_column(file, "variant") + 1;
    int64_t point;

    if (!table->identity && identity_points(identity, keys) > 0)
        sweep_table_init(table, table->header, g_strdup(identity), identity_points(identity, keys));
    if (table->identity && !g_str_equal(identity, table->identity))
        return refuse_other_sweep(file, row->line, error);
    if (!parse_integer(dataset_label(file, row, file->column_count - POINT_CELL), &point) ||
        (size_t)point >= table->count)
        return fail_input(error, "%s:%d: its last two cells do not name a point of a sweep",
                          file->name, row->line);
    if (skip_failed && g_ascii_strcasecmp(dataset_status(file, row), "failed") == 0)
        return true;

    g_autofree char *line = line_of(file, is_text, row, keys, error);

    if (!line)
        return false;
    if (!store_has(table->rows, point))
        return store_put(table->rows, point, line, strlen(line), error);

    g_autoptr(GString) earlier = g_string_new(NULL);

    return store_read(table->rows, point, earlier, error) &&
           (g_str_equal(line, earlier->str) ||
            fail_input(error, "%s:%d: point %" PRId64 " was read before, with other values",
                       file->name, row->line, point));
}

bool sweep_table_absorb(struct sweep_table *table, struct csv_reader *reader, bool skip_failed,
                        GError **error)
{
    const struct csv *file = csv_head(reader);
    g_autofree char *header = header_of(file);
    const struct csv_row *row;

    if (!g_str_has_suffix(header, "," LAST_COLUMNS "\n") || csv_column(file, "variant") < 0)
        return fail_input(error,
                          "%s:1: it lacks the columns that 'mmusim sweep' writes, or they no "
                          "longer end with " LAST_COLUMNS,
                          file->name);
    if (!table->header)
        table->header = g_strdup(header);
    if (!g_str_equal(header, table->header))
        return refuse_other_sweep(file, 1, error);

    g_autofree bool *is_text = g_new(bool, file->column_count);

    for (int column = 0; column < file->column_count; column++)
        is_text[column] = is_text_column(file->columns[column]);
    do {
        if (!csv_next(reader, &row, error) ||
            (row && !absorb_row(table, file, is_text, row, skip_failed, error)))
            return false;
    } while (row);
    return true;
}

bool sweep_table_write(const struct sweep_table *table, const struct outlet *outlet, GError **error)
{
    g_string_append(outlet->text, table->header);
    for (size_t point = 0; point < table->count; point++)
        if (!store_read(table->rows, point, outlet->text, error) || !outlet_drain(outlet, error))
            return false;
    return true;
}

struct table_source {
    const struct sweep_table *table;
    const GArray *points;
    size_t next;
};

static bool next_row(void *data, GString *piece, GError **error)
{
    struct table_source *source = data;
    const GArray *points = source->points;

    for (; piece->len == 0 && source->next < (points ? points->len : source->table->count);
         source->next++)
        if (!store_read(source->table->rows,
                        points ? g_array_index(points, size_t, source->next) : source->next, piece,
                        error))
            return false;
    return true;
}

struct csv_reader *sweep_table_read(const struct sweep_table *table, const GArray *points,
                                    GError **error)
{
    struct table_source *source = g_new(struct table_source, 1);
    struct text_reader *text = text_reader_new("the sweep's table", next_row, source, g_free);

    *source = (struct table_source){table, points};
    text->at = table->header;
    return csv_reader_new(text, error);
}

size_t sweep_row_point(const struct csv *table, const struct csv_row *row)
{
    int column = table->column_count - 1;

    while (!g_str_equal(table->columns[column], "point"))
        column--;
    return g_ascii_strtoull(row->cells[column], NULL, 10);
}
