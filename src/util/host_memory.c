#include "util/host_memory.h"

#include <glib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* It shortens `group` as it goes up. */
static uint64_t lower_to_limits_above(uint64_t lowest, const char *mount, char *group,
                                      const char *file, char **folder)
{
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';

        g_autofree char *path = g_build_filename(mount, group, file, NULL);
        g_autofree char *text = NULL;

        /* Without a limit the file says "max". */
        if (!g_file_get_contents(path, &text, NULL, NULL) || !g_ascii_isdigit(*text) ||
            g_ascii_strtoull(text, NULL, 10) >= lowest)
            continue;
        lowest = g_ascii_strtoull(text, NULL, 10);
        if (folder) {
            g_free(*folder);
            *folder = g_path_get_dirname(path);
        }
    }
    return lowest;
}

uint64_t cgroup_memory_limit(const char *membership, const char *root, char **folder)
{
    g_autofree char *text = NULL;
    uint64_t lowest = UINT64_MAX;

    if (!g_file_get_contents(membership, &text, NULL, NULL))
        return lowest;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line; line++) {
        /* ID:CONTROLLERS:GROUP, where version 2 names no controller. */
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

        if (g_strv_length(fields) < 3 || (*fields[1] && !strstr(fields[1], "memory")))
            continue;

        g_autofree char *mount = g_build_filename(root, fields[1], NULL);

        lowest = lower_to_limits_above(lowest, mount, fields[2],
                                       *fields[1] ? "memory.limit_in_bytes" : "memory.max", folder);
    }
    return lowest;
}

/* Read once, because a race search starts thousands of runs a second. */
static uint64_t own_cgroup_limit(void)
{
    static gsize known;
    static uint64_t limit;

    if (g_once_init_enter(&known)) {
        limit = cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup", NULL);
        g_once_init_leave(&known, 1);
    }
    return limit;
}

size_t host_address_space(void)
{
    static const int limits[] = {RLIMIT_AS, RLIMIT_DATA};
    size_t bytes = SIZE_MAX;

    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct rlimit limit;

        if (getrlimit(limits[i], &limit) == 0)
            bytes = MIN(bytes, limit.rlim_cur);
    }
    return bytes;
}

size_t host_memory_size(void)
{
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = MIN(host_address_space(), own_cgroup_limit());

    return MIN(bytes, limit);
}

size_t host_memory_budget(void)
{
    return host_memory_size() / 3;
}
