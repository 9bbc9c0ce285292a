/* System calls as the importers see them. Flags have their usual Linux values on any host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum call_kind {
    CALL_OTHER,
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MPROTECT,
    CALL_MADVISE,
    CALL_MREMAP,
    CALL_BRK,
    CALL_CLONE, /* its first argument is the flags */
    CALL_EXEC,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_FUTEX,
    CALL_WAIT_CHILD,
    CALL_SLEEP,      /* it exists to block */
    CALL_UNMODELLED, /* it acts on memory in a way that traces lack */
};

enum {
    LINUX_PROT_WRITE = 0x2,
    LINUX_PROT_ANY = 0x7,
    LINUX_MAP_SHARED = 0x1,
    LINUX_MAP_FIXED = 0x10,
    LINUX_MAP_ANONYMOUS = 0x20,
    LINUX_MAP_NORESERVE = 0x4000,
    LINUX_MAP_POPULATE = 0x8000,
    LINUX_MAP_STACK = 0x20000,
    LINUX_MAP_HUGETLB = 0x40000,
    LINUX_MREMAP_DONTUNMAP = 0x4,
    LINUX_CLONE_VM = 0x100,
    LINUX_CLONE_VFORK = 0x4000,
    LINUX_MADV_DONTNEED = 4,
    LINUX_MADV_FREE = 8,
    LINUX_MADV_REMOVE = 9,
    LINUX_MADV_PAGEOUT = 21,
    LINUX_MADV_POPULATE_READ = 22,
    LINUX_MADV_POPULATE_WRITE = 23,
    LINUX_MADV_DONTNEED_LOCKED = 24,
};

enum { CALL_ARGUMENTS = 6 };

struct call_info {
    const char *name;
    enum call_kind kind;
    int arguments;        /* how many the importer needs */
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

/* Reads numbers and names such as PROT_READ, joined by bars. False if `text` starts with neither.
 */
bool call_read_flags(const char *text, uint64_t *value);

/* "MADV_HUGEPAGE" and the like, or NULL. */
const char *call_advice_name(uint64_t advice);

bool call_is_futex_wait(const struct call *call);
