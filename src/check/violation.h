/* The four ways in which a stale translation does harm. */
#pragma once

#include <stdbool.h>

#include "util/time.h"

enum violation_kind {
    VIOLATION_FREED_FRAME,
    VIOLATION_LOST_STORE,
    VIOLATION_FREED_TABLE,
    VIOLATION_LATE_REVOCATION,
    VIOLATION_KIND_COUNT
};

struct violation {
    enum violation_kind kind;
    ps_t time;
    int cpu;
    uint64_t address;
    bool write;
    int64_t line;       /* of the access; 0 for a speculative walk */
    int64_t cause_line; /* of the call that freed, cleaned or revoked; 0 for a kernel thread */
    bool by_walk;       /* what was stale is a cached pointer to a table, not a TLB entry */
    bool by_software;   /* that pointer is the kernel's, in a lockless walk */
    int asid;
    uint32_t space, cached_space; /* the address space that used the entry, and that cached it */
};

enum { MAX_REPORTED_VIOLATIONS = 16 };

/* "freed-frame", "lost-store", "freed-table" or "late-revocation". */
const char *violation_name(enum violation_kind kind);

/* The same as a phrase: "an access through a stale entry to a freed frame". */
const char *violation_meaning(enum violation_kind kind);
