#include "import/program/call.h"

#include <glib.h>
#include <string.h>

static const struct call_info calls[] = {
    {"mmap", CALL_MMAP, {"addr", "len", "prot:PROT_", "flags:MAP_", "fd", "off"}, 0},
    {"munmap", CALL_MUNMAP, {"addr", "len"}, 0},
    {"madvise", CALL_MADVISE, {"start", "len_in", "behavior:MADV_"}, 0},
    {"mprotect", CALL_MPROTECT, {"start", "len", "prot:PROT_"}, 0},
    {"futex", CALL_FUTEX, {"uaddr", "op:FUTEX_"}, 0},
    {"mremap", CALL_MREMAP, {"addr", "old_len", "new_len", "flags:MREMAP_"}, 0},
    {"brk", CALL_BRK, {"brk"}, 0},
    {"mmap2", CALL_MMAP, {"addr", "len", "prot:PROT_", "flags:MAP_", "fd", "pgoff"}, 0},
    {"pkey_mprotect", CALL_MPROTECT, {"start", "len", "prot:PROT_", "pkey"}, 0},
    {"msync", CALL_MSYNC, {"start", "len", "flags:MS_"}, 0},
    {"mlock", CALL_MLOCK, {"start", "len"}, 0},
    {"mlock2", CALL_MLOCK, {"start", "len", "flags:MLOCK_"}, 0},
    {"munlock", CALL_MUNLOCK, {"start", "len"}, 0},
    {"mlockall", CALL_MLOCKALL, {"flags:MCL_"}, 0},
    {"munlockall", CALL_MUNLOCKALL, {0}, 0},
    {"process_madvise", CALL_PROCESS_MADVISE, {"pidfd", "vec", "vlen", "behavior:MADV_"}, 0},
    {"shmat", CALL_SHMAT, {"shmid"}, 0},
    {"shmdt", CALL_SHMDT, {"shmaddr"}, 0},
    {"mbind", CALL_MBIND, {"start", "len", "mode", "nmask", "maxnode", "flags:MPOL_MF_"}, 0},
    {"move_pages", CALL_MOVE_PAGES, {"pid", "nr_pages", "pages", "nodes"}, 0},
    {"migrate_pages", CALL_MIGRATE_PAGES, {"pid"}, 0},
    {"mincore", CALL_MINCORE, {"start", "len"}, 0},
    {"mseal", CALL_SET_PROPERTY, {"start", "len"}, 0},
    {"set_mempolicy_home_node", CALL_SET_PROPERTY, {"start", "len"}, 0},
    {"membarrier", CALL_MEMBARRIER, {"cmd:MEMBARRIER_CMD_"}, 0},
    {"clone", CALL_CLONE, {"flags:CLONE_"}, 0},
    {"clone3", CALL_CLONE, {"uargs"}, 0},
    {"vfork", CALL_CLONE, {0}, LINUX_CLONE_VM | LINUX_CLONE_VFORK},
    {"fork", CALL_CLONE, {0}, 0},
    {"execve", CALL_EXEC, {0}, 0},
    {"execveat", CALL_EXEC, {0}, 0},
    {"exit", CALL_EXIT, {0}, 0},
    {"exit_group", CALL_EXIT_GROUP, {0}, 0},
    {"wait4", CALL_WAIT_CHILD, {0}, 0},
    {"waitid", CALL_WAIT_CHILD, {0}, 0},
    {"waitpid", CALL_WAIT_CHILD, {0}, 0},
    {"nanosleep", CALL_SLEEP, {0}, 0},
    {"clock_nanosleep", CALL_SLEEP, {0}, 0},
    {"clock_nanosleep_time64", CALL_SLEEP, {0}, 0},
    {"pause", CALL_SLEEP, {0}, 0},
    {"poll", CALL_SLEEP, {0}, 0},
    {"ppoll", CALL_SLEEP, {0}, 0},
    {"select", CALL_SLEEP, {0}, 0},
    {"_newselect", CALL_SLEEP, {0}, 0},
    {"pselect6", CALL_SLEEP, {0}, 0},
    {"epoll_wait", CALL_SLEEP, {0}, 0},
    {"epoll_pwait", CALL_SLEEP, {0}, 0},
    {"rt_sigsuspend", CALL_SLEEP, {0}, 0},
    {"rt_sigtimedwait", CALL_SLEEP, {0}, 0},
    {"futex_time64", CALL_FUTEX, {"uaddr", "op:FUTEX_"}, 0},
    {"truncate", CALL_TRUNCATE, {"path", "length"}, 0},
    {"truncate64", CALL_TRUNCATE, {"path", "length"}, 0},
    {"ftruncate", CALL_FTRUNCATE, {"fd", "length"}, 0},
    {"ftruncate64", CALL_FTRUNCATE, {"fd", "length"}, 0},
    {"fallocate", CALL_FALLOCATE, {"fd", "mode:FALLOC_FL_", "offset", "len"}, 0},
    {"fsync", CALL_FSYNC, {"fd"}, 0},
    {"fdatasync", CALL_FSYNC, {"fd"}, 0},
    {"sync_file_range", CALL_FSYNC, {"fd", "offset", "nbytes"}, 0},
    {"sync", CALL_SYNC, {0}, 0},
    {"syncfs", CALL_SYNC, {0}, 0},
    {"dup", CALL_DUP, {"fildes"}, 0},
    {"dup2", CALL_DUP, {"oldfd"}, 0},
    {"dup3", CALL_DUP, {"oldfd"}, 0},
    {"fcntl", CALL_FCNTL, {"fd", "cmd:F_"}, 0},
    {"fcntl64", CALL_FCNTL, {"fd", "cmd:F_"}, 0},
    {"close", CALL_CLOSE, {"fd"}, 0},
    {"close_range", CALL_CLOSE_RANGE, {"fd", "max_fd", "flags:CLOSE_RANGE_"}, 0},
    {"pidfd_open", CALL_PIDFD_OPEN, {"pid"}, 0},
    {"memfd_create", CALL_MEMFD_CREATE, {"uname", "flags:MFD_"}, 0},
    {"shmget", CALL_SHMGET, {"key", "size", "shmflg:SHM_"}, 0},
    {"remap_file_pages", CALL_UNREPLAYED, {0}, 0},
    {"userfaultfd", CALL_UNREPLAYED, {0}, 0},
    {"process_vm_writev", CALL_UNREPLAYED, {0}, 0},
    {"process_mrelease", CALL_UNREPLAYED, {0}, 0},
    {"swapoff", CALL_UNREPLAYED, {0}, 0},
    {"ioctl", CALL_IOCTL, {"fd", "cmd"}, 0},
    {"prctl", CALL_PRCTL, {"option:PR_", "arg2"}, 0},
    {"open", CALL_OPEN, {0}, 0},
    {"openat", CALL_OPEN, {0}, 0},
};

enum { FUTEX_COMMAND = 0x7f, FUTEX_WAIT = 0, FUTEX_WAKE = 1, FUTEX_WAIT_BITSET = 9 };

/* An unknown name reads as 0, which is F_DUPFD and MADV_NORMAL. */
enum { OTHER_FCNTL = 1, OTHER_ADVICE = 255 };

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
    SYMBOL("PROT_EXEC", LINUX_PROT_EXEC),
    SYMBOL("MAP_SHARED", LINUX_MAP_SHARED),
    SYMBOL("MAP_FIXED_NOREPLACE", 0),
    SYMBOL("MAP_FIXED", LINUX_MAP_FIXED),
    SYMBOL("MAP_ANON", LINUX_MAP_ANONYMOUS),
    SYMBOL("MAP_LOCKED", LINUX_MAP_LOCKED),
    SYMBOL("MAP_NORESERVE", LINUX_MAP_NORESERVE),
    SYMBOL("MAP_POPULATE", LINUX_MAP_POPULATE),
    SYMBOL("MAP_STACK", LINUX_MAP_STACK),
    SYMBOL("MAP_HUGETLB", LINUX_MAP_HUGETLB),
    SYMBOL("MREMAP_DONTUNMAP", LINUX_MREMAP_DONTUNMAP),
    SYMBOL("MS_SYNC", LINUX_MS_SYNC),
    SYMBOL("MFD_HUGETLB", LINUX_MFD_HUGETLB),
    SYMBOL("SHM_HUGETLB", LINUX_SHM_HUGETLB),
    SYMBOL("MPOL_MF_MOVE", LINUX_MPOL_MF_MOVE),
    SYMBOL("MEMBARRIER_CMD_PRIVATE_EXPEDITED", LINUX_MEMBARRIER_EXPEDITED),
    SYMBOL("MEMBARRIER_CMD_GLOBAL_EXPEDITED", LINUX_MEMBARRIER_EXPEDITED),
    SYMBOL("MEMBARRIER_CMD_GLOBAL", LINUX_MEMBARRIER_GLOBAL),
    SYMBOL("PR_SET_THP_DISABLE", LINUX_PR_SET_THP_DISABLE),
    SYMBOL("PR_SET_MEMORY_MERGE", LINUX_PR_SET_MEMORY_MERGE),
    /* Only the low 16 bits of an ioctl are the same on all architectures. */
    SYMBOL("UFFDIO_UNREGISTER", 0xaa01),
    SYMBOL("UFFDIO_COPY", 0xaa03),
    SYMBOL("UFFDIO_ZEROPAGE", 0xaa04),
    SYMBOL("UFFDIO_MOVE", 0xaa05),
    SYMBOL("UFFDIO_WRITEPROTECT", 0xaa06),
    SYMBOL("UFFDIO_CONTINUE", 0xaa07),
    SYMBOL("PAGEMAP_SCAN", 0x6610),
    SYMBOL("MLOCK_ONFAULT", LINUX_MLOCK_ONFAULT),
    SYMBOL("MCL_CURRENT", LINUX_MCL_CURRENT),
    SYMBOL("MCL_FUTURE", LINUX_MCL_FUTURE),
    SYMBOL("MCL_ONFAULT", LINUX_MCL_ONFAULT),
    SYMBOL("FALLOC_FL_PUNCH_HOLE", LINUX_FALLOC_PUNCH_HOLE),
    SYMBOL("FALLOC_FL_COLLAPSE_RANGE", LINUX_FALLOC_COLLAPSE_RANGE),
    SYMBOL("FALLOC_FL_ZERO_RANGE", LINUX_FALLOC_ZERO_RANGE),
    SYMBOL("FALLOC_FL_INSERT_RANGE", LINUX_FALLOC_INSERT_RANGE),
    SYMBOL("F_DUPFD_QUERY", OTHER_FCNTL),
    SYMBOL("F_DUPFD", LINUX_F_DUPFD),
    SYMBOL("F_", OTHER_FCNTL),
    SYMBOL("CLOSE_RANGE_CLOEXEC", LINUX_CLOSE_RANGE_CLOEXEC),
    SYMBOL("ENOMEM", LINUX_ENOMEM),
    SYMBOL("EACCES", LINUX_EACCES),
    SYMBOL("EINVAL", LINUX_EINVAL),
    SYMBOL("CLONE_VM", LINUX_CLONE_VM),
    SYMBOL("CLONE_VFORK", LINUX_CLONE_VFORK),
    SYMBOL("FUTEX_WAIT", FUTEX_WAIT),
    SYMBOL("FUTEX_CLOCK_REALTIME", 0),
    SYMBOL("FUTEX_PRIVATE_FLAG", 0),
    SYMBOL("FUTEX_", FUTEX_WAKE),
    SYMBOL("MADV_DONTNEED_LOCKED", LINUX_MADV_DONTNEED_LOCKED),
    SYMBOL("MADV_DONTNEED", LINUX_MADV_DONTNEED),
    SYMBOL("MADV_FREE", LINUX_MADV_FREE),
    SYMBOL("MADV_REMOVE", LINUX_MADV_REMOVE),
    SYMBOL("MADV_PAGEOUT", LINUX_MADV_PAGEOUT),
    SYMBOL("MADV_POPULATE_READ", LINUX_MADV_POPULATE_READ),
    SYMBOL("MADV_POPULATE_WRITE", LINUX_MADV_POPULATE_WRITE),
    SYMBOL("MADV_NORMAL", LINUX_MADV_NORMAL),
    SYMBOL("MADV_RANDOM", LINUX_MADV_RANDOM),
    SYMBOL("MADV_SEQUENTIAL", LINUX_MADV_SEQUENTIAL),
    SYMBOL("MADV_WILLNEED", LINUX_MADV_WILLNEED),
    SYMBOL("MADV_DONTFORK", LINUX_MADV_DONTFORK),
    SYMBOL("MADV_DOFORK", LINUX_MADV_DOFORK),
    SYMBOL("MADV_HUGEPAGE", LINUX_MADV_HUGEPAGE),
    SYMBOL("MADV_NOHUGEPAGE", LINUX_MADV_NOHUGEPAGE),
    SYMBOL("MADV_WIPEONFORK", LINUX_MADV_WIPEONFORK),
    SYMBOL("MADV_KEEPONFORK", LINUX_MADV_KEEPONFORK),
    SYMBOL("MADV_COLD", LINUX_MADV_COLD),
    SYMBOL("MADV_COLLAPSE", LINUX_MADV_COLLAPSE),
    SYMBOL("MADV_GUARD_INSTALL", LINUX_MADV_GUARD_INSTALL),
    SYMBOL("MADV_GUARD_REMOVE", LINUX_MADV_GUARD_REMOVE),
    SYMBOL("MADV_DONTDUMP", LINUX_MADV_DONTDUMP),
    SYMBOL("MADV_DODUMP", LINUX_MADV_DODUMP),
    SYMBOL("MADV_MERGEABLE", 12),
    SYMBOL("MADV_UNMERGEABLE", 13),
    SYMBOL("MADV_HWPOISON", 100),
    SYMBOL("MADV_SOFT_OFFLINE", 101),
    SYMBOL("MADV_", OTHER_ADVICE),
};

const struct call_info *call_find(const char *name, size_t length)
{
    static const struct call_info other = {"", CALL_OTHER, {0}, 0};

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

int call_argument_count(const struct call_info *info)
{
    int count = 0;

    while (count < CALL_ARGUMENTS && info->arguments[count])
        count++;
    return count;
}

static uint64_t symbol_value(const char *text, const char *prefix)
{
    size_t omitted = g_str_has_prefix(text, prefix) ? 0 : strlen(prefix);
    const char *first = omitted ? prefix : text;

    for (const struct symbol *symbol = symbols; symbol < symbols + G_N_ELEMENTS(symbols); symbol++)
        if (symbol->name[0] == *first && !strncmp(symbol->name, prefix, omitted) &&
            !strncmp(symbol->name + omitted, text, symbol->length - omitted))
            return symbol->value;
    return 0;
}

bool call_read_flags(const char *text, const char *prefix, uint64_t *value)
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
            *value |= g_ascii_isupper(*flag) ? symbol_value(flag, prefix)
                                             : g_ascii_strtoull(flag, NULL, 0);
    } while (*text++ == '|');
    return true;
}

const char *call_find_result(const char *text)
{
    for (const char *at = text + strlen(text); (at = memrchr(text, '=', at - text));) {
        const char *before = at;

        while (before > text && g_ascii_isspace(before[-1]))
            before--;
        if (before == at || before == text || before[-1] != ')' || !g_ascii_isspace(at[1]))
            continue;

        /* strace follows a child in another PID namespace under the number in its comment. */
        const char *comment = strstr(at, " in strace's PID NS") ? strstr(at, "/* ") : NULL;

        return comment ? comment + strlen("/* ") : at + 1 + strspn(at + 1, " \t");
    }
    return NULL;
}

enum outcome call_read_result(const char *text, uint64_t *value)
{
    if (g_ascii_isdigit(*text) && call_read_flags(text, "", value))
        return OUTCOME_DONE;
    *value = symbol_value(text + strspn(text, "-1 \t"), "");
    return OUTCOME_FAILED;
}

const char *call_constant_name(const char *prefix, uint64_t value)
{
    for (const struct symbol *symbol = symbols; symbol < symbols + G_N_ELEMENTS(symbols); symbol++)
        if (symbol->value == value && g_str_has_prefix(symbol->name, prefix) &&
            symbol->length > strlen(prefix))
            return symbol->name;
    return NULL;
}

const char *call_ioctl_name(uint64_t command)
{
    const char *name = call_constant_name("UFFDIO_", (uint16_t)command);

    return name ? name : call_constant_name("PAGEMAP_", (uint16_t)command);
}

bool call_is_futex_wait(const struct call *call)
{
    uint64_t command = call->argument[1] & FUTEX_COMMAND;

    return call->info->kind == CALL_FUTEX &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

enum flush_site call_flush_site(const struct call *call)
{
    switch (call->info->kind) {
    case CALL_MMAP:
    case CALL_MUNMAP:
    case CALL_MREMAP:
    case CALL_BRK:
    case CALL_SHMAT:
    case CALL_SHMDT:
        return IN_MAPPING;
    case CALL_MPROTECT:
        return IN_PROTECTING;
    case CALL_MADVISE:
    case CALL_PROCESS_MADVISE:
        return call->argument[2] == LINUX_MADV_REMOVE ? IN_FILES : IN_ADVICE;
    case CALL_MSYNC:
        return IN_FILES;
    case CALL_MBIND:
    case CALL_MOVE_PAGES:
    case CALL_MIGRATE_PAGES:
        return IN_MIGRATION;
    case CALL_CLONE:
        return IN_FORK;
    case CALL_EXEC:
        return IN_EXEC;
    case CALL_EXIT:
    case CALL_EXIT_GROUP:
        return IN_EXIT;
    default:
        return call_is_on_file(call->info->kind) && call->info->kind != CALL_OPEN ? IN_FILES
                                                                                  : IN_OTHER_CALLS;
    }
}
