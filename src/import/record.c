#include "import/record.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/error.h"
#include "workload/scratch.h"

struct recording {
    int data_file, log_file; /* perf writes the first, which then becomes text in the second */
    char *data, *log;        /* their paths */
    GPtrArray *perf;         /* the start of its command line, or NULL for strace */
    char *caveat;
};

/* A command line under construction. Its words are constants, or outlive it. */
static void add_words(GPtrArray *words, const char *const *more)
{
    for (; *more; more++)
        g_ptr_array_add(words, (char *)*more);
}

#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})

#define CALL_EVENTS(name) "syscalls:sys_enter_" name ",syscalls:sys_exit_" name ","

/* clang-format off */
static const char call_events[] =
    CALL_EVENTS("mmap") CALL_EVENTS("munmap") CALL_EVENTS("mprotect") CALL_EVENTS("madvise")
    CALL_EVENTS("mremap") CALL_EVENTS("brk") CALL_EVENTS("futex") CALL_EVENTS("wait4")
    CALL_EVENTS("clone*") "task:task_newtask,sched:sched_process_exec,sched:sched_process_exit";
/* clang-format on */

/* The signals that are blocked during a recording, and taken while waiting for it. */
static sigset_t awaited_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

/* The caller holds these off, and the command must not inherit that. */
static void restore_signals(gpointer data G_GNUC_UNUSED)
{
    sigset_t awaited = awaited_signals();

    sigprocmask(SIG_UNBLOCK, &awaited, NULL);
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGQUIT, SIG_DFL);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);
}

/* Whether the recorder can run `true`. If not, `*why` is the first thing that it said. */
static bool works(const struct recording *recording, GPtrArray *start, char **why)
{
    g_autoptr(GPtrArray) words = g_ptr_array_copy(start, NULL, NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *said = NULL;
    int status;

    ADD_WORDS(words, "--", "true");
    g_ptr_array_add(words, NULL);

    bool ran = g_spawn_sync(NULL, (char **)words->pdata, NULL,
                            G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
                            &said, &status, &error);
    /* The trial must not pass for the command, and perf tries to rename a file that has data. */
    bool emptied =
        ftruncate(recording->data_file, 0) == 0 && ftruncate(recording->log_file, 0) == 0;

    if (ran && status == 0 && emptied)
        return true;
    g_free(*why);
    if (error)
        *why = g_strdup("it is not installed");
    else if (strstr(said, "ermission") || strstr(said, "paranoid") || strstr(said, "not permitted"))
        *why = g_strdup("it is not permitted");
    else
        *why = g_strndup(g_strchug(said), strcspn(g_strchug(said), "\n"));
    return false;
}

static GPtrArray *perf_words(const struct recording *recording, bool on_x86, bool large_buffer)
{
    GPtrArray *words = g_ptr_array_new();

    ADD_WORDS(words, "perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--output",
              recording->data, "--count=1", "--data", "--sample-cpu", "--switch-events", "--event",
              call_events, "--event", "minor-faults,major-faults");
    if (large_buffer)
        ADD_WORDS(words, "--mmap-pages=32M");
    /* The flushes that the kernel sent are not replayed. They are there to compare with. */
    if (on_x86)
        ADD_WORDS(words, "--event", "exceptions:page_fault_user,exceptions:page_fault_kernel",
                  "--event", "tlb:tlb_flush", "--filter", "reason == 4");
    else
        ADD_WORDS(words, "--event", "page-faults");
    return words;
}

static bool choose_perf(struct recording *recording, char **why)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        bool on_x86 = attempt < 2;
        g_autoptr(GPtrArray) words = perf_words(recording, on_x86, attempt % 2 == 0);

        if (!works(recording, words, why))
            continue;
        recording->perf = g_steal_pointer(&words);
        if (!on_x86)
            recording->caveat = g_strdup("this kernel does not tell read faults from write faults, "
                                         "so a fault on writable memory counts as a write");
        return true;
    }
    return false;
}

static GPtrArray *strace_words(const struct recording *recording)
{
    GPtrArray *words = g_ptr_array_new();

    ADD_WORDS(words, "strace", "-f", "-q", "-ttt", "-T", "-s0", "-o", recording->log);
    return words;
}

static bool choose(struct recording *recording, enum recorder wanted, GError **error)
{
    g_autofree char *why_not_perf = NULL, *why_not_strace = NULL;
    g_autoptr(GPtrArray) strace = strace_words(recording);

    if (wanted != RECORDER_STRACE && choose_perf(recording, &why_not_perf))
        return true;
    if (wanted == RECORDER_PERF)
        return fail_environment(error,
                                "cannot record with perf (%s); it needs the package "
                                "linux-perf, and usually root",
                                why_not_perf);

    g_autofree char *perf =
        why_not_perf ? g_strdup_printf("cannot use perf (%s); ", why_not_perf) : g_strdup("");

    if (!works(recording, strace, &why_not_strace))
        return fail_environment(error, "%scannot use strace (%s); install one and allow it", perf,
                                why_not_strace);
    recording->caveat = g_strconcat(perf,
                                    "with strace, page faults and CPUs are lost, so touched "
                                    "pages are assumed, and its own delays lengthen the gaps",
                                    NULL);
    return true;
}

struct recording *recording_new(enum recorder wanted, GError **error)
{
    g_autoptr(recording_t) recording = g_new0(struct recording, 1);

    recording->data_file = scratch_open(error);
    recording->log_file = recording->data_file < 0 ? -1 : scratch_open(error);
    if (recording->log_file < 0)
        return NULL;
    recording->data = scratch_path(recording->data_file);
    recording->log = scratch_path(recording->log_file);
    return choose(recording, wanted, error) ? g_steal_pointer(&recording) : NULL;
}

void recording_free(struct recording *recording)
{
    if (recording->data_file >= 0)
        close(recording->data_file);
    if (recording->log_file >= 0)
        close(recording->log_file);
    g_clear_pointer(&recording->perf, g_ptr_array_unref);
    g_free(recording->data);
    g_free(recording->log);
    g_free(recording->caveat);
    g_free(recording);
}

const char *recording_caveat(const struct recording *recording)
{
    return recording->caveat;
}

const char *recording_log(const struct recording *recording)
{
    return recording->log;
}

static void add_children(GArray *family, pid_t parent)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", parent);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);

    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *path = g_build_filename(folder, thread, "children", NULL), *pids = NULL;

        if (!g_file_get_contents(path, &pids, NULL, NULL))
            continue;

        char *at = pids;

        for (pid_t child; (child = (pid_t)g_ascii_strtoll(at, &at, 10)) > 0;)
            g_array_append_val(family, child);
    }
}

/*
 * Like Ctrl-C, the signal goes to all the command's processes, and the recorder ends with them.
 * It would not pass the signal on: strace blocks both, and perf dies of SIGHUP.
 */
static void forward_signal(pid_t recorder, int number)
{
    g_autoptr(GArray) family = g_array_new(false, false, sizeof(pid_t));

    add_children(family, recorder);
    for (guint i = 0; i < family->len; i++)
        add_children(family, g_array_index(family, pid_t, i));
    for (guint i = 0; i < family->len; i++)
        kill(g_array_index(family, pid_t, i), number);
}

static bool wait_for(pid_t child, int *status)
{
    sigset_t awaited = awaited_signals();
    pid_t ended;

    while ((ended = waitpid(child, status, WNOHANG)) == 0) {
        /* No SIGCHLD comes if it is ignored, hence the limit. */
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_sec = 1});

        if (number == SIGTERM || number == SIGHUP)
            forward_signal(child, number);
    }
    return ended == child;
}

/* `output` is a descriptor, or -1 for the caller's. */
static bool run_and_wait(GPtrArray *words, int output, int *status, GError **error)
{
    g_autoptr(GError) problem = NULL;
    GPid child;

    g_ptr_array_add(words, NULL);
    if (!g_spawn_async_with_fds(NULL, (char **)words->pdata, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                    G_SPAWN_CHILD_INHERITS_STDIN,
                                restore_signals, NULL, &child, -1, output, -1, &problem))
        return fail_environment(error, "%s", problem->message);
    return wait_for(child, status) || fail_environment(error, "lost track of %s: %s",
                                                       (char *)words->pdata[0], g_strerror(errno));
}

static bool print_perf_data(const struct recording *recording, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    int status;

    ADD_WORDS(words, "perf", "script", "--input", recording->data, "--ns", "--show-switch-events",
              "--show-lost-events", "--fields", "trace:pid,tid,cpu,time,event,trace", "--fields",
              "sw:pid,tid,cpu,time,event,addr");
    return run_and_wait(words, recording->log_file, &status, error) &&
           (status == 0 || fail_environment(error, "perf script could not read the recording"));
}

static bool check_log(const struct recording *recording, GError **error)
{
    return lseek(recording->log_file, 0, SEEK_END) > 0 ||
           fail_environment(error, "strace recorded nothing");
}

bool recording_run(struct recording *recording, char **command, bool *succeeded, GError **error)
{
    g_autoptr(GPtrArray) words =
        recording->perf ? g_ptr_array_copy(recording->perf, NULL, NULL) : strace_words(recording);
    int status;

    ADD_WORDS(words, "--");
    add_words(words, (const char *const *)command);

    sigset_t awaited = awaited_signals(), old_mask;

    sigprocmask(SIG_BLOCK, &awaited, &old_mask);

    sighandler_t on_interrupt = signal(SIGINT, SIG_IGN), on_quit = signal(SIGQUIT, SIG_IGN);
    bool ran = run_and_wait(words, -1, &status, error);

    (void)signal(SIGINT, on_interrupt);
    (void)signal(SIGQUIT, on_quit);
    *succeeded = ran && status == 0;
    ran =
        ran && (recording->perf ? print_perf_data(recording, error) : check_log(recording, error));
    /* One that came as the command ended has nothing left to stop. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    return ran;
}
