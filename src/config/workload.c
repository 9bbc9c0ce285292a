#include "config/workload.h"

#include <string.h>
#include <sys/stat.h>

#include "util/error.h"
#include "util/text.h"

enum { MAX_CARRIED_BYTES = 64 << 10, MAX_PIPED_BYTES = 256 << 20 };

static void drop_trace(void *trace)
{
    trace_free(trace);
}

/* Takes over the trace, which may be NULL, and the checksum. */
static const struct workload *keep(struct pool *pool, struct trace *trace, const char *text,
                                   char *sha256)
{
    struct workload *workload = pool_make(pool, struct workload);

    workload->trace = pool_keep(pool, trace, drop_trace);
    workload->sha256 = pool_keep(pool, sha256, g_free);
    workload->text = text;
    workload->file = trace ? trace_file_name(trace) : NULL;
    return trace ? workload : NULL;
}

static const struct workload *parse(struct pool *pool, const char *file, const char *text,
                                    GError **error)
{
    return keep(pool, trace_parse(file, text, strlen(text), error), text,
                g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1));
}

static char *checksum_file(const char *path, GError **error)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    FILE *file = text_open(path, error);
    guchar chunk[16384];

    if (!file)
        return NULL;
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, file)) > 0;)
        g_checksum_update(checksum, chunk, (gssize)count);
    (void)fclose(file);
    return g_strdup(g_checksum_get_string(checksum));
}

const struct workload *workload_load(struct pool *pool, const struct file_ref *source,
                                     GError **error)
{
    struct stat status;

    if (source->shipped_text || stat(source->path, &status) != 0 ||
        status.st_size <= MAX_CARRIED_BYTES) {
        const char *text = pool_keep(pool, file_ref_read(source, MAX_PIPED_BYTES, error), g_free);

        return text ? parse(pool, source->path, text, error) : NULL;
    }

    /* A result names a long trace in full, so that it runs again from any directory. */
    g_autoptr(trace_t) trace = trace_load(source->identity, error);
    /* Only now, since a huge file that is no trace fails at its first line. */
    char *sha256 = trace ? checksum_file(source->path, error) : NULL;

    return sha256 ? keep(pool, g_steal_pointer(&trace), NULL, sha256) : NULL;
}

const struct workload *workload_open(struct pool *pool, const char *reference, GError **error)
{
    const struct node node = {NODE_SCALAR, "", .text = reference};
    const struct file_ref *source = file_ref_find(pool, FILE_WORKLOAD, &node, NULL, error);

    return source ? workload_load(pool, source, error) : NULL;
}

bool workload_is_stored(const struct node *mapping)
{
    return !node_find(mapping, "extends") &&
           (node_find(mapping, "text") || node_find(mapping, "file"));
}

static bool check_stored(const struct node *mapping, GError **error)
{
    for (size_t i = 0; i < node_count(mapping); i++) {
        const struct node *entry = node_child(mapping, i);

        if (!node_is(entry, "file") && !node_is(entry, "text") && !node_is(entry, "sha256"))
            return fail_input(error,
                              "%s: a trace has only file, text and sha256; put '%s' beside extends",
                              entry->place, entry->key);
        if (!node_require(entry, NODE_SCALAR, entry->key, error))
            return false;
    }
    return true;
}

const struct workload *workload_restore(struct pool *pool, const struct node *mapping,
                                        const struct file_ref *parent, GError **error)
{
    const struct node *file = node_find(mapping, "file"), *text = node_find(mapping, "text");
    const struct node *sha256 = node_find(mapping, "sha256");

    if (!check_stored(mapping, error))
        return NULL;
    if (text) {
        const char *name = file ? file->text : pool_printf(pool, "trace at %s", text->place);

        return parse(pool, name, text->text, error);
    }

    const struct file_ref *source = file_ref_find(pool, FILE_WORKLOAD, file, parent, error);
    const struct workload *workload = source ? workload_load(pool, source, error) : NULL;

    if (workload && sha256 && g_ascii_strcasecmp(sha256->text, workload->sha256) != 0) {
        set_input_error(error,
                        "%s: %s has changed since; restore it, or remove the sha256 to accept it",
                        sha256->place, source->path);
        return NULL;
    }
    return workload;
}

int workload_find_param(const struct workload *workload, const char *name)
{
    int found = -1, alike = 0;

    for (int param = 0; param < trace_param_count(workload->trace); param++) {
        const char *declared = trace_param_name(workload->trace, param);

        if (g_str_equal(declared, name))
            return param;
        if (g_ascii_strcasecmp(declared, name) == 0) {
            found = param;
            alike++;
        }
    }
    return alike == 1 ? found : -1;
}
