/* Records a command or a running process with perf, or with strace where perf is not allowed. */
#pragma once

#include <sys/types.h>

#include "import/import.h"

enum recorder { RECORDER_AUTO, RECORDER_PERF, RECORDER_STRACE };
#define RECORDER_WORDS "auto|perf|strace"

struct recording_request {
    enum recorder recorder;
    char **command; /* it shares the caller's input and output; NULL to attach to `pid` */
    pid_t pid;
    int64_t duration_us; /* of an attachment; 0 until a signal comes or the process ends */
    bool keeps_names;
    void (*notify)(const char *news);
};

struct recording;

/* Finds out which recorder works here, and makes it ready. */
struct recording *recording_new(const struct recording_request *request, GError **error);
void recording_free(struct recording *recording);

/* What this recording will lack and why, or NULL. */
const char *recording_caveat(const struct recording *recording);

/*
 * `*succeeded` is false if there was a command, and it did not exit with 0. Signals stay held after
 * it, so that one more Ctrl-C loses nothing; release them once the trace is written.
 */
bool recording_run(struct recording *recording, bool *succeeded, GError **error);
void recording_release_signals(struct recording *recording);

/* The path of the log as text. It goes away with the recording. */
const char *recording_log(const struct recording *recording);

typedef struct recording recording_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording_t, recording_free)
