/*
 * What mmusim, the guest's program and QEMU's plugin agree on. All are 64-bit and little-endian.
 *
 * mmusim gives the guest its work in the initial RAM disk. The guest answers by ringing bells: it
 * calls one of many functions that only return, and the plugin sees which. Bells below 256 spell
 * lines of text, which the plugin copies to mmusim:
 *
 *   release TEXT, page_size BYTES             what the kernel is
 *   setting KEY VALUE                         the same, as a key of the simulator
 *   lacks NEED                                the boot is over
 *   failed BY_TRACE LINE MESSAGE              so it is here
 *   ready                                     the first run begins
 *   count COUNTER CPU VALUE                   of one run; CPU is -1 if it is not known
 *   caveat CAVEAT LINE, ran NANOSECONDS       the latter ends the run's lines
 */
#pragma once

#include "schema/counter.h"
#include "workload/action.h"

/* The program's own addresses: its image, its bells and its heap. */
#define GUEST_IMAGE 0x60000000
#define GUEST_BELLS 0x68000000
#define GUEST_HEAP 0x68200000
#define GUEST_END 0x78000000

enum { MAX_GUEST_CPUS = 255 };

enum bell {
    BELL_OPEN = 256, /* the window */
    BELL_CLOSE,
    BELL_HUSH,            /* count no flush on this CPU, until a function of watched.def */
    BELL_UNHUSH,          /* also ends this CPU's BELL_HUSH_CPU */
    BELL_NAP,             /* the CPU only spins, so the host may run another */
    BELL_ATTACH,          /* the lines "watch FUNCTION ADDRESS SIZE" are complete */
    BELL_REPORT,          /* write the counts, and clear them */
    BELL_HUSH_CPU = 1024, /* plus a CPU's number */
    BELL_IS_CPU = 2048,   /* plus Linux's number for the CPU that rings */
    BELL_COUNT = 3072,
    BELL_BYTES = 4,
};

/* What the plugin counts beside the simulator's counters. */
enum { N_OTHER_FLUSHES = COUNTER_COUNT, N_KERNEL_INSTRUCTIONS, N_KERNEL_ATOMICS, TALLY_COUNT };

enum watched {
#define WATCH(id, ...) WATCH_##id,
#include "native/guest/watched.def"
#undef WATCH
    WATCH_COUNT
};

enum need {
#define NEED(id, ...) NEED_##id,
#include "native/guest/needs.def"
#undef NEED
    NEED_COUNT
};

/* The file /job. */
struct guest_job {
    int32_t cpus, nodes, traces, repeats;
    int64_t disk_bytes; /* of each RAM disk: one for swap, and one for the file system */
    bool needs[NEED_COUNT];
};

/* A pipe, or with a backing a file. */
struct guest_object {
    struct name name;
    enum backing backing;
    /*
     * In bytes. The run starts with the mapped part cached, or if it has a limit with the used
     * part.
     */
    int64_t size, mapped_from, used_from, used_to;
};

enum { LRU_AS_BOOTED = -1, MAX_GUEST_FILES = 4000 };

/* The file /trace.N. Its objects follow, then its bytecode, and its words with a NUL after each. */
struct guest_trace {
    uint64_t seed;
    int64_t starts; /* of threads and processes, in the simulator */
    int32_t object_count, word_count;
    int32_t readahead_bytes, swappiness;
    int32_t lru; /* or LRU_AS_BOOTED */
    bool has_limit;
    /* The kernel's own knobs, in their units. The first of each is 0 to keep that scanner off. */
    struct guest_khugepaged {
        int64_t sleep_ms, pages, max_none;
    } khugepaged;
    struct guest_numa {
        int64_t delay_ms, period_min_ms, period_max_ms, size_mb;
    } numa;
};
