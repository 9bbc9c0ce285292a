#include "native/boot/survey.h"

#include <inttypes.h>

#include "native/runner/board.h"
#include "util/error.h"

enum { FIRST_WITH_BATCH = 6013, MAX_REAL_PIPES = 256 };

static const struct {
    const char *options, *purpose;
} need_table[NEED_COUNT] = {
#define NEED(id, options, purpose) {options, purpose},
#include "native/guest/needs.def"
#undef NEED
};

static gboolean same_object(const void *first, const void *second)
{
    const struct guest_object *a = first, *b = second;

    return name_equal(&a->name, &b->name) && a->backing == b->backing;
}

struct survey *survey_new(struct pool *pool, const struct settings *settings, int64_t memory,
                          bool real_pipes)
{
    struct survey *survey = pool_make(pool, struct survey);

    *survey = (struct survey){settings, memory, real_pipes};
    survey->objects = pool_keep(pool, g_hash_table_new_full(name_hash, same_object, g_free, NULL),
                                (GDestroyNotify)g_hash_table_unref);
    return survey;
}

static void note_need(struct survey *survey, enum need need, const struct action *action)
{
    if (!survey->need_lines[need])
        survey->need_lines[need] = action->line;
}

static void refuse(struct survey *survey, const struct action *action, const char *refusal)
{
    if (!survey->refusal) {
        survey->refusal = refusal;
        survey->refused_line = action->line;
    }
}

static struct guest_object *note_object(struct survey *survey, struct guest_object object)
{
    struct guest_object *known = g_hash_table_lookup(survey->objects, &object);

    if (!known)
        g_hash_table_add(survey->objects, known = g_memdup2(&object, sizeof object));
    return known;
}

/* As in the model, what a fault finds before the first limit was cached all along. */
static void note_access(struct survey *survey, const struct action *action, int64_t page_size)
{
    enum { FAULT_AROUND = 64 << 10 };
    struct guest_object *file =
        note_object(survey, (struct guest_object){action->file, action->backing});
    int64_t start = (action->file_page + action->first) * page_size,
            end = start + action->pages * page_size;

    if (survey->has_limit)
        return;
    start -= start % FAULT_AROUND;
    file->used_from = file->used_to ? MIN(file->used_from, start) : start;
    file->used_to = MAX(file->used_to, (end + FAULT_AROUND - 1) & -FAULT_AROUND);
}

static void note_file(struct survey *survey, const struct action *action, int64_t page_size)
{
    int64_t start = action->file_page * page_size, end = start + action->pages * page_size;
    struct guest_object *file =
        note_object(survey, (struct guest_object){action->file, action->backing, start, start});
    int64_t before = file->size - file->mapped_from;

    if (end > FILE_STRIDE)
        refuse(survey, action, "a guest cannot map files over 8 GiB; make this one smaller");
    if (!before && ++survey->files > MAX_GUEST_FILES)
        refuse(survey, action, "a guest has room for 4,000 files; map fewer");
    file->mapped_from = MIN(file->mapped_from, start);
    file->size = MAX(file->size, end);
    if (action->backing != BACKING_FILE)
        return;
    note_need(survey, NEED_FILES, action);
    survey->file_bytes += survey->has_limit ? 0 : file->size - file->mapped_from - before;
    if (survey->file_bytes > survey->memory / 3)
        refuse(survey, action, "the files need over a third of the guest's memory; raise --memory");
}

static void note_mmap(struct survey *survey, const struct action *action, int64_t page_size)
{
    if (action->backing == BACKING_DEVICE)
        refuse(survey, action, "a guest has no device to map; use tmpfs in its place");
    else if (action->backing != BACKING_ANONYMOUS)
        note_file(survey, action, page_size);
    if (action->backing == BACKING_TMPFS ||
        (action->backing == BACKING_ANONYMOUS && action->shared))
        note_need(survey, NEED_TMPFS, action);
    if (action->hugetlb)
        note_need(survey, NEED_HUGETLB, action);
    if (action->huge)
        note_need(survey, NEED_HUGE_PAGES, action);
    if (action->placement == PLACE_AT && action->address < GUEST_END &&
        action->address + action->pages * page_size > GUEST_IMAGE)
        refuse(survey, action,
               "the guest's own program lies from " G_STRINGIFY(GUEST_IMAGE) " to " G_STRINGIFY(
                   GUEST_END) "; map this elsewhere");
}

void survey_note(struct survey *survey, const struct action *action)
{
    const int64_t *value = survey->settings->value;
    enum action_kind kind = action->kind;
    bool limits = (sets_limit(action) || kind == ACTION_CGROUP_RECLAIM) && action->pages > 0;

    if (kind == ACTION_MMAP)
        note_mmap(survey, action, value[P_PAGE_SIZE]);
    else if (kind == ACTION_MREMAP && action->backing != BACKING_ANONYMOUS)
        note_file(survey, action, value[P_PAGE_SIZE]);
    else if (action->backing == BACKING_FILE)
        note_access(survey, action, value[P_PAGE_SIZE]);
    if (survey->sets_lru && value[P_LRU] == LRU_MULTI_GEN)
        note_need(survey, NEED_MULTI_GEN_LRU, action);
    survey->has_limit |= limits && sets_limit(action);
    if (kind == ACTION_MADVISE &&
        (action->advice <= ADVICE_NOHUGEPAGE || action->advice == ADVICE_COLLAPSE))
        note_need(survey, NEED_HUGE_PAGES, action);
    if ((kind == ACTION_PAGEOUT || limits) && value[P_SWAP] != SWAP_NONE)
        note_need(survey, NEED_SWAP, action);
    if (limits)
        note_need(survey, NEED_LIMIT, action);
    if (kind == ACTION_MEMBARRIER)
        note_need(survey, NEED_MEMBARRIER, action);
    if (survey->runs_khugepaged)
        note_need(survey, NEED_KHUGEPAGED, action);
    if (survey->balances_numa)
        note_need(survey, NEED_NUMA_BALANCING, action);
    if (kind == ACTION_MIGRATE && action->sets_node) {
        note_need(survey, NEED_NODES, action);
    } else if (kind == ACTION_MIGRATE) {
        note_need(survey, NEED_MIGRATION, action);
        if (value[P_ARCH] == ARCH_RISCV && value[P_SOCKET_CPUS] >= value[P_CPUS])
            refuse(survey, action,
                   "pages migrate between nodes, and QEMU gives RISC-V one for each socket; set "
                   "machine.socket_cpus below machine.cpus");
    }
    if (kind == ACTION_MPROTECT && action->sets_key) {
        note_need(survey, NEED_KEYS, action);
        if (value[P_ARCH] != ARCH_X86)
            refuse(survey, action, "QEMU has protection keys only on x86; leave the key out");
    }
    survey->starts += kind == ACTION_THREAD || kind == ACTION_PROCESS || kind == ACTION_SPAWN;
    if (kind == ACTION_BATCH_BEGIN && !survey->batch_line)
        survey->batch_line = action->line;
    if (kind == ACTION_TOUCH && action->access == ACCESS_WRITE &&
        action->pages * value[P_PAGE_SIZE] > survey->memory)
        refuse(survey, action, "this writes to more memory than the guest has; raise --memory");
    if (kind == ACTION_POST && survey->real_pipes && !action->quiet &&
        g_hash_table_size(survey->objects) < MAX_REAL_PIPES)
        note_object(survey, (struct guest_object){action->name});
}

/* Those of the need's options that the kernel is not known to have. The caller frees the text. */
static char *missing_options(const struct kernel_files *kernel, enum need need)
{
    g_auto(GStrv) options = g_strsplit(need_table[need].options, " ", -1);
    GString *missing = g_string_new(NULL);

    for (char **option = options; *option; option++)
        if (kernel_option(kernel, *option) != 'y' && kernel_option(kernel, *option) != 'm')
            g_string_append_printf(missing, "%sCONFIG_%s", missing->len ? " and " : "", *option);
    return g_string_free(missing, false);
}

bool fail_for_need(const struct kernel_files *kernel, enum need need, const char *trace,
                   int64_t line, GError **error)
{
    g_autofree char *missing = missing_options(kernel, need);
    g_autofree char *all = missing_options(&(struct kernel_files){0}, need);

    if (*missing)
        set_environment_error(error, "%s needs %s for %s; build it with that%s", kernel->path,
                              missing, need_table[need].purpose,
                              kernel->config ? "" : ", or give the folder that has its modules");
    else
        set_environment_error(error, "%s has %s for %s, but that is off; see to its boot arguments",
                              kernel->path, all, need_table[need].purpose);
    if (line)
        g_prefix_error(error, "%s:%" PRId64 ": ", trace, line);
    return false;
}

bool survey_check(const struct survey *survey, const char *trace, const struct kernel_files *kernel,
                  GError **error)
{
    int version = version_number(kernel_version(kernel));

    if (survey->refusal)
        return fail_environment(error, "%s:%" PRId64 ": %s", trace, survey->refused_line,
                                survey->refusal);
    if (survey->batch_line && version && version < FIRST_WITH_BATCH)
        return fail_environment(error,
                                "%s:%" PRId64
                                ": process_madvise takes a batch only from Linux 6.13; "
                                "boot a later kernel, or make the calls one by one",
                                trace, survey->batch_line);
    for (enum need need = 0; kernel->config && need < NEED_COUNT; need++) {
        g_autofree char *missing = missing_options(kernel, need);
        bool is_needed = survey->need_lines[need] || need == NEED_INITRD || need == NEED_BASICS ||
                         (need == NEED_SYMBOLS && !kernel->system_map);

        if (is_needed && *missing)
            return fail_for_need(kernel, need, trace, survey->need_lines[need], error);
    }
    return true;
}
