/*
 * The descriptors of a recorded process. A log of tracepoints has no paths, so a descriptor names a
 * file there only once that has been mapped through it, or through one of its duplicates.
 */
#include "import/program/memory.h"

/* Descriptors share it after dup or fork. */
struct open_file {
    int64_t file;  /* 0 until it is mapped */
    uint64_t path; /* its hash, if the log gives that; or 0 */
    bool is_shared, is_in_memory;
    bool is_other_process; /* a pidfd */
};

static int compare_numbers(gconstpointer a, gconstpointer b, gpointer data G_GNUC_UNUSED)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) -
           (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

GTree *descriptors_new(void)
{
    return g_tree_new_full(compare_numbers, NULL, NULL, g_rc_box_release);
}

static gpointer key_of(uint64_t descriptor)
{
    return GSIZE_TO_POINTER((uint32_t)descriptor);
}

static struct open_file *find_open(const struct recorded_process *process, uint64_t descriptor)
{
    return g_tree_lookup(process->descriptors, key_of(descriptor));
}

static struct open_file *open_anew(struct recorded_process *process, uint64_t descriptor)
{
    struct open_file *entry = g_rc_box_new0(struct open_file);

    g_tree_insert(process->descriptors, key_of(descriptor), entry);
    return entry;
}

void descriptor_set_file(struct recorded_process *process, uint64_t descriptor, int64_t file,
                         bool is_shared)
{
    struct open_file *entry = find_open(process, descriptor);

    /* A close that the log does not show has left the duplicates with the old file. */
    if (!entry || entry->is_other_process || (entry->file && entry->file != file))
        entry = open_anew(process, descriptor);
    entry->file = file;
    entry->is_shared = is_shared;
}

void descriptor_set_path(struct recorded_process *process, uint64_t descriptor, uint64_t hash,
                         bool is_in_memory)
{
    *open_anew(process, descriptor) =
        (struct open_file){.path = hash, .is_in_memory = is_in_memory};
}

static void duplicate(struct recorded_process *process, uint64_t descriptor, uint64_t copy)
{
    struct open_file *entry = find_open(process, descriptor);

    g_tree_insert(process->descriptors, key_of(copy),
                  g_rc_box_acquire(entry ? entry : open_anew(process, descriptor)));
}

static void close_range_of(GTree *descriptors, uint64_t first, uint64_t last)
{
    for (GTreeNode *node; (node = g_tree_lower_bound(descriptors, key_of(first))) &&
                          GPOINTER_TO_SIZE(g_tree_node_key(node)) <= (uint32_t)last;)
        g_tree_remove(descriptors, g_tree_node_key(node));
}

void descriptors_inherit(struct recorded_process *child, const struct recorded_process *parent)
{
    for (GTreeNode *node = g_tree_node_first(parent->descriptors); node;
         node = g_tree_node_next(node))
        g_tree_insert(child->descriptors, g_tree_node_key(node),
                      g_rc_box_acquire(g_tree_node_value(node)));
}

bool descriptor_is_other_process(const struct recorded_process *process, uint64_t descriptor)
{
    const struct open_file *entry = find_open(process, descriptor);

    return entry && entry->is_other_process;
}

/* The loader maps each library through the same number, so that needs a log that shows close. */
int64_t descriptor_file(const struct recorded_thread *thread, uint64_t descriptor)
{
    const struct open_file *entry = find_open(thread->process, descriptor);

    if (entry && entry->path)
        return file_of_path(thread->program->files, entry->path, entry->is_in_memory);
    return entry && (entry->is_shared || thread->program->shows_closes) ? entry->file : 0;
}

void descriptors_apply(struct recorded_thread *thread, uint64_t result)
{
    const uint64_t *argument = thread->call.argument;
    struct recorded_process *process = thread->process;

    switch (thread->call.info->kind) {
    case CALL_DUP:
        duplicate(process, argument[0], result);
        break;
    case CALL_FCNTL:
        if (argument[1] == LINUX_F_DUPFD || argument[1] == LINUX_F_DUPFD_CLOEXEC)
            duplicate(process, argument[0], result);
        break;
    case CALL_CLOSE:
        thread->program->shows_closes = true;
        g_tree_remove(process->descriptors, key_of(argument[0]));
        break;
    case CALL_CLOSE_RANGE:
        if (!(argument[2] & LINUX_CLOSE_RANGE_CLOEXEC))
            close_range_of(process->descriptors, argument[0], argument[1]);
        break;
    case CALL_MEMFD_CREATE:
        *open_anew(process, result) = (struct open_file){
            file_of_memfd(thread->program->files, argument[1] & LINUX_MFD_HUGETLB),
            .is_shared = true};
        break;
    case CALL_PIDFD_OPEN:
        if (process->leader->tid && (int64_t)argument[0] != process->leader->tid)
            open_anew(process, result)->is_other_process = true;
        break;
    default:
        break;
    }
}
