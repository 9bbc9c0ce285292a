/*
 * ftrace has a ring buffer for each CPU, and a busy CPU overwrites its own sooner. A log then
 * starts with a stretch that has only some CPUs' events, in which the others' threads seem to do
 * nothing.
 */
#pragma once

#include "import/read/log.h"

/* For ftrace's header, if it wrote more entries than it kept, and its mark at a CPU's first event.
 */
bool ring_tells_of_overwriting(const char *line);

/* The CPU before whose next event trace-cmd or trace_pipe says that some are missing; or NO_CPU. */
int ring_cpu_of_gap(const char *line);

struct ring_cut {
    int64_t events;    /* that were left out */
    bool starts_later; /* so what was read before is of the incomplete stretch too */
};

/* Moves the log from `line`, its last, to the first line from which every CPU's events survive. */
bool ring_skip_incomplete(struct log *log, const char *line, struct ring_cut *cut, GError **error);
