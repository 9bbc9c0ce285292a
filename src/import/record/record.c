/* Chooses a recorder, starts it, and puts its log together. */
#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "import/record/follow.h"
#include "import/record/snapshot.h"
#include "util/error.h"
#include "util/output.h"
#include "workload/scratch.h"

#define PERF_NEEDS                                                                          \
    "it needs the package linux-perf, and root, or else CAP_PERFMON and the right to read " \
    "/sys/kernel/tracing"
#define FOREIGN_PROC \
    "/proc is that of another PID namespace; mount it anew, as 'unshare --mount-proc' does"

enum { STRACE_OWN_BYTES = 8 << 20 };

static GPtrArray *strace_words(const struct recording *recording)
{
    GPtrArray *words = g_ptr_array_new();

    ADD_WORDS(words, "strace", recording->request.keeps_names ? "-fqY" : "-fq", "-tttT", "-s0",
              "--pidns-translation", "--abbrev=!process_madvise,move_pages", "-o", recording->data);
    return words;
}

static bool strace_works(const struct recording *recording, char **why)
{
    g_autoptr(GPtrArray) words = strace_words(recording);

    ADD_WORDS(words, "--", "true");

    g_autofree char *output = tool_output(words, why);

    /* The trial must not pass for the command. */
    return ftruncate(recording->data_file, 0) == 0 && output;
}

static void dismiss_command(struct recording *recording)
{
    if (recording->gate < 0)
        return;
    close(recording->gate);
    waitpid(recording->command, NULL, 0);
    recording->gate = -1;
    recording->command = 0;
}

/* perf finds the threads of a process there. */
static bool has_own_proc(void)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);

    return self && g_ascii_strtoll(self, NULL, 10) == getpid();
}

/* perf attaches to a command too: if it ran that, it would end with it and miss a daemon. */
static bool prepare_perf(struct recording *recording, char **why)
{
    char **command = recording->request.command;
    g_autoptr(GError) error = NULL;

    if (!has_own_proc()) {
        *why = g_strdup(FOREIGN_PROC);
        return false;
    }
    if (command && !(recording->command = start_behind_gate(command, &recording->gate, &error))) {
        *why = g_strdup(error->message);
        return false;
    }
    recording->uses_perf =
        perf_record_start(&recording->perf, command ? recording->command : recording->request.pid,
                          recording->data, recording->message_file, why);
    recording->recorder = recording->perf.pid;
    if (!recording->uses_perf)
        dismiss_command(recording);
    else if (!recording->perf.tells_writes)
        recording->caveat = g_strdup("this kernel does not tell read faults from write faults, "
                                     "so a fault on writable memory counts as a write");
    return recording->uses_perf;
}

static bool choose(struct recording *recording, GError **error)
{
    enum recorder wanted = recording->request.recorder;
    bool attaches = !recording->request.command;
    g_autofree char *why_not_perf = NULL, *why_not_strace = NULL;

    if (wanted != RECORDER_STRACE && prepare_perf(recording, &why_not_perf))
        return true;
    /* strace pauses a running process at each call, so it must be asked for. */
    if (wanted == RECORDER_PERF || (wanted == RECORDER_AUTO && attaches))
        return fail_environment(error, "cannot record with perf (%s); " PERF_NEEDS, why_not_perf);

    g_autofree char *perf =
        why_not_perf ? g_strdup_printf("cannot use perf (%s); ", why_not_perf) : g_strdup("");

    if (!strace_works(recording, &why_not_strace))
        return fail_environment(error, "%scannot use strace (%s); install one and allow it", perf,
                                why_not_strace);
    recording->caveat =
        g_strconcat(perf,
                    "with strace, page faults and CPUs are lost, so touched "
                    "pages are assumed, and its pauses at each call lengthen the gaps",
                    NULL);
    return true;
}

struct recording *recording_new(const struct recording_request *request, GError **error)
{
    g_autoptr(recording_t) recording = g_new(struct recording, 1);

    *recording = (struct recording){*request, -1, -1, -1, .perf.control = -1, .gate = -1};
    if (!request->command && !has_own_proc()) {
        set_environment_error(error, FOREIGN_PROC);
        return NULL;
    }
    if (!request->command && !(recording->request.pid = process_of_thread(request->pid))) {
        set_input_error(error, "there is no process %d", request->pid);
        return NULL;
    }
    if ((recording->data_file = scratch_open(error)) < 0 ||
        (recording->log_file = scratch_open(error)) < 0 ||
        (recording->message_file = scratch_open(error)) < 0)
        return NULL;
    recording->data = scratch_path(recording->data_file);
    recording->log = scratch_path(recording->log_file);
    return choose(recording, error) ? g_steal_pointer(&recording) : NULL;
}

void recording_release_signals(struct recording *recording)
{
    if (recording->holds_signals)
        release_signals(&recording->old_mask);
    recording->holds_signals = false;
}

void recording_free(struct recording *recording)
{
    const int descriptors[] = {recording->data_file, recording->log_file, recording->message_file,
                               recording->perf.control};

    dismiss_command(recording);
    if (recording->recorder) {
        kill(recording->recorder, SIGTERM);
        waitpid(recording->recorder, NULL, 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    recording_release_signals(recording);
    g_clear_pointer(&recording->family, g_array_unref);
    g_free(recording->host.limited_group);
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

static bool start_recorder(struct recording *recording, GError **error)
{
    if (recording->uses_perf) {
        if (!perf_record_send(&recording->perf, "enable") ||
            (recording->gate >= 0 && write(recording->gate, "", 1) != 1))
            return fail_environment(error, "the program or perf ended before the recording began");
        if (recording->gate >= 0)
            close(recording->gate);
        recording->gate = -1;
        return true;
    }

    g_autoptr(GPtrArray) words = strace_words(recording);
    char **command = recording->request.command;
    g_autofree char *pid = command ? NULL : join_pids(recording->family);

    ADD_WORDS(words, command ? "--" : "-p");
    add_words(words, command ? (const char *const *)command : (const char *const[]){pid, NULL});
    recording->recorder = start_tool(
        words, (struct launch){command ? -1 : recording->message_file, -1, !command}, error);
    return recording->recorder != 0;
}

static bool check_recorder(const struct recording *recording, GError **error)
{
    int status = recording->recorder_status;

    /* strace takes its status from the command, and both die of the signal that stops them. */
    if (!recording->uses_perf && recording->request.command)
        return lseek(recording->data_file, 0, SEEK_END) > 0 ||
               fail_environment(error, "strace recorded nothing");
    if (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT))
        return true;

    g_autofree char *why = complaint_in(recording->message_file);

    return fail_environment(error,
                            "cannot record with %s (%s); it needs room in TMPDIR, and root "
                            "or the right to trace the process (CAP_SYS_PTRACE)",
                            recording->uses_perf ? "perf" : "strace", why);
}

static void note_counts(const struct recording *recording, GString *notes)
{
    struct rusage own;
    int64_t peak = recording->peak_bytes;

    getrusage(RUSAGE_SELF, &own);

    /* A command's peak starts from that of the process that started it. */
    bool is_hidden = recording->request.command &&
                     peak <= MAX(own.ru_maxrss * 1024, recording->uses_perf ? 0 : STRACE_OWN_BYTES);

    if (!recording->request.command)
        g_string_append_printf(notes, NOTE "detach us=%" PRId64 "\n", recording->end_us);
    host_note_activity(notes, &recording->host);
    /* The kernel gives a command's counts as it ends. */
    if (recording->has_left_command)
        return;
    if (!recording->uses_perf)
        g_string_append_printf(notes, NOTE "faults value=%" PRId64 "\n", recording->faults);
    g_string_append_printf(notes, NOTE "peak %s=%" PRId64 "\n", is_hidden ? "unseen" : "value",
                           peak);
}

static bool send_notes(const struct recording *recording, GString *notes, GError **error)
{
    return output_send(recording->log_file, "the log", notes->str, notes->len, error);
}

static bool write_log(const struct recording *recording, GString *notes, GError **error)
{
    if (!check_recorder(recording, error) || !send_notes(recording, notes, error) ||
        !(recording->uses_perf ? perf_record_print(recording->data, recording->log_file, error)
                               : copy_file(recording->data, recording->log_file, "the log", error)))
        return false;
    /* strace may have stopped in the midst of a line. */
    note_counts(recording, g_string_assign(notes, "\n"));
    return send_notes(recording, notes, error);
}

/* A child may end meanwhile. One that perf has inherited since it started is in the list too. */
static bool snapshot_family(struct recording *recording, GString *notes, GError **error)
{
    GArray *family = recording->family = list_family(recording->request.pid);

    for (guint i = 0; i < family->len;) {
        pid_t pid = g_array_index(family, pid_t, i);
        int64_t resident = process_resident_bytes(pid);

        recording->peak_bytes = MAX(recording->peak_bytes, resident);
        if (snapshot_memory(notes, pid, i == 0 ? error : NULL))
            i++;
        else if (i > 0)
            g_array_remove_index(family, i);
        else
            return false;
    }
    for (guint i = 0; i < family->len; i++)
        snapshot_threads(notes, g_array_index(family, pid_t, i), recording_now_us(recording));
    return true;
}

bool recording_run(struct recording *recording, bool *succeeded, GError **error)
{
    const struct recording_request *request = &recording->request;
    const struct perf_record *perf = recording->uses_perf ? &recording->perf : NULL;
    pid_t member = request->command ? getpid() : request->pid;
    g_autoptr(GString) notes = g_string_new(NULL);

    hold_signals(&recording->old_mask);
    recording->holds_signals = true;
    host_note_settings(notes, member);
    g_string_append_printf(notes, NOTE "recorder %s flushes=%d misses=%d\n",
                           perf ? "perf" : "strace", perf && perf->records_flushes,
                           perf && perf->counts_misses);
    recording->host = host_read_counts(member);
    if ((!request->command && !snapshot_family(recording, notes, error)) ||
        !start_recorder(recording, error))
        return false;
    (request->command ? follow_command : follow_process)(recording);
    *succeeded =
        !request->command || (!recording->has_left_command &&
                              (perf ? recording->command_status : recording->recorder_status) == 0);
    return write_log(recording, notes, error);
}
