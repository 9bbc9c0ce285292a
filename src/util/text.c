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

int64_t text_count_lines(const char *text, size_t length)
{
    int64_t lines = 0;

    for (const char *at = text; (at = memchr(at, '\n', text + length - at)); at++)
        lines++;
    return lines;
}

/* The bytes start at that line. */
static bool check_utf8(const char *name, int64_t line, const GString *bytes, GError **error)
{
    const char *bad;

    return g_utf8_validate_len(bytes->str, bytes->len, &bad) ||
           fail_input(error, "%s:%" G_GINT64_FORMAT ": %s; save the file as UTF-8 text", name,
                      line + text_count_lines(bytes->str, bad - bytes->str),
                      *bad ? "this line is not UTF-8" : "a NUL byte");
}

/* Ends each line with a line feed. */
static char *normalise(const GString *utf8)
{
    char *text = g_malloc(utf8->len + 1);
    char *out = text;

    for (const char *at = utf8->str; at < utf8->str + utf8->len; at++) {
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
    return read_rest(file, name, max_bytes, true, bytes, error) && check_utf8(name, 1, bytes, error)
               ? normalise(bytes)
               : NULL;
}

static bool check_start(FILE *file, const char *path, size_t usual_bytes,
                        bool (*may_be_long)(const char *start), GString *bytes, GError **error)
{
    read_up_to(file, usual_bytes, true, bytes);
    if (bytes->len <= usual_bytes && known_size(file) <= usual_bytes)
        return true;

    g_autofree char *start = normalise(bytes);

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

bool text_read_lines(FILE *file, const char *name, int64_t *line, GString *bytes, GError **error)
{
    size_t limit = text_limit(MAX_TEXT_LINE);

    /* Not getline(), which would take all the memory for a line that never ends. */
    read_up_to(file, 0, true, bytes);
    for (int byte; bytes->len <= limit && (byte = getc_unlocked(file)) != EOF;) {
        g_string_append_c(bytes, (char)byte);
        if (byte == '\n' || byte == '\0' || (byte == '\r' && ungetc(getc(file), file) != '\n'))
            break;
    }
    if (ferror(file))
        return fail_environment(error, "%s: cannot read it: %s", name, g_strerror(errno));
    if (bytes->len > limit)
        return fail_input(
            error,
            "%s:%" G_GINT64_FORMAT
            ": a line is longer than the limit of %zu KiB; save the file with its line breaks",
            name, *line + text_count_lines(bytes->str, bytes->len), limit / 1024);
    if (!check_utf8(name, *line, bytes, error))
        return false;

    g_autofree char *text = normalise(bytes);

    g_string_assign(bytes, text);
    *line += text_count_lines(bytes->str, bytes->len);
    return true;
}
