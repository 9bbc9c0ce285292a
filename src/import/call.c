#include "import/call.h"

#include <glib.h>
#include <string.h>

static const struct call_info calls[] = {
    {"mmap", CALL_MMAP, 6, 0},
    {"munmap", CALL_MUNMAP, 2, 0},
    {"madvise", CALL_MADVISE, 3, 0},
    {"mprotect", CALL_MPROTECT, 3, 0},
    {"futex", CALL_FUTEX, 2, 0},
    {"mremap", CALL_MREMAP, 4, 0},
    {"brk", CALL_BRK, 1, 0},
    {"mmap2", CALL_MMAP, 6, 0},
    {"pkey_mprotect", CALL_MPROTECT, 3, 0},
    {"clone", CALL_CLONE, 1, 0},
    {"clone3", CALL_CLONE, 1, 0},
    {"vfork", CALL_CLONE, 0, LINUX_CLONE_VM | LINUX_CLONE_VFORK},
    {"fork", CALL_CLONE, 0, 0},
    {"execve", CALL_EXEC, 0, 0},
    {"execveat", CALL_EXEC, 0, 0},
    {"exit", CALL_EXIT, 0, 0},
    {"exit_group", CALL_EXIT_GROUP, 0, 0},
    {"wait4", CALL_WAIT_CHILD, 0, 0},
    {"waitid", CALL_WAIT_CHILD, 0, 0},
    {"waitpid", CALL_WAIT_CHILD, 0, 0},
    {"nanosleep", CALL_SLEEP, 0, 0},
    {"clock_nanosleep", CALL_SLEEP, 0, 0},
    {"pause", CALL_SLEEP, 0, 0},
    {"poll", CALL_SLEEP, 0, 0},
    {"ppoll", CALL_SLEEP, 0, 0},
    {"select", CALL_SLEEP, 0, 0},
    {"pselect6", CALL_SLEEP, 0, 0},
    {"epoll_wait", CALL_SLEEP, 0, 0},
    {"epoll_pwait", CALL_SLEEP, 0, 0},
    {"rt_sigsuspend", CALL_SLEEP, 0, 0},
    {"rt_sigtimedwait", CALL_SLEEP, 0, 0},
    {"process_madvise", CALL_UNMODELLED, 0, 0},
    {"mlock", CALL_UNMODELLED, 0, 0},
    {"mlock2", CALL_UNMODELLED, 0, 0},
    {"mlockall", CALL_UNMODELLED, 0, 0},
    {"munlock", CALL_UNMODELLED, 0, 0},
    {"msync", CALL_UNMODELLED, 0, 0},
    {"mbind", CALL_UNMODELLED, 0, 0},
    {"move_pages", CALL_UNMODELLED, 0, 0},
    {"migrate_pages", CALL_UNMODELLED, 0, 0},
    {"shmat", CALL_UNMODELLED, 0, 0},
    {"shmdt", CALL_UNMODELLED, 0, 0},
    {"remap_file_pages", CALL_UNMODELLED, 0, 0},
};

enum { FUTEX_COMMAND = 0x7f, FUTEX_WAIT = 0, FUTEX_WAKE = 1, FUTEX_WAIT_BITSET = 9 };

#define SYMBOL(name, value)           \
    {                                 \
        name, sizeof(name) - 1, value \
    }

/*
 * A symbol matches by its start, since the program's own output may follow with no gap. So a name
 * comes before any other that it starts with.
 */
static const struct symbol {
    const char *name;
    size_t length;
    uint64_t value;
} symbols[] = {
    SYMBOL("PROT_READ", 0x1),
    SYMBOL("PROT_WRITE", LINUX_PROT_WRITE),
    SYMBOL("PROT_EXEC", 0x4),
    SYMBOL("MAP_SHARED", LINUX_MAP_SHARED),
    SYMBOL("MAP_FIXED_NOREPLACE", 0),
    SYMBOL("MAP_FIXED", LINUX_MAP_FIXED),
    SYMBOL("MAP_ANON", LINUX_MAP_ANONYMOUS),
    SYMBOL("MAP_NORESERVE", LINUX_MAP_NORESERVE),
    SYMBOL("MAP_POPULATE", LINUX_MAP_POPULATE),
    SYMBOL("MAP_STACK", LINUX_MAP_STACK),
    SYMBOL("MAP_HUGETLB", LINUX_MAP_HUGETLB),
    SYMBOL("MREMAP_DONTUNMAP", LINUX_MREMAP_DONTUNMAP),
    SYMBOL("CLONE_VM", LINUX_CLONE_VM),
    SYMBOL("CLONE_VFORK", LINUX_CLONE_VFORK),
    SYMBOL("FUTEX_WAIT", FUTEX_WAIT),
    SYMBOL("FUTEX_CLOCK_REALTIME", 0),
    SYMBOL("FUTEX_PRIVATE_FLAG", 0),
    SYMBOL("FUTEX_", FUTEX_WAKE),
    SYMBOL("MADV_DONTNEED", LINUX_MADV_DONTNEED),
    SYMBOL("MADV_FREE", LINUX_MADV_FREE),
    SYMBOL("MADV_REMOVE", LINUX_MADV_REMOVE),
    SYMBOL("MADV_PAGEOUT", LINUX_MADV_PAGEOUT),
    SYMBOL("MADV_POPULATE_READ", LINUX_MADV_POPULATE_READ),
    SYMBOL("MADV_POPULATE_WRITE", LINUX_MADV_POPULATE_WRITE),
    SYMBOL("MADV_RANDOM", 1),
    SYMBOL("MADV_SEQUENTIAL", 2),
    SYMBOL("MADV_WILLNEED", 3),
    SYMBOL("MADV_DONTFORK", 10),
    SYMBOL("MADV_HUGEPAGE", 14),
    SYMBOL("MADV_NOHUGEPAGE", 15),
    SYMBOL("MADV_DONTDUMP", 16),
    SYMBOL("MADV_WIPEONFORK", 18),
    SYMBOL("MADV_COLD", 20),
    SYMBOL("MADV_COLLAPSE", 25),
};

const struct call_info *call_find(const char *name, size_t length)
{
    static const struct call_info other = {"", CALL_OTHER, 0, 0};

    for (const struct call_info *info = calls; info < calls + G_N_ELEMENTS(calls); info++)
        if (info->name[0] == name[0] && !strncmp(info->name, name, length) && !info->name[length])
            return info;
    return &other;
}

const char *call_search(const char *text)
{
    for (const char *bracket = text; (bracket = strchr(bracket, '(')); bracket++) {
        size_t longest = 0;

        for (const struct call_info *info = calls; info->kind != CALL_SLEEP; info++) {
            size_t length = strlen(info->name);

            if (length <= (size_t)(bracket - text) &&
                !strncmp(bracket - length, info->name, length))
                longest = MAX(longest, length);
        }
        if (longest)
            return bracket - longest;
    }
    return NULL;
}

static uint64_t symbol_value(const char *text)
{
    for (const struct symbol *symbol = symbols; symbol < symbols + G_N_ELEMENTS(symbols); symbol++)
        if (symbol->name[0] == text[0] && !strncmp(symbol->name, text, symbol->length))
            return symbol->value;
    return 0;
}

bool call_read_flags(const char *text, uint64_t *value)
{
    *value = 0;
    if (!g_ascii_isdigit(*text) && !g_ascii_isupper(*text) && *text != '-')
        return false;
    do {
        const char *flag = text;

        while (g_ascii_isalnum(*text) || *text == '_' || *text == '<')
            text++;
        /* A shifted number, as in 21<<MAP_HUGE_SHIFT, is a size above all the flags in use. */
        if (!g_strstr_len(flag, text - flag, "<<"))
            *value |= g_ascii_isupper(*flag) ? symbol_value(flag) : g_ascii_strtoull(flag, NULL, 0);
    } while (*text++ == '|');
    return true;
}

const char *call_advice_name(uint64_t advice)
{
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        if (symbols[i].value == advice && g_str_has_prefix(symbols[i].name, "MADV_"))
            return symbols[i].name;
    return NULL;
}

bool call_is_futex_wait(const struct call *call)
{
    uint64_t command = call->argument[1] & FUTEX_COMMAND;

    return call->info->kind == CALL_FUTEX &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}
