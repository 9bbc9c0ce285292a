/*
 * The recorded program, as far as the log has shown it. The readers of each format report events
 * in the log's order, and these functions write each thread's lines.
 *
 * Threads of a replay drift apart. So wherever one thread used what another had used before it, the
 * trace makes it wait for that one. Every such wait points back in the log, so none can deadlock.
 */
#pragma once

#include "import/call.h"
#include "import/import.h"
#include "import/spool.h"

enum { NO_TIME = -1, NO_CPU = -1 };

/* Which thread last did something, and as which event of the log. It holds a reference. */
struct stamp {
    struct recorded_thread *thread;
    int64_t event;
};

/* A thread comes after all that its starter did before this event. */
struct origin {
    int64_t number, event;
};

struct recorded_process {
    int64_t pid;        /* 0 if the log does not say */
    GPtrArray *threads; /* the live ones */
    struct recorded_thread *leader;
    struct layout *layout;
    struct stamp last_wake;
};

/* Times are nanoseconds. A thread that has ended lives on while a stamp names it. */
struct recorded_thread {
    struct program *program;
    struct recorded_process *process; /* NULL once it has ended */
    int64_t tid, number, references;
    int depth, cpu;
    bool was_seen, is_stranger; /* the latter: the log does not show its birth */
    struct origin starter;
    struct strand strand;
    GHashTable *links;  /* with older threads */
    int64_t last_event; /* that gave it a line */

    int64_t clock; /* its time is accounted for up to here */
    int64_t owed_compute, owed_sleep;
    int64_t fault_end;  /* of its last one, or NO_TIME */
    int64_t away_since; /* off its CPU, or NO_TIME */
    bool is_preempted, in_fault;
    bool gap_is_wait; /* its last call blocked, for a time that the log does not give */

    bool in_call, call_was_applied;
    struct call call;
    int64_t call_time, call_event, call_away;
    GString *call_text; /* for the reader */
};

struct program {
    struct import_options options;
    struct spool spool;
    GHashTable *threads; /* the live ones, by tid */
    GPtrArray *processes;
    struct recorded_thread *root;
    struct stamp last_exit;
    int64_t event, now, least_gap;

    int64_t thread_count, process_count, link_count, call_count, fault_count;
    int64_t clone_count; /* among those calls */
    bool shows_children;
    bool merged_strangers; /* into a process that may not be theirs */
    bool has_times, has_durations, has_cpus, has_fault_ends, shows_switches, assumed_touches,
        wrote_gap;
    GTree *skipped, *guessed; /* counts, by what */
};

bool program_init(struct program *program, const struct import_options *options, GError **error);

/* Ends the threads that the log leaves alive. After it, the spool is complete. */
void program_finish(struct program *program);
void program_clear(struct program *program);

#define FOREIGN_LINES "lines that are not part of the log"
#define PARTIAL_CALLS "calls that the log has only part of"

/* Counts something for the summary. */
void program_skip(struct program *program, const char *what);
void program_guess(struct program *program, const char *what);

/* Threads (threads.c) */

struct recorded_thread *program_find_thread(const struct program *program, int64_t tid);
void thread_set_tid(struct recorded_thread *thread, int64_t tid);

/* A thread whose birth the log lacks: of `process`, or if that is NULL of a new one. */
struct recorded_thread *program_add_stranger(struct program *program, int64_t tid, int64_t time,
                                             struct recorded_process *process);

struct recorded_thread *thread_clone(struct recorded_thread *parent, int64_t tid, int64_t time,
                                     uint64_t flags);

/* Returns the thread that goes on, which is another if this one was in the wrong process. */
struct recorded_thread *thread_exec(struct recorded_thread *thread, int64_t time);

void thread_exit(struct recorded_thread *thread, int64_t time);
void process_exit(struct recorded_process *process, int64_t time);

/* Lines and their order (lines.c) */

void thread_write(struct recorded_thread *thread, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Counts the time up to `time` as the thread's own work. */
void thread_advance(struct recorded_thread *thread, int64_t time);

/* Writes the compute and sleep that it has gathered. */
void thread_settle(struct recorded_thread *thread);

/* Makes `thread` wait until the stamp's thread has done all that it has written so far. */
void thread_follow(struct recorded_thread *thread, struct stamp stamp);

void thread_unref(struct recorded_thread *thread);
void stamp_set(struct stamp *stamp, struct recorded_thread *thread); /* NULL clears it */
struct stamp stamp_copy(struct stamp stamp);

/* Events (events.c). Each starts with thread_seen(). */

void thread_seen(struct recorded_thread *thread, int64_t time, int cpu);
void thread_enter_call(struct recorded_thread *thread, int64_t time, const struct call *call);

/* The log will not give the end of the thread's call, if it is in one. */
void thread_drop_call(struct recorded_thread *thread);

enum outcome { OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_UNKNOWN };

/* `time` is NO_TIME if the log gives only the call's start. The thread may be gone afterwards. */
void thread_leave_call(struct recorded_thread *thread, int64_t time, enum outcome outcome,
                       uint64_t result);

enum fault_kind { FAULT_READ, FAULT_WRITE, FAULT_EITHER };

void thread_fault(struct recorded_thread *thread, int64_t time, uint64_t address,
                  enum fault_kind kind);
void thread_end_fault(struct recorded_thread *thread, int64_t time);
void thread_leave_cpu(struct recorded_thread *thread, int64_t time, bool preempted);
void thread_regain_cpu(struct recorded_thread *thread, int64_t time);

/* The readers. Each takes one line, and says whether it was in its format. */

struct strace_reader;
struct strace_reader *strace_reader_new(struct program *program);
bool strace_read_line(struct strace_reader *reader, char *line);
bool strace_reader_is_waiting(const struct strace_reader *reader); /* it holds lines back */
void strace_reader_finish(struct strace_reader *reader);           /* reads them */
void strace_reader_free(struct strace_reader *reader);

struct perf_reader {
    struct program *program;
    bool has_fault_tracepoints, has_fault_samples;
};

bool perf_read_line(struct perf_reader *reader, const char *line);

/* Reads SECONDS[.FRACTION] and moves past it. NO_TIME if there is none. */
int64_t read_seconds(const char **at);
