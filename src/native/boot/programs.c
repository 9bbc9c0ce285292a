#include "native/boot/programs.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "native/guest/protocol.h"
#include "util/error.h"
#include "util/shipped.h"
#include "workload/scratch.h"

enum { COMPLAINT_LINES = 8 };

char *program_find(const char *name, const char *package, GError **error)
{
    /* An ordinary user's PATH lacks the folder of mke2fs. */
    g_autofree char *administrative = g_build_filename("/sbin", name, NULL);
    char *path = g_find_program_in_path(name);

    if (!path)
        path = g_find_program_in_path(administrative);
    if (!path)
        set_environment_error(error, "--boot needs %s; on Debian: apt install %s", name, package);
    return path;
}

static void die_with_parent(gpointer unused)
{
    (void)signal(SIGPIPE, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

GPid program_start(const char *const *words, int input, int output, int errors, GError **error)
{
    GPid child = 0;

    /* If it were ignored, there would be no status to wait for. */
    (void)signal(SIGCHLD, SIG_DFL);
    g_spawn_async_with_fds(NULL, (char **)words, NULL, G_SPAWN_DO_NOT_REAP_CHILD, die_with_parent,
                           NULL, &child, input, output, errors, error);
    return child;
}

GBytes *program_output(const char *const *words, GBytes *input, GError **error)
{
    size_t size = 0;
    const void *bytes = input ? g_bytes_get_data(input, &size) : NULL;
    g_auto(descriptor_t) in = memory_file_of("a file in memory", bytes, size, error);
    g_auto(descriptor_t) out = in < 0 ? -1 : memory_file_new(error);
    g_auto(descriptor_t) complaints = out < 0 ? -1 : memory_file_new(error);
    GPid child = complaints < 0 ? 0 : program_start(words, in, out, complaints, error);
    int status = -1;

    if (!child)
        return NULL;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (status == 0)
        return memory_file_bytes(out, error);

    g_autofree char *tail = memory_file_tail(complaints, COMPLAINT_LINES);

    set_environment_error(error, "%s failed:%s", words[0], tail);
    return NULL;
}

static const struct {
    const char *name, *debian;
} architectures[ARCH_COUNT] = {
    [ARCH_RISCV] = {"riscv64", "riscv64"},
    [ARCH_ARM64] = {"aarch64", "arm64"},
    [ARCH_RADIX] = {"powerpc64le", "ppc64el"},
    [ARCH_X86] = {"x86_64", "amd64"},
};

const char *architecture_name(enum arch arch)
{
    return architectures[arch].name;
}

/* Neither the source nor the result gets a name, so an interrupt leaves nothing behind. */
static GBytes *compile(const char *name, const char *packages, const char *source,
                       const char *const options[3], GError **error)
{
    g_autofree char *compiler = program_find(name, packages, error);
    const char *text = shipped_find("src/native", source)->text;
    g_autoptr(GBytes) input = g_bytes_new_static(text, strlen(text));
    g_auto(descriptor_t) result = compiler ? memory_file_new(error) : -1;

    if (result < 0)
        return NULL;

    g_autofree char *path = scratch_path(result);
    const char *words[] = {compiler,   "-std=gnu17", "-O2",      "-pipe", "-w", "-D_GNU_SOURCE",
                           options[0], options[1],   options[2], "-o",    path, "-xc",
                           "-",        "-s",         "-latomic", NULL};
    g_autoptr(GBytes) output = program_output(words, input, error);

    if (output)
        return memory_file_bytes(result, error);
    error_append(error, "\nIs all of it installed? On Debian: apt install %s", packages);
    return NULL;
}

GBytes *compile_guest(enum arch arch, GError **error)
{
    const char *name = architectures[arch].name;
    struct utsname host = {0};
    bool is_native =
        uname(&host) == 0 && g_str_equal(host.machine, arch == ARCH_RADIX ? "ppc64le" : name);
    g_autofree char *compiler =
        is_native ? g_strdup("cc") : g_strconcat(name, "-linux-gnu-gcc", NULL);
    g_autofree char *packages = is_native ? g_strdup("gcc libc6-dev")
                                          : g_strdup_printf("gcc-%s-linux-gnu libc6-dev-%s-cross",
                                                            name, architectures[arch].debian);

    return compile(
        compiler, g_strdelimit(packages, "_", '-'), "guest",
        (const char *[]){"-static", "-no-pie", "-Wl,-Ttext-segment=" G_STRINGIFY(GUEST_IMAGE)},
        error);
}

GBytes *compile_plugin(int qemu_version, GError **error)
{
    const char *interface = qemu_version >= 11001  ? "-DPLUGIN_VERSION=7"
                            : qemu_version >= 9001 ? "-DPLUGIN_VERSION=3"
                            : qemu_version >= 9000 ? "-DPLUGIN_VERSION=2"
                                                   : "-DPLUGIN_VERSION=1";

    return compile("cc", "gcc libc6-dev", "plugin", (const char *[]){"-shared", "-fPIC", interface},
                   error);
}
