/*
 * What mmusim record adds to a recorder's log, as lines that start with "mmusim: ". They give the
 * host, the state of an attached process, and the kernel's counts. read/notes.c reads them. All of
 * it comes from /proc and /sys, so the process does not stop.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NOTE "mmusim: "

/* 0 if the text lacks the key. */
int64_t number_after(const char *text, const char *key);

/* The process that has this thread, or 0 if there is none. */
pid_t process_of_thread(pid_t tid);

/* Its mappings, resident pages and open files. All memory must be noted before any thread. */
bool snapshot_memory(GString *out, pid_t pid, GError **error);
void snapshot_threads(GString *out, pid_t pid, int64_t now_us);

/* Each is 0 if the process is gone. The faults are its own, without its children's. */
int64_t process_resident_bytes(pid_t pid);
int64_t process_faults(pid_t pid);
