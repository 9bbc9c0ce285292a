/* Reads the lines that mmusim record adds to a log. The code in record/ writes them. */
#include <string.h>

#include "import/program/memory.h"
#include "import/read/sample.h"
#include "import/record/snapshot.h"
#include "schema/settings.h"

enum { MAX_HOST_CPUS = 4096 };

/* 0 if the line lacks it. */
static uint64_t number_of(const char *line, const char *key)
{
    uint64_t value;

    return read_field(line, key, 0, &value) ? value : 0;
}

static int64_t bounded(const char *line, const char *key, uint64_t most)
{
    return (int64_t)MIN(number_of(line, key), most);
}

static int64_t time_of(const char *line)
{
    return 1000 * bounded(line, " us=", UINT32_MAX * UINT64_C(1000000));
}

/* The place among `words` of the one after `key`, or 0. */
static int word_of(const char *line, const char *key, const char *words)
{
    g_auto(GStrv) choices = g_strsplit(words, "|", -1);
    const char *at = strstr(line, key);

    for (int i = 0; at && choices[i]; i++)
        if (g_str_has_prefix(at + strlen(key), choices[i]))
            return i;
    return 0;
}

static void read_host(struct recorded_host *host, const char *line)
{
    const char *release = strstr(line, " release=");
    int64_t page_size = bounded(line, " page_size=", 1 << 16);

    if (!host->arch)
        host->arch = word_of(line, " arch=", LOG_ARCH_WORDS);
    if (!host->thp)
        host->thp = word_of(line, " thp=", LOG_THP_WORDS);
    if (!host->page_size && page_size >= 4096 && !(page_size & (page_size - 1)))
        host->page_size = page_size;
    host->cpus = (int)bounded(line, " cpus=", MAX_HOST_CPUS);
    host->nodes = (int)bounded(line, " nodes=", MAX_HOST_CPUS);
    if (release)
        g_strlcpy(host->release, release + strlen(" release="), sizeof host->release);
}

static struct host_settings read_settings(const char *line)
{
    return (struct host_settings){
        .are_known = true,
        .has_mglru = number_of(line, " mglru="),
        .balances_numa = number_of(line, " numa_balancing="),
        .swap = word_of(line, " swap=", param_table[P_SWAP].words),
        .mthp_sizes = (int64_t)(number_of(line, " mthp=") & (SMALLEST_HUGE_PAGE - (8 << 10))),
        .cgroup_limit = bounded(line, " limit=", LENGTH_LIMIT),
    };
}

static void read_activity(struct program *program, const char *line)
{
    static const char *const keys[] = HOST_ACTIVITY_KEYS;

    for (int i = 0; i < HOST_ACTIVITY_COUNT; i++)
        program->evidence.host[i] = bounded(line, keys[i], LENGTH_LIMIT);
}

/* A page may have been written before it lost the right to that. */
static void make_resident(struct recorded_thread *root, struct range range, enum access access)
{
    struct layout *layout = layout_of(root);

    layout_claim(layout, root, range);
    for_each_span(span, layout, range) {
        g_autofree char *as_it_is = g_strdup_printf(" %s try", protection_word(span));

        if (span->access < access)
            write_range(root, "mprotect", span, " rw try");
        write_touch(root, span, access);
        if (span->access < access)
            write_range(root, "mprotect", span, as_it_is);
        span->is_resident = true;
        span->is_read_in = access == ACCESS_READ;
    }
    layout_tidy(layout, range);
}

/* The trace has the page of zeros or the file's in place of such pages, which takes no memory. */
static void note_forked(struct recorded_thread *root, struct range range)
{
    for_each_span(span, layout_of(root), range) {
        span->is_forked = span->is_read_in;
        if (span->is_forked)
            root->program->evidence.forked_bytes += (int64_t)(span->range.end - span->range.start);
    }
}

static int64_t file_of(struct program *program, const char *line)
{
    uint64_t inode = number_of(line, " file="), device = number_of(line, " device=");
    const char *path = strstr(line, " path=");

    return inode || device
               ? file_of_inode(program->files, device, inode, path ? path + strlen(" path=") : "")
               : 0;
}

static bool read_memory(struct recorded_thread *root, const char *line)
{
    struct layout *layout = layout_of(root);
    uint64_t start = number_of(line, " start="), value = number_of(line, " value=");
    struct range range;

    if (g_str_has_prefix(line, "descriptor ")) {
        descriptor_set_file(root->process, number_of(line, " number="),
                            file_of(root->program, line), true);
        return true;
    }
    if (!to_range(root->program, start, number_of(line, " end=") - start, &range) ||
        range.start == range.end)
        return false;
    if (g_str_has_prefix(line, "mapping ")) {
        add_mapping(root, (struct new_mapping){range, value, number_of(line, " flags="),
                                               file_of(root->program, line), NO_DESCRIPTOR,
                                               number_of(line, " offset="),
                                               root->program->options.host.thp == LOG_THP_ALWAYS});
    } else if (g_str_has_prefix(line, "resident ")) {
        make_resident(root, range, value == ACCESS_WRITE ? ACCESS_WRITE : ACCESS_READ);
    } else if (g_str_has_prefix(line, "forked ")) {
        note_forked(root, range);
    } else if (g_str_has_prefix(line, "advice ")) {
        apply_madvise(root, range, value);
    } else if (g_str_has_prefix(line, "locked ")) {
        apply_mlock(root, range, LOCK_ON_FAULT);
    } else if (g_str_has_prefix(line, "heap ") && layout_find(layout, range)) {
        layout->program_break = range.end;
        layout->heap = layout_find(layout, range)->mapping;
    } else {
        return false;
    }
    return true;
}

/* The one that the line names, or else the last one that was attached. */
static struct recorded_process *attached_process(const struct program *program, const char *line)
{
    int64_t pid = bounded(line, " pid=", INT32_MAX);
    struct recorded_process *process =
        pid ? program_find_process(program, pid) : newest_process(program);

    return process && process->stand_in ? process : NULL;
}

static bool read_thread(struct program *program, const char *line)
{
    const char *name = strstr(line, " name=");
    g_autofree char *fields = g_strndup(line, name ? (size_t)(name - line) : strlen(line));
    struct recorded_process *process = attached_process(program, fields);
    int64_t time = time_of(fields);

    if (!process)
        return false;

    struct recorded_thread *thread =
        process_add_attached(process, bounded(fields, " tid=", INT32_MAX), time,
                             (int)bounded(fields, " cpu=", MAX_HOST_CPUS - 1));

    thread->away_since = number_of(fields, " runs=") ? NO_TIME : time;
    name = name ? name + strlen(" name=") : "";
    thread_set_name(thread, name, strlen(name));
    return true;
}

static struct kernel_count count_of(const char *line)
{
    return (struct kernel_count){true, bounded(line, " value=", LENGTH_LIMIT),
                                 bounded(line, " unseen=", LENGTH_LIMIT), 0};
}

bool notes_read_line(struct program *program, const char *line)
{
    if (!g_str_has_prefix(line, NOTE))
        return false;
    line += strlen(NOTE);

    bool is_setting_up = !program->root || (program->was_attached && program->now == NO_TIME &&
                                            !program->is_measuring);

    if (g_str_has_prefix(line, "host ") && !program->root) {
        read_host(&program->options.host, line);
    } else if (g_str_has_prefix(line, "settings ")) {
        program->settings = read_settings(line);
    } else if (g_str_has_prefix(line, "device ")) {
        files_set_device(program->files, number_of(line, " number="),
                         strstr(line, " hugetlbfs") ? FILE_OF_HUGETLB : FILE_IN_MEMORY);
    } else if (g_str_has_prefix(line, "recorder ") && !program->root) {
        program->format = strstr(line, " perf") ? LOG_PERF : LOG_STRACE;
        program->shows_faults = program->ends_each_fault = program->shows_switches =
            program->format == LOG_PERF;
        program->shows_other_calls = program->format == LOG_STRACE;
        program->records_flushes = number_of(line, " flushes=");
        program->counts_misses = number_of(line, " misses=");
    } else if (g_str_has_prefix(line, "process ") && is_setting_up) {
        program_attach(program, bounded(line, " pid=", INT32_MAX));
    } else if (g_str_has_prefix(line, "thread ")) {
        return read_thread(program, line);
    } else if (g_str_has_prefix(line, "detach ")) {
        program_detach(program, time_of(line));
    } else if (g_str_has_prefix(line, "activity ")) {
        read_activity(program, line);
    } else if (g_str_has_prefix(line, "faults ")) {
        program->noted_faults = count_of(line);
    } else if (g_str_has_prefix(line, "peak ")) {
        program->noted_peak = count_of(line);
    } else {
        const struct recorded_process *process =
            is_setting_up ? attached_process(program, "") : NULL;

        return process && read_memory(process->stand_in, line);
    }
    return true;
}
