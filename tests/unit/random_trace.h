/* Seeded random traces and settings, for the property tests. */
#pragma once

#include <inttypes.h>
#include <string.h>

#include "schema/settings.h"
#include "util/rng.h"

enum { REGIONS = 5 };

struct shape {
    int processes, threads, steps;
    bool pinned, limited;
    int readers; /* threads that go round many pages, beside the others */
    bool
        unasked; /* half of the steps use hugetlb, walkers or collapse, or give the scanners time */
};

static const char *const kinds[REGIONS] = {"private", "shared", "private huge", "shared file data",
                                           "private file data"};

static inline const char *pick(struct rng *rng, const char *words)
{
    g_auto(GStrv) choices = g_strsplit(words, "|", -1);

    return g_intern_string(choices[rng_below(rng, g_strv_length(choices))]);
}

static inline void write_mmap(GString *text, int region)
{
    /* The first two share a page table, so that unmapping one must not free it. */
    g_string_append_printf(text, "mmap r%d size%d %s at (%dMiB + %d * 40 * page_size)\n", region,
                           region, kinds[region], 1024 + 8 * MAX(region, 1), region == 1);
}

static inline void write_step(GString *text, struct rng *rng)
{
    int region = (int)rng_below(rng, REGIONS);
    const char *action =
        pick(rng, "touch|touch|touch|touch|touch|touch|touch|mprotect|mprotect|"
                  "dontneed|free|pageout|migrate|munmap|mmap|mremap|writeback|"
                  "truncate|fork_exit|sleep|compute|pin|batch|madvise|mlock|move|lock|"
                  "scan|scan|ftruncate|cgroup_reclaim");
    g_autofree char *range =
        rng_below(rng, 4) == 0 && strcmp(action, "touch") != 0
            ? g_strdup_printf("r%d 0 size%d", region, region)
            : g_strdup_printf("r%d %s random(1, %s)", region, pick(rng, "0|0|random(0,20)"),
                              pick(rng, "2|8|20"));

    if (strcmp(action, "touch") == 0)
        g_string_append_printf(text, "touch %s %s try\n", range, pick(rng, "read|write"));
    else if (strcmp(action, "scan") == 0)
        g_string_append_printf(text, "touch %s 0 size3 %s try\n", pick(rng, "r3|r4"),
                               pick(rng, "read|write"));
    else if (strcmp(action, "ftruncate") == 0)
        g_string_append(text, "ftruncate r3 random(0, size3) try\nftruncate r3 size3 try\n");
    else if (strcmp(action, "cgroup_reclaim") == 0)
        g_string_append(text, "cgroup_reclaim random(1, 100)\n");
    else if (strcmp(action, "mprotect") == 0)
        g_string_append_printf(text, "mprotect %s %s try\n", range,
                               pick(rng, "none|r|rw|rw|rw|rwx|rw key 1"));
    else if (strcmp(action, "mmap") == 0)
        write_mmap(text, region);
    else if (strcmp(action, "mremap") == 0)
        g_string_append_printf(text, "mremap r%d try\n", region);
    else if (strcmp(action, "fork_exit") == 0)
        g_string_append(text, "fork_exit\n");
    else if (strcmp(action, "sleep") == 0 || strcmp(action, "compute") == 0)
        g_string_append_printf(text, "%s random(1, 30) * 1us\n", action);
    else if (strcmp(action, "pin") == 0)
        g_string_append(text, "pin random(-1, min(cpus, 4) - 1)\n");
    else if (strcmp(action, "batch") == 0)
        g_string_append_printf(text, "batch\ndontneed %s try\nfree r0 0 9 try\nend\n", range);
    else if (strcmp(action, "madvise") == 0)
        g_string_append_printf(text, "madvise %s %s try\n", range,
                               pick(rng,
                                    "hugepage|nohugepage|dontfork|dofork|wipeonfork|"
                                    "keeponfork|normal|random|sequential|cold|dontneed_locked"));
    else if (strcmp(action, "mlock") == 0)
        g_string_append_printf(text, "mlock r%d random(0,20) 2 %s try\nmunlock %s try\n", region,
                               pick(rng, "|onfault"), range);
    else if (strcmp(action, "move") == 0)
        g_string_append_printf(text, "move r%d 0 random(1,8) r%d 30 %s try\n", region,
                               (int)rng_below(rng, REGIONS), pick(rng, "|dontunmap"));
    else if (strcmp(action, "lock") == 0)
        g_string_append_printf(text, "lock m\ntouch %s write try\nunlock m\n", range);
    else
        g_string_append_printf(text, "%s %s try\n", action, range);
}

static inline void write_unasked_step(GString *text, struct rng *rng)
{
    const char *hugetlb = pick(rng, "private_pool|shared_pool|shared_pool");
    const char *part = pick(rng, "0 huge|huge huge|huge 2*huge|0 4*huge|1 2");
    const char *access = pick(rng, "read|write");

    switch (rng_below(rng, 8)) {
    case 0:
    case 1:
        g_string_append_printf(text, "%s %s random(0,3)*huge 2 %s try\n",
                               pick(rng, "touch|touch|gup"), hugetlb, access);
        break;
    case 2:
        g_string_append_printf(text, "%s %s %s try\n",
                               pick(rng, "dontneed|dontneed|truncate|munmap|mincore"), hugetlb,
                               part);
        break;
    case 3:
        part = hugetlb[0] == 's' && rng_below(rng, 3) ? "0 512*huge" : part;
        g_string_append_printf(text, "mprotect %s %s %s try\n", hugetlb, part,
                               pick(rng, "r|rw|rw"));
        break;
    case 4:
        g_string_append_printf(text, "gup %s 0 random(1,40) %s try\n",
                               pick(rng, "r0|r1|r2|r2|r3|r4|small"), access);
        break;
    case 5:
        g_string_append_printf(
            text, "%s\n",
            pick(rng, "madvise small 0 huge collapse try|madvise r2 0 size2 collapse try|"
                      "touch small 0 30 write try|touch small 20 30 read try|dontneed small 3 1 "
                      "try|dontneed small 0 huge try|"
                      "pageout small 0 9 try|free small 9 9 try|migrate small 0 30 node 1 try"));
        break;
    case 6:
        g_string_append_printf(text, "%s\n",
                               pick(rng, "membarrier|read_maps|mincore r3 0 size3 try|"
                                         "brk heap random(0,20) try|touch heap 0 4 write try"));
        break;
    default:
        g_string_append(text, "compute random(1, 30) * 10ms\n");
    }
}

/* Some readers share their pages, and some have their pages changed under them. */
static inline void write_reader(GString *text, struct rng *rng, int reader)
{
    const char *region = pick(rng, "own[number]|own[number]|own[number]|own[0]|r2|r3");
    const char *pages = region[0] == 'o' ? pick(rng, "9|40|100|200|200") : "40";

    g_string_append_printf(text, "let number = %d\nmmap own[number] 200 private %s\n", reader,
                           pick(rng, "|anywhere"));
    g_string_append_printf(text, "touch own[number] 0 200 write\nthreads 1 on number %% cpus\n");
    g_string_append_printf(text, "repeat 60\ntouch %s 0 %s %s try\n%s\nop\n", region, pages,
                           pick(rng, "read|read|write"),
                           pick(rng, "|||compute 100ns|touch r0 0 1 read try"));
    g_string_append_printf(text, "if chance(3)\n%s\nend\nend\nend\n",
                           pick(rng, "dontneed own[0] 7 2 try|mprotect r1 0 9 r try|sleep 2us|"
                                     "migrate own[number] 0 3 try|measure_begin|mremap r2 try"));
}

static inline char *random_trace(struct rng *rng, struct shape shape)
{
    GString *text = g_string_new("let size0 = 40\nlet size1 = 40\nlet size2 = pages(4MiB)\n"
                                 "let size3 = 120\nlet size4 = 120\n");

    if (shape.limited)
        g_string_append(text, pick(rng, "memory_limit 100\n|cgroup_limit 100\n"));
    else
        g_string_append(text, pick(rng, "|cgroup_limit 1TiB\n"));
    g_string_append_printf(text, "spawn (cpus - 1) %s\n", pick(rng, "spin|sleep"));
    for (int region = 0; region < REGIONS; region++)
        write_mmap(text, region);
    if (shape.unasked)
        g_string_append(
            text, "let huge = page_size / 8B\n"
                  "mmap private_pool 4*huge private hugetlb at 1TiB\n"
                  "mmap shared_pool 512*huge shared hugetlb at 2TiB\n"
                  "brk heap 0\nmmap small huge private at 3TiB\nmadvise small 0 huge nohugepage\n"
                  "touch small 0 40 write\nmadvise small 0 huge hugepage\n"
                  "touch private_pool 0 1 write\ntouch shared_pool 0 1 write\n");
    g_string_append_printf(text, "touch r0 0 20 write\ntouch r2 0 2 write\nprocesses %d\n",
                           shape.processes);
    if (shape.limited && rng_below(rng, 3) == 0)
        g_string_append(text, "cgroup_limit 40 * process\n");
    for (int reader = 0; reader < shape.readers; reader++)
        write_reader(text, rng, reader);
    for (int thread = 0; thread < shape.threads; thread++) {
        g_string_append_printf(text, "threads 1 on %d %% min(cpus, 4)\nrepeat 3\n",
                               shape.pinned ? thread : -1);
        for (int step = 0; step < shape.steps; step++)
            (shape.unasked && rng_below(rng, 2) ? write_unasked_step : write_step)(text, rng);
        g_string_append(text, "end\nend\n");
    }
    g_string_append(text, "end\njoin\nexit\n");
    return g_string_free(text, false);
}

/* Whether any value of it is still a sound kernel on the same machine, run to its end. */
static inline bool may_be_drawn(enum param param)
{
    const char *key = param_table[param].key;

    return param_table[param].type != TYPE_TEXT && param != P_ARCH && param != P_CPUS &&
           param != P_PAGE_SIZE && param != P_VERSION && param != P_OMIT_FLUSH && param != P_SWAP &&
           !g_str_has_prefix(key, "kernel.guards.") && !g_str_has_prefix(key, "run.");
}

static inline char *random_value(struct rng *rng, const struct param_info *param)
{
    int64_t least = MAX(param->minimum, 1);
    /* Powers of two, for most sizes must be one, and small ones more often. */
    uint64_t doublings = 1 + rng_below(rng, g_bit_storage((gulong)MAX(param->maximum / least, 1)));
    int64_t number = rng_below(rng, 8) ? least << rng_below(rng, doublings) : param->minimum;

    switch (param->type) {
    case TYPE_BOOL:
        return g_strdup(pick(rng, "true|false"));
    case TYPE_CHOICE:
        return g_strdup(pick(rng, param->words));
    case TYPE_SIZES:
        return g_strdup(pick(rng, "16KiB|64KiB|256KiB|32KiB+128KiB+1MiB"));
    case TYPE_BYTES:
        return g_strdup_printf("%" PRId64 "B", number);
    case TYPE_DURATION:
        return g_strdup_printf("%" PRId64 "ps", 16 * number);
    case TYPE_FREQUENCY:
        return g_strdup(pick(rng, "500MHz|1GHz|2.7GHz|5GHz"));
    default:
        return g_strdup_printf("%" PRId64, number);
    }
}
