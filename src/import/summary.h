/* Words what an import took, skipped and assumed, and what its log lacks. */
#pragma once

#include "import/program/program.h"

#define ADVICE_FOR_32_BITS \
    "tracepoints do not see the calls of a 32-bit program; use 'mmusim record --tool strace'"

struct import {
    struct program program;
    char *statistics; /* see import_statistics() */
};

bool has_events(const struct program *program);

/* Refuses a log that gives neither a trace nor a summary of flushes. */
bool check_content(const struct program *program, const char *name, GError **error);

/* The names and counts of what can flush and has no line, or NULL. The caller frees it. */
char *list_unreplayed(const struct program *program);

/* Whole lines, each after `lead`. */
void append_assumptions(GString *out, const char *lead, const struct program *program);
