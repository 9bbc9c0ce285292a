#include "config/file_ref.h"

#include <stdlib.h>
#include <string.h>

#include "util/error.h"
#include "util/shipped.h"
#include "util/suggest.h"
#include "util/text.h"

enum { MAX_EXTENDS = 32 };

static const struct {
    const char *noun, *folder, *extension;
} kinds[] = {
    [FILE_MACHINE] = {"machine", "configs/machines", ".yaml"},
    [FILE_KERNEL] = {"kernel", "configs/kernels", ".yaml"},
    [FILE_WORKLOAD] = {"workload", "workloads", ".trace"},
    [FILE_EXPERIMENT] = {"experiment", "configs/experiments", ".yaml"},
};

const char *file_ref_folder(enum file_kind kind)
{
    return kinds[kind].folder;
}

char *file_ref_suggest(enum file_kind kind, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree char *remedy = g_strdup_printf(
        "give the path of a file, or a name from 'mmusim list %ss'", kinds[kind].noun);

    if (kind == FILE_EXPERIMENT && shipped_find(kinds[FILE_WORKLOAD].folder, name))
        return g_strdup_printf("; for the workload, write --workload %s", name);
    for (const struct shipped_file *file = shipped_files; file->name; file++)
        if (g_str_equal(file->folder, kinds[kind].folder))
            g_ptr_array_add(names, (char *)file->name);
    return suggest_remedy(name, (const char *const *)names->pdata, names->len, remedy);
}

const char *file_ref_name(struct pool *pool, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    char *dot = strrchr(name, '.');

    if (dot && dot != name && g_ascii_isalpha(dot[1]))
        *dot = '\0';
    return pool_text(pool, name);
}

static const char *path_beside(struct pool *pool, const struct file_ref *parent, const char *path)
{
    if (!parent || g_path_is_absolute(path) || !strchr(parent->path, '/'))
        return path;

    g_autofree char *folder = g_path_get_dirname(parent->path);

    return pool_keep(pool, g_build_filename(folder, path, NULL), g_free);
}

static bool is_file(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR);
}

static bool locate(struct pool *pool, enum file_kind kind, const struct node *reference,
                   struct file_ref *source, GError **error)
{
    const struct shipped_file *shipped = shipped_find(kinds[kind].folder, reference->text);

    if (shipped) {
        *source = (struct file_ref){shipped->name, shipped->path, shipped->path, shipped->text,
                                    source->parent};
        return true;
    }

    const char *path = path_beside(pool, source->parent, reference->text);

    source->path = is_file(path) ? path : pool_printf(pool, "%s%s", path, kinds[kind].extension);
    if (!is_file(source->path)) {
        g_autofree char *remedy = file_ref_suggest(kind, file_ref_name(pool, path));

        return fail_input(error, "%s%s'%s' is neither a file nor a shipped %s%s", reference->place,
                          *reference->place ? ": " : "", path, kinds[kind].noun, remedy);
    }

    const char *real = pool_keep(pool, realpath(source->path, NULL), free);

    source->name = file_ref_name(pool, source->path);
    source->identity = real ? real : source->path;
    return true;
}

bool file_ref_exists(enum file_kind kind, const char *reference)
{
    g_autofree char *completed = g_strconcat(reference, kinds[kind].extension, NULL);

    return shipped_find(kinds[kind].folder, reference) || is_file(reference) || is_file(completed);
}

const struct file_ref *file_ref_find(struct pool *pool, enum file_kind kind,
                                     const struct node *reference, const struct file_ref *parent,
                                     GError **error)
{
    struct file_ref *source = pool_make(pool, struct file_ref);
    int depth = 0;

    source->parent = parent;
    if (!node_require(reference, NODE_SCALAR, reference->key ? reference->key : "a name", error) ||
        !locate(pool, kind, reference, source, error))
        return NULL;
    for (const struct file_ref *ancestor = parent; ancestor; ancestor = ancestor->parent) {
        if (g_str_equal(ancestor->identity, source->identity)) {
            set_input_error(error, "%s: a cycle: %s extends itself by way of this line; remove it",
                            reference->place, ancestor->path);
            return NULL;
        }
        if (++depth > MAX_EXTENDS) {
            set_input_error(error, "%s: more than %d files extend one another; merge some",
                            reference->place, MAX_EXTENDS);
            return NULL;
        }
    }
    return source;
}

char *file_ref_read(const struct file_ref *source, size_t max_bytes, GError **error)
{
    return source->shipped_text ? g_strdup(source->shipped_text)
                                : text_load(source->path, max_bytes, error);
}

const struct node *file_ref_parse(struct pool *pool, const struct file_ref *source,
                                  const char *text, GError **error)
{
    const struct node *root = node_parse_yaml(pool, source->path, text, error);

    if (!root || !node_require(root, NODE_MAPPING, "the file", error))
        return NULL;
    if (root->kind == NODE_EMPTY) {
        set_input_error(error, "%s: the file is empty; 'mmusim list' prints examples", root->place);
        return NULL;
    }

    const struct node *format = node_find(root, "format");

    if (format && g_strcmp0(format->text, "1") != 0) {
        set_input_error(error,
                        "%s: this mmusim reads format 1; write 'format: 1', or use a newer mmusim",
                        format->place);
        return NULL;
    }
    return root;
}
