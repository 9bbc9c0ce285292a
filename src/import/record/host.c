#include "import/record/host.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "import/record/snapshot.h"
#include "native/host.h"
#include "util/host_memory.h"

static int count_nodes(void)
{
    g_autoptr(GDir) folder = g_dir_open("/sys/devices/system/node", 0, NULL);
    int nodes = 0;

    for (const char *name; folder && (name = g_dir_read_name(folder));)
        nodes += g_str_has_prefix(name, "node");
    return MAX(nodes, 1);
}

static void note_machine(GString *out)
{
    static const char *const machines[][2] = {
        {"x86_64", "x86"}, {"aarch64", "arm64"}, {"riscv64", "riscv"}, {"ppc64", "power"}};
    g_autofree char *thp = host_read_file(THP_FOLDER "/enabled");
    const char *chosen = strchr(thp, '[') ? strchr(thp, '[') + 1 : "never]", *arch = "auto";
    struct utsname names;

    uname(&names);
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        if (g_str_has_prefix(names.machine, machines[i][0]))
            arch = machines[i][1];
    g_string_append_printf(
        out, NOTE "host arch=%s page_size=%d cpus=%ld nodes=%d thp=%.*s release=%.*s\n", arch,
        getpagesize(), sysconf(_SC_NPROCESSORS_CONF), count_nodes(), (int)strcspn(chosen, "]"),
        chosen, (int)strspn(names.release, G_CSET_DIGITS "."), names.release);
}

/* The sizes below a huge page that a fault may take unasked. */
static int64_t mthp_sizes(void)
{
    g_autofree char *general = host_read_file(THP_FOLDER "/enabled");
    int64_t sizes = 0;

    for (int kibibytes = 8; kibibytes < 2048; kibibytes *= 2) {
        g_autofree char *own = host_read_file(THP_FOLDER "/hugepages-%dkB/enabled", kibibytes);

        if (strstr(strstr(own, "[inherit]") ? general : own, "[always]"))
            sizes |= kibibytes * INT64_C(1024);
    }
    return sizes;
}

static const char *swap_word(void)
{
    g_autofree char *swaps = host_read_file("/proc/swaps");

    return !strstr(swaps, "\n/") ? "none" : strstr(swaps, "\n/dev/zram") ? "sync" : "async";
}

static bool is_switched_on(const char *path)
{
    g_autofree char *text = host_read_file("%s", path);

    return g_ascii_strtoull(text, NULL, 0) & 1;
}

/* UINT64_MAX if it has none below the host's memory. */
static uint64_t limit_of(pid_t pid, char **folder)
{
    g_autofree char *membership = g_strdup_printf("/proc/%d/cgroup", pid);
    uint64_t limit = cgroup_memory_limit(membership, "/sys/fs/cgroup", folder);

    return limit / (uint64_t)getpagesize() < (uint64_t)sysconf(_SC_PHYS_PAGES) ? limit : UINT64_MAX;
}

/* A line of mountinfo is "ID PARENT MAJOR:MINOR ... - TYPE ...". */
static void note_devices(GString *out, pid_t pid)
{
    g_autofree char *mounts = host_read_file("/proc/%d/mountinfo", pid);
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);

    for (char **line = lines; *line; line++) {
        const char *type = strstr(*line, " - tmpfs ")       ? "tmpfs"
                           : strstr(*line, " - hugetlbfs ") ? "hugetlbfs"
                                                            : NULL;
        const char *numbers = type ? strstr(*line, " 0:") : NULL;

        if (numbers)
            g_string_append_printf(out, NOTE "device number=%" PRIu64 " %s\n",
                                   (uint64_t)makedev(0, (unsigned)number_after(numbers, ":")),
                                   type);
    }
}

void host_note_settings(GString *out, pid_t pid)
{
    uint64_t limit = limit_of(pid, NULL);

    note_machine(out);
    g_string_append_printf(
        out,
        NOTE "settings mthp=%#" PRIx64 " mglru=%d swap=%s numa_balancing=%d limit=%" PRIu64 "\n",
        mthp_sizes(), is_switched_on("/sys/kernel/mm/lru_gen/enabled"), swap_word(),
        is_switched_on("/proc/sys/kernel/numa_balancing"), limit == UINT64_MAX ? 0 : limit);
    note_devices(out, pid);
}

static void read_counts(int64_t *counts, const char *limited_group)
{
    g_autofree char *vmstat = host_read_file("/proc/vmstat");

    counts[HOST_RECLAIMED] =
        number_after(vmstat, "\npgsteal_anon ") + number_after(vmstat, "\npgsteal_file ");
    counts[HOST_MIGRATED] = number_after(vmstat, "\npgmigrate_success ");
    counts[HOST_HINTED] = number_after(vmstat, "\nnuma_hint_faults ");
    counts[HOST_COLLAPSED] = number_after(vmstat, "\nthp_collapse_alloc ");
    counts[HOST_LACKED_HUGE_PAGES] = number_after(vmstat, "\nthp_fault_fallback ");
    if (!limited_group)
        return;

    /* Each version of cgroups has one of the two. */
    g_autofree char *events = host_read_file("%s/memory.events", limited_group);
    g_autofree char *failures = host_read_file("%s/memory.failcnt", limited_group);

    counts[HOST_MET_LIMIT] = number_after(events, "\nmax ") + number_after(failures, "");
}

struct host_counts host_read_counts(pid_t pid)
{
    struct host_counts host = {0};

    if (limit_of(pid, &host.limited_group) == UINT64_MAX)
        g_clear_pointer(&host.limited_group, g_free);
    read_counts(host.counts, host.limited_group);
    return host;
}

void host_note_activity(GString *out, const struct host_counts *before)
{
    static const char *const keys[] = HOST_ACTIVITY_KEYS;
    int64_t counts[HOST_ACTIVITY_COUNT] = {0};

    read_counts(counts, before->limited_group);
    g_string_append(out, NOTE "activity");
    for (int i = 0; i < HOST_ACTIVITY_COUNT; i++)
        g_string_append_printf(out, "%s%" PRId64, keys[i], MAX(counts[i] - before->counts[i], 0));
    g_string_append_c(out, '\n');
}
