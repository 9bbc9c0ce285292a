#include "util/memory_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "util/error.h"
#include "util/output.h"

int memory_file_new(GError **error)
{
    int file = memfd_create("mmusim", MFD_CLOEXEC);

    if (file < 0)
        set_environment_error(error, "cannot make a file in memory: %s", g_strerror(errno));
    return file;
}

int memory_file_of(const char *name, const void *bytes, size_t size, GError **error)
{
    int file = memory_file_new(error);

    if (file < 0)
        return -1;
    if (!output_send(file, name, bytes, size, error)) {
        close(file);
        return -1;
    }
    lseek(file, 0, SEEK_SET);
    return file;
}

GBytes *memory_file_bytes(int file, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, false, error);

    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

char *memory_file_tail(int file, int lines)
{
    enum { LINE_BYTES = 200 };
    off_t start = MAX(lseek(file, 0, SEEK_END) - lines * LINE_BYTES, 0);
    g_autofree char *bytes = g_malloc0(lines * LINE_BYTES + 1);
    GString *tail = g_string_new(NULL);

    for (ssize_t i = pread(file, bytes, lines * LINE_BYTES, start); i-- > 0;)
        if (!g_ascii_isprint(bytes[i]) && bytes[i] != '\n')
            bytes[i] = ' ';

    g_auto(GStrv) all = g_strsplit(g_strchomp(bytes), "\n", -1);

    for (char **line = all + MAX((int)g_strv_length(all) - lines, 0); *line; line++)
        g_string_append_printf(tail, "\n  %s", g_strchomp(*line));
    return g_string_free(tail, false);
}
