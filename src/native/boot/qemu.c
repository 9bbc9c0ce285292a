#include "native/boot/qemu.h"

#include <inttypes.h>

#include "native/boot/programs.h"
#include "util/error.h"

/* They end the boot at a panic or an oops, and keep watchdogs and self-tests out of it. */
#define KERNEL_ARGUMENTS                                                            \
    "panic=-1 oops=panic norandmaps rootfstype=ramfs nowatchdog cryptomgr.notests " \
    "rcupdate.rcu_cpu_stall_suppress=1"

enum { OLDEST_QEMU = 7002, FIRST_WITH_SVVPTC = 9002 };
enum { NODES_FOR_MIGRATION = 4, NODE_UNIT = 256 << 20, MIB = 1 << 20 };

static const struct {
    const char *program, *package, *console, *usual_machine;
} systems[ARCH_COUNT] = {
    [ARCH_RISCV] = {"qemu-system-riscv64", "qemu-system-misc", "ttyS0 earlycon",
                    "qemu-riscv64-sbi"},
    [ARCH_ARM64] = {"qemu-system-aarch64", "qemu-system-arm", "ttyAMA0 earlycon",
                    "qemu-arm64-range"},
    [ARCH_RADIX] = {"qemu-system-ppc64", "qemu-system-ppc", "hvc0", "qemu-ppc64-radix"},
    [ARCH_X86] = {"qemu-system-x86_64", "qemu-system-x86", "ttyS0", "qemu-x86-64"},
};

const char *boot_usual_machine(const struct kernel_files *kernel)
{
    int64_t page_size = kernel_page_size(kernel);

    if (page_size <= 4 << 10)
        return systems[kernel->arch].usual_machine;
    if (kernel->arch == ARCH_RADIX)
        return "qemu-ppc64-radix-64k";
    return page_size == 16 << 10 ? "qemu-arm64-16k" : "qemu-arm64-64k";
}

static bool is_power10(const int64_t *value)
{
    return value[P_PID_FLUSH_SETS] == 1;
}

/* A key that QEMU cannot give the machine's value, or -1. */
static int impossible_key(const int64_t *value)
{
    bool is_arm64 = value[P_ARCH] == ARCH_ARM64;
    const int64_t given[][2] = {
        {P_HW_ACCESS_DIRTY, !is_arm64 || value[P_TLBI_RANGE]},
        {P_REMOTE_FENCE, value[P_REMOTE_FENCE] == FENCE_IPI ? FENCE_IPI : FENCE_SBI},
        {P_PID_FLUSH_SETS, is_power10(value) ? 1 : 128},
        {P_TLBIE_FIXUPS, !is_power10(value)},
        {P_ASID_BITS, 16},
        {P_PCID, false},
        {P_SPURIOUS_FAULTS, false},
        {P_CIP_1200, false},
        {P_TRAP_FENCE, false},
        {P_REPEAT_TLBI, false},
        {P_BBML3, false},
        {P_SOFTWARE_DIRTY, false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(given); i++)
        if (param_table[given[i][0]].architectures & 1U << value[P_ARCH] &&
            value[given[i][0]] != given[i][1])
            return (int)given[i][0];
    return -1;
}

bool boot_check_machine(const struct settings *settings, const struct kernel_files *kernel,
                        GError **error)
{
    const int64_t *value = settings->value;
    const char *usual = boot_usual_machine(kernel);
    int64_t page_size = kernel_page_size(kernel);
    int key = impossible_key(value);

    if (value[P_ARCH] != kernel->arch || (page_size && page_size != value[P_PAGE_SIZE]))
        return fail_input(
            error, "%s is built for another %s than the machine has; use --machine %s",
            kernel->path, value[P_ARCH] == kernel->arch ? "page size" : "architecture", usual);
    if (key >= 0)
        return fail_input(
            error,
            "QEMU cannot be a machine with this %s; use one that is named qemu-*, such "
            "as %s, and set its machine.cpus",
            param_table[key].key, usual);
    if (value[P_CPUS] > MAX_GUEST_CPUS)
        return fail_input(error, "a guest has at most %d CPUs; lower machine.cpus", MAX_GUEST_CPUS);
    return !(value[P_MAX_TIME] || value[P_MAX_EVENTS]) ||
           fail_input(error,
                      "a guest runs the whole trace; set run.max_time and run.max_events to 0");
}

bool boot_same_machine(const struct settings *first, const struct settings *second)
{
    static const enum param shape[] = {P_CPUS,    P_SOCKET_CPUS,   P_PAGE_SIZE,  P_REMOTE_FENCE,
                                       P_SVINVAL, P_SVVPTC,        P_TLBI_RANGE, P_KASLR,
                                       P_SWAP,    P_PID_FLUSH_SETS};

    for (size_t i = 0; i < G_N_ELEMENTS(shape); i++)
        if (first->value[shape[i]] != second->value[shape[i]])
            return false;
    return true;
}

bool qemu_find(struct pool *pool, enum arch arch, struct qemu *qemu, GError **error)
{
    static const char word[] = "version ";

    qemu->program =
        pool_keep(pool, program_find(systems[arch].program, systems[arch].package, error), g_free);

    g_autoptr(GBytes) output =
        qemu->program
            ? program_output((const char *[]){qemu->program, "--version", NULL}, NULL, error)
            : NULL;

    if (!output)
        return false;

    g_autofree char *text = g_strndup(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    const char *version = text ? strstr(text, word) : NULL;

    qemu->version = version_number(version ? version + strlen(word) : NULL);
    return qemu->version >= OLDEST_QEMU ||
           fail_environment(error, "%s is older than QEMU 7.2; install a later one", qemu->program);
}

static int socket_count(const int64_t *value)
{
    return (int)((value[P_CPUS] + value[P_SOCKET_CPUS] - 1) / value[P_SOCKET_CPUS]);
}

/* Pages migrate to a node that has none of them, so spare nodes have memory and no CPUs. */
int qemu_nodes(const struct settings *settings, bool migrates)
{
    int sockets = socket_count(settings->value);

    if (!migrates || settings->value[P_ARCH] == ARCH_RISCV)
        return sockets;
    return MAX(sockets + 1, NODES_FOR_MIGRATION);
}

static void add_option(GPtrArray *words, const char *option, const char *value)
{
    g_ptr_array_add(words, (char *)option);
    if (value)
        g_ptr_array_add(words, (char *)value);
}

static void add_processor(struct pool *pool, GPtrArray *words, const struct qemu *qemu,
                          const int64_t *value, const struct boot_options *options,
                          const struct guest_job *job)
{
    switch (value[P_ARCH]) {
    case ARCH_RISCV:
        add_option(words, "-M",
                   value[P_REMOTE_FENCE] == FENCE_IPI ? "virt,aia=aplic-imsic" : "virt");
        add_option(words, "-cpu",
                   pool_printf(pool, "rv64,svinval=%s%s", value[P_SVINVAL] ? "on" : "off",
                               qemu->version < FIRST_WITH_SVVPTC ? ""
                               : value[P_SVVPTC]                 ? ",svvptc=on"
                                                                 : ",svvptc=off"));
        break;
    case ARCH_ARM64:
        add_option(words, "-M", "virt,gic-version=3");
        add_option(words, "-cpu", value[P_TLBI_RANGE] ? "max,pauth=off,sve=off" : "cortex-a72");
        break;
    case ARCH_RADIX:
        add_option(words, "-M", "pseries,x-vof=on");
        add_option(words, "-cpu", is_power10(value) ? "POWER10" : "POWER9");
        break;
    default:
        add_option(words, "-M", "pc");
        /* With ERMS, one instruction clears a page, which the count of work can leave out. */
        add_option(words, "-cpu",
                   pool_printf(pool, "qemu64%s%s", options->counts_work ? ",+erms" : "",
                               job->needs[NEED_KEYS] ? ",+xsave,+xsaveopt,+pku" : ""));
        /* A kernel without ACPI finds only the first CPU of each package. */
        add_option(words, "-smp", pool_printf(pool, "sockets=%d", job->cpus));
    }
    add_option(words, "-smp", pool_printf(pool, "%d", job->cpus));
}

static void add_memory(struct pool *pool, GPtrArray *words, const int64_t *value, int64_t memory,
                       int nodes)
{
    int sockets = socket_count(value);
    int64_t total = 0;

    for (int node = 0; node < nodes; node++) {
        int64_t share = memory / (node < sockets ? sockets : NODES_FOR_MIGRATION);
        int64_t size = (share + NODE_UNIT - 1) / NODE_UNIT * NODE_UNIT;
        int64_t first = node * value[P_SOCKET_CPUS];

        total += size;
        if (nodes == 1)
            break;
        add_option(words, "-object",
                   pool_printf(pool, "memory-backend-ram,id=node%d,size=%" PRId64, node, size));
        add_option(words, "-numa",
                   node >= sockets
                       ? pool_printf(pool, "node,memdev=node%d", node)
                       : pool_printf(pool, "node,memdev=node%d,cpus=%" PRId64 "-%" PRId64, node,
                                     first, MIN(first + value[P_SOCKET_CPUS], value[P_CPUS]) - 1));
    }
    add_option(words, "-m", pool_printf(pool, "%" PRId64 "M", total / MIB));
}

GPtrArray *qemu_command(struct pool *pool, const struct qemu *qemu, const struct settings *settings,
                        const struct boot_options *options, const struct guest_job *job,
                        const char *image, const char *initrd, const char *plugin,
                        const char *console)
{
    const int64_t *value = settings->value;
    enum arch arch = value[P_ARCH];
    GPtrArray *words = pool_list(pool);
    /*
     * A clock that follows instructions keeps a busy host from adding ticks. But QEMU then runs one
     * CPU at a time, and a hart that waits for another's fence does not give way to it.
     */
    bool has_own_clock = options->counts_work && (arch != ARCH_RISCV || job->cpus == 1);

    add_option(words, qemu->program, "-no-user-config");
    add_option(words, "-nodefaults", "-no-reboot");
    add_option(words, "-nic", "none");
    add_option(words, "-display", "none");
    add_option(words, "-vga", "none");
    add_option(words, "-accel", has_own_clock ? "tcg,thread=single" : "tcg,thread=multi");
    if (has_own_clock)
        add_option(words, "-icount", "shift=0,sleep=off");
    add_processor(pool, words, qemu, value, options, job);
    add_memory(pool, words, value, options->memory, job->nodes);
    add_option(words, "-chardev", pool_printf(pool, "file,id=console,append=on,path=%s", console));
    add_option(words, "-serial", "chardev:console");
    add_option(words, "-plugin",
               pool_printf(pool, "%s,arch=%s%s", plugin, architecture_name(arch),
                           options->counts_work ? ",work=on" : ""));
    add_option(words, "-kernel", image);
    add_option(words, "-initrd", initrd);
    add_option(words, "-append",
               pool_printf(
                   pool, "console=%s " KERNEL_ARGUMENTS " brd.rd_nr=2 brd.rd_size=%" PRId64 "%s %s",
                   systems[arch].console, job->disk_bytes >> 10,
                   arch == ARCH_ARM64 && value[P_KASLR] ? "" : " nokaslr",
                   options->append ? options->append : ""));
    g_ptr_array_add(words, NULL);
    return words;
}
