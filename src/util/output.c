#include "util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"

static bool refuse(const char *name, int cause, GError **error)
{
    return fail_environment(error, "%s: cannot write it: %s", name, g_strerror(cause));
}

bool output_is_stream(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool output_check(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (!*path)
        return fail_input(error, "the name of an output file is empty");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return refuse(path, EISDIR, error);
    if (access(path, W_OK) != 0 && errno != ENOENT)
        return refuse(path, errno, error);
    if (!output_is_stream(path) && access(folder, W_OK) != 0)
        return refuse(path, errno, error);
    return true;
}

bool output_send(int descriptor, const char *name, const char *bytes, size_t length, GError **error)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(descriptor, bytes + done, length - done);

        if (count < 0 && errno != EINTR)
            return refuse(name, errno, error);
        done += MAX(count, 0);
    }
    return true;
}

static bool write_stream(const char *path, output_producer *produce, void *data, GError **error)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);

    if (descriptor < 0)
        return refuse(path, errno, error);

    bool sent = produce(data, descriptor, path, error);

    close(descriptor);
    return sent;
}

bool output_produce(const char *path, output_producer *produce, void *data, GError **error)
{
    if (output_is_stream(path))
        return write_stream(path, produce, data, error);

    g_autofree char *resolved = realpath(path, NULL);
    const char *target = resolved ? resolved : path;
    g_autofree char *draft = g_strconcat(target, ".XXXXXX", NULL);
    struct stat status;
    int mode = stat(path, &status) == 0 ? (int)(status.st_mode & ACCESSPERMS) : DEFFILEMODE;
    int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, mode);

    if (descriptor < 0)
        return refuse(path, errno, error);

    bool written =
        produce(data, descriptor, path, error) &&
        ((fsync(descriptor) == 0 && rename(draft, target) == 0) || refuse(path, errno, error));

    close(descriptor);
    if (!written)
        unlink(draft);
    return written;
}

struct bytes {
    const char *start;
    size_t length;
};

static bool send_bytes(void *data, int descriptor, const char *name, GError **error)
{
    const struct bytes *bytes = data;

    return output_send(descriptor, name, bytes->start, bytes->length, error);
}

bool output_write(const char *path, const char *bytes, size_t length, GError **error)
{
    return output_produce(path, send_bytes, &(struct bytes){bytes, length}, error);
}

bool output_is_same_file(const char *path, const char *other)
{
    g_autofree char *full = g_canonicalize_filename(path, NULL);
    g_autofree char *other_full = g_canonicalize_filename(other, NULL);
    struct stat first, second;

    if (stat(path, &first) != 0)
        return g_str_equal(full, other_full);
    return stat(other, &second) == 0 && S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
