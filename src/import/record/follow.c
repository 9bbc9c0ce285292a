#include "import/record/follow.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "import/record/snapshot.h"

enum { POLL_US = 10000, GRACE_US = 2000000 };

int64_t recording_now_us(const struct recording *recording)
{
    return recording->uses_perf ? g_get_monotonic_time() : g_get_real_time();
}

/* Waits for the children that have ended, and adds up what the kernel counted for the program. */
static void reap(struct recording *recording)
{
    for (siginfo_t ended = {0};
         waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid;
         ended.si_pid = 0) {
        bool is_recorder = ended.si_pid == recording->recorder;
        int64_t recorders_faults = is_recorder ? process_faults(ended.si_pid) : 0;
        struct rusage usage;
        int status;

        wait4(ended.si_pid, &status, 0, &usage);
        /* The command is strace's child, and counts as part of it. */
        if (recording->request.command && !(is_recorder && recording->uses_perf)) {
            recording->faults += usage.ru_minflt + usage.ru_majflt - recorders_faults;
            recording->peak_bytes = MAX(recording->peak_bytes, usage.ru_maxrss * 1024);
        }
        if (is_recorder) {
            recording->recorder = 0;
            recording->recorder_status = status;
        } else if (ended.si_pid == recording->command) {
            recording->command = 0;
            recording->command_status = status;
        }
    }
}

static void stop_recorder(struct recording *recording)
{
    if (recording->recorder && recording->uses_perf)
        perf_record_send(&recording->perf, "disable");
    recording->end_us = recording_now_us(recording);
    /* strace ignores other signals while it runs a command. It has written each line as it came. */
    if (recording->recorder)
        kill(recording->recorder,
             recording->uses_perf || !recording->request.command ? SIGINT : SIGKILL);
    for (reap(recording); recording->recorder; reap(recording))
        wait_for_signal(G_USEC_PER_SEC);
}

static bool has_other_children(const struct recording *recording)
{
    g_autoptr(GArray) children = list_children(getpid());

    return children->len > (recording->recorder ? 1 : 0);
}

/* A program may take Ctrl-C for a key of its own, so only a second one ends the recording. */
void follow_command(struct recording *recording)
{
    int64_t deadline = INT64_MAX;
    bool was_signalled = false, has_told = false;

    for (reap(recording); recording->recorder || recording->command; reap(recording)) {
        bool is_left_to_children = recording->uses_perf && !recording->command;

        if (is_left_to_children && (was_signalled || !has_other_children(recording)))
            break;
        if (g_get_monotonic_time() >= deadline) {
            recording->has_left_command = true;
            recording->request.notify("the command has not ended, and goes on unrecorded");
            break;
        }
        if (is_left_to_children && !has_told)
            recording->request.notify("the command has left processes behind; recording until "
                                      "they end, or until Ctrl-C");
        has_told |= is_left_to_children;

        struct signal signal = wait_for_signal(G_USEC_PER_SEC);

        if (!signal.number)
            continue;
        forward_signal(recording->recorder, signal);
        if (was_signalled || !signal.is_from_keys)
            deadline = MIN(deadline, g_get_monotonic_time() + GRACE_US);
        was_signalled = true;
    }
    stop_recorder(recording);
}

/* The kernel's count is the sum of the family's faults, and the size of its largest process. */
static void poll_family(struct recording *recording, int64_t *last_faults)
{
    for (guint i = 0; i < recording->family->len; i++) {
        pid_t pid = g_array_index(recording->family, pid_t, i);
        int64_t faults = recording->uses_perf ? 0 : process_faults(pid);
        int64_t resident = process_resident_bytes(pid);

        recording->peak_bytes = MAX(recording->peak_bytes, resident);
        recording->faults += last_faults[i] ? MAX(faults - last_faults[i], 0) : 0;
        last_faults[i] = MAX(last_faults[i], faults);
    }
}

void follow_process(struct recording *recording)
{
    int64_t duration = recording->request.duration_us, start = g_get_monotonic_time();
    int64_t end = duration ? start + duration : INT64_MAX, left;
    g_autofree int64_t *last_faults = g_new0(int64_t, recording->family->len);

    if (!duration)
        recording->request.notify("recording until the process ends, or until Ctrl-C");
    do {
        poll_family(recording, last_faults);
        reap(recording);
        left = end - g_get_monotonic_time();
    } while (recording->recorder && left > 0 &&
             !wait_for_signal(MIN(left, (int64_t)recording->family->len * POLL_US)).number);
    poll_family(recording, last_faults);
    stop_recorder(recording);
}
