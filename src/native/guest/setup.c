/* Gives the kernel what the traces need, and keeps its background work away from their counts. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/swap.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "native/guest/guest.h"

#define SWAP_DISK "/ram0"
#define FILE_DISK "/ram1"
#define KHUGEPAGED_KNOBS "/sys/kernel/mm/transparent_hugepage/khugepaged/"
#define NUMA_KNOBS "/debug/sched/numa_balancing/"

enum { RAM_DISK_MAJOR = 1, SECTOR_BYTES = 512, EARLY_TASKS = 2048, SETTLING_MICROSECONDS = 20000 };

static bool mount_new(const char *type, const char *source, const char *folder)
{
    mkdir(folder, 0755);
    return syscall(SYS_mount, source, folder, type, 0, NULL) == 0;
}

/* In the order of their names, which puts each after those that it depends on. */
static void load_modules(const struct guest_job *job)
{
    char disks[64];
    glob_t modules = {0};

    (void)snprintf(disks, sizeof disks, "rd_nr=2 rd_size=%" PRId64, job->disk_bytes >> 10);
    glob("/module.*", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        const char *path = modules.gl_pathv[i];
        int file = open(path, O_RDONLY | O_CLOEXEC);

        require(syscall(SYS_finit_module, file, strstr(path, ".brd") ? disks : "", 0) == 0, path);
        close(file);
    }
    globfree(&modules);
}

static int open_disk(const char *path, int number, enum need need)
{
    mknod(path, S_IFBLK | 0600, makedev(RAM_DISK_MAJOR, number));

    int disk = open(path, O_WRONLY | O_CLOEXEC);

    if (disk < 0)
        lack(need);
    return disk;
}

static void make_swap(const struct guest_job *job)
{
    static const char magic[10] = {'S', 'W', 'A', 'P', 'S', 'P', 'A', 'C', 'E', '2'};
    long page_size = sysconf(_SC_PAGESIZE);
    uint32_t version_and_last_page[] = {1, (uint32_t)(job->disk_bytes / page_size - 1)};
    int disk = open_disk(SWAP_DISK, 0, NEED_SWAP);

    require(pwrite(disk, version_and_last_page, sizeof version_and_last_page, 1024) > 0 &&
                pwrite(disk, magic, sizeof magic, page_size - (long)sizeof magic) > 0,
            "write to its RAM disk");
    close(disk);
    if (swapon(SWAP_DISK, 0) != 0)
        lack(NEED_SWAP);
}

/* mmusim has made the file system, of which only the start is not zero. */
static void make_disk(void)
{
    int disk = open_disk(FILE_DISK, 1, NEED_FILES), image = open("/ext4", O_RDONLY | O_CLOEXEC);

    while (sendfile(disk, image, NULL, INT32_MAX / 2) > 0)
        continue;
    close(image);
    close(disk);
    if (!mount_new("ext4", FILE_DISK, "/disk"))
        lack(NEED_FILES);
}

static bool mount_cgroups(void)
{
    return mount_new("cgroup2", "cgroup", CGROUPS) &&
           write_text(CGROUPS "/cgroup.subtree_control", "+memory");
}

static void quieten(const struct system *system)
{
    static const char *const knobs[][2] = {
        {"/proc/sys/vm/page-cluster", "0"},
        {"/proc/sys/vm/overcommit_memory", "1"},
        {"/proc/sys/vm/stat_interval", "3600"},
        {"/proc/sys/vm/compaction_proactiveness", "0"},
        {"/proc/sys/vm/dirty_writeback_centisecs", "0"},
        {"/proc/sys/kernel/sched_rt_runtime_us", "-1"},
        {"/proc/sys/vm/nr_overcommit_hugepages", "1000000"},
    };

    for (size_t i = 0; i < sizeof knobs / sizeof *knobs; i++)
        write_text(knobs[i][0], knobs[i][1]);

    /* khugepaged keeps to its pause only while a process has had memory that may be huge. */
    char *bait = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(bait != MAP_FAILED, "map memory");
    *bait = 1;
    madvise(bait, 1 << 30, MADV_HUGEPAGE);
    munmap(bait, 1 << 30);
    /* A kernel thread that displaced a spinning one would make its CPU lazy. */
    for (pid_t task = 2; task < EARLY_TASKS; task++)
        system_pin(system, task, 0);
}

static void check_needs(const struct guest_job *job)
{
    const bool has[NEED_COUNT] = {
        [NEED_TMPFS] = mount_new("tmpfs", "tmpfs", "/tmpfs"),
        [NEED_HUGE_PAGES] = access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0,
        [NEED_LIMIT] = mount_cgroups(),
        [NEED_MULTI_GEN_LRU] = access(LRU_GEN_SWITCH, F_OK) == 0,
        [NEED_MIGRATION] = access("/sys/devices/system/node/node1", F_OK) == 0 &&
                           syscall(SYS_move_pages, 0, 0, NULL, NULL, NULL, 0) == 0,
        [NEED_NODES] = syscall(SYS_move_pages, 0, 0, NULL, NULL, NULL, 0) == 0,
        [NEED_HUGETLB] = access("/sys/kernel/mm/hugepages", F_OK) == 0,
        [NEED_MEMBARRIER] = syscall(SYS_membarrier, 0, 0, 0) > 0,
        [NEED_KHUGEPAGED] = access(KHUGEPAGED_KNOBS, F_OK) == 0,
        [NEED_NUMA_BALANCING] = job->needs[NEED_NUMA_BALANCING] &&
                                mount_new("debugfs", "debugfs", "/debug") &&
                                access(NUMA_KNOBS, F_OK) == 0,
        [NEED_KEYS] = pkey_alloc(0, 0) > 0,
    };

    for (enum need need = NEED_TMPFS; need < NEED_COUNT; need++)
        if (job->needs[need] && !has[need])
            lack(need);
}

void set_up_machine(const struct guest_job *job, struct system *system)
{
    int word = 0;

    if (!mount_new("proc", "proc", "/proc") || !mount_new("sysfs", "sysfs", "/sys") ||
        access("/proc/vmstat", F_OK) != 0 || madvise(NULL, 0, MADV_NORMAL) != 0 ||
        syscall(SYS_futex, &word, FUTEX_WAKE, 1) != 0)
        lack(NEED_BASICS);
    *system = (struct system){.name = "the guest", .cpu_count = job->cpus};
    for (int cpu = 0; cpu < job->cpus; cpu++) {
        system->cpus[cpu] = (int16_t)cpu;
        if (!system_pin(system, 0, cpu))
            board_fail(NULL, 0,
                       "the kernel started only %d of the machine's %d CPUs; set machine.cpus, or "
                       "build it with CONFIG_SMP and a larger CONFIG_NR_CPUS",
                       cpu, job->cpus);
        ring(BELL_IS_CPU + cpu);
    }
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1 << 16, 1 << 16});
    load_modules(job);
    if (job->needs[NEED_SWAP])
        make_swap(job);
    if (job->needs[NEED_FILES])
        make_disk();
    check_needs(job);
    quieten(system);
    system_probe(system);
    system->cycles_per_ns = system_cycles_per_ns();
    require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0, "raise its priority");
}

static void write_number(const char *path, int64_t number)
{
    char text[24];

    (void)snprintf(text, sizeof text, "%" PRId64, number);
    write_text(path, text);
}

/* A new pause makes khugepaged scan at once, and so its next scan is a whole pause into the run. */
static void tune_scanners(const struct guest_trace *trace)
{
    if (trace->khugepaged.sleep_ms) {
        write_number(KHUGEPAGED_KNOBS "pages_to_scan", trace->khugepaged.pages);
        write_number(KHUGEPAGED_KNOBS "max_ptes_none", trace->khugepaged.max_none);
    }
    write_number(KHUGEPAGED_KNOBS "scan_sleep_millisecs",
                 trace->khugepaged.sleep_ms ? trace->khugepaged.sleep_ms : 2000000000);
    if (trace->numa.delay_ms) {
        write_number(NUMA_KNOBS "scan_delay_ms", trace->numa.delay_ms);
        write_number(NUMA_KNOBS "scan_period_min_ms", trace->numa.period_min_ms);
        write_number(NUMA_KNOBS "scan_period_max_ms", trace->numa.period_max_ms);
        write_number(NUMA_KNOBS "scan_size_mb", trace->numa.size_mb);
    }
    write_number("/proc/sys/kernel/numa_balancing", trace->numa.delay_ms > 0);
}

void tune_kernel(const struct guest_job *job, const struct guest_trace *trace)
{
    static int booted_lru = LRU_AS_BOOTED;

    if (booted_lru == LRU_AS_BOOTED)
        booted_lru = has_multi_gen_lru();
    write_text(LRU_GEN_SWITCH, (trace->lru == LRU_AS_BOOTED ? booted_lru : trace->lru) ? "y" : "n");
    write_number("/proc/sys/vm/swappiness", trace->swappiness);
    tune_scanners(trace);
    if (job->needs[NEED_FILES]) {
        int disk = open(FILE_DISK, O_RDONLY | O_CLOEXEC);

        require(ioctl(disk, BLKRASET, trace->readahead_bytes / SECTOR_BYTES) == 0,
                "set its readahead");
        close(disk);
    }
}

/* The last run has left swap in the middle of a cluster, and the CPUs' LRU batches partly full. */
void renew_machine(const struct guest_job *job, const struct system *system)
{
    if (job->needs[NEED_SWAP])
        require(swapoff(SWAP_DISK) == 0 && swapon(SWAP_DISK, 0) == 0, "start swap afresh");
    for (int cpu = job->cpus; cpu-- > 0;) {
        system_pin(system, 0, cpu);
        drain_lru_batch();
    }
    usleep(SETTLING_MICROSECONDS);
}
