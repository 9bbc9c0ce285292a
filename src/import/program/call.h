/* System calls as the importers see them. Flags have their usual Linux values on any host. */
#pragma once

#include "import/import.h"

enum call_kind {
    CALL_OTHER,
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MPROTECT,
    CALL_MADVISE,
    CALL_MSYNC,
    CALL_MBIND,
    CALL_MINCORE,
    CALL_SET_PROPERTY, /* of mappings, which the model lacks */
    CALL_MLOCK,
    CALL_MUNLOCK,
    CALL_MREMAP,
    CALL_BRK,
    CALL_MLOCKALL,
    CALL_MUNLOCKALL,
    CALL_PROCESS_MADVISE,
    CALL_SHMAT,
    CALL_SHMDT,
    CALL_MOVE_PAGES,
    CALL_MIGRATE_PAGES,
    CALL_MEMBARRIER,
    CALL_CLONE, /* its first argument is the flags */
    CALL_TRUNCATE,
    CALL_FTRUNCATE,
    CALL_FALLOCATE,
    CALL_FSYNC,
    CALL_SYNC,
    CALL_DUP,
    CALL_FCNTL,
    CALL_CLOSE,
    CALL_CLOSE_RANGE,
    CALL_PIDFD_OPEN,
    CALL_MEMFD_CREATE,
    CALL_SHMGET,
    CALL_EXEC,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_FUTEX,
    CALL_WAIT_CHILD,
    CALL_SLEEP,      /* it exists to block */
    CALL_UNREPLAYED, /* it can flush in a way that traces lack */
    CALL_IOCTL,      /* from here on, only a few uses matter */
    CALL_PRCTL,
    CALL_OPEN, /* its arguments are an enum opened_file, the path's hash or 0, and O_TRUNC */
};

enum opened_file { OPENS_OTHER, OPENS_MAPS, OPENS_CLEAR_REFS, OPENS_SHM };

enum {
    LINUX_PROT_WRITE = 0x2,
    LINUX_PROT_EXEC = 0x4,
    LINUX_PROT_ANY = 0x7,
    LINUX_MAP_SHARED = 0x1,
    LINUX_MAP_FIXED = 0x10,
    LINUX_MAP_ANONYMOUS = 0x20,
    LINUX_MAP_LOCKED = 0x2000,
    LINUX_MAP_NORESERVE = 0x4000,
    LINUX_MAP_POPULATE = 0x8000,
    LINUX_MAP_STACK = 0x20000,
    LINUX_MAP_HUGETLB = 0x40000,
    LINUX_MREMAP_DONTUNMAP = 0x4,
    LINUX_MS_SYNC = 0x4,
    LINUX_MFD_HUGETLB = 0x4,
    LINUX_SHM_HUGETLB = 0x800,
    LINUX_MPOL_MF_MOVE = 0x6, /* or MPOL_MF_MOVE_ALL */
    LINUX_MEMBARRIER_GLOBAL = 0x1,
    LINUX_MEMBARRIER_EXPEDITED = 0xaa, /* the commands that interrupt */
    LINUX_PR_SET_THP_DISABLE = 41,
    LINUX_PR_SET_MEMORY_MERGE = 67,
    LINUX_MLOCK_ONFAULT = 0x1,
    LINUX_MCL_CURRENT = 0x1,
    LINUX_MCL_FUTURE = 0x2,
    LINUX_MCL_ONFAULT = 0x4,
    LINUX_FALLOC_PUNCH_HOLE = 0x2,
    LINUX_FALLOC_COLLAPSE_RANGE = 0x8,
    LINUX_FALLOC_ZERO_RANGE = 0x10,
    LINUX_FALLOC_INSERT_RANGE = 0x20,
    LINUX_F_DUPFD = 0,
    LINUX_F_DUPFD_CLOEXEC = 1030,
    LINUX_CLOSE_RANGE_CLOEXEC = 0x4,
    LINUX_CLONE_VM = 0x100,
    LINUX_CLONE_VFORK = 0x4000,
    LINUX_MADV_NORMAL = 0,
    LINUX_MADV_RANDOM = 1,
    LINUX_MADV_SEQUENTIAL = 2,
    LINUX_MADV_WILLNEED = 3,
    LINUX_MADV_DONTNEED = 4,
    LINUX_MADV_FREE = 8,
    LINUX_MADV_REMOVE = 9,
    LINUX_MADV_DONTFORK = 10,
    LINUX_MADV_DOFORK = 11,
    LINUX_MADV_HUGEPAGE = 14,
    LINUX_MADV_NOHUGEPAGE = 15,
    LINUX_MADV_DONTDUMP = 16,
    LINUX_MADV_DODUMP = 17,
    LINUX_MADV_WIPEONFORK = 18,
    LINUX_MADV_KEEPONFORK = 19,
    LINUX_MADV_COLD = 20,
    LINUX_MADV_PAGEOUT = 21,
    LINUX_MADV_POPULATE_READ = 22,
    LINUX_MADV_POPULATE_WRITE = 23,
    LINUX_MADV_DONTNEED_LOCKED = 24,
    LINUX_MADV_COLLAPSE = 25,
    LINUX_MADV_GUARD_INSTALL = 102,
    LINUX_MADV_GUARD_REMOVE = 103,
    LINUX_ENOMEM = 12,
    LINUX_EACCES = 13,
    LINUX_EINVAL = 22,
};

enum { CALL_ARGUMENTS = 6 };

struct call_info {
    const char *name;
    enum call_kind kind;
    /* The kernel's names for the arguments that are needed, then the prefix of any flags. */
    const char *arguments[CALL_ARGUMENTS];
    uint64_t clone_flags; /* that the name implies */
};

struct call {
    const struct call_info *info;
    uint64_t argument[CALL_ARGUMENTS];
    bool complete; /* the log gave all that are needed */
};

/* Never NULL: an unknown name has the kind CALL_OTHER. */
const struct call_info *call_find(const char *name, size_t length);

/* The first place in `text` where a call of memory or threads is named and a bracket opens. */
const char *call_search(const char *text);

int call_argument_count(const struct call_info *info);

/*
 * Reads numbers and names such as PROT_READ, joined by bars. The names may lack `prefix`. False if
 * `text` starts with neither.
 */
bool call_read_flags(const char *text, const char *prefix, uint64_t *value);

/* What follows the last ") = ", or NULL. */
const char *call_find_result(const char *text);

enum outcome { OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_UNKNOWN };

/* Reads "0x1000", or "-1 ENOMEM". The value of a failure is its errno, if that matters here. */
enum outcome call_read_result(const char *text, uint64_t *value);

/* The constant with that value whose name starts so, as "MADV_" gives "MADV_FREE"; or NULL. */
const char *call_constant_name(const char *prefix, uint64_t value);

/* The name of an ioctl that changes page tables, or NULL. */
const char *call_ioctl_name(uint64_t command);

bool call_is_futex_wait(const struct call *call);
enum flush_site call_flush_site(const struct call *call);

/* Reads the rights of a mapping as the kernel prints them: "r-xp". */
static inline int protection_of_rights(const char *rights)
{
    return (rights[0] == 'r') | (rights[1] == 'w' ? LINUX_PROT_WRITE : 0) |
           (rights[2] == 'x' ? LINUX_PROT_EXEC : 0);
}

/* Most uses of these only pass time. */
static inline bool call_is_general(enum call_kind kind)
{
    return kind == CALL_OTHER || kind >= CALL_IOCTL;
}

static inline bool call_changes_memory(enum call_kind kind)
{
    return kind >= CALL_MMAP && kind <= CALL_CLONE;
}

/* These matter only if they are about something that is, or will be, mapped. */
static inline bool call_is_on_file(enum call_kind kind)
{
    return (kind >= CALL_TRUNCATE && kind <= CALL_SHMGET) || kind == CALL_OPEN;
}
