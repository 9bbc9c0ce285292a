/* Runs a command under perf, or under strace where perf is not allowed, and imports the log. */
#pragma once

#include "import/import.h"

enum recorder { RECORDER_AUTO, RECORDER_PERF, RECORDER_STRACE };
#define RECORDER_WORDS "auto|perf|strace"

struct recording;

/* Finds out which recorder works here, and with which events. */
struct recording *recording_new(enum recorder wanted, GError **error);
void recording_free(struct recording *recording);

/* What this recording will lack and why, or NULL. */
const char *recording_caveat(const struct recording *recording);

/* The command shares the caller's input and output. `*succeeded` is whether it exited with 0. */
bool recording_run(struct recording *recording, char **command, bool *succeeded, GError **error);

/* The path of the log as text. It goes away with the recording. */
const char *recording_log(const struct recording *recording);

typedef struct recording recording_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording_t, recording_free)
