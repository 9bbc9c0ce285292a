/* Waits for the end of a recording, and adds up what the kernel counted for the program. */
#pragma once

#include "import/record/host.h"
#include "import/record/perf.h"
#include "import/record/record.h"

struct recording {
    struct recording_request request;
    int data_file, log_file, message_file; /* the recorder's data becomes text in the log */
    char *data, *log;                      /* their paths */
    struct perf_record perf;
    bool uses_perf;
    char *caveat;

    pid_t recorder, command; /* each is 0 unless it is a child that has not been waited for */
    int gate;                /* of the command, or -1 */
    int recorder_status, command_status;
    int64_t faults, peak_bytes, end_us;
    GArray *family; /* of pid_t: the processes that are attached to */
    struct host_counts host;

    bool holds_signals, has_left_command;
    sigset_t old_mask;
};

/* On the clock of the recorder's log. */
int64_t recording_now_us(const struct recording *recording);

/* Each returns once the recorder has ended. */
void follow_command(struct recording *recording);
void follow_process(struct recording *recording);
