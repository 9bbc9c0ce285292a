#include "import/record/children.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "import/record/snapshot.h"
#include "native/host.h"
#include "util/error.h"

void add_words(GPtrArray *words, const char *const *more)
{
    for (; *more; more++)
        g_ptr_array_add(words, (char *)*more);
}

char *tool_complaint(const char *said)
{
    if (strstr(said, "ermission") || strstr(said, "paranoid") || strstr(said, "not permitted"))
        return g_strdup("it is not permitted");
    said += strspn(said, " \t\n");
    return g_strndup(said, strcspn(said, "\n"));
}

char *tool_output(GPtrArray *words, char **why)
{
    g_autofree char *output = NULL, *said = NULL;
    int status;

    g_ptr_array_add(words, NULL);

    bool ran = g_spawn_sync(NULL, (char **)words->pdata, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                            &output, &said, &status, NULL);

    if (ran && status == 0)
        return g_steal_pointer(&output);
    *why = ran ? tool_complaint(said) : g_strdup("it is not installed");
    return NULL;
}

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    struct sigaction hangup;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGALRM);
    /* Under nohup it is ignored, but one that is held would still arrive. */
    if (sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

/* The caller holds these off, and a child must not inherit that. */
static void restore_signals(void)
{
    sigset_t awaited = awaited_signals();

    sigprocmask(SIG_UNBLOCK, &awaited, NULL);
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGQUIT, SIG_DFL);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);
}

static void prepare_tool(gpointer launch)
{
    restore_signals();
    if (((struct launch *)launch)->is_aloof) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    }
}

pid_t start_tool(GPtrArray *words, struct launch launch, GError **error)
{
    g_autoptr(GError) problem = NULL;
    const int sources[] = {launch.control, launch.control}, targets[] = {3, 4};
    GPid child;

    /* If it were ignored, there would be no status to wait for. */
    (void)signal(SIGCHLD, SIG_DFL);
    g_ptr_array_add(words, NULL);
    if (g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)words->pdata, NULL,
            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                (launch.is_aloof ? 0 : G_SPAWN_CHILD_INHERITS_STDIN),
            prepare_tool, &launch, -1, launch.output,
            launch.is_aloof && !launch.keeps_errors ? launch.output : -1, sources, targets,
            launch.control < 0 ? 0 : G_N_ELEMENTS(targets), &child, NULL, NULL, NULL, &problem))
        return child;
    set_environment_error(error, "%s", problem->message);
    return 0;
}

pid_t start_behind_gate(char **command, int *gate, GError **error)
{
    enum { CANNOT_RUN = 127 };
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    char byte;

    if (child < 0) {
        set_environment_error(error, "cannot start %s: %s", command[0], g_strerror(errno));
        return 0;
    }
    if (child == 0) {
        close(ends[1]);
        restore_signals();
        if (read(ends[0], &byte, 1) == 1)
            execvp(command[0], command);
        _exit(CANNOT_RUN);
    }
    close(ends[0]);
    *gate = ends[1];
    return child;
}

void hold_signals(sigset_t *old_mask)
{
    sigset_t awaited = awaited_signals();

    sigprocmask(SIG_BLOCK, &awaited, old_mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void release_signals(const sigset_t *old_mask)
{
    sigset_t awaited = awaited_signals();

    prctl(PR_SET_CHILD_SUBREAPER, 0);
    /* One that came as the command ended has nothing left to stop. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, old_mask, NULL);
}

struct signal wait_for_signal(int64_t microseconds)
{
    sigset_t awaited = awaited_signals();
    struct timespec limit = {microseconds / G_USEC_PER_SEC, microseconds % G_USEC_PER_SEC * 1000};
    siginfo_t origin;
    int number = sigtimedwait(&awaited, &origin, &limit);

    if (number < 0 || number == SIGCHLD)
        return (struct signal){0};
    return (struct signal){number, origin.si_code == SI_KERNEL && number != SIGHUP};
}

static void add_children(GArray *family, pid_t parent)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", parent);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);

    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *pids = host_read_file("%s/%s/children", folder, thread);
        char *at = pids;

        for (pid_t child; (child = (pid_t)g_ascii_strtoll(at, &at, 10)) > 0;)
            g_array_append_val(family, child);
    }
}

GArray *list_children(pid_t parent)
{
    GArray *children = g_array_new(false, false, sizeof(pid_t));

    add_children(children, parent);
    return children;
}

/* `pid` comes first. Below it, this process and what it started are left out. */
static GArray *list_with_descendants(pid_t pid)
{
    GArray *family = g_array_new(false, false, sizeof(pid_t));

    g_array_append_val(family, pid);
    for (guint i = 0; i < family->len;) {
        if (i > 0 && g_array_index(family, pid_t, i) == getpid())
            g_array_remove_index(family, i);
        else
            add_children(family, g_array_index(family, pid_t, i++));
    }
    return family;
}

GArray *list_family(pid_t pid)
{
    GArray *family = list_with_descendants(pid);

    drop_ended(family);
    return family;
}

bool drop_ended(GArray *family)
{
    guint before = family->len;

    for (guint i = before - 1; i > 0; i--)
        if (process_resident_bytes(g_array_index(family, pid_t, i)) == 0)
            g_array_remove_index(family, i);
    return family->len < before;
}

char *join_pids(const GArray *pids)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < pids->len; i++)
        g_string_append_printf(text, "%s%d", i ? "," : "", g_array_index(pids, pid_t, i));
    return g_string_free(text, false);
}

/* The recorder would not pass it on, and ends with them. */
void forward_signal(pid_t recorder, struct signal signal)
{
    g_autoptr(GArray) family = list_with_descendants(getpid());

    for (guint i = 1; i < family->len; i++) {
        pid_t member = g_array_index(family, pid_t, i);

        if (member != recorder && !(signal.is_from_keys && getpgid(member) == getpgrp()))
            kill(member, signal.number);
    }
}
