#include "util/text.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/host_memory.h"

FILE *text_open(const char *path, GError **error)
{
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    FILE *file = is_folder ? NULL : fopen(path, "rbe");

    if (!file)
        set_input_error(error, "%s: cannot read it: %s", path,
                        g_strerror(is_folder ? EISDIR : errno));
    return file;
}

static int64_t count_lines(const char *start, const char *end)
{
    int64_t lines = 0;

    for (const char *at = start; (at = memchr(at, '\n', end - at)); at++)
        lines++;
    return lines;
}

/* The bytes start at that line. */
static bool check_utf8(const char *name, int64_t line, const char *bytes, size_t length,
                       GError **error)
{
    const char *bad;

    return g_utf8_validate_len(bytes, length, &bad) ||
           fail_input(error, "%s:%" G_GINT64_FORMAT ": %s; save the file as UTF-8 text", name,
                      line + count_lines(bytes, bad),
                      *bad ? "this line is not UTF-8" : "a NUL byte");
}

/* Ends each line with a line feed. */
static char *normalise(const char *utf8, size_t length)
{
    char *text = g_malloc(length + 1);
    char *out = text;

    for (const char *at = utf8; at < utf8 + length; at++) {
        if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return text;
}

size_t text_limit(size_t max_bytes)
{
    size_t room = host_memory_budget() / 2;

    return MIN(max_bytes, room);
}

static bool refuse_size(const char *path, size_t limit, size_t max_bytes, GError **error)
{
    return fail_input(error, "%s: larger than the limit of %zu KiB; %s", path, limit / 1024,
                      limit < max_bytes ? "if it is the right file, give the process more memory"
                                        : "is it the right file?");
}

/* Stops past `limit`, or if the bytes are UTF-8 at a NUL, which is refused whatever follows. */
static void read_up_to(FILE *file, size_t limit, bool is_utf8, GString *bytes)
{
    char chunk[16384];

    for (size_t count; bytes->len <= limit && (count = fread(chunk, 1, sizeof chunk, file)) > 0;) {
        g_string_append_len(bytes, chunk, (gssize)count);
        if (is_utf8 && memchr(chunk, '\0', count))
            break;
    }
}

static size_t known_size(FILE *file)
{
    struct stat status;

    return fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
}

static bool read_rest(FILE *file, const char *name, size_t max_bytes, bool is_utf8, GString *bytes,
                      GError **error)
{
    size_t limit = text_limit(max_bytes), size = known_size(file);

    if (size <= limit)
        read_up_to(file, limit, is_utf8, bytes);
    if (ferror(file))
        return fail_environment(error, "%s: cannot read it: %s", name, g_strerror(errno));
    if (size > max_bytes)
        return refuse_size(name, max_bytes, max_bytes, error);
    return MAX(size, bytes->len) <= limit || refuse_size(name, limit, max_bytes, error);
}

bool text_begin(FILE *file, const char *name, size_t max_bytes, GString *bytes, GError **error)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";

    read_up_to(file, 0, true, bytes);
    if (!g_str_has_prefix(bytes->str, "\xff\xfe") && !g_str_has_prefix(bytes->str, "\xfe\xff")) {
        if (g_str_has_prefix(bytes->str, utf8_mark))
            g_string_erase(bytes, 0, sizeof utf8_mark - 1);
        return true;
    }
    if (!read_rest(file, name, max_bytes, false, bytes, error)) {
        error_append(error, " (it is UTF-16; try it as UTF-8)");
        return false;
    }

    size_t length;
    g_autofree char *utf8 =
        g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, &length, NULL);

    if (!utf8)
        return fail_input(
            error, "%s: it starts like UTF-16 but is not; save the file as UTF-8 text", name);
    g_string_append_len(g_string_truncate(bytes, 0), utf8, (gssize)length);
    return true;
}

char *text_finish(FILE *file, const char *name, size_t max_bytes, GString *bytes, GError **error)
{
    return read_rest(file, name, max_bytes, true, bytes, error) &&
                   check_utf8(name, 1, bytes->str, bytes->len, error)
               ? normalise(bytes->str, bytes->len)
               : NULL;
}

static bool check_start(FILE *file, const char *path, size_t usual_bytes,
                        bool (*may_be_long)(const char *start), GString *bytes, GError **error)
{
    read_up_to(file, usual_bytes, true, bytes);
    if (bytes->len <= usual_bytes && known_size(file) <= usual_bytes)
        return true;

    g_autofree char *start = normalise(bytes->str, bytes->len);

    return may_be_long(start) || refuse_size(path, usual_bytes, usual_bytes, error);
}

char *text_load_either(const char *path, size_t usual_bytes, bool (*may_be_long)(const char *start),
                       size_t max_bytes, GError **error)
{
    g_autoptr(FILE) file = text_open(path, error);
    g_autoptr(GString) bytes = g_string_new(NULL);

    return file && text_begin(file, path, max_bytes, bytes, error) &&
                   (!may_be_long || check_start(file, path, usual_bytes, may_be_long, bytes, error))
               ? text_finish(file, path, max_bytes, bytes, error)
               : NULL;
}

char *text_load(const char *path, size_t max_bytes, GError **error)
{
    return text_load_either(path, max_bytes, NULL, max_bytes, error);
}

char *text_decode(const char *name, const char *bytes, size_t length, GError **error)
{
    g_autoptr(FILE) file = fmemopen((char *)bytes, length, "r");
    g_autoptr(GString) start = g_string_new(NULL);

    g_assert(file);
    return text_begin(file, name, SIZE_MAX, start, error)
               ? text_finish(file, name, SIZE_MAX, start, error)
               : NULL;
}

struct text_reader *text_reader_new(const char *name, text_source *source, void *data,
                                    GDestroyNotify free_data)
{
    struct text_reader *reader = g_new(struct text_reader, 1);

    *reader = (struct text_reader){g_strdup(name), "", g_string_new(NULL), source, data, free_data};
    return reader;
}

struct text_reader *text_reader_of(const char *name, const char *text)
{
    struct text_reader *reader = text_reader_new(name, NULL, NULL, NULL);

    reader->at = text;
    return reader;
}

bool text_reader_fill(struct text_reader *reader, GError **error)
{
    if (*reader->at || !reader->source)
        return true;

    bool filled = reader->source(reader->data, g_string_truncate(reader->piece, 0), error);

    reader->at = filled ? reader->piece->str : "";
    return filled;
}

void text_reader_free(struct text_reader *reader)
{
    if (reader->free_data)
        reader->free_data(reader->data);
    g_string_free(reader->piece, TRUE);
    g_free(reader->name);
    g_free(reader);
}

struct file_source {
    FILE *file;
    const char *name;
    GString *bytes; /* read, but not yet given out */
    size_t unread;  /* of the length that was asked for */
    int64_t line;
};

static void file_source_free(void *data)
{
    struct file_source *source = data;

    fclose(source->file);
    g_string_free(source->bytes, TRUE);
    g_free(source);
}

/* Up to the last line end. A carriage return at the very end may be half of one. */
static size_t whole_lines(const GString *bytes)
{
    size_t length = bytes->len - (bytes->len > 0 && bytes->str[bytes->len - 1] == '\r');

    while (length > 0 && bytes->str[length - 1] != '\n' && bytes->str[length - 1] != '\r')
        length--;
    return length;
}

static bool read_piece(void *data, GString *piece, GError **error)
{
    enum { PIECE_BYTES = 64 << 10 };
    struct file_source *source = data;
    GString *bytes = source->bytes;
    size_t length = 0, limit = text_limit(MAX_TEXT_LINE);

    for (bool ended = false; length == 0 && !ended;) {
        if (bytes->len > limit && !feof(source->file))
            return refuse_size(source->name, limit, MAX_TEXT_LINE, error);
        read_up_to(source->file, MIN(limit, MAX(2 * bytes->len, PIECE_BYTES)), true, bytes);
        if (ferror(source->file))
            return fail_environment(error, "%s: cannot read it: %s", source->name,
                                    g_strerror(errno));
        ended = feof(source->file) || bytes->len >= source->unread ||
                memchr(bytes->str, '\0', bytes->len);
        length = ended ? MIN(bytes->len, source->unread) : whole_lines(bytes);
    }
    if (!check_utf8(source->name, source->line, bytes->str, length, error))
        return false;

    g_autofree char *text = normalise(bytes->str, length);

    g_string_append(piece, text);
    source->line += count_lines(bytes->str, bytes->str + length);
    source->unread -= length;
    g_string_erase(bytes, 0, (gssize)length);
    return true;
}

struct text_reader *text_reader_open(const char *path, size_t length, GError **error)
{
    FILE *file = text_open(path, error);

    if (!file)
        return NULL;

    struct file_source *source = g_new(struct file_source, 1);
    g_autoptr(text_reader_t) reader = text_reader_new(path, read_piece, source, file_source_free);

    *source = (struct file_source){file, reader->name, g_string_new(NULL), length, 1};
    return text_begin(file, path, MAX_TEXT_LINE, source->bytes, error) &&
                   text_reader_fill(reader, error)
               ? g_steal_pointer(&reader)
               : NULL;
}
