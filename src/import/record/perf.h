/* Runs perf record on a process, and switches it on and off through its control descriptor. */
#pragma once

#include "import/record/children.h"

struct perf_record {
    pid_t pid;
    int control; /* -1 unless it was started */
    bool tells_writes, records_flushes, counts_misses;
};

/*
 * Attaches to the process and its descendants, and returns once perf is ready, with its events off.
 * It writes to the path `data`, and its messages to the descriptor `messages`. If it cannot, `*why`
 * says why.
 */
bool perf_record_start(struct perf_record *perf, pid_t target, const char *data, int messages,
                       char **why);

/* `command` is "enable" or "disable". False if perf has ended. */
bool perf_record_send(const struct perf_record *perf, const char *command);

/* Appends its data as text to the descriptor. */
bool perf_record_print(const char *data, int log, GError **error);

/* The gist of what a tool wrote to that descriptor. The caller frees it. */
char *complaint_in(int messages);
