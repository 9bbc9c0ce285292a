/*
 * Numbers for files. Those that the log tells apart count down from -1. The others go by the size
 * of their first mapping, which is positive.
 */
#include <inttypes.h>
#include <string.h>

#include "import/program/memory.h"

/* Devices that no host has. */
#define SEGMENT_DEVICE UINT64_MAX
#define PATH_DEVICE (UINT64_MAX - 1)
#define MEMFD_DEVICE (UINT64_MAX - 2)

struct named_file {
    int64_t number;
    enum file_kind kind;
    uint64_t size;
};

struct files {
    int64_t count;
    GHashTable *by_name, *by_number;
    GHashTable *devices; /* the kind of their files */
};

struct files *files_new(void)
{
    struct files *files = g_new0(struct files, 1);

    files->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    files->by_number = g_hash_table_new(g_int64_hash, g_int64_equal);
    files->devices = g_hash_table_new(NULL, NULL);
    return files;
}

void files_free(struct files *files)
{
    g_hash_table_unref(files->by_number);
    g_hash_table_unref(files->by_name);
    g_hash_table_unref(files->devices);
    g_free(files);
}

void files_set_device(struct files *files, uint64_t device, enum file_kind kind)
{
    g_hash_table_insert(files->devices, GSIZE_TO_POINTER(device), GINT_TO_POINTER(kind));
}

int64_t file_new(struct files *files)
{
    return -++files->count;
}

/* A file keeps its first kind, since a trace cannot change it. */
static struct named_file *find_or_add(struct files *files, uint64_t device, uint64_t inode,
                                      enum file_kind kind)
{
    g_autofree char *name = g_strdup_printf("%" PRIu64 ":%" PRIu64, device, inode);
    struct named_file *file = g_hash_table_lookup(files->by_name, name);

    if (!file) {
        file = g_new(struct named_file, 1);
        *file = (struct named_file){file_new(files), kind, 0};
        g_hash_table_insert(files->by_name, g_steal_pointer(&name), file);
        g_hash_table_insert(files->by_number, &file->number, file);
    }
    return file;
}

int64_t file_of_inode(struct files *files, uint64_t device, uint64_t inode, const char *path)
{
    enum file_kind kind =
        GPOINTER_TO_INT(g_hash_table_lookup(files->devices, GSIZE_TO_POINTER(device)));

    if (g_str_has_prefix(path, "/SYSV"))
        return file_of_segment(files, inode, 0, kind == FILE_OF_HUGETLB);
    if (kind == FILE_ON_DISK &&
        (g_str_has_prefix(path, "/memfd:") || g_str_has_prefix(path, "/dev/shm/") ||
         g_str_has_prefix(path, "/dev/zero")))
        kind = FILE_IN_MEMORY;
    return find_or_add(files, device, inode, kind)->number;
}

int64_t file_of_path(struct files *files, uint64_t hash, bool is_in_memory)
{
    return find_or_add(files, PATH_DEVICE, hash, is_in_memory ? FILE_IN_MEMORY : FILE_ON_DISK)
        ->number;
}

int64_t file_of_memfd(struct files *files, bool is_hugetlb)
{
    return find_or_add(files, MEMFD_DEVICE, (uint64_t)files->count,
                       is_hugetlb ? FILE_OF_HUGETLB : FILE_IN_MEMORY)
        ->number;
}

int64_t file_of_segment(struct files *files, uint64_t id, uint64_t size, bool is_hugetlb)
{
    struct named_file *file =
        find_or_add(files, SEGMENT_DEVICE, id, is_hugetlb ? FILE_OF_HUGETLB : FILE_IN_MEMORY);

    file->size = size ? size : file->size;
    return file->number;
}

uint64_t file_size(const struct files *files, int64_t file)
{
    const struct named_file *named = g_hash_table_lookup(files->by_number, &file);

    return named ? named->size : 0;
}

enum file_kind file_kind(const struct files *files, int64_t file)
{
    const struct named_file *named = g_hash_table_lookup(files->by_number, &file);

    return named ? named->kind : FILE_ON_DISK;
}
