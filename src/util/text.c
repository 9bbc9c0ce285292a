#include "util/text.h"

#include <errno.h>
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

static bool starts_with(const char *bytes, size_t length, const char *mark)
{
    return length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

static bool is_utf16(const char *bytes, size_t length)
{
    return starts_with(bytes, length, "\xff\xfe") || starts_with(bytes, length, "\xfe\xff");
}

static bool check_utf8(const char *name, const char *bytes, size_t length, GError **error)
{
    const char *bad;
    int64_t line = 1;

    if (g_utf8_validate_len(bytes, length, &bad))
        return true;
    for (const char *at = bytes; at < bad; at++)
        line += *at == '\n';
    return fail_input(error, "%s:%" G_GINT64_FORMAT ": %s; save the file as UTF-8 text", name, line,
                      *bad ? "this line is not UTF-8"
                           : "a NUL byte: the file is binary, or UTF-16 with no byte-order mark");
}

static char *copy_with_line_feeds(const char *bytes, size_t length)
{
    char *text = g_malloc(length + 1);
    char *out = text;

    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != '\r')
            *out++ = bytes[i];
        else if (i + 1 == length || bytes[i + 1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return text;
}

char *text_decode(const char *name, const char *bytes, size_t length, GError **error)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    g_autofree char *converted = NULL;

    if (is_utf16(bytes, length)) {
        converted = g_convert(bytes, (gssize)length, "UTF-8", "UTF-16", NULL, &length, NULL);
        if (!converted) {
            set_input_error(
                error, "%s: it starts like UTF-16 but is not; save the file as UTF-8 text", name);
            return NULL;
        }
        bytes = converted;
    }
    if (starts_with(bytes, length, utf8_mark)) {
        bytes += strlen(utf8_mark);
        length -= strlen(utf8_mark);
    }
    return check_utf8(name, bytes, length, error) ? copy_with_line_feeds(bytes, length) : NULL;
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

/* Stops past `limit`, or at a NUL that text_decode() will refuse whatever follows. */
static void read_up_to(FILE *file, size_t limit, GString *bytes)
{
    char chunk[16384];

    for (size_t count; bytes->len <= limit && (count = fread(chunk, 1, sizeof chunk, file)) > 0;) {
        g_string_append_len(bytes, chunk, (gssize)count);
        if (!is_utf16(bytes->str, bytes->len) && memchr(chunk, '\0', count))
            break;
    }
}

/* The same in either encoding, and wherever the text was cut. */
static char *ascii_of(const GString *bytes)
{
    GString *ascii = g_string_sized_new(bytes->len);

    for (size_t i = 0; i < bytes->len; i++)
        if (bytes->str[i] && bytes->str[i] != '\r' && (guchar)bytes->str[i] < 0x80)
            g_string_append_c(ascii, bytes->str[i]);
    return g_string_free(ascii, false);
}

static size_t known_size(FILE *file)
{
    struct stat status;

    return fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
}

static bool check_start(FILE *file, const char *path, size_t usual_bytes,
                        bool (*may_be_long)(const char *start), GString *bytes, GError **error)
{
    read_up_to(file, usual_bytes, bytes);
    if (bytes->len <= usual_bytes && known_size(file) <= usual_bytes)
        return true;

    g_autofree char *start = ascii_of(bytes);

    return may_be_long(start) || refuse_size(path, usual_bytes, usual_bytes, error);
}

static bool read_rest(FILE *file, const char *path, size_t max_bytes, GString *bytes,
                      GError **error)
{
    size_t limit = text_limit(max_bytes), size = known_size(file);

    if (size <= limit)
        read_up_to(file, limit, bytes);
    if (ferror(file))
        return fail_environment(error, "%s: cannot read it: %s", path, g_strerror(errno));
    if (size > max_bytes)
        return refuse_size(path, max_bytes, max_bytes, error);
    return MAX(size, bytes->len) <= limit || refuse_size(path, limit, max_bytes, error);
}

char *text_load_either(const char *path, size_t usual_bytes, bool (*may_be_long)(const char *start),
                       size_t max_bytes, GError **error)
{
    FILE *file = text_open(path, error);

    if (!file)
        return NULL;

    g_autoptr(GString) bytes = g_string_new(NULL);
    bool complete =
        (!may_be_long || check_start(file, path, usual_bytes, may_be_long, bytes, error)) &&
        read_rest(file, path, max_bytes, bytes, error);

    (void)fclose(file);
    return complete ? text_decode(path, bytes->str, bytes->len, error) : NULL;
}

char *text_load(const char *path, size_t max_bytes, GError **error)
{
    return text_load_either(path, max_bytes, NULL, max_bytes, error);
}

bool text_check_room(const char *name, const char *text, const guint16 costs[256], size_t room,
                     GError **error)
{
    size_t bytes = 0;

    for (const char *at = text; *at && bytes <= room; at++)
        bytes += 2 + (size_t)costs[(guchar)*at];
    return bytes <= room ||
           fail_input(error,
                      "%s: too large to read in %zu MiB; use a part of it, or give the process "
                      "more memory",
                      name, room >> 20);
}
