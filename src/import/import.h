/*
 * Turns the log of a real program into a trace. It reads the log once, and holds only the live
 * threads and address spaces. Nothing but numbers passes from log to trace, unless names are
 * wanted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Which accesses to assume, where the log shows none. */
enum touch_policy { TOUCH_AUTO, TOUCH_RESERVED, TOUCH_ALL, TOUCH_RELEASED, TOUCH_NONE };
#define TOUCH_WORDS "auto|reserved|all|released|none"

enum thread_placement { THREADS_ANY, THREADS_RECORDED, THREADS_SPREAD };
#define PLACEMENT_WORDS "any|recorded|spread"

/* What a thread does while a log without blocking calls is silent about it. */
enum silence { SILENCE_AUTO, SILENCE_SPINS, SILENCE_SLEEPS };
#define SILENCE_WORDS "auto|spin|sleep"

enum log_arch { LOG_ARCH_AUTO, LOG_ARCH_X86, LOG_ARCH_ARM64, LOG_ARCH_RISCV, LOG_ARCH_POWER };
#define LOG_ARCH_WORDS "auto|x86|arm64|riscv|power"

enum log_thp { LOG_THP_AUTO, LOG_THP_NEVER, LOG_THP_MADVISE, LOG_THP_ALWAYS };
#define LOG_THP_WORDS "auto|never|madvise|always"

/* The recorded machine. What is 0 comes from the log, if mmusim made that. */
struct recorded_host {
    enum log_arch arch;
    enum log_thp thp;
    int64_t page_size;
    int cpus, nodes;
    char release[16]; /* of its kernel, as in "6.12" */
};

struct import_options {
    enum touch_policy touch;
    int64_t touch_limit; /* bytes, for each call */
    enum thread_placement placement;
    int64_t clock_hz; /* of the recorded machine: gaps become cycles */
    enum silence silence;
    bool keeps_names;
    struct recorded_host host;
};

#define IMPORT_DEFAULTS ((struct import_options){.touch_limit = 256 << 20, .clock_hz = 2000000000})

/* A finished import, whose trace waits in a temporary file. */
struct import;

/* `name` stands for the log in messages. */
struct import *import_read(FILE *log, const char *name, const struct import_options *options,
                           GError **error);
struct import *import_file(const char *path, const struct import_options *options, GError **error);
void import_free(struct import *import);

/* For a log of nothing but flushes, which gives no trace: who sent and took them. Else NULL. */
char *import_flush_summary(const struct import *import);

/* For /proc/interrupts, a profile or the like, which gives no trace: what it shows. Else NULL. */
const char *import_statistics(const struct import *import);

/* Writes the trace to a descriptor. `name` stands for it in messages. */
bool import_write(struct import *import, int descriptor, const char *name, GError **error);

/* What was taken, skipped and assumed, as whole lines. The caller frees it. */
char *import_summary(const struct import *import);

enum checked_figure {
    CHECKED_FAULTS,
    CHECKED_FLUSHES,
    CHECKED_REMOTE_FLUSHES,
    CHECKED_PEAK_BYTES,
    CHECKED_FIGURE_COUNT
};

struct kernel_count {
    bool is_known;
    int64_t value;
    int64_t unseen;   /* at most so many more may have happened */
    int64_t optional; /* and at most so many are no concern of a replay */
};

/* What the real kernel counted, to check a replay against. */
struct kernel_count import_kernel_count(const struct import *import, enum checked_figure figure);

/* What a thread was doing as it flushed. */
enum flush_site {
    IN_NO_CALL,
    IN_FAULTS,
    IN_MAPPING,
    IN_PROTECTING,
    IN_ADVICE,
    IN_FILES,
    IN_MIGRATION,
    IN_FORK,
    IN_EXEC,
    IN_EXIT,
    IN_OTHER_CALLS,
    FLUSH_SITE_COUNT
};

/* The kernel's part of one of the two figures of flushes. */
int64_t import_flushes_at(const struct import *import, enum checked_figure figure,
                          enum flush_site site);

/*
 * Why a replay has `excess` more of the figure than the kernel, or less if that is negative. NULL
 * unless the log has evidence that can account for most of it. The caller frees the text.
 */
char *import_cause(const struct import *import, enum checked_figure figure, int64_t excess);

/* The same for remote sends, by CPUs that a process had left and that were in its mask or not. */
char *import_cause_in_masks(const struct import *import, int64_t excess);

/* With defaults for what neither the options nor the log gave, except for the release. */
struct recorded_host import_host(const struct import *import);

typedef struct import import_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(import_t, import_free)
