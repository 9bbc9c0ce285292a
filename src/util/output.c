#include "util/output.h"

#include <errno.h>
#include <fcntl.h>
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

static bool write_stream(const char *path, const char *bytes, size_t length, GError **error)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);

    if (descriptor < 0)
        return refuse(path, errno, error);

    bool sent = output_send(descriptor, path, bytes, length, error);

    close(descriptor);
    return sent;
}

bool output_write(const char *path, const char *bytes, size_t length, GError **error)
{
    if (output_is_stream(path))
        return write_stream(path, bytes, length, error);

    g_autofree char *target = realpath(path, NULL);
    g_autoptr(GError) problem = NULL;
    struct stat status;
    int mode = stat(path, &status) == 0 ? (int)(status.st_mode & ACCESSPERMS) : DEFFILEMODE;

    if (!g_file_set_contents_full(target ? target : path, bytes, (gssize)length,
                                  G_FILE_SET_CONTENTS_CONSISTENT, mode, &problem))
        return fail_environment(error, "%s: cannot write it: %s", path, problem->message);
    return true;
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
