#include "native/boot/kernel_files.h"

#include <elf.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/text.h"

enum { MAX_CONFIG_BYTES = 4 << 20, MAX_FOLDER_DEPTH = 16 };

static void list_below(const char *folder, int depth, GPtrArray *paths)
{
    g_autoptr(GDir) entries = depth < MAX_FOLDER_DEPTH ? g_dir_open(folder, 0, NULL) : NULL;
    struct stat status;

    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            list_below(path, depth + 1, paths);
        else if (S_ISREG(status.st_mode))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

void list_files(const char *folder, GPtrArray *paths)
{
    list_below(folder, 0, paths);
}

char kernel_option(const struct kernel_files *kernel, const char *option)
{
    g_autofree char *start = g_strconcat("\nCONFIG_", option, "=", NULL);
    const char *line = kernel->config ? strstr(kernel->config, start) : NULL;

    return line ? line[strlen(start)] : kernel->config ? 'n' : 0;
}

/* The file begins "# Linux/x86 6.12.0 Kernel Configuration". */
const char *kernel_version(const struct kernel_files *kernel)
{
    const char *heading = kernel->config ? strstr(kernel->config, "# Linux/") : NULL;
    const char *blank = heading ? strchr(heading + 2, ' ') : NULL;

    return blank ? blank + 1 : NULL;
}

int version_number(const char *version)
{
    char *rest;
    int64_t major = version ? g_ascii_strtoll(version, &rest, 10) : 0;

    return major > 0 && major < 1000 && *rest == '.'
               ? (int)(major * 1000 + g_ascii_strtoll(rest + 1, NULL, 10) % 1000)
               : 0;
}

int64_t kernel_page_size(const struct kernel_files *kernel)
{
    if (kernel_option(kernel, "ARM64_64K_PAGES") == 'y' ||
        kernel_option(kernel, "PPC_64K_PAGES") == 'y')
        return 64 << 10;
    return kernel_option(kernel, "ARM64_16K_PAGES") == 'y' ? 16 << 10
           : kernel->config                                ? 4 << 10
                                                           : 0;
}

/* The path if it exists, and else NULL. */
static const char *existing(struct pool *pool, const char *folder, const char *name,
                            const char *suffix)
{
    const char *path = pool_printf(pool, "%s/%s%s", folder, name, suffix);

    return g_file_test(path, G_FILE_TEST_EXISTS) ? path : NULL;
}

/* By the marks of each architecture's boot protocol. Returns -1 for anything else. */
static int architecture_of(const char *image, GError **error)
{
    g_autoptr(FILE) file = text_open(image, error);
    union {
        Elf64_Ehdr elf;
        char bytes[1024];
    } start = {0};

    if (!file)
        return -1;
    if (fread(&start, 1, sizeof start, file) == sizeof start) {
        if (memcmp(start.bytes + 0x202, "HdrS", 4) == 0)
            return ARCH_X86;
        if (memcmp(start.bytes + 56, "ARM\x64", 4) == 0)
            return ARCH_ARM64;
        if (memcmp(start.bytes + 56, "RSC\x05", 4) == 0)
            return ARCH_RISCV;
        if (memcmp(start.bytes, ELFMAG, SELFMAG) == 0 && start.elf.e_machine == EM_PPC64)
            return ARCH_RADIX;
    }
    set_input_error(error,
                    "%s: not a kernel that QEMU can boot; give x86's bzImage, the uncompressed "
                    "Image of arm64 or RISC-V, or little-endian POWER's vmlinux%s",
                    image,
                    g_str_has_suffix(image, ".deb") ? ", or a folder that 'dpkg-deb -x' has filled"
                                                    : "");
    return -1;
}

static bool find_in_tree(struct pool *pool, struct kernel_files *kernel, const char *tree,
                         GError **error)
{
    static const char *const images[][2] = {{"X86_64", "arch/x86/boot/bzImage"},
                                            {"ARM64", "arch/arm64/boot/Image"},
                                            {"RISCV", "arch/riscv/boot/Image"},
                                            {"PPC64", "vmlinux"}};

    kernel->modules = tree;
    for (size_t i = 0; i < G_N_ELEMENTS(images) && !kernel->image; i++) {
        if (kernel_option(kernel, images[i][0]) != 'y')
            continue;
        kernel->image = existing(pool, tree, images[i][1], "");
        if (!kernel->image)
            return fail_input(error, "%s: the tree has no %s; run make there first", tree,
                              images[i][1]);
    }
    return kernel->image ||
           fail_input(error,
                      "%s: the tree is configured for none of x86-64, arm64, RISC-V and POWER",
                      tree);
}

static int compare_paths(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

/* Packages have boot/vmlinuz-RELEASE, or from Linux 6.19 modules/RELEASE/vmlinuz. */
static const char *release_of(struct pool *pool, const char *path, const char *stem)
{
    g_autofree char *folder = g_path_get_dirname(path), *above = g_path_get_dirname(folder);
    g_autofree char *name = g_path_get_basename(path);

    if (!g_str_has_prefix(name, stem) || strstr(path, "lib/debug/"))
        return NULL;
    if (name[strlen(stem)] == '-')
        return pool_text(pool, name + strlen(stem) + 1);
    return !name[strlen(stem)] && g_str_has_suffix(above, "/modules")
               ? pool_keep(pool, g_path_get_basename(folder), g_free)
               : NULL;
}

static const char *release_of_image(struct pool *pool, const char *path)
{
    const char *release = release_of(pool, path, "vmlinuz");

    return release ? release : release_of(pool, path, "vmlinux");
}

/* Returns the path of the configuration, or NULL. */
static const char *find_in_packages(struct pool *pool, struct kernel_files *kernel, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    const char *config = NULL, *release = NULL;

    list_files(kernel->path, paths);
    g_ptr_array_sort(paths, compare_paths);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i], *found = release_of_image(pool, path);

        if (found && release && strcmp(found, release) != 0) {
            set_input_error(error, "%s: it has both %s and %s; unpack each in a folder of its own",
                            kernel->path, release, found);
            return kernel->image = NULL;
        }
        if (found) {
            release = found;
            kernel->image = pool_text(pool, path);
        }
    }
    for (guint i = 0; release && i < paths->len; i++)
        if (g_strcmp0(release_of(pool, paths->pdata[i], "config"), release) == 0)
            config = pool_text(pool, paths->pdata[i]);
    kernel->modules = kernel->path;
    if (!release)
        set_input_error(
            error,
            "%s: no kernel is there; give an image, a tree that has been configured and "
            "built, or a folder where 'dpkg-deb -x' has unpacked linux-image-*.deb (from "
            "Linux 6.19, linux-binary, linux-modules and linux-base)",
            kernel->path);
    return config;
}

/* An image may lie in a build tree, or be installed. Returns the path of its configuration. */
static const char *find_beside_image(struct pool *pool, struct kernel_files *kernel)
{
    const char *image = pool_keep(pool, g_canonicalize_filename(kernel->path, NULL), g_free);
    const char *folder = pool_keep(pool, g_path_get_dirname(image), g_free);
    const char *release = release_of_image(pool, image);

    kernel->image = kernel->path;
    if (release && g_str_has_suffix(folder, release)) {
        kernel->modules = folder;
        return existing(pool, folder, "config", "");
    }
    if (release) {
        kernel->modules = existing(pool, folder, "../lib/modules/", release);
        if (!kernel->modules)
            kernel->modules = existing(pool, folder, "../usr/lib/modules/", release);
        return existing(pool, folder, "config-", release);
    }
    if (g_pattern_match_simple("*/arch/*/boot", folder))
        folder = pool_printf(pool, "%s/../../..", folder);

    const char *config = existing(pool, folder, ".config", "");

    kernel->modules = config ? folder : NULL;
    kernel->system_map = existing(pool, folder, "System.map", "");
    return config;
}

const struct kernel_files *kernel_files_find(struct pool *pool, const char *path, GError **error)
{
    struct kernel_files *kernel = pool_make(pool, struct kernel_files);
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    const char *config = is_folder ? existing(pool, path, ".config", "") : NULL;
    bool is_tree = config;

    kernel->path = pool_text(pool, path);
    if (!is_tree)
        config =
            is_folder ? find_in_packages(pool, kernel, error) : find_beside_image(pool, kernel);
    if (!is_tree && !kernel->image)
        return NULL;
    if (config &&
        !(kernel->config = pool_keep(pool, text_load(config, MAX_CONFIG_BYTES, error), g_free)))
        return NULL;
    if (is_tree && !find_in_tree(pool, kernel, kernel->path, error))
        return NULL;
    if (is_tree)
        kernel->system_map = existing(pool, path, "System.map", "");
    if (kernel_option(kernel, "KALLSYMS") == 'y')
        kernel->system_map = NULL;

    int arch = architecture_of(kernel->image, error);

    kernel->arch = arch;
    return arch < 0 ? NULL : kernel;
}
