/* Words what an import took, skipped and assumed, and what its log lacks. */
#pragma once

#include "import/program/program.h"

struct import {
    struct program program;
    char *statistics; /* see import_statistics() */
};

/* Refuses a log that gives neither a trace nor a summary of flushes. */
bool check_content(const struct program *program, const char *name, GError **error);

/* Whole lines, each after `lead`. */
void append_assumptions(GString *out, const char *lead, const struct program *program);
