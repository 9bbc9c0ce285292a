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

bool outlet_drain(const struct outlet *outlet, GError **error)
{
    enum { BATCH_BYTES = 64 << 10 };

    if (outlet->text->len < BATCH_BYTES)
        return true;

    bool sent =
        output_send(outlet->descriptor, outlet->name, outlet->text->str, outlet->text->len, error);

    g_string_truncate(outlet->text, 0);
    return sent;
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

/* What a result replaces: the file that a link names, whose permissions it keeps. */
struct target {
    char *path;
    int mode;
    bool exists;
};

static struct target target_of(const char *path)
{
    char *resolved = realpath(path, NULL);
    struct stat old;
    bool exists = stat(path, &old) == 0;

    return (struct target){resolved ? resolved : g_strdup(path),
                           exists ? (int)(old.st_mode & ACCESSPERMS) : DEFFILEMODE, exists};
}

static bool target_finish(struct target target, bool written)
{
    /* This undoes the umask. A file system with no permissions may refuse. */
    if (written && target.exists)
        (void)chmod(target.path, target.mode);
    g_free(target.path);
    return written;
}

/* GLib replaces a file only with bytes from memory, and GIO writes in place through links. */
bool output_produce(const char *path, output_producer *produce, void *data, GError **error)
{
    if (output_is_stream(path))
        return write_stream(path, produce, data, error);

    struct target target = target_of(path);
    g_autofree char *draft = g_strconcat(target.path, ".XXXXXX", NULL);
    int descriptor = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, target.mode);
    bool written =
        (descriptor >= 0 || refuse(path, errno, error)) && produce(data, descriptor, path, error) &&
        ((fsync(descriptor) == 0 && rename(draft, target.path) == 0) || refuse(path, errno, error));

    if (descriptor >= 0) {
        close(descriptor);
        if (!written)
            unlink(draft);
    }
    return target_finish(target, written);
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
    if (output_is_stream(path))
        return write_stream(path, send_bytes, &(struct bytes){bytes, length}, error);

    struct target target = target_of(path);
    g_autoptr(GError) problem = NULL;

    return target_finish(
        target,
        g_file_set_contents_full(target.path, bytes, (gssize)length,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                 target.mode, &problem) ||
            fail_environment(error, "%s: cannot write it: %s", path, problem->message));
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

bool copy_file(const char *path, int descriptor, const char *name, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, &problem);

    return file ? output_send(descriptor, name, g_mapped_file_get_contents(file),
                              g_mapped_file_get_length(file), error)
                : fail_environment(error, "%s", problem->message);
}
