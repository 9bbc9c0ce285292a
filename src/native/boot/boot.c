/* Starts QEMU, follows what its guest says, and ends it. */
#include <fcntl.h>
#include <glib-unix.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>

#include "native/boot/initrd.h"
#include "native/boot/programs.h"
#include "native/boot/qemu.h"
#include "util/error.h"
#include "util/units.h"
#include "workload/scratch.h"

enum { CONSOLE_LINES = 70, MAX_CRASHES = 4, PROGRESS_MILLISECONDS = 250 };

struct session {
    struct pool *pool;
    const struct kernel_files *kernel;
    const struct boot_options *options;
    const struct settings *settings;
    struct boot_trace *const *traces;
    int run_count, done; /* of all repeats of all traces */

    struct guest_facts *facts;
    int crashes;
    bool is_ready;
    int64_t last_news; /* when the boot or the present run began */
    struct counts counts;
};

static struct boot_trace *present_trace(const struct session *session)
{
    return session->traces[session->done / session->options->repeats];
}

/*
 * The counters that a guest has, where its architecture does. The program's own do not disturb
 * them.
 */
static bool is_counted_in_guest(enum counter counter, enum arch arch)
{
    const struct metric_info *metric = &metric_table[M_COUNTER(counter)];

    switch (counter) {
    case N_SBI_RFENCE:
    case N_IPI_FLUSH:
    case N_DSB_ISH:
    case N_DSB_NSH:
    case N_CR3_WRITE:
        return metric->architectures & 1U << arch;
    case N_IPI_LAZY:
    case N_TLBSYNC:
        return arch == ARCH_RADIX;
    case N_PGFAULT:
    case N_PGMAJFAULT:
    case N_PSWPIN:
    case N_PSWPOUT:
    case N_PGMIGRATE:
    case N_THP_FAULT_ALLOC:
    case N_THP_SPLIT_PMD:
    case N_THP_COLLAPSE_ALLOC:
    case N_NUMA_PTE_UPDATES:
    case N_NUMA_HINT_FAULTS:
    case N_NUMA_HINT_FAULTS_LOCAL:
    case N_NUMA_PAGES_MIGRATED:
    case N_IPI_TABLE_SYNC:
    case N_IPI_MEMBARRIER:
        return true;
    case N_SFENCE_BROADCAST:
    case N_INVLPGB:
        return false;
    default:
        return metric->is_fence && metric->architectures & 1U << arch;
    }
}

static void add_count(struct session *session, int64_t counter, int64_t cpu, int64_t value)
{
    int repeat = session->done % session->options->repeats;

    if (counter < 0 || counter >= TALLY_COUNT || cpu >= session->settings->value[P_CPUS])
        return;
    if (counter < COUNTER_COUNT)
        session->counts.values[counter] += value;
    if (cpu >= 0)
        present_trace(session)->cpu_counts[repeat][cpu][counter] += value;
    /* Without PCIDs, every write of CR3 flushes. */
    if (counter == N_CR3_WRITE)
        add_count(session, N_CR3_FLUSH, cpu, value);
}

static void finish_run(struct session *session, struct native_result *run, int64_t time_ns)
{
    struct counts *counts = &session->counts;

    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        counts->known[counter] = is_counted_in_guest(counter, session->kernel->arch);
        if (metric_table[M_COUNTER(counter)].is_fence)
            run->metrics[M_FENCES] += (double)counts->values[counter];
    }
    native_set_metrics(run, counts, time_ns);
    run->measured[M_FENCES] = true;
    *counts = (struct counts){0};
    present_trace(session)->facts = session->facts;
    session->done++;
}

static bool fail_for_lack(const struct session *session, enum need need, GError **error)
{
    const struct boot_trace *trace = session->traces[0];

    for (int i = session->run_count / session->options->repeats; i-- > 0;)
        if (session->traces[i]->survey->need_lines[need])
            trace = session->traces[i];
    return fail_for_need(session->kernel, need, trace_file_name(trace->trace),
                         trace->survey->need_lines[need], error);
}

static bool fail_as_told(const struct session *session, bool by_input, int64_t line,
                         const char *message, GError **error)
{
    const char *trace = trace_file_name(present_trace(session)->trace);

    g_set_error_literal(error, MMUSIM_ERROR, by_input ? ERROR_INPUT : ERROR_ENVIRONMENT, message);
    if (line)
        g_prefix_error(error, "%s:%" PRId64 ": ", trace, line);
    else
        g_prefix_error(error, "%s: ", session->is_ready ? trace : session->kernel->path);
    return false;
}

static void take_setting(struct session *session, const char *text)
{
    for (int param = 0; param < PARAM_COUNT; param++) {
        const char *key = param_table[param].key;

        if (g_str_has_prefix(text, key) && text[strlen(key)] == ' ')
            session->facts->settings[param] = pool_text(session->pool, text + strlen(key) + 1);
    }
}

/* One of the lines that native/guest/protocol.h lists. */
static bool take_line(struct session *session, char *line, GError **error)
{
    const char *word = strsep(&line, " "), *text = line ? line : "";
    struct native_result *run =
        &present_trace(session)->runs[session->done % session->options->repeats];
    char *rest;
    int64_t first = g_ascii_strtoll(text, &rest, 10), second = g_ascii_strtoll(rest, &rest, 10);

    if (g_str_equal(word, "count"))
        add_count(session, first, second, g_ascii_strtoll(rest, NULL, 10));
    else if (g_str_equal(word, "caveat") && (uint64_t)first < CAVEAT_COUNT)
        run->caveat_lines[first] = second;
    else if (g_str_equal(word, "ran"))
        finish_run(session, run, first);
    else if (g_str_equal(word, "ready"))
        session->is_ready = true;
    else if (g_str_equal(word, "release"))
        session->facts->release = pool_text(session->pool, text);
    else if (g_str_equal(word, "setting"))
        take_setting(session, text);
    else if (g_str_equal(word, "page_size") && first != session->settings->value[P_PAGE_SIZE])
        return fail_input(error, "%s has pages of %" PRId64 " KiB; set machine.page_size to that",
                          session->kernel->path, first >> 10);
    else if (g_str_equal(word, "lacks") && (uint64_t)first < NEED_COUNT)
        return fail_for_lack(session, (enum need)first, error);
    else if (g_str_equal(word, "failed"))
        return fail_as_told(session, first, second, g_strchug(rest), error);
    if (g_str_equal(word, "ready") || g_str_equal(word, "ran"))
        session->last_news = g_get_monotonic_time();
    return true;
}

/* The caller frees the text. */
static char *present_task(const struct session *session)
{
    const char *trace = trace_file_name(present_trace(session)->trace);

    return session->is_ready ? g_strconcat("running ", trace, NULL)
                             : g_strconcat("booting ", session->kernel->path, NULL);
}

static bool fail_with_console(const struct session *session, bool timed_out, int console,
                              GError **error)
{
    g_autofree char *task = present_task(session), *tail = memory_file_tail(console, CONSOLE_LINES);
    g_autofree char *limit =
        quantity_text((struct quantity){DIMENSION_DURATION, session->options->time_limit});

    if (timed_out)
        set_environment_error(error, "the guest was still %s after %s, which --time-limit raises",
                              task, limit);
    else
        set_environment_error(error, "QEMU ended while it was %s", task);
    if (*tail)
        error_append(error, "; its console ends:%s", tail);
    else
        error_append(error, "; its console is empty, so the kernel may lack the serial driver");
    return false;
}

static void show_progress(const struct session *session)
{
    g_autofree char *task = present_task(session);
    g_autofree char *detail = g_strdup_printf(
        "%s, %" PRId64 " s", task, (g_get_monotonic_time() - session->last_news) / G_USEC_PER_SEC);

    session->options->progress(session->options->progress_data,
                               session->done ? (double)session->done / session->run_count : -1,
                               detail);
}

/* Until `last` runs are done. */
static bool follow(struct session *session, int last, int news, int console, GError **error)
{
    g_autoptr(GString) unread = g_string_new(NULL);
    char bytes[4096];

    session->is_ready = false;
    session->last_news = g_get_monotonic_time();
    while (session->done < last) {
        char *end = memchr(unread->str, '\n', unread->len);

        if (end) {
            *end = '\0';
            if (!take_line(session, unread->str, error))
                return false;
            g_string_erase(unread, 0, end + 1 - unread->str);
            continue;
        }
        show_progress(session);
        if ((g_get_monotonic_time() - session->last_news) * US > session->options->time_limit)
            return fail_with_console(session, true, console, error);
        if (poll(&(struct pollfd){news, POLLIN}, 1, PROGRESS_MILLISECONDS) <= 0)
            continue;

        ssize_t got = read(news, bytes, sizeof bytes);

        if (got <= 0)
            return fail_with_console(session, false, console, error);
        g_string_append_len(unread, bytes, got);
    }
    return true;
}

static const char *path_of(struct pool *pool, int file)
{
    return pool_keep(pool, scratch_path(file), g_free);
}

static bool boot_once(struct session *session, const struct qemu *qemu, int plugin,
                      const GString *system, const struct guest_job *job, GError **error)
{
    g_autoptr(pool_t) pool = pool_new();
    g_autoptr(GString) archive = g_string_new_len(system->str, (gssize)system->len);
    int first = session->done / session->options->repeats, ends[2];

    for (int i = 0; i < job->traces; i++)
        if (!initrd_add_trace(archive, i, session->traces[first + i], error))
            return false;
    initrd_finish(archive, job);

    g_auto(descriptor_t) initrd =
        memory_file_of("a file in memory", archive->str, archive->len, error);
    g_auto(descriptor_t) console = initrd < 0 ? -1 : memory_file_new(error);

    if (console < 0 || !g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return false;
    /* QEMU's own complaints go there too. */
    fcntl(console, F_SETFL, O_APPEND);

    GPtrArray *words =
        qemu_command(pool, qemu, session->settings, session->options, job, session->kernel->image,
                     path_of(pool, initrd), path_of(pool, plugin), path_of(pool, console));
    GPid child = program_start((const char *const *)words->pdata, -1, ends[1], console, error);
    g_auto(descriptor_t) news = ends[0];

    close(ends[1]);
    if (!child)
        return false;

    bool ran = follow(session, session->done + job->traces * job->repeats, news, console, error);

    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return ran;
}

/*
 * QEMU 7.2 now and then goes on running a breakpoint that Linux on x86 has put in its code for a
 * moment, to patch it. The trace that was running is then done again in a new boot.
 */
static bool forgive_stale_breakpoint(struct session *session, GError **error)
{
    if (!strstr((*error)->message, " int3: ") || ++session->crashes == MAX_CRASHES)
        return false;
    g_clear_error(error);
    session->done -= session->done % session->options->repeats;
    session->counts = (struct counts){0};
    return true;
}

static void make_room(struct pool *pool, struct boot_trace *trace, int repeats)
{
    trace->runs = pool_keep(pool, g_new0(struct native_result, repeats), g_free);
    trace->cpu_counts = pool_keep(pool, g_malloc_n(repeats, sizeof *trace->cpu_counts), g_free);
    for (int i = 0; i < repeats; i++)
        trace->cpu_counts[i] =
            pool_keep(pool, g_malloc0_n(trace->world.cpus, sizeof **trace->cpu_counts), g_free);
}

bool boot_run(struct pool *pool, const struct kernel_files *kernel,
              const struct boot_options *options, struct boot_trace *const *traces, int count,
              GError **error)
{
    const struct settings *settings = traces[0]->survey->settings;
    struct session session = {pool, kernel, options, settings, traces, count * options->repeats};
    struct guest_job job = {(int32_t)settings->value[P_CPUS], .disk_bytes = options->memory / 2};
    g_autoptr(GString) system = g_string_new(NULL);
    struct qemu qemu;

    session.facts = pool_make(pool, struct guest_facts);
    for (int i = 0; i < count; i++) {
        for (int need = 0; need < NEED_COUNT; need++)
            job.needs[need] |= traces[i]->survey->need_lines[need] != 0;
    }
    job.nodes = qemu_nodes(settings, job.needs[NEED_MIGRATION]);
    /* POWER trims a mask at every so many flushes of a CPU, which it counts from the boot. */
    bool boots_each_run = kernel->arch == ARCH_RADIX && !options->counts_work;

    options->progress(options->progress_data, -1, "compiling the guest's program");
    if (!qemu_find(pool, kernel->arch, &qemu, error) ||
        !initrd_add_system(system, kernel, &job, error))
        return false;

    g_autoptr(GBytes) code = compile_plugin(qemu.version, error);
    g_auto(descriptor_t) plugin =
        code ? memory_file_of("a file in memory", g_bytes_get_data(code, NULL),
                              g_bytes_get_size(code), error)
             : -1;
    bool ran = plugin >= 0;

    while (ran && session.done < session.run_count) {
        int first = session.done / options->repeats;

        job.traces = boots_each_run ? 1 : count - first;
        job.repeats = boots_each_run ? 1 : options->repeats;
        for (int i = first; session.done % options->repeats == 0 && i < first + job.traces; i++)
            make_room(pool, traces[i], options->repeats);
        ran = boot_once(&session, &qemu, plugin, system, &job, error) ||
              forgive_stale_breakpoint(&session, error);
    }
    return ran;
}
