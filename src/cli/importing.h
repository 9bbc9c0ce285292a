/* What import and record share: the options that say what to assume, and the writing of a trace. */
#pragma once

#include "cli/cli.h"
#include "import/import.h"

struct importing {
    char *output, *touch, *touch_limit, *place, *clock, *silent, *arch, *page_size, *thp;
    gboolean names, no_check;
    GOptionEntry entries[12]; /* for usage.shared_options; they point into this struct */
    struct import_options options;
};

void importing_init(struct importing *importing);

/* Fills in `options` from what was typed. */
bool importing_read_options(struct importing *importing, GError **error);

/* Imports the log, which may be "-", and writes the trace or what stands in for one. */
struct import *importing_convert(const struct importing *importing, const char *log,
                                 GError **error);

/* Says how far to trust the trace. */
void importing_report(const struct importing *importing, struct import *import);
