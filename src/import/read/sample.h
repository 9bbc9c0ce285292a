/* One line of perf script, perf trace, ftrace or trace-cmd report: who, when, where and what. */
#pragma once

#include "import/program/program.h"

enum { MAX_LOG_CPUS = 1 << 14 };

struct sample {
    enum log_format format;
    int64_t pid, tid, time; /* the pid is 0 if it was not printed */
    int64_t period;         /* how many such events it stands for */
    int cpu;
    const char *name; /* of the thread */
    size_t name_length;
    const char *event, *details;
    bool lacks_tid; /* so `tid` stands for its CPU and name, or for a flush is 0 */
};

/* For "COMMAND [PID/]TID [CPU] TIME: [PERIOD] EVENT: DETAILS", and ftrace's "COMMAND-TID". */
bool sample_read(const char *line, struct sample *sample);

/* Takes the name from `line` up to `end`. */
void sample_set_name(struct sample *sample, const char *line, const char *end);

/* Its thread, which is added if it is new. */
struct recorded_thread *sample_thread(struct program *program, const struct sample *sample);

/* The same, after a call whose end the log lacks. */
struct recorded_thread *sample_thread_between_calls(struct program *program,
                                                    const struct sample *sample);

/* The last events of a thread come after its end. */
bool sample_is_of_ended(const struct program *program, const struct sample *sample);

/* For an event that any task on the host may have. NULL unless the thread is the program's. */
struct recorded_thread *sample_bystander(struct program *program, const struct sample *sample);

/* For perf's own PERF_RECORD_* lines (perf_records.c). */
void sample_read_record(struct program *program, const struct sample *sample);

/* Reads the number after `key`, which must be all of a word. */
bool read_field(const char *details, const char *key, int base, uint64_t *value);

/* For an event of tlb_flush. */
void sample_flush(struct program *program, const struct sample *sample);

/* Counts it as skipped, by its name. */
void sample_skip(struct program *program, const struct sample *sample);
