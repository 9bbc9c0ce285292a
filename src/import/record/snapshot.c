#include "import/record/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "import/program/memory.h"
#include "import/record/host.h"
#include "native/host.h"
#include "util/error.h"

#define NO_MEMORY "process %d has no memory: it has ended, or is part of the kernel"
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum { STAT_STATE = 0, STAT_MINOR_FAULTS = 7, STAT_MAJOR_FAULTS = 9, STAT_RSS = 21, STAT_CPU = 36 };

int64_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);

    return at ? g_ascii_strtoll(at + strlen(key), NULL, 10) : 0;
}

static const char *stat_field(const char *stat, int field)
{
    const char *at = strrchr(stat, ')');

    for (int i = 0; at && i <= field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static int64_t stat_number(pid_t pid, int field)
{
    g_autofree char *stat = host_read_file("/proc/%d/stat", pid);

    return g_ascii_strtoll(stat_field(stat, field), NULL, 10);
}

int64_t process_resident_bytes(pid_t pid)
{
    return stat_number(pid, STAT_RSS) * getpagesize();
}

int64_t process_faults(pid_t pid)
{
    return stat_number(pid, STAT_MINOR_FAULTS) + stat_number(pid, STAT_MAJOR_FAULTS);
}

pid_t process_of_thread(pid_t tid)
{
    g_autofree char *status = host_read_file("/proc/%d/status", tid);

    return (pid_t)number_after(status, "\nTgid:");
}

void snapshot_threads(GString *out, pid_t pid, int64_t now_us)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);

    for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
        g_autofree char *stat = host_read_file("%s/%s/stat", folder, tid);
        const char *state = stat_field(stat, STAT_STATE), *start = strchr(stat, '(');

        if (!*state || !start || *state == 'Z')
            continue;

        g_autofree char *name = printable_name(start + 1, strrchr(stat, ')') - start - 1);

        g_string_append_printf(
            out, NOTE "thread pid=%d tid=%s us=%" PRId64 " cpu=%d runs=%d name=%s\n", pid, tid,
            now_us, (int)g_ascii_strtoll(stat_field(stat, STAT_CPU), NULL, 10), *state == 'R',
            name);
    }
}

struct snapshot {
    GString *out;
    int pagemap;
    uint64_t page, huge_page;
};

/* One entry of smaps. */
struct area {
    const char *text;
    struct range range;
    char rights[5];
    uint64_t offset, device, inode; /* the device is 0 for none */
    const char *path;
};

static bool has_flag(const struct area *area, const char *flag)
{
    const char *flags = strstr(area->text, "\nVmFlags:");

    return flags && strstr(flags + strlen("\nVmFlags:"), flag);
}

static void note_range(GString *out, const char *what, struct range range, int value)
{
    if (range.start < range.end)
        g_string_append_printf(out, NOTE "%s start=%#" PRIx64 " end=%#" PRIx64 " value=%d\n", what,
                               range.start, range.end, value);
}

/* The access that would bring a page to the state of this entry. */
static enum access access_of_entry(uint64_t entry, bool file_is_dirty)
{
    if (!(entry & PAGEMAP_PRESENT))
        return ACCESS_NONE;
    return (entry & PAGEMAP_FILE ? file_is_dirty : entry & PAGEMAP_EXCLUSIVE) ? ACCESS_WRITE
                                                                              : ACCESS_READ;
}

/* smaps says how many huge pages there are, and not where. The first that can be are taken. */
static void note_run(const struct snapshot *snapshot, struct range run, enum access access,
                     uint64_t *huge_bytes, GString *huge)
{
    struct range aligned = {round_up(run.start, snapshot->huge_page), 0};

    aligned.end = MIN(round_down(run.end, snapshot->huge_page), aligned.start + *huge_bytes);
    if (access == ACCESS_NONE)
        return;
    if (aligned.start < aligned.end) {
        *huge_bytes -= aligned.end - aligned.start;
        note_range(huge, "resident", aligned, ACCESS_WRITE);
        note_range(snapshot->out, "resident", (struct range){run.start, aligned.start}, access);
        run.start = aligned.end;
    }
    note_range(snapshot->out, "resident", run, access);
}

/* Huge pages go to `huge`, since they must follow the advice and the small ones must not. */
static void note_resident(const struct snapshot *snapshot, const struct area *area, GString *huge)
{
    enum { ENTRIES = 8192 };
    uint64_t huge_bytes = (uint64_t)number_after(area->text, "\nAnonHugePages:") << 10;
    int64_t left =
        (number_after(area->text, "\nRss:") + number_after(area->text, "\nShared_Hugetlb:") +
         number_after(area->text, "\nPrivate_Hugetlb:"))
        << 10;
    bool is_dirty =
        area->rights[1] == 'w' && area->rights[3] == 's' &&
        number_after(area->text, "\nShared_Dirty:") + number_after(area->text, "\nPrivate_Dirty:") >
            0;
    g_autofree uint64_t *entries = g_new(uint64_t, ENTRIES);
    struct range run = {area->range.start, area->range.start};
    enum access access = ACCESS_NONE;

    /* A vast reservation is read only up to its last resident page. */
    while (run.end < area->range.end && left > 0) {
        size_t wanted = MIN(ENTRIES, (area->range.end - run.end) / snapshot->page);
        ssize_t count = pread(snapshot->pagemap, entries, wanted * sizeof *entries,
                              (off_t)(run.end / snapshot->page * sizeof *entries)) /
                        (ssize_t)sizeof *entries;

        if (count <= 0)
            break;
        for (ssize_t i = 0; i < count; i++, run.end += snapshot->page) {
            enum access next = access_of_entry(entries[i], is_dirty);

            /* The page of zeros is not part of Rss. */
            left -= next == ACCESS_WRITE || entries[i] & PAGEMAP_FILE ? (int64_t)snapshot->page : 0;
            if (next != access) {
                note_run(snapshot, run, access, &huge_bytes, huge);
                run.start = run.end;
                access = next;
            }
        }
    }
    note_run(snapshot, run, access, &huge_bytes, huge);
}

/* The first line is "START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH". */
static struct area read_area(const char *text)
{
    struct area area = {.text = text};
    char *at;

    area.range.start = g_ascii_strtoull(text, &at, 16);
    area.range.end = g_ascii_strtoull(at + 1, &at, 16);
    g_strlcpy(area.rights, at + 1, sizeof area.rights);
    area.offset = g_ascii_strtoull(at + sizeof area.rights, &at, 16);

    uint64_t major_number = g_ascii_strtoull(at, &at, 16);
    uint64_t minor_number = g_ascii_strtoull(at + 1, &at, 16);

    area.device = makedev((unsigned)major_number, (unsigned)minor_number);
    area.inode = g_ascii_strtoull(at, &at, 10);
    area.path = at + strspn(at, " ");
    if (area.rights[3] == 'p' && g_str_has_prefix(area.path, "/dev/zero"))
        area.device = area.inode = 0;
    return area;
}

static bool is_shared_memory(const struct area *area)
{
    return area->rights[3] == 's' &&
           (g_str_has_prefix(area->path, "/dev/zero") || g_str_has_prefix(area->path, "/SYSV"));
}

static void note_area(const struct snapshot *snapshot, const char *text)
{
    static const struct {
        const char *flag;
        int advice;
    } advices[] = {{" nh", LINUX_MADV_NOHUGEPAGE},
                   {" dc", LINUX_MADV_DONTFORK},
                   {" wf", LINUX_MADV_WIPEONFORK}};
    struct area area = read_area(text);
    const char *rights = area.rights;
    GString *out = snapshot->out;
    g_autoptr(GString) huge = g_string_new(NULL);

    if (area.range.end > ADDRESS_LIMIT)
        return;
    g_string_append_printf(
        out,
        NOTE "mapping start=%#" PRIx64 " end=%#" PRIx64 " value=%d flags=%#x offset=%#" PRIx64
             " device=%" PRIu64 " file=%" PRIu64 " path=%.*s\n",
        area.range.start, area.range.end, protection_of_rights(rights),
        (rights[3] == 's' ? LINUX_MAP_SHARED : 0) |
            (area.device && !is_shared_memory(&area) ? 0 : LINUX_MAP_ANONYMOUS) |
            (has_flag(&area, " nr") ? LINUX_MAP_NORESERVE : 0) |
            (has_flag(&area, " ht") ? LINUX_MAP_HUGETLB : 0),
        area.offset, area.device, area.inode, (int)strcspn(area.path, "\n"), area.path);
    note_resident(snapshot, &area, huge);
    if (rights[3] == 'p' && number_after(text, "\nAnonymous:") &&
        number_after(text, "\nShared_Dirty:"))
        note_range(out, "forked", area.range, 1);
    if (has_flag(&area, " hg") || huge->len > 0 ||
        (!area.device && number_after(text, "\nTHPeligible:")))
        note_range(out, "advice", area.range, LINUX_MADV_HUGEPAGE);
    g_string_append(out, huge->str);
    for (size_t i = 0; i < G_N_ELEMENTS(advices); i++)
        if (has_flag(&area, advices[i].flag))
            note_range(out, "advice", area.range, advices[i].advice);
    if (has_flag(&area, " lo"))
        note_range(out, "locked", area.range, 1);
    if (strstr(text, " [heap]\n"))
        note_range(out, "heap", area.range, 1);
}

static void note_descriptors(GString *out, pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);

    for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, number, NULL);
        struct stat status;
        g_autofree char *target = g_file_read_link(path, NULL);

        if (target && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            g_string_append_printf(
                out, NOTE "descriptor number=%s device=%" PRIu64 " file=%" PRIu64 " path=%.*s\n",
                number, (uint64_t)status.st_dev, (uint64_t)status.st_ino,
                (int)strcspn(target, "\n"), target);
    }
}

bool snapshot_memory(GString *out, pid_t pid, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", pid);
    int pagemap = open(path, O_RDONLY | O_CLOEXEC);

    if (pagemap < 0 && (errno == ENOENT || errno == ESRCH))
        return fail_input(error, NO_MEMORY, pid);
    if (pagemap < 0)
        return fail_environment(error,
                                "cannot read the memory of process %d (%s); that needs root, or "
                                "its owner with the right to trace it (CAP_SYS_PTRACE)",
                                pid, g_strerror(errno));

    g_autofree char *smaps = host_read_file("/proc/%d/smaps", pid);
    g_autofree char *huge_page = host_read_file(THP_FOLDER "/hpage_pmd_size");
    struct snapshot snapshot = {out, pagemap, (uint64_t)getpagesize(),
                                MAX(g_ascii_strtoull(huge_page, NULL, 10), SMALLEST_HUGE_PAGE)};

    if (*smaps)
        g_string_append_printf(out, NOTE "process pid=%d\n", pid);
    for (char *area = smaps, *end;
         (end = strstr(area, "\nVmFlags:")) && (end = strchr(end + 1, '\n')); area = end + 1) {
        *end = '\0';
        note_area(&snapshot, area);
    }
    note_descriptors(out, pid);
    close(pagemap);
    return *smaps || fail_input(error, NO_MEMORY, pid);
}
