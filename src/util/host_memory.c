#include "util/host_memory.h"

#include <glib.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

size_t host_memory_size(void)
{
    static const int limits[] = {RLIMIT_AS, RLIMIT_DATA};
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct rlimit limit;

        if (getrlimit(limits[i], &limit) == 0)
            bytes = MIN(bytes, limit.rlim_cur);
    }
    return bytes;
}

size_t host_memory_budget(void)
{
    return host_memory_size() / 3;
}
