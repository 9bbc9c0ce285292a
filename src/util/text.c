#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "util/error.h"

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

    if (starts_with(bytes, length, "\xff\xfe") || starts_with(bytes, length, "\xfe\xff")) {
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

static bool read_all(FILE *file, const char *path, size_t max_bytes, GString *bytes, GError **error)
{
    char chunk[16384];
    struct stat status;
    bool too_large = fstat(fileno(file), &status) == 0 && (size_t)status.st_size > max_bytes;

    for (size_t count; !too_large && (count = fread(chunk, 1, sizeof chunk, file)) > 0;) {
        g_string_append_len(bytes, chunk, (gssize)count);
        too_large = bytes->len > max_bytes;
    }
    if (ferror(file))
        return fail_environment(error, "%s: cannot read it: %s", path, g_strerror(errno));
    if (too_large)
        return fail_input(error, "%s: larger than the limit of %zu KiB; is it the right file?",
                          path, max_bytes / 1024);
    return true;
}

char *text_load(const char *path, size_t max_bytes, GError **error)
{
    FILE *file = text_open(path, error);

    if (!file)
        return NULL;

    g_autoptr(GString) bytes = g_string_new(NULL);
    bool complete = read_all(file, path, max_bytes, bytes, error);

    (void)fclose(file);
    return complete ? text_decode(path, bytes->str, bytes->len, error) : NULL;
}
