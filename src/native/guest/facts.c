/* Tells the plugin where the kernel's functions are, and mmusim how the kernel is set. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "native/guest/guest.h"

#define THP_FOLDER "/sys/kernel/mm/transparent_hugepage"

static const struct {
    const char *name;
    bool required;
} watched_table[] = {
#define WATCH(id, name, required) {name, required},
#include "native/guest/watched.def"
#undef WATCH
};

/* The compiler may have made a special copy of the function, but a part of it will not do. */
static bool names_function(const char *symbol, const char *name)
{
    size_t length = strlen(name);

    return strncmp(symbol, name, length) == 0 && strchr(".\n", symbol[length]) &&
           !strstr(symbol, ".cold") && !strstr(symbol, ".part");
}

/* Both files have lines of "ADDRESS TYPE NAME" in order. Returns whether memory is sparse. */
static bool tell_functions(void)
{
    enum { NAME_COLUMN = 19 };
    FILE *symbols =
        fopen(access("/System.map", F_OK) == 0 ? "/System.map" : "/proc/kallsyms", "re");
    uint64_t addresses[WATCH_COUNT] = {0};
    int unsized = -1;
    bool is_sparse = false;
    char line[640];

    while (symbols && fgets(line, sizeof line, symbols)) {
        const char *symbol = line + NAME_COLUMN;

        if (unsized >= 0 && strtoull(line, NULL, 16) > addresses[unsized]) {
            say("watch %d %" PRIx64 " %llx", unsized, addresses[unsized],
                strtoull(line, NULL, 16) - addresses[unsized]);
            unsized = -1;
        }
        for (int i = 0; i < WATCH_COUNT; i++)
            if (*symbol == *watched_table[i].name && names_function(symbol, watched_table[i].name))
                addresses[unsized = i] = strtoull(line, NULL, 16);
        is_sparse |= *symbol == 's' && names_function(symbol, "sparse_init");
#ifndef __riscv
        if (addresses[WATCH_EXIT] && *symbol == '_' && names_function(symbol, "_etext"))
            break;
#endif
    }
    for (int i = 0; i < WATCH_COUNT; i++)
        if (watched_table[i].required && !addresses[i])
            lack(NEED_SYMBOLS);
    (void)fclose(symbols);
    ring(BELL_ATTACH);
    return is_sparse;
}

static bool file_has(const char *path, const char *part)
{
    char *text = system_read(path);
    bool has = strstr(text, part);

    heap_free(text);
    return has;
}

static void tell_flag(const char *key, bool value)
{
    say("setting %s %s", key, value ? "true" : "false");
}

static void tell_huge_pages(void)
{
    const char *mode = file_has(THP_FOLDER "/enabled", "[always]")    ? "always"
                       : file_has(THP_FOLDER "/enabled", "[madvise]") ? "madvise"
                                                                      : "never";
    char *largest = system_read(THP_FOLDER "/hpage_pmd_size"), sizes[256] = "", path[128];

    for (long size = 8; size < strtol(largest, NULL, 10) >> 10; size *= 2) {
        (void)snprintf(path, sizeof path, THP_FOLDER "/hugepages-%ldkB/enabled", size);
        if (file_has(path, "[always]") || (file_has(path, "[inherit]") && *mode == 'a'))
            (void)snprintf(sizes + strlen(sizes), sizeof sizes - strlen(sizes), ",%ldKiB", size);
    }
    say("setting kernel.thp %s", mode);
    say("setting kernel.mthp %s", *sizes ? sizes + 1 : "none");
}

/* Linux gives an address above 48 bits only if it uses 52. */
static bool has_wide_addresses(void)
{
    void *hint = (void *)(UINT64_C(1) << 50);

    return mmap(hint, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == hint;
}

static void tell_architecture(const char *machine, const char *log, bool is_sparse)
{
    if (strcmp(machine, "x86_64") == 0) {
        tell_flag("kernel.kpti", strstr(log, "page tables isolation: enabled"));
    } else if (strcmp(machine, "aarch64") == 0) {
        tell_flag("kernel.kpti", strstr(log, "detected: Kernel page table isolation"));
        tell_flag("machine.lpa2", sysconf(_SC_PAGESIZE) < 65536 && has_wide_addresses());
    } else if (strcmp(machine, "riscv64") == 0) {
        tell_flag("machine.flat_memory", !is_sparse);
        tell_flag("machine.svvptc", file_has("/proc/cpuinfo", "_svvptc"));
    }
}

bool has_multi_gen_lru(void)
{
    return strtol(system_read(LRU_GEN_SWITCH), NULL, 16) & 1;
}

void tell_facts(void)
{
    enum { READ_ALL = 3, LOG_BYTES = 1 << 20 };
    char *log = calloc(LOG_BYTES + 1, 1);
    struct utsname kernel;

    uname(&kernel);
    say("release %s", kernel.release);
    say("page_size %ld", sysconf(_SC_PAGESIZE));
    say("setting kernel.lru %s", has_multi_gen_lru() ? "mglru" : "classic");
    tell_flag("kernel.khugepaged", false);
    tell_flag("kernel.numa_balancing", false);
    tell_huge_pages();
    klogctl(READ_ALL, log, LOG_BYTES);
    tell_architecture(kernel.machine, log, tell_functions());
    free(log);
}
