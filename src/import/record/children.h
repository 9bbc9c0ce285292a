/* The processes of a recording: starting them, passing signals on, and waiting for their ends. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* A command line under construction. Its words are constants, or outlive it. */
void add_words(GPtrArray *words, const char *const *more);

#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})

/* Runs a tool to its end. If it fails, returns NULL, and `*why` is a short reason. */
char *tool_output(GPtrArray *words, char **why);

/* The gist of what a tool said as it failed. The caller frees it. */
char *tool_complaint(const char *said);

struct launch {
    int output;        /* for its output and if it is aloof its errors, or -1 for the caller's */
    int control;       /* it becomes descriptors 3 and 4, or is -1 */
    bool is_aloof;     /* from the terminal's signals; it then ends with the caller */
    bool keeps_errors; /* out of `output` */
};

/* 0 if it could not be started. */
pid_t start_tool(GPtrArray *words, struct launch launch, GError **error);

/* Forks a child that runs the command once a byte comes from `*gate`, and ends if that is closed.
 */
pid_t start_behind_gate(char **command, int *gate, GError **error);

/* While these are held, wait_for_signal() takes them, and orphans become the caller's children. */
void hold_signals(sigset_t *old_mask);
void release_signals(const sigset_t *old_mask);

struct signal {
    int number;        /* of one that asks to stop, or 0 after a child's end or after the time */
    bool is_from_keys; /* so the terminal has sent it to the whole process group */
};

struct signal wait_for_signal(int64_t microseconds);

/* Of pid_t. */
GArray *list_children(pid_t parent);

/* Of pid_t: the process and then its descendants, without zombies, the caller and the caller's. */
GArray *list_family(pid_t pid);

/* Takes the descendants that have ended out of such a list. False if there were none. */
bool drop_ended(GArray *family);

/* As in "1,2". The caller frees it. */
char *join_pids(const GArray *pids);

/* Sends it to the caller's descendants except the recorder, unless the terminal has done so. */
void forward_signal(pid_t recorder, struct signal signal);
