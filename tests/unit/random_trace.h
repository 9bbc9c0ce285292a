/* Seeded random traces and settings, for the property tests. */
#pragma once

#include <inttypes.h>
#include <string.h>

#include "schema/settings.h"
#include "util/rng.h"

struct shape {
    int processes, threads, steps;
    bool pinned, limited;
    int readers;  /* threads that go round many pages, beside the others */
    bool unasked; /* half of the steps use hugetlb, walkers or collapse, or let the scanners run */
};

/* The `|` or `}` that ends this alternative, or the end of the text. */
static inline const char *end_of_alternative(const char *at)
{
    for (int depth = 0; *at && (depth > 0 || (*at != '|' && *at != '}')); at++)
        depth += (*at == '{') - (*at == '}');
    return at;
}

/*
 * Appends one of the alternatives in "a|b|c", in which braces hold further such choices and `@`
 * stands for `number`. Returns their end.
 */
static inline const char *append_choice(GString *text, struct rng *rng, const char *at, int number)
{
    uint64_t count = 1;
    const char *end = end_of_alternative(at);

    for (; *end == '|'; count++)
        end = end_of_alternative(end + 1);
    for (uint64_t skipped = rng_below(rng, count); skipped > 0; skipped--)
        at = end_of_alternative(at) + 1;
    for (; at < end && *at != '|'; at++) {
        if (*at == '{')
            at = append_choice(text, rng, at + 1, number);
        else if (*at == '@')
            g_string_append_printf(text, "%d", number);
        else
            g_string_append_c(text, *at);
    }
    return end;
}

/* The caller frees the result. */
static inline char *pick(struct rng *rng, const char *choices)
{
    GString *text = g_string_new(NULL);

    append_choice(text, rng, choices, 0);
    return g_string_free(text, false);
}

#define APPEND_ONE_OF(text, rng, table, number) \
    append_choice(text, rng, (table)[rng_below(rng, G_N_ELEMENTS(table))], number)

#define ACCESS "{read|write}"
#define FEW_PAGES "r@ {0|0|random(0,20)} random(1, {2|8|20})"
#define PAGES "{" FEW_PAGES "|" FEW_PAGES "|" FEW_PAGES "|r@ 0 size@}"
#define FILE_OR_TMPFS "{file data|file data|file data|tmpfs memory}"

/* The first two share a page table, so that unmapping one must not free it. */
static const char *const mmaps[] = {
    "mmap r0 size0 private at 1032MiB\n",
    "mmap r1 size1 shared {||tmpfs memory|device card} at (1032MiB + 40 * page_size)\n",
    "mmap r2 size2 private huge at 1040MiB\n",
    "mmap r3 size3 shared " FILE_OR_TMPFS " at 1048MiB\n",
    "mmap r4 size4 private " FILE_OR_TMPFS " {||offset 7} at 1056MiB\n",
};

/* `@` is a region. */
static const char *const steps[] = {
    "mprotect " PAGES " {none|r|rw|rw|rw|rwx|rw key 1} try\n",
    "mprotect " PAGES " {r|rw} try\n",
    "dontneed " PAGES " try\n",
    "free " PAGES " try\n",
    "pageout " PAGES " try\n",
    "migrate " PAGES " try\n",
    "munmap " PAGES " try\n",
    "writeback " PAGES " try\n",
    "truncate " PAGES " try\n",
    "mremap r@ {||size@ anywhere|size@+9 anywhere} try\n",
    "move r@ 0 random(1,8) r{0|1|2|3|4} 30 {|dontunmap} try\n",
    "fork_exit\n",
    "{sleep|compute} random(1, 30) * 1us\n",
    "{sleep|compute} random(1, 30) * 1us\n",
    "pin random(-1, min(cpus, 4) - 1)\n",
    "batch\ndontneed " PAGES " try\nfree r0 0 9 try\nend\n",
    "madvise " PAGES " {hugepage|nohugepage|dontfork|dofork|wipeonfork|keeponfork|normal|random|"
    "sequential|cold|dontneed_locked} try\n",
    "mlock r@ random(0,20) 2 {|onfault} try\nmunlock " PAGES " try\n",
    "lock m[process]\ntouch " PAGES " write try\nunlock m[process]\n",
    "touch r{3|4} 0 size3 " ACCESS " try\n",
    "touch r{3|4} 0 size3 " ACCESS " try\n",
    "ftruncate r3 random(0, size3) try\nftruncate r3 size3 try\n",
    "cgroup_reclaim random(1, 100)\n",
    "assume " PAGES " {present|absent} try\n",
    "mmap r@ random(1,4) {private|shared|private file data} within random(0,20) try\n|"
    "gup " FEW_PAGES " " ACCESS " try\n|mincore " PAGES " try\n",
    "kthreads 1\ntouch " FEW_PAGES " " ACCESS " try\nend\n|"
    "processes 1\ntouch " FEW_PAGES " " ACCESS " try\n{|exec}\npost p on_exit\nend\nwait p\n|"
    "processes 1 empty\nmmap own 8 private file data\ntouch own 0 8 " ACCESS " try\nend\n",
};

static inline void write_step(GString *text, struct rng *rng)
{
    int region = (int)rng_below(rng, G_N_ELEMENTS(mmaps));
    uint64_t percent = rng_below(rng, 100);

    if (percent < 25)
        append_choice(text, rng, "touch " FEW_PAGES " " ACCESS " try\n", region);
    else if (percent < 29)
        append_choice(text, rng, mmaps[region], region);
    else
        APPEND_ONE_OF(text, rng, steps, region);
}

#define POOL "{private|shared|shared}_pool"
#define HUGE_PAGES "{0 huge|huge huge|huge 2*huge|0 4*huge|1 2}"

static const char unasked_regions[] =
    "let huge = page_size / 8B\n"
    "mmap private_pool 4*huge private hugetlb at 1TiB\n"
    "mmap shared_pool 512*huge shared hugetlb at 2TiB\n"
    "brk heap 0\nmmap small huge private at 3TiB\nmadvise small 0 huge nohugepage\n"
    "touch small 0 40 write\nmadvise small 0 huge hugepage\n"
    "touch private_pool 0 1 write\ntouch shared_pool 0 1 write\n";

static const char *const unasked_steps[] = {
    "touch " POOL " random(0,3)*huge 2 " ACCESS " try\n",
    "{touch|gup} " POOL " random(0,3)*huge 2 " ACCESS " try\n",
    "{dontneed|dontneed|truncate|munmap|mincore} " POOL " " HUGE_PAGES " try\n",
    "mprotect {" POOL " " HUGE_PAGES "|shared_pool 0 512*huge} {r|rw|rw} try\n",
    "gup {r0|r1|r2|r2|r3|r4|small} 0 random(1,40) " ACCESS " try\n",
    "{madvise {small 0 huge|r2 0 size2} collapse|touch small {0 30 write|20 30 read}|"
    "dontneed small {3 1|0 huge}|{pageout small 0|free small 9} 9|"
    "migrate small 0 30 node (cpus > socket_cpus)} try\n",
    "{membarrier|read_maps|brk heap random(0,20) try|touch heap 0 4 write try}\n",
    "compute random(1, 30) * 10ms\n",
};

/* Some readers share their pages, and some have their pages changed under them. `@` counts them. */
static const char reader[] =
    "mmap own[@] 200 private {|anywhere}\ntouch own[@] 0 200 write\n"
    "threads 1 on @ % cpus\nrepeat {10|20|60}\n"
    "touch {own[{@|@|@|0}] 0 {9|40|100|200|200}|own[@] 0 {9|100|200}|r{2|3} 0 40} "
    "{read|read|write} try\n"
    "{|||compute 100ns|touch r0 0 1 read try}\nop\nif chance(3)\n"
    "{dontneed own[0] 7 2 try|mprotect r1 0 9 r try|sleep 2us|migrate own[@] 0 3 try|"
    "measure_begin|mremap r2 try}\nend\nend\nend\n";

static inline void write_process(GString *text, struct rng *rng, struct shape shape)
{
    if (shape.limited)
        append_choice(text, rng, "||cgroup_limit 40 * process\n", 0);
    for (int number = 0; number < shape.readers; number++)
        append_choice(text, rng, reader, number);
    for (int thread = 0; thread < shape.threads; thread++) {
        append_choice(text, rng, "threads 1 on @ % min(cpus, 4)\nrepeat {1|2|3}\n",
                      shape.pinned ? thread : -1);
        for (int step = 0; step < shape.steps; step++) {
            if (shape.unasked && rng_below(rng, 2))
                APPEND_ONE_OF(text, rng, unasked_steps, 0);
            else
                write_step(text, rng);
        }
        g_string_append(text, "end\nend\n");
    }
    append_choice(text, rng, "|||||sleep skewed(1, 2000) * 1us\n{exit|exec}\n", 0);
}

static inline char *random_trace(struct rng *rng, struct shape shape)
{
    GString *text = g_string_new("let size0 = 40\nlet size1 = 40\nlet size2 = pages(4MiB)\n"
                                 "let size3 = 120\nlet size4 = 120\n");

    append_choice(text, rng, "|||||||recorded 1000cycles\n", 0);
    append_choice(text, rng, shape.limited ? "{memory|cgroup}_limit 100\n" : "|cgroup_limit 1TiB\n",
                  0);
    append_choice(text, rng, "spawn (cpus - 1) {spin|sleep}\n", 0);
    for (size_t region = 0; region < G_N_ELEMENTS(mmaps); region++)
        append_choice(text, rng, mmaps[region], 0);
    if (shape.unasked)
        g_string_append(text, unasked_regions);
    append_choice(text, rng, "touch r0 0 20 write\ntouch r2 0 2 write\nprocesses @\n",
                  shape.processes);
    write_process(text, rng, shape);
    g_string_append(text, "end\njoin\nexit\n");
    return g_string_free(text, false);
}

/* Whether any value of it is still a sound kernel on the same machine, run to its end. */
static inline bool may_be_drawn(enum param param)
{
    const char *key = param_table[param].key;

    return param_table[param].type != TYPE_TEXT && param != P_ARCH && param != P_CPUS &&
           param != P_PAGE_SIZE && param != P_VERSION && param != P_OMIT_FLUSH && param != P_SWAP &&
           param != P_SEED && !g_str_has_prefix(key, "kernel.guards.") &&
           !g_str_has_prefix(key, "run.");
}

static inline char *random_value(struct rng *rng, const struct param_info *param)
{
    int64_t least = MAX(param->minimum, 1);
    /* Powers of two, for most sizes must be one, and small ones more often. */
    uint64_t doublings = 1 + rng_below(rng, g_bit_storage((gulong)MAX(param->maximum / least, 1)));
    int64_t number = rng_below(rng, 8) ? least << rng_below(rng, doublings) : param->minimum;

    switch (param->type) {
    case TYPE_BOOL:
        return pick(rng, "true|false");
    case TYPE_CHOICE:
        return pick(rng, param->words);
    case TYPE_SIZES:
        return pick(rng, "16KiB|64KiB|256KiB|32KiB+128KiB+1MiB");
    case TYPE_BYTES:
        return g_strdup_printf("%" PRId64 "B", number);
    case TYPE_DURATION:
        return g_strdup_printf("%" PRId64 "ps", 16 * number);
    case TYPE_FREQUENCY:
        return pick(rng, "500MHz|1GHz|2.7GHz|5GHz");
    default:
        return g_strdup_printf("%" PRId64, number);
    }
}
