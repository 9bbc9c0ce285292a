#include "import/record/perf.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/error.h"

static const char *const calls[] = {
    "mmap",
    "munmap",
    "mprotect",
    "pkey_mprotect",
    "madvise",
    "process_madvise",
    "mremap",
    "brk",
    "msync",
    "mlock",
    "mlock2",
    "munlock",
    "mlockall",
    "munlockall",
    "mincore",
    "mseal",
    "truncate",
    "ftruncate",
    "fallocate",
    "fsync",
    "fdatasync",
    "sync_file_range",
    "sync",
    "syncfs",
    "close",
    "close_range",
    "dup",
    "dup2",
    "dup3",
    "fcntl",
    "pidfd_open",
    "shmget",
    "shmat",
    "shmdt",
    "mbind",
    "move_pages",
    "migrate_pages",
    "membarrier",
    "futex",
    "wait4",
    "waitid",
    "clone",
    "clone3",
    "fork",
    "vfork",
    "execve",
    "prctl",
    "ioctl",
    "openat",
    "memfd_create",
    "userfaultfd",
    "remap_file_pages",
    "process_vm_writev",
    "process_mrelease",
};

/* Prime, so that it keeps in step with no loop. */
#define MISS_EVENT "dTLB-load-misses/period=100003/u"

static bool has_event(GStrv known, const char *event)
{
    return g_strv_contains((const char *const *)known, event);
}

/* False, and nothing is added, if this kernel lacks the event. */
static bool add_event(GString *events, GStrv known, const char *prefix, const char *name)
{
    g_autofree char *event = g_strconcat(prefix, name, NULL);
    bool exists = has_event(known, event);

    if (exists)
        g_string_append_printf(events, ",%s", event);
    return exists;
}

/* NULL if it cannot have those of system calls. */
static GString *choose_events(struct perf_record *perf, char **why)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();

    ADD_WORDS(words, "perf", "list", "--raw-dump", "tracepoint", "cache");

    g_autofree char *list = tool_output(words, why);

    if (!list)
        return NULL;

    g_auto(GStrv) known = g_strsplit_set(list, " \n", -1);
    g_autoptr(GString) events = g_string_new("minor-faults,major-faults");

    if (!add_event(events, known, "syscalls:sys_enter_", "exit_group")) {
        *why = g_strdup(geteuid() == 0 ? "the kernel shows no tracepoints of system calls"
                                       : "it is not permitted");
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        if (add_event(events, known, "syscalls:sys_enter_", calls[i]))
            add_event(events, known, "syscalls:sys_exit_", calls[i]);
    g_string_append(events, ",task:task_newtask,sched:sched_process_exec,sched:sched_process_exit");
    perf->tells_writes = add_event(events, known, "exceptions:", "page_fault_user") &&
                         add_event(events, known, "exceptions:", "page_fault_kernel");
    if (!perf->tells_writes)
        g_string_append(events, ",page-faults");
    /* Other architectures may have the event, but never fire it. */
    perf->records_flushes =
        has_event(known, "irq_vectors:call_function_entry") && has_event(known, "tlb:tlb_flush");
    perf->counts_misses = has_event(known, "dTLB-load-misses");
    return g_steal_pointer(&events);
}

bool perf_record_send(const struct perf_record *perf, const char *command)
{
    g_autofree char *line = g_strconcat(command, "\n", NULL);
    char answer[sizeof "ack\n"];

    return send(perf->control, line, strlen(line), MSG_NOSIGNAL) > 0 &&
           TEMP_FAILURE_RETRY(recv(perf->control, answer, sizeof answer, 0)) > 0;
}

char *complaint_in(int messages)
{
    char said[4096] = "";

    return tool_complaint(pread(messages, said, sizeof said - 1, 0) > 0 ? said
                                                                        : "it gave no reason");
}

static bool try_start(struct perf_record *perf, GPtrArray *words, int messages)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    perf->control = ends[0];
    perf->pid = start_tool(words, (struct launch){messages, ends[1], true}, NULL);
    close(ends[1]);
    if (perf->pid && perf_record_send(perf, "disable"))
        return true;
    if (perf->pid)
        waitpid(perf->pid, NULL, 0);
    close(perf->control);
    perf->control = -1;
    perf->pid = 0;
    return false;
}

bool perf_record_start(struct perf_record *perf, pid_t target, const char *data, int messages,
                       char **why)
{
    g_autoptr(GString) events = choose_events(perf, why);
    g_autoptr(GArray) family = list_family(target);

    if (!events)
        return false;
    /* The counter may be taken, and a large buffer may be more than this user can lock. */
    for (int attempt = perf->counts_misses ? 0 : 1; attempt < 3;) {
        g_autoptr(GPtrArray) words = g_ptr_array_new();
        g_autofree char *pid = join_pids(family);

        perf->counts_misses = attempt == 0;
        ADD_WORDS(words, "perf", "record", "--no-buildid", "--no-buildid-cache", "--no-bpf-event",
                  "--output", data, "--pid", pid, "--delay=-1", "--control=fd:3,4",
                  "--clockid=monotonic", "--count=1", "--data", "--sample-cpu", "--switch-events",
                  "--event", events->str);
        if (perf->records_flushes)
            ADD_WORDS(words, "--event", "tlb:tlb_flush", "--filter", "reason >= 2 && reason <= 4");
        if (perf->counts_misses)
            ADD_WORDS(words, "--event", MISS_EVENT);
        if (attempt < 2)
            ADD_WORDS(words, "--mmap-pages=32M");
        if (try_start(perf, words, messages))
            return true;
        /* perf refuses a list with a process that has just ended, as a server's children do. */
        if (!drop_ended(family))
            attempt++;
    }
    *why = complaint_in(messages);
    return false;
}

bool perf_record_print(const char *data, int log, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    int status;

    ADD_WORDS(words, "perf", "script", "--input", data, "--ns", "--show-switch-events",
              "--show-lost-events", "--show-task-events", "--show-mmap-events", "--fields",
              "trace:comm,pid,tid,cpu,time,event,trace", "--fields",
              "sw:comm,pid,tid,cpu,time,event,addr");

    pid_t script =
        start_tool(words, (struct launch){log, -1, .is_aloof = true, .keeps_errors = true}, error);

    return script && ((waitpid(script, &status, 0) == script && status == 0) ||
                      fail_environment(error, "perf script could not read the recording"));
}
