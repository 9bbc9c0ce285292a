/* Starts a native run, watches over it, and collects its result. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "native/host.h"
#include "native/host_run.h"
#include "util/error.h"
#include "util/memory_file.h"
#include "util/number.h"
#include "workload/scratch.h"

enum { WATCH_INTERVAL_NS = 250000000, STILL_LOOKS_FOR_DEADLOCK = 4 };

const char *native_caveat_text(enum native_caveat caveat)
{
    static const char *const texts[] = {
        [CAVEAT_NO_SWAP] = "the kernel has no swap, so pageout leaves anonymous pages in memory",
        [CAVEAT_NO_HUGE_PAGES] = "the kernel has transparent huge pages off, so huge does nothing",
    };

    return texts[caveat];
}

struct watch {
    int64_t waits;
    int still_looks;
};

static void look_for_deadlock(struct board *board, struct watch *watch)
{
    int64_t waits = 0, line = 0;
    bool all_wait = true;

    for_each_seat(seat, board) {
        int64_t waiting_at = seat->waiting_at;

        waits += seat->waits;
        all_wait = all_wait && (!seat->process || waiting_at);
        if (seat->process && waiting_at > 0)
            line = waiting_at;
    }
    watch->still_looks = all_wait && line && waits == watch->waits ? watch->still_looks + 1 : 0;
    watch->waits = waits;
    if (watch->still_looks == STILL_LOOKS_FOR_DEADLOCK) {
        host_run_of(board)->deadlock_line = line;
        host_run_of(board)->finished = true;
        host_end_run();
    }
}

static void wait_for_processes(struct board *board, const sigset_t *signals)
{
    struct watch watch = {0};

    for (;;) {
        pid_t ended = board_reap(board, -1, WNOHANG);

        if (ended < 0)
            return;
        if (ended > 0)
            continue;

        int number = sigtimedwait(signals, NULL, &(struct timespec){0, WATCH_INTERVAL_NS});

        if (number == SIGTERM)
            host_end_run();
        if (number < 0)
            look_for_deadlock(board, &watch);
    }
}

/* If memory runs out, the kernel should end the run rather than another program. */
static void volunteer_for_oom_kill(void)
{
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             NULL);
}

/* Leads a process group, adopts the run's orphans, and ends them all if the caller goes away. */
static _Noreturn void supervise(struct board *board, struct cursor *cursor, pid_t caller)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (setpgid(0, 0) != 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != caller)
        _exit(1);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)signal(SIGCHLD, SIG_DFL);

    pid_t first = fork();

    if (first < 0)
        board_fail_call(board, 0, "another process");
    if (first == 0) {
        volunteer_for_oom_kill();
        host_run_main(board, cursor);
    }
    wait_for_processes(board, &signals);
    board_close_all_windows(board);
    host_run_of(board)->finished = true;
    _exit(0);
}

void native_set_metrics(struct native_result *result, const struct counts *counts, int64_t time_ns)
{
    double ops = (double)counts->values[N_OPS], time = (double)time_ns;

    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        result->metrics[M_COUNTER(counter)] = (double)counts->values[counter];
        result->measured[M_COUNTER(counter)] = counts->known[counter];
    }
    result->metrics[M_TIME] = time;
    if (ops > 0 && time > 0) {
        result->metrics[M_OPS_PER_S] = round(ops * 1e12 / time) / 1000;
        result->metrics[M_NS_PER_OP] = round(time * 1000 / ops) / 1000;
    }
    result->measured[M_TIME] = result->measured[M_OPS_PER_S] = result->measured[M_NS_PER_OP] = true;
    result->measured[M_COUNTER(N_OPS)] = result->measured[M_COUNTER(N_REFUSED)] = true;
}

static bool run_supervised(struct host_run *run, struct cursor *cursor, GError **error)
{
    pid_t caller = getpid(), supervisor = fork();

    if (supervisor < 0)
        return fail_environment(error, "cannot start a process: %s", g_strerror(errno));
    if (supervisor == 0)
        supervise(&run->board, cursor, caller);
    while (waitpid(supervisor, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (run->error_code) {
        g_set_error_literal(error, MMUSIM_ERROR, run->error_code, run->error_message);
        return false;
    }
    return run->finished || fail_environment(error, "the run was stopped from outside");
}

bool native_run(const struct trace *trace, const struct trace_world *world, const int64_t *values,
                struct native_result *result, GError **error)
{
    struct host_run *run = mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (run == MAP_FAILED)
        return fail_environment(error, "cannot map shared memory: %s", g_strerror(errno));

    struct board *board = &run->board;
    struct system system = {0};
    int word_count;

    host_probe(&system);
    g_assert(world->cpus <= system.cpu_count && world->page_size == system.page_size);
    run->trace = trace;
    board_init(board, &system, trace_words(trace, &word_count));
    board->files[BACKING_FILE] = scratch_open(NULL);
    board->files[BACKING_TMPFS] = memory_file_new(NULL);

    struct cursor *cursor = cursor_new(trace, world, values);
    bool ran = run_supervised(run, cursor, error);

    *result = (struct native_result){.deadlock_line = run->deadlock_line};
    memcpy(result->caveat_lines, board->caveat_lines, sizeof result->caveat_lines);
    native_set_metrics(result, &board->counts, board->time_ns);
    cursor_free(cursor);
    for (int backing = 0; backing < BACKING_DEVICE; backing++)
        if (board->files[backing] >= 0)
            close(board->files[backing]);
    munmap(run, sizeof *run);
    return ran;
}

struct native_span native_span(const struct native_result *runs, int count, int metric)
{
    g_autofree double *sorted = g_new(double, count);

    for (int i = 0; i < count; i++)
        sorted[i] = runs[i].metrics[metric];
    numbers_sort(sorted, count);
    /* Of two middle values the lower, so that a count stays one that was seen. */
    return (struct native_span){sorted[0], sorted[(count - 1) / 2], sorted[count - 1]};
}

struct native_result native_median(const struct native_result *runs, int count)
{
    struct native_result median = runs[0];

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        median.metrics[metric] = native_span(runs, count, metric).median;
    return median;
}
