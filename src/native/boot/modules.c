/* Unpacked packages have no modules.dep, so each module is asked what it depends on. */
#include "native/boot/initrd.h"
#include "native/boot/programs.h"
#include "util/error.h"

struct modules {
    GString *archive;
    GHashTable *paths; /* by name; one that has been added leaves it */
    int added;
};

static GBytes *read_module(const char *path, GError **error)
{
    static const char *const tools[][3] = {
        {".xz", "xz", "xz-utils"}, {".zst", "zstd", "zstd"}, {".gz", "gzip", "gzip"}};
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;

    for (size_t i = 0; bytes && i < G_N_ELEMENTS(tools); i++) {
        if (g_str_has_suffix(path, tools[i][0])) {
            g_autofree char *tool = program_find(tools[i][1], tools[i][2], error);

            return tool ? program_output((const char *[]){tool, "-d", NULL}, bytes, error) : NULL;
        }
    }
    return g_steal_pointer(&bytes);
}

static bool add_module(struct modules *modules, const char *name, GError **error)
{
    static const char key[] = "\0depends=";
    g_autofree char *path = g_strdup(g_hash_table_lookup(modules->paths, name));

    if (!g_hash_table_remove(modules->paths, name))
        return true;

    g_autoptr(GBytes) module = read_module(path, error);

    if (!module)
        return false;

    size_t size;
    const char *bytes = g_bytes_get_data(module, &size);
    const char *at = size ? memmem(bytes, size, key, sizeof key - 1) : NULL;
    g_autofree char *list =
        at ? g_strndup(at + sizeof key - 1, MIN(bytes + size - at - (sizeof key - 1), 4096))
           : g_strdup("");
    g_auto(GStrv) dependencies = g_strsplit(g_strdelimit(list, "-", '_'), ",", -1);

    for (char **dependency = dependencies; *dependency; dependency++)
        if (!add_module(modules, *dependency, error))
            return false;

    g_autofree char *file = g_strdup_printf("module.%02d.%s", modules->added++, name);

    initrd_add(modules->archive, file, bytes, size);
    return true;
}

static void find_modules(const char *folder, GHashTable *by_name)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    list_files(folder, paths);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i], *name = strrchr(path, '/') + 1;
        size_t stem = strcspn(name, ".");

        if (stem && g_str_has_prefix(name + stem, ".ko") && !strstr(path, "lib/debug/"))
            g_hash_table_insert(by_name, g_strdelimit(g_strndup(name, stem), "-", '_'),
                                g_strdup(path));
    }
}

bool initrd_add_modules(GString *archive, const struct kernel_files *kernel,
                        const struct guest_job *job, GError **error)
{
    /* Up to Linux 6.13, ext4 asks the cryptographic interface for its checksum when it mounts. */
    const struct {
        const char *name, *option;
        bool is_wanted, is_required;
    } wanted[] = {
        {"brd", "BLK_DEV_RAM", job->needs[NEED_SWAP] || job->needs[NEED_FILES], true},
        {"crc32c_generic", "CRYPTO_CRC32C", job->needs[NEED_FILES], false},
        {"ext4", "EXT4_FS", job->needs[NEED_FILES], true},
    };
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct modules modules = {archive, paths};

    if (kernel->modules && wanted[0].is_wanted)
        find_modules(kernel->modules, paths);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        char built = kernel_option(kernel, wanted[i].option);

        if (!wanted[i].is_wanted || (built && built != 'm'))
            continue;
        if (built && wanted[i].is_required && !g_hash_table_contains(paths, wanted[i].name))
            return fail_environment(error,
                                    "%s: the trace needs CONFIG_%s, whose module %s is not there; "
                                    "run 'make modules', or unpack linux-modules-*.deb there too",
                                    kernel->path, wanted[i].option, wanted[i].name);
        if (!add_module(&modules, wanted[i].name, error))
            return false;
    }
    return true;
}
