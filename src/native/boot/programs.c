#include "native/boot/programs.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "native/guest/protocol.h"
#include "util/error.h"
#include "util/output.h"
#include "util/shipped.h"
#include "workload/scratch.h"

enum { COMPLAINT_LINES = 8 };

void descriptor_close(int file)
{
    close(file);
}

int memory_file(GBytes *bytes, GError **error)
{
    int file = memfd_create("mmusim", MFD_CLOEXEC);
    size_t size = 0;
    const char *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    if (file < 0) {
        set_environment_error(error, "cannot make a file in memory: %s", g_strerror(errno));
    } else if (!output_send(file, "a file in memory", data, size, error)) {
        close(file);
        return -1;
    }
    lseek(file, 0, SEEK_SET);
    return file;
}

GBytes *memory_file_bytes(int file, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, false, error);

    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

char *memory_file_tail(int file, int lines)
{
    enum { LINE_BYTES = 200 };
    off_t start = MAX(lseek(file, 0, SEEK_END) - lines * LINE_BYTES, 0);
    g_autofree char *bytes = g_malloc0(lines * LINE_BYTES + 1);
    GString *tail = g_string_new(NULL);

    for (ssize_t i = pread(file, bytes, lines * LINE_BYTES, start); i-- > 0;)
        if (!g_ascii_isprint(bytes[i]) && bytes[i] != '\n')
            bytes[i] = ' ';

    g_auto(GStrv) all = g_strsplit(g_strchomp(bytes), "\n", -1);

    for (char **line = all + MAX((int)g_strv_length(all) - lines, 0); *line; line++)
        g_string_append_printf(tail, "\n  %s", g_strchomp(*line));
    return g_string_free(tail, false);
}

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
    g_auto(descriptor_t) in = memory_file(input, error);
    g_auto(descriptor_t) out = in < 0 ? -1 : memory_file(NULL, error);
    g_auto(descriptor_t) complaints = out < 0 ? -1 : memory_file(NULL, error);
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
    g_auto(descriptor_t) result = compiler ? memory_file(NULL, error) : -1;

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
