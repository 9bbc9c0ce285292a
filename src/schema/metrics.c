#include "schema/metrics.h"

#include <string.h>

#define TIME(name, help)                   \
    {                                      \
        name, UNIT_NS, ON_ALL, false, help \
    }
#define NUMBER(name, help)                    \
    {                                         \
        name, UNIT_COUNT, ON_ALL, false, help \
    }

#define LOCK(name, what)                                                     \
    NUMBER("lock." name ".taken", "Acquisitions of " what),                  \
        NUMBER("lock." name ".contended", "Those that had to wait"),         \
        TIME("lock." name ".wait_ns", "Time to get it, spinning or asleep"), \
        TIME("lock." name ".hold_ns", "Time that it was held, summed over its holders")

#define STALL(name, what)                                                  \
    NUMBER("stall." name ".count", "Number of " what),                     \
        TIME("stall." name ".p50_ns", "Their median duration, within 2%"), \
        TIME("stall." name ".p99_ns", "Their 99th percentile, within 2%"), \
        TIME("stall." name ".max_ns", "The longest")

const struct metric_info metric_table[] = {
    TIME("time_ns", "Simulated time"),
    {"ops_per_s", UNIT_PER_SECOND, ON_ALL, false, "Operations in a second of simulated time"},
    TIME("ns_per_op", "Simulated time divided by operations"),
    NUMBER("fences", "Invalidation instructions executed"),
    NUMBER("violations", "Unsafe uses of a stale translation, in the whole run"),
    TIME("cpu.user_ns", "User time, as time(1) counts it: user and refill"),
    TIME("cpu.system_ns", "System time: every other activity"),
    TIME("cpu.idle_ns", "Time in which a CPU ran nothing"),
    TIME("time.lock_sleep_ns", "Time that threads slept on a lock; not CPU time"),
    TIME("time.reclaim_stall_ns", "Time that threads spent in direct reclaim, at work or asleep"),
    TIME("time.disk_wait_ns",
         "Time that threads slept for a read, a write or the flusher; not CPU time"),
    TIME("time.sleep_bound_ns", "The part of time_ns that sleep lines decide"),
    {"memory.peak_bytes", UNIT_BYTES, ON_ALL, false, "Most resident memory"},
    {"memory.mean_bytes", UNIT_BYTES, ON_ALL, false, "Resident memory, averaged over time"},

#define COUNTER(id, name, architectures, is_fence, help) \
    {name, UNIT_COUNT, architectures, is_fence, help},
#include "schema/counters.def"
#undef COUNTER

    TIME("time.user_ns", "CPU time in accesses, compute and spinning threads"),
    TIME("time.refill_ns", "CPU time in L2 TLB look-ups and page walks"),
    TIME("time.fault_ns", "CPU time in page faults, less their locks, flushes and reclaim"),
    TIME("time.syscall_ns", "CPU time in system calls, less the same"),
    TIME("time.reclaim_ns", "CPU time in reclaim, less its locks and flushes"),
    TIME("time.scheduler_ns", "CPU time in the other wake-ups and context switches"),
    TIME("time.lock_wait_ns",
         "CPU time to get locks: cache lines, spinning, and sleeping and waking for them"),
    TIME("time.flush_wait_ns", "CPU time to issue flushes and wait for them"),
    TIME("time.flush_handling_ns", "CPU time lost to the flushes of other CPUs"),
    TIME("time.scanners_ns",
         "CPU time in khugepaged and the scans of NUMA balancing, less their locks and flushes"),
    TIME("time.steal_ns", "Time that busy vCPUs lost to the host's other guests"),

#define FUNCTION(id, name, activity) \
    TIME("time.fn." name "_ns", "CPU time in " name ", callees included"),
#include "schema/functions.def"
#undef FUNCTION

    LOCK("mmap", "mmap_lock"),
    LOCK("vma", "per-VMA locks"),
    LOCK("page_table", "page-table locks"),
    LOCK("lru", "LRU locks"),
    LOCK("zone", "zone locks"),
    LOCK("i_mmap", "i_mmap_rwsem, under which a file's VMAs are found"),
    LOCK("tasklist", "the lock of the process lists"),
    LOCK("anon_vma", "the locks under which a private page's VMAs are found"),
    LOCK("page_cache", "the locks of files' trees of pages"),
    LOCK("membarrier", "the mutex that callers of membarrier take turns by"),

    STALL("fault", "page faults"),
    STALL("mmap", "mmap calls"),
    STALL("munmap", "munmap calls"),
    STALL("mprotect", "mprotect calls"),
    STALL("madvise", "madvise and process_madvise calls"),
    STALL("mremap", "mremap calls"),
    STALL("migrate", "migration calls"),
    STALL("fork", "forks"),
    STALL("exit", "address-space teardowns"),
    STALL("reclaim", "allocations that had to reclaim"),
    STALL("interrupt", "interrupts from other CPUs"),
    STALL("broadcast", "broadcast invalidations that other CPUs made a busy CPU take"),
    STALL("op", "op lines, each timed from its thread's last one"),
};

G_STATIC_ASSERT(G_N_ELEMENTS(metric_table) == METRIC_COUNT);

const struct function_info function_table[FUNCTION_COUNT] = {
#define FUNCTION(id, name, activity) {name, ACTIVITY_##activity},
#include "schema/functions.def"
#undef FUNCTION
};

int metric_find(const char *name)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (strcmp(metric_table[metric].name, name) == 0)
            return metric;
    return -1;
}
