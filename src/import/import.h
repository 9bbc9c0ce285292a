/*
 * Turns the log of a real program, from strace or perf, into a trace. It reads the log once, and
 * holds only the live threads and address spaces. Nothing but numbers passes from log to trace.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Which accesses to assume, where the log shows none. */
enum touch_policy { TOUCH_AUTO, TOUCH_ALL, TOUCH_RELEASED, TOUCH_NONE };
#define TOUCH_WORDS "auto|all|released|none"

enum thread_placement { THREADS_ANY, THREADS_RECORDED, THREADS_SPREAD };
#define PLACEMENT_WORDS "any|recorded|spread"

struct import_options {
    enum touch_policy touch;
    int64_t touch_limit; /* bytes, for each call */
    enum thread_placement placement;
    int64_t clock_hz; /* of the recorded machine: gaps become cycles */
};

#define IMPORT_DEFAULTS ((struct import_options){TOUCH_AUTO, 256 << 20, THREADS_ANY, 2000000000})

/* A finished import, whose trace waits in a temporary file. */
struct import;

/* `name` stands for the log in messages. */
struct import *import_read(FILE *log, const char *name, const struct import_options *options,
                           GError **error);
struct import *import_file(const char *path, const struct import_options *options, GError **error);
void import_free(struct import *import);

/* Writes the trace to a descriptor. `name` stands for it in messages. */
bool import_write(struct import *import, int descriptor, const char *name, GError **error);

/* What was taken, skipped and assumed, as whole lines. The caller frees it. */
char *import_summary(const struct import *import);

typedef struct import import_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(import_t, import_free)
