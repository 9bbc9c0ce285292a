#include "native/boot/initrd.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "native/boot/programs.h"
#include "util/compare.h"
#include "workload/bytecode.h"
#include "workload/scratch.h"

/* Each takes some 300 bytes of the heap that every process of the guest maps. */
enum { MAX_GUEST_LINES = 250000 };

static void pad(GString *archive)
{
    g_string_append_len(archive, "\0\0\0", (gssize)(-archive->len % 4));
}

/* The "newc" format: inode, mode, owner, group, links, time, size, two devices, name, checksum. */
void initrd_add(GString *archive, const char *name, const void *bytes, size_t size)
{
    g_string_append_printf(archive, "070701%08zX%08X%016X%08X%08X%08zX%032X%08zX%08X%s",
                           archive->len, S_IFREG | 0755, 0, 1, 0, size, 0, strlen(name) + 1, 0,
                           name);
    g_string_append_c(archive, '\0');
    pad(archive);
    g_string_append_len(archive, bytes, (gssize)size);
    pad(archive);
}

/* With no journal, whose commits would write pages back. All that is not zero lies at its start. */
static bool add_file_system(GString *archive, int64_t size, GError **error)
{
    g_autofree char *program = program_find("mke2fs", "e2fsprogs", error);
    g_auto(descriptor_t) image = program ? memory_file_new(error) : -1;

    if (image < 0)
        return false;

    g_autofree char *path = scratch_path(image),
                    *kibibytes = g_strdup_printf("%" PRId64 "k", size >> 10);
    const char *words[] = {program,
                           "-qFtext4",
                           "-b4096",
                           "-N4096",
                           "-m0",
                           "-O^has_journal,^resize_inode,sparse_super2",
                           "-Enum_backup_sb=0,packed_meta_blocks=1",
                           path,
                           kibibytes,
                           NULL};
    g_autoptr(GBytes) output = program_output(words, NULL, error);
    g_autoptr(GBytes) bytes = output ? memory_file_bytes(image, error) : NULL;
    off_t end = 0;

    if (!bytes)
        return false;
    /* mke2fs also clears the last blocks. */
    for (off_t data; (data = lseek(image, end, SEEK_DATA)) >= 0 && data < size / 2;)
        end = lseek(image, data, SEEK_HOLE);
    initrd_add(archive, "ext4", g_bytes_get_data(bytes, NULL), end);
    return true;
}

bool initrd_add_system(GString *archive, const struct kernel_files *kernel,
                       const struct guest_job *job, GError **error)
{
    g_autoptr(GBytes) program = compile_guest(kernel->arch, error);
    g_autofree char *symbols = NULL;
    size_t size;

    if (!program ||
        (kernel->system_map && !g_file_get_contents(kernel->system_map, &symbols, &size, error)))
        return false;
    initrd_add(archive, "init", g_bytes_get_data(program, NULL), g_bytes_get_size(program));
    if (symbols)
        initrd_add(archive, "System.map", symbols, size);
    return initrd_add_modules(archive, kernel, job, error) &&
           (!job->needs[NEED_FILES] || add_file_system(archive, job->disk_bytes, error));
}

static int compare_objects(const void *first, const void *second)
{
    const struct name *a = first, *b = second;

    return a->word != b->word ? a->word - b->word : COMPARE(a->index, b->index);
}

static void describe_scanners(struct guest_trace *head, const struct survey *survey)
{
    const int64_t *value = survey->settings->value;

    if (survey->need_lines[NEED_KHUGEPAGED])
        head->khugepaged =
            (struct guest_khugepaged){value[P_KHUGEPAGED_SLEEP] / MS, value[P_KHUGEPAGED_PAGES],
                                      value[P_KHUGEPAGED_MAX_NONE]};
    if (survey->need_lines[NEED_NUMA_BALANCING])
        head->numa =
            (struct guest_numa){value[P_NUMA_SCAN_DELAY] / MS, value[P_NUMA_SCAN_PERIOD_MIN] / MS,
                                value[P_NUMA_SCAN_PERIOD_MAX] / MS, value[P_NUMA_SCAN_SIZE] >> 20};
}

bool initrd_add_trace(GString *archive, int number, const struct boot_trace *trace, GError **error)
{
    struct bytecode *bytecode =
        trace_compile(trace->trace, &trace->world, trace->values, MAX_GUEST_LINES, error);

    if (!bytecode)
        return false;

    const int64_t *value = trace->survey->settings->value;
    GList *objects = g_list_sort(g_hash_table_get_keys(trace->survey->objects), compare_objects);
    struct guest_trace head = {trace->world.seed,
                               trace->survey->starts,
                               (int32_t)g_list_length(objects),
                               .readahead_bytes = (int32_t)value[P_READAHEAD],
                               .swappiness = (int32_t)value[P_SWAPPINESS],
                               .lru =
                                   trace->survey->sets_lru ? (int32_t)value[P_LRU] : LRU_AS_BOOTED,
                               .has_limit = trace->survey->need_lines[NEED_LIMIT]};
    const char *const *words = trace_words(trace->trace, &head.word_count);

    describe_scanners(&head, trace->survey);

    g_autoptr(GString) file = g_string_new_len((char *)&head, sizeof head);
    g_autofree char *name = g_strdup_printf("trace.%d", number);

    for (const GList *object = objects; object; object = object->next)
        g_string_append_len(file, object->data, sizeof(struct guest_object));
    g_string_append_len(file, (char *)bytecode, (gssize)bytecode_bytes(bytecode));
    for (int i = 0; i < head.word_count; i++)
        g_string_append_len(file, words[i], (gssize)strlen(words[i]) + 1);
    initrd_add(archive, name, file->str, file->len);
    g_list_free(objects);
    bytecode_release(bytecode);
    return true;
}

void initrd_finish(GString *archive, const struct guest_job *job)
{
    initrd_add(archive, "job", job, sizeof *job);
    initrd_add(archive, "TRAILER!!!", "", 0);
}
