#include "workload/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "util/error.h"

int scratch_open(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "mmusim-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (descriptor < 0)
        set_environment_error(error, "cannot make a temporary file in %s: %s; TMPDIR moves it",
                              g_get_tmp_dir(), g_strerror(errno));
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
