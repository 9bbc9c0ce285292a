#include "util/csv.h"

#include <math.h>
#include <string.h>

#include "util/error.h"
#include "util/host_memory.h"
#include "util/number.h"
#include "util/suggest.h"

enum { MAX_COLUMNS = 1 << 16, MAX_LINES = 5000000 };

/* What a row in memory takes beside its cells, with its share of the groups made from it. */
enum { ROW_OVERHEAD_BYTES = 400 };

static bool parse_plain_number(const char *text, double *number)
{
    char *end;

    if (!*text || text[strspn(text, "0123456789+-.eE")])
        return false;
    *number = g_ascii_strtod(text, &end);
    return !*end && isfinite(*number);
}

/* Such text is written after an apostrophe, the spreadsheets' own mark for text. */
static bool looks_like_formula(const char *text)
{
    double number;

    text += strspn(text, "'");
    return *text && strchr("=+-@\t\r", *text) && !parse_plain_number(text, &number);
}

void csv_add_text(GString *csv, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    bool quoted = strpbrk(valid, ",;\"\t\r\n") || *valid == ' ' || g_str_has_suffix(valid, " ");

    if (quoted)
        g_string_append_c(csv, '"');
    if (looks_like_formula(valid))
        g_string_append_c(csv, '\'');
    for (const char *at = valid; *at; at++) {
        if (*at == '"')
            g_string_append_c(csv, '"');
        g_string_append_c(csv, *at);
    }
    g_string_append(csv, quoted ? "\"," : ",");
}

void csv_add_number(GString *csv, double number)
{
    number_append(csv, number);
    g_string_append_c(csv, ',');
}

void csv_end_row(GString *csv)
{
    g_assert(csv->len > 0 && csv->str[csv->len - 1] == ',');
    csv->str[csv->len - 1] = '\n';
}

size_t csv_whole_rows(const char *text, size_t length)
{
    size_t whole = 0;
    bool quoted = false;

    for (size_t i = 0; i < length && text[i]; i++) {
        quoted ^= text[i] == '"';
        if (text[i] == '\n' && !quoted)
            whole = i + 1;
    }
    return whole;
}

struct csv_reader {
    struct text_reader *text;
    struct csv *head;
    int line;

    /* The row just scanned. */
    GString *texts; /* of its cells, each with its NUL */
    GPtrArray *cells;
    struct csv_row row;

    /* Both are NULL once no number can have two readings. */
    GRegex *doubtful, *ungrouped;
    GError *doubt; /* about the first that has */
};

static bool scan_quoted(struct csv_reader *reader, GError **error)
{
    struct text_reader *text = reader->text;
    int opened = reader->line;

    for (text->at++;; text->at++) {
        if (!*text->at && reader->texts->len <= text_limit(MAX_TEXT_LINE) &&
            !text_reader_fill(text, error))
            return false;
        if (!*text->at)
            return fail_input(error, "%s:%d: a quote is never closed; is the file cut short?",
                              text->name, opened);
        if (text->at[0] == '"' && text->at[1] != '"')
            break;
        text->at += *text->at == '"';
        reader->line += *text->at == '\n';
        g_string_append_c(reader->texts, *text->at);
    }
    text->at += 1 + strspn(text->at + 1, " ");
    if (*text->at && *text->at != '\n' && *text->at != reader->head->separator)
        return fail_input(error, "%s:%d: text follows a closing quote; double each quote in a cell",
                          text->name, reader->line);
    return true;
}

static void scan_plain(struct csv_reader *reader)
{
    const char *start = reader->text->at, *end = start;

    while (*end && *end != '\n' && *end != reader->head->separator)
        end++;
    reader->text->at = end;
    while (start < end && g_ascii_isspace(*start))
        start++;
    while (end > start && g_ascii_isspace(end[-1]))
        end--;
    g_string_append_len(reader->texts, start, end - start);
}

static bool scan_row(struct csv_reader *reader, GError **error)
{
    struct text_reader *text = reader->text;

    if (reader->line > MAX_LINES)
        return fail_input(error, "%s: longer than the limit of %d lines; use a part of it",
                          text->name, MAX_LINES);
    g_string_truncate(reader->texts, 0);
    for (int count = 1;; count++, text->at++) {
        text->at += strspn(text->at, " ");
        if (*text->at != '"')
            scan_plain(reader);
        else if (!scan_quoted(reader, error))
            return false;
        g_string_append_c(reader->texts, '\0');
        if (*text->at != reader->head->separator)
            break;
        if (count == MAX_COLUMNS)
            return fail_input(error, "%s:%d: more than %d cells in a row; is it a CSV file?",
                              text->name, reader->line, MAX_COLUMNS);
    }
    text->at += *text->at == '\n';
    reader->line++;
    g_ptr_array_set_size(reader->cells, 0);
    for (char *cell = reader->texts->str; cell < reader->texts->str + reader->texts->len;
         cell += strlen(cell) + 1)
        g_ptr_array_add(reader->cells, cell + (*cell == '\'' && looks_like_formula(cell)));
    return true;
}

/* The separator that the line at `text` holds most often outside quotes. */
static char commonest_separator(const char *text)
{
    size_t commas = 0, semicolons = 0, tabs = 0;

    for (bool quoted = false; *text && (quoted || *text != '\n'); text++) {
        quoted ^= *text == '"';
        commas += !quoted && *text == ',';
        semicolons += !quoted && *text == ';';
        tabs += !quoted && *text == '\t';
    }
    if (commas >= semicolons && commas >= tabs)
        return ',';
    return semicolons >= tabs ? ';' : '\t';
}

/* The cells of the scanned row, up to the last that is not empty. */
static int filled_width(const struct csv_reader *reader)
{
    int width = (int)reader->cells->len;

    while (width > 0 && !*(const char *)reader->cells->pdata[width - 1])
        width--;
    return width;
}

static struct csv *csv_new(const char *name)
{
    struct csv *csv = g_new0(struct csv, 1);

    csv->pool = pool_new();
    csv->name = pool_text(csv->pool, name);
    csv->rows = g_array_new(FALSE, FALSE, sizeof(struct csv_row));
    return csv;
}

/* Copies the cells of those columns, or the first if there is no list, into the table. */
static const char **keep_cells(const struct csv *csv, const char *const *cells,
                               const GArray *columns)
{
    const char **kept = pool_keep(csv->pool, g_new(const char *, csv->column_count), g_free);

    for (int i = 0; i < csv->column_count; i++)
        kept[i] = pool_text(csv->pool, cells[columns ? g_array_index(columns, int, i) : i]);
    return kept;
}

static bool scan_header(struct csv_reader *reader, GError **error)
{
    struct csv *csv = reader->head;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    while (csv->column_count < 2) {
        if (!text_reader_fill(reader->text, error))
            return false;
        if (!*reader->text->at)
            return fail_input(error, "%s:1: no row of column names; is it a CSV file?", csv->name);

        bool is_comment = *reader->text->at == '#';

        csv->separator = commonest_separator(reader->text->at);
        if (!scan_row(reader, error))
            return false;
        csv->column_count = is_comment ? 0 : filled_width(reader);
    }
    csv->columns = keep_cells(csv, (const char *const *)reader->cells->pdata, NULL);
    for (int i = 0; i < csv->column_count; i++)
        if (*csv->columns[i] && !g_hash_table_add(seen, g_ascii_strdown(csv->columns[i], -1)))
            return fail_input(error, "%s:%d: two columns are named '%s'; remove or rename one",
                              csv->name, reader->line - 1, csv->columns[i]);
    return true;
}

/*
 * Where semicolons part the cells, a point may part thousands; between tabs, so may a comma. Then
 * 1.500 has two readings, unless a cell such as 1500.5 shows that the table groups no digits.
 */
static void begin_doubts(struct csv_reader *reader)
{
    bool point = reader->head->separator == ';';

    reader->doubtful =
        g_regex_new(point ? "^[-+]?[1-9]\\d{0,2}\\.\\d{3} *%?$" : "^[-+]?[1-9]\\d{0,2},\\d{3} *%?$",
                    0, 0, NULL);
    reader->ungrouped =
        g_regex_new(point ? "^[-+]?\\d{4,}\\.\\d+$" : "^[-+]?\\d{4,},\\d+$", 0, 0, NULL);
}

static void end_doubts(struct csv_reader *reader)
{
    g_clear_pointer(&reader->doubtful, g_regex_unref);
    g_clear_pointer(&reader->ungrouped, g_regex_unref);
    g_clear_error(&reader->doubt);
}

static void weigh_readings(struct csv_reader *reader)
{
    bool point = reader->head->separator == ';';

    for (int column = 0; reader->doubtful && column < reader->head->column_count; column++) {
        const char *cell = reader->row.cells[column];

        if (!strchr(cell, point ? '.' : ','))
            continue;
        if (g_regex_match(reader->ungrouped, cell, 0, NULL))
            end_doubts(reader);
        else if (!reader->doubt && g_regex_match(reader->doubtful, cell, 0, NULL))
            set_input_error(&reader->doubt,
                            "%s:%d: '%s' has two readings; drop the %s, or make it a %s",
                            reader->head->name, reader->row.line, cell, point ? "point" : "comma",
                            point ? "comma" : "point");
    }
}

struct csv_reader *csv_reader_new(struct text_reader *text, GError **error)
{
    if (!text)
        return NULL;

    g_autoptr(csv_reader_t) reader = g_new(struct csv_reader, 1);

    *reader =
        (struct csv_reader){text, csv_new(text->name), 1, g_string_new(NULL), g_ptr_array_new()};
    if (!scan_header(reader, error))
        return NULL;
    if (reader->head->separator != ',')
        begin_doubts(reader);
    return g_steal_pointer(&reader);
}

void csv_reader_free(struct csv_reader *reader)
{
    end_doubts(reader);
    g_ptr_array_unref(reader->cells);
    g_string_free(reader->texts, TRUE);
    csv_free(reader->head);
    text_reader_free(reader->text);
    g_free(reader);
}

const struct csv *csv_head(const struct csv_reader *reader)
{
    return reader->head;
}

bool csv_next(struct csv_reader *reader, const struct csv_row **row, GError **error)
{
    const struct csv *head = reader->head;

    *row = NULL;
    do {
        if (!text_reader_fill(reader->text, error))
            return false;
        if (!*reader->text->at)
            return !reader->doubt || fail_input(error, "%s", reader->doubt->message);
        reader->row.line = reader->line;
        if (!scan_row(reader, error))
            return false;
    } while (filled_width(reader) == 0);
    if (filled_width(reader) > head->column_count || (int)reader->cells->len < head->column_count)
        return fail_input(error, "%s:%d: %u cells under %d column names; mend or remove the row",
                          head->name, reader->row.line, reader->cells->len, head->column_count);
    reader->row.cells = (const char **)reader->cells->pdata;
    weigh_readings(reader);
    *row = &reader->row;
    return true;
}

struct csv *csv_collect(struct csv_reader *reader, const GArray *columns, GError **error)
{
    g_autoptr(csv_t) csv = csv_new(reader->head->name);
    size_t bytes = 0, budget = host_memory_budget();
    const struct csv_row *row;

    csv->separator = reader->head->separator;
    csv->column_count = columns ? (int)columns->len : reader->head->column_count;
    csv->columns = keep_cells(csv, reader->head->columns, columns);
    while (csv_next(reader, &row, error)) {
        if (!row)
            return g_steal_pointer(&csv);

        struct csv_row kept = {row->line, keep_cells(csv, row->cells, columns)};

        g_array_append_val(csv->rows, kept);
        bytes += ROW_OVERHEAD_BYTES;
        for (int i = 0; i < csv->column_count; i++)
            bytes += sizeof(char *) + strlen(kept.cells[i]) + 1;
        if (bytes > budget) {
            set_input_error(
                error,
                "%s: too large as a table; use a part of it, or give the process more memory",
                csv->name);
            break;
        }
    }
    return NULL;
}

struct csv *csv_parse(const char *name, const char *text, GError **error)
{
    g_autoptr(csv_reader_t) reader = csv_reader_new(text_reader_of(name, text), error);

    return reader ? csv_collect(reader, NULL, error) : NULL;
}

void csv_free(struct csv *csv)
{
    g_array_unref(csv->rows);
    pool_free(csv->pool);
    g_free(csv);
}

int csv_column(const struct csv *csv, const char *name)
{
    for (int column = 0; column < csv->column_count; column++)
        if (g_ascii_strcasecmp(csv->columns[column], name) == 0)
            return column;
    return -1;
}

int csv_require_column(const struct csv *csv, const char *name, GError **error)
{
    int column = csv_column(csv, name);

    if (column < 0) {
        g_autofree char *remedy =
            suggest_remedy(name, csv->columns, csv->column_count, "its first row names them");

        set_input_error(error, "%s: no column is named '%s'%s", csv->name, name, remedy);
    }
    return column;
}

bool csv_number(const struct csv *csv, const char *cell, double *number)
{
    if (csv->separator == ',' || !strchr(cell, ','))
        return parse_plain_number(cell, number);

    g_autofree char *pointed = g_strdelimit(g_strdup(cell), ",", '.');

    return parse_plain_number(pointed, number);
}
