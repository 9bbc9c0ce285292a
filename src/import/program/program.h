/*
 * The recorded program, as far as the log has shown it. The readers of each format report events
 * in the log's order, and these functions write each thread's lines.
 *
 * Threads of a replay drift apart. So wherever one thread used what another had used before it, the
 * trace makes it wait for that one. Every such wait points back in the log, so none can deadlock.
 */
#pragma once

#include "import/import.h"
#include "import/program/call.h"
#include "import/program/flushes.h"
#include "import/write/spool.h"

enum { NO_TIME = -1, NO_CPU = -1 };

struct range {
    uint64_t start, end;
};

enum occasion { AFTER_MAPPING, AFTER_ALLOWING, BEFORE_RELEASING, BEFORE_UNMAPPING };

/* Which thread last did something, and as which event of the log. It holds a reference. */
struct event_ref {
    struct recorded_thread *thread;
    int64_t event;
};

/* A thread comes after all that its starter did before this event. */
struct origin {
    int64_t number, event;
};

struct work_end {
    int64_t place; /* in the spool */
    int depth;
};

enum fault_kind { FAULT_READ, FAULT_WRITE, FAULT_EITHER };

struct fault {
    uint64_t address;
    enum fault_kind kind;
    enum { PAGE_UNKNOWN, PAGE_ABSENT, PAGE_PRESENT } page;
    int64_t period; /* how many faults it stands for */
};

/* The line that starts a thread. It is written late, once the log has shown on which CPU. */
struct opening {
    const char *word, *option; /* the word is NULL once it is written, and for the root */
    int64_t place;             /* in the spool */
    int starters_cpu;
    bool shares_cpu; /* with its starter */
};

struct recorded_process {
    struct program *program;
    GList link;  /* in its processes */
    int64_t pid; /* 0 if the log does not say; see process_set_pid() */
    int64_t number;
    GQueue threads;   /* the live ones, oldest first */
    GTree *unmappers; /* those of them that are in munmap or mremap */
    struct recorded_thread *leader;
    struct layout *layout;
    GTree *descriptors; /* see descriptors.c */
    bool refuses_huge_pages;
    int first_cpu; /* or NO_CPU */
    bool has_other_cpus;
    int64_t unplaced_faults; /* that samples stand for; see faults.c */
    bool shows_victims;      /* threads that the log shows on a CPU, by no act of theirs */

    /* For one that was there when the recording began; see attached.c. */
    struct recorded_thread *stand_in;
    struct strand corrections;

    struct event_ref last_wake;
    struct event_ref exiter; /* it has begun to end the other threads */
    bool had_victims;        /* of that */
    GArray *work_ends;       /* see thread_note_end() */

    /* Assumed touches, held back in case huge-page advice or the log's first fault comes next. */
    struct recorded_thread *touching_thread;
    struct range untouched;
    enum occasion untouched_since;
};

/* Times are nanoseconds. A thread that has ended lives on while an event_ref names it. */
struct recorded_thread {
    struct program *program;
    struct recorded_process *process; /* NULL once it has ended */
    GList link;                       /* in its threads */
    int64_t tid, number, references;
    int depth, cpu;
    bool was_seen, is_stranger; /* the latter: the log does not show its birth */
    bool was_attached;          /* it was there when the recording began */
    bool is_reaped;
    char *name;            /* as the trace last gave it, or NULL */
    const char *last_line; /* it comes after any posts that others ask for, or is NULL */
    struct origin starter;
    struct opening opening;
    struct strand strand;
    GHashTable *links;  /* with older threads */
    int64_t last_event; /* that gave it a line */

    int64_t birth;
    int64_t clock; /* its time is accounted for up to here */
    int64_t owed_compute, owed_sleep;
    int64_t first_wait; /* for a CPU; see thread_advance() */
    int64_t fault_end;  /* of its last one, or NO_TIME */
    int64_t away_since; /* off its CPU, or NO_TIME */
    bool is_preempted, in_fault;
    bool has_woken;     /* since the last membarrier of its process */
    struct fault fault; /* that it is in, if the replay is to take it only once that has ended */
    int64_t fault_event;
    struct event_ref lender; /* whose address space it has until it execs, after a vfork */
    bool gap_is_wait;        /* its last call blocked, for a time that the log does not give */

    enum flush_reason unpaired_flush;
    bool in_call, call_was_applied, call_has_flushed, in_exec;
    int64_t alias;       /* what its starter's clone returned, in case the log goes by that */
    int64_t last_child;  /* the tid of the one that its present call has started, or 0 */
    int64_t coming_tid;  /* of the child that it is starting, if perf has told; or 0 */
    int64_t coming_file; /* the same for the file that it is mapping */
    struct call call;
    int64_t call_time, call_event, call_away;
    GString *call_text;  /* for the reader */
    GArray *call_ranges; /* of process_madvise or move_pages, if the log gives them; or NULL */
};

enum log_format { LOG_UNKNOWN, LOG_STRACE, LOG_PERF, LOG_PERF_TRACE, LOG_FTRACE, LOG_TRACE_CMD };

/* How the recorded host was set up, if mmusim recorded the log. */
struct host_settings {
    bool are_known, has_mglru, balances_numa;
    int swap;             /* a value of kernel.swap */
    int64_t mthp_sizes;   /* one bit for each */
    int64_t cgroup_limit; /* or 0 */
};

/* What the host's kernel did unasked meanwhile, to any process. */
enum host_activity {
    HOST_RECLAIMED,
    HOST_MIGRATED,
    HOST_HINTED,
    HOST_COLLAPSED,
    HOST_LACKED_HUGE_PAGES,
    HOST_MET_LIMIT, /* of the program's cgroup */
    HOST_ACTIVITY_COUNT
};

#define HOST_ACTIVITY_KEYS                                                                 \
    {                                                                                      \
        " reclaimed=", " migrated=", " hinted=", " collapsed=", " fallbacks=", " limited=" \
    }

/* Counts of what the log shows and a replay does not do. */
struct evidence {
    int64_t refaults;     /* on anonymous pages that no call had released */
    int64_t raced;        /* the same, while another thread was faulting there */
    int64_t redirtied;    /* write faults on shared pages of files, after no sync of the log */
    int64_t unsent;       /* flushes that stayed local, in a process that had run on other CPUs */
    int64_t lone_sends;   /* flushes that went to other CPUs, in a process with one thread */
    int64_t file_bytes;   /* the most of one file that its faults can have mapped */
    int64_t forked_bytes; /* that attached processes shared with relatives */
    int64_t host[HOST_ACTIVITY_COUNT];
};

struct program {
    struct import_options options;
    enum log_format format;
    struct spool spool;
    GHashTable *threads;    /* the live ones, by tid */
    GHashTable *aliases;    /* the same, by alias */
    GQueue cloners;         /* those in a call that starts a thread, in the order of the calls */
    GQueue processes;       /* the live ones, oldest first */
    GTree *pids;            /* the same, by pid and then by age */
    GHashTable *leaderless; /* those whose leader has ended, by its tid */
    struct recorded_thread *root;          /* it starts processes of unknown origin */
    struct recorded_process *root_process; /* or NULL once that has ended */
    GHashTable *ended_tids;                /* whose last events are no new thread's */
    struct event_ref last_exit;
    int64_t event, now, least_gap;
    struct event_ref last_sender; /* of a flush to other CPUs */
    struct files *files;          /* see file_names.c */

    int64_t thread_count, process_count, link_count, call_count, fault_count;
    int64_t clone_count;     /* among those calls */
    int64_t stand_in_count;  /* among those threads */
    int64_t work_cycles;     /* of all compute lines */
    int64_t tlb_misses;      /* that samples stand for */
    int64_t populated_pages; /* by calls, with no event for each fault */
    int64_t awaited_threads; /* that strace attached to, and that have not spoken yet */
    int64_t call_starts, call_ends;
    int cpu_count;
    bool shows_children, shows_faults, shows_switches, shows_other_calls, shows_waits, shows_closes;
    bool was_attached, records_flushes, shows_raw_calls, lost_events, has_32_bit_program;
    bool is_measuring;    /* the attached processes have been set up */
    bool ends_each_fault; /* that did not fail */
    bool counts_misses, has_sampled_faults, has_sampled_calls;
    bool was_overwritten;  /* the recorder's ring buffer, so the log lacks its start */
    bool merged_strangers; /* into a process that may not be theirs */
    bool has_times, has_durations, has_cpus, has_fault_ends, assumed_touches, assumed_sleep,
        wrote_gap;
    GTree *skipped, *guessed, *unreplayed; /* counts, by what */

    struct host_settings settings;
    struct evidence evidence;
    struct flushes flushes;
    struct kernel_count noted_faults, noted_peak; /* by mmusim record */
};

/* NULL if there is none. */
static inline struct recorded_process *oldest_process(const struct program *program)
{
    return program->processes.head ? program->processes.head->data : NULL;
}

static inline struct recorded_process *newest_process(const struct program *program)
{
    return program->processes.tail ? program->processes.tail->data : NULL;
}

static inline struct recorded_thread *oldest_thread(const struct recorded_process *process)
{
    return process->threads.head->data;
}

static inline uint64_t program_page(const struct program *program)
{
    return program->options.host.page_size ? (uint64_t)program->options.host.page_size : 4096;
}

/* If not, a thread that blocks looks the same as one that works. */
static inline bool program_shows_blocking(const struct program *program)
{
    return program->shows_switches || program->shows_other_calls;
}

bool program_init(struct program *program, const struct import_options *options, GError **error);

/* Ends the threads that the log leaves alive. After it, the spool is complete. */
void program_finish(struct program *program);
void program_clear(struct program *program);

#define FOREIGN_LINES "lines that are not part of the log"
#define PARTIAL_CALLS "calls that the log has only part of"
#define FAILED_FAULTS "faults that ended in a signal or an error"
#define FAILED_CALLS "failed calls"

/* Counts something for the summary. */
void program_skip(struct program *program, const char *what);
void program_guess(struct program *program, const char *what);

void program_lose_events(struct program *program);

/* Notes a call that can flush and that no line can stand for. Returns `what`. */
const char *program_unreplayed(struct program *program, const char *what);

/* Threads (threads.c) */

struct recorded_thread *program_find_thread(const struct program *program, int64_t tid);
void thread_set_tid(struct recorded_thread *thread, int64_t tid);
void thread_forget_tid(struct recorded_thread *thread);

/* A thread whose birth the log lacks: of `process`, or if that is NULL of a new one. */
struct recorded_thread *program_add_stranger(struct program *program, int64_t tid, int64_t time,
                                             struct recorded_process *process);

GTree *pids_new(void);

/* NULL if no live process has that pid. */
struct recorded_process *program_find_process(const struct program *program, int64_t pid);
void process_set_pid(struct recorded_process *process, int64_t pid);

/* 0 takes it away. */
void thread_set_alias(struct recorded_thread *thread, int64_t alias);

void process_note_cpu(struct recorded_process *process, int cpu);

struct recorded_thread *start_empty_process(struct recorded_thread *starter, int64_t tid,
                                            int64_t time);
struct recorded_thread *start_thread(struct recorded_thread *starter,
                                     struct recorded_process *process, int64_t tid, int64_t time);

/* Whether it is in a clone whose child the log has not shown yet. */
bool thread_awaits_child(const struct recorded_thread *thread);

struct recorded_thread *thread_clone(struct recorded_thread *parent, int64_t tid, int64_t time,
                                     uint64_t flags);

/* The same for the clone that the parent is in. */
struct recorded_thread *thread_clone_by_call(struct recorded_thread *parent, int64_t tid);

/* Ends of threads and programs (exits.c) */

/* Returns the thread that goes on, which is another if this one was in the wrong process. */
struct recorded_thread *thread_exec(struct recorded_thread *thread, int64_t time);

void process_set_leader(struct recorded_process *process, struct recorded_thread *thread);
void thread_begin_exit_group(struct recorded_thread *thread);
void thread_exit(struct recorded_thread *thread, int64_t time);
void process_exit(struct recorded_process *process, int64_t time);

/* The log ends while the process goes on. Its running threads run until `ender` has done. */
void process_end_with_log(struct recorded_process *process, struct recorded_thread *ender,
                          int64_t time);

/* Processes that were there when the recording began (attached.c) */

/* Starts the stand-in: a thread that makes the memory that the process had. */
void program_attach(struct program *program, int64_t pid);

/* The first of these starts the measurement, so all memory must have been made. */
struct recorded_thread *process_add_attached(struct recorded_process *process, int64_t tid,
                                             int64_t time, int cpu);

/* The log shows that the page was absent, which the snapshot may have had resident. */
void process_correct_snapshot(struct recorded_process *process, uint64_t address);

/* The recording is over, and so is the measurement. */
void program_detach(struct program *program, int64_t time);

/* Lines and their order (lines.c) */

/* Leaves room among the starter's lines for the child's, and for "WORD 1 OPTION on CPU". */
void thread_nest(struct recorded_thread *starter, struct recorded_thread *child, const char *word,
                 const char *option);

/* Writes that line, unless that has been done. The CPU may be NO_CPU. */
void thread_open(struct recorded_thread *thread, int cpu);

/* The same for a thread that is to be left out of the replay. */
void thread_omit(struct recorded_thread *thread);

void thread_write(struct recorded_thread *thread, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Lines that are no work of the thread's: the end of its process does not wait for them. */
void thread_pin(struct recorded_thread *thread, int cpu);
void thread_set_name(struct recorded_thread *thread, const char *name, size_t length);

/* Counts the time up to `time` as the thread's own work. */
void thread_advance(struct recorded_thread *thread, int64_t time);

/* Writes the compute and sleep that it has gathered. */
void thread_settle(struct recorded_thread *thread);

/* Makes `thread` wait until the thread of `earlier` has done all that it has written so far. */
void thread_follow(struct recorded_thread *thread, struct event_ref earlier);

/* The same for all that `other` has done, its time included. */
void thread_follow_now(struct recorded_thread *thread, struct recorded_thread *other);

/* Makes `thread` wait until the last thread of a process has torn that down. Only one can. */
bool thread_reap(struct recorded_thread *thread, struct recorded_thread *ended);

/* Notes where the work of a thread that ends stops, which may be long before its last sleep. */
void thread_note_end(struct recorded_thread *thread);

/* Makes `thread` wait for the work of all such threads of the process. */
void thread_await_ended(struct recorded_thread *thread, struct recorded_process *process);

void thread_unref(struct recorded_thread *thread);
void replace_thread(struct recorded_thread **holder, struct recorded_thread *thread);
void event_ref_set(struct event_ref *ref, struct recorded_thread *thread); /* NULL clears it */
struct event_ref event_ref_copy(struct event_ref ref);

/* Events (events.c). Each starts with thread_seen(). */

void thread_seen(struct recorded_thread *thread, int64_t time, int cpu);
void thread_enter_call(struct recorded_thread *thread, int64_t time, const struct call *call);

/* If the log has never shown the thread at work, and hides blocking, it slept until `time`. */
bool thread_sleep_if_silent(struct recorded_thread *thread, int64_t time);

/* Its call, if it is in one, is over and needs nothing more. */
void thread_forget_call(struct recorded_thread *thread);

/* The log will not give the end of the thread's call, if it is in one. */
void thread_drop_call(struct recorded_thread *thread);

/*
 * `time` is NO_TIME if the log gives only the call's start. The result of a failure is its errno.
 * The thread may be gone afterwards.
 */
void thread_leave_call(struct recorded_thread *thread, int64_t time, enum outcome outcome,
                       uint64_t result);

void thread_fault(struct recorded_thread *thread, int64_t time, struct fault fault);

/* The log shows it on a CPU, by an event that is no act of its own. */
void thread_runs(struct recorded_thread *thread, int64_t time);

enum flush_site thread_flush_site(const struct recorded_thread *thread);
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

/* For perf script, ftrace and trace-cmd report. */
struct tracepoint_reader {
    struct program *program;
    bool has_fault_tracepoints, has_fault_samples;
};

struct sample;
void tracepoint_read(struct tracepoint_reader *reader, const struct sample *whole);

/* The lines that mmusim record adds to any log; see snapshot.h. */
bool notes_read_line(struct program *program, const char *line);

/* Reads SECONDS[.FRACTION] and moves past it. NO_TIME if there is none. */
int64_t read_seconds(const char **at);
