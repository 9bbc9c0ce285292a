#include "workload/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "util/error.h"

bool scratch_fail(const char *verb, GError **error)
{
    return fail_environment(error, "cannot %s a temporary file in %s: %s; TMPDIR moves it", verb,
                            g_get_tmp_dir(), g_strerror(errno));
}

int scratch_open(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "mmusim-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (descriptor < 0)
        scratch_fail("make", error);
    else
        unlink(path);
    return descriptor;
}

char *scratch_path(int descriptor)
{
    /* Not getpid(): /proc may count the processes of another namespace. */
    g_autofree char *self = g_file_read_link("/proc/self", NULL);

    return g_strdup_printf("/proc/%s/fd/%d", self ? self : "self", descriptor);
}
