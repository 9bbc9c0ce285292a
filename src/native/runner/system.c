#include "native/runner/system.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "native/runner/platform.h"

char *system_read(const char *path)
{
    size_t capacity = 4096, length = 0;
    char *text = heap_alloc(capacity);
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return text;
    for (ssize_t got; (got = read(file, text + length, capacity - 1 - length)) > 0;) {
        length += got;
        if (length == capacity - 1) {
            char *larger = memcpy(heap_alloc(capacity *= 2), text, length);

            heap_free(text);
            text = larger;
        }
    }
    close(file);
    return text;
}

void system_probe(struct system *system)
{
    char *huge = system_read("/sys/kernel/mm/transparent_hugepage/enabled");
    char *surplus = system_read("/proc/sys/vm/nr_overcommit_hugepages");
    struct sysinfo memory = {0};

    sysinfo(&memory);
    system->page_size = sysconf(_SC_PAGESIZE);
    system->available_bytes = (int64_t)(memory.totalram + memory.totalswap) * memory.mem_unit;
    system->has_swap = memory.totalswap > 0;
    system->has_huge_pages = *huge && !strstr(huge, "[never]");
    system->grows_hugetlb_pool = strtol(surplus, NULL, 10) > 0;
    heap_free(surplus);
    heap_free(huge);
}

bool system_pin(const struct system *system, int thread, int cpu)
{
    cpu_set_t set[MAX_SYSTEM_CPUS / CPU_SETSIZE] = {0};

    for (int i = 0; i < system->cpu_count; i++)
        if (cpu == ANY_CPU || cpu == i)
            CPU_SET_S(system->cpus[i], sizeof set, set);
    return sched_setaffinity(thread, sizeof set, set) == 0;
}

static void add_count(struct counts *counts, int counter, int64_t amount)
{
    counts->values[counter] += amount;
    counts->known[counter] = true;
}

static void add_vmstat(struct counts *counts, int sign)
{
    static const char prefix[] = "vmstat.";
    static const char *const names[] = {
#define COUNTER(id, name, ...) name,
#include "schema/counters.def"
#undef COUNTER
    };
    char *text = system_read("/proc/vmstat");

    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        if (strncmp(names[counter], prefix, strlen(prefix)) != 0)
            continue;

        const char *key = names[counter] + strlen(prefix);

        for (const char *at = text; (at = strstr(at + (*at != '\0'), key));)
            if (at[-1] == '\n' && at[strlen(key)] == ' ')
                add_count(counts, counter, sign * strtoll(at + strlen(key), NULL, 10));
    }
    heap_free(text);
}

/* Only x86 has this row. It counts requests, of which one interrupt may handle several. */
static void add_flush_requests(struct counts *counts, int64_t *each_cpu, int sign)
{
    char *text = system_read("/proc/interrupts");
    char *row = strstr(text, "TLB:");

    for (char *at = row ? strchr(row, ':') + 1 : NULL, *next; at; at = next) {
        int64_t requests = sign * strtoll(at, &next, 10);

        if (next == at)
            break;
        add_count(counts, N_IPI_FLUSH, requests);
        if (each_cpu)
            *each_cpu++ += requests;
    }
    heap_free(text);
}

void system_add_counts(struct counts *counts, int64_t *flush_requests, int sign)
{
    add_vmstat(counts, sign);
    add_flush_requests(counts, flush_requests, sign);
}

/* Each addition needs the one before, so it takes one cycle however wide the core is. */
#define ONE_CYCLE(value)                    \
    do {                                    \
        (value) += (value);                 \
        __asm__ volatile("" : "+r"(value)); \
    } while (0)

void system_spin(int64_t cycles)
{
    uint64_t value = 1;

    for (; cycles > 0; cycles -= 4) {
        ONE_CYCLE(value);
        ONE_CYCLE(value);
        ONE_CYCLE(value);
        ONE_CYCLE(value);
    }
}

double system_cycles_per_ns(void)
{
    enum { CYCLES = 400000, TRIES = 16 };
    int64_t fastest = INT64_MAX;

    for (int i = 0; i < TRIES; i++) {
        int64_t start = platform_clock_ns();

        system_spin(CYCLES);

        int64_t taken = platform_clock_ns() - start;

        fastest = MIN(fastest, taken);
    }
    return (double)CYCLES / (double)MAX(fastest, 1);
}
