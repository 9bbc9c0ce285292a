#include "config/workload.h"

#include <string.h>

#include "util/error.h"

enum { MAX_CARRIED_BYTES = 64 << 10 };

static void drop_trace(void *trace)
{
    trace_unref(trace);
}

static const struct workload *parse(struct pool *pool, const char *file, const char *text,
                                    bool carried, GError **error)
{
    struct workload *workload = pool_make(pool, struct workload);

    workload->file = file;
    workload->trace = pool_keep(pool, trace_parse(file, text, strlen(text), error), drop_trace);
    if (!workload->trace)
        return NULL;
    workload->text = carried ? pool_text(pool, text) : NULL;
    workload->sha256 =
        pool_keep(pool, g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1), g_free);
    return workload;
}

const struct workload *workload_load(struct pool *pool, const struct source *source, GError **error)
{
    g_autofree char *text = source_read(source, G_MAXSSIZE, error);

    if (!text)
        return NULL;

    bool carried = source->shipped_text || strlen(text) <= MAX_CARRIED_BYTES;

    return parse(pool, carried ? source->path : source->identity, text, carried, error);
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
                                        const struct source *parent, GError **error)
{
    const struct node *file = node_find(mapping, "file"), *text = node_find(mapping, "text");
    const struct node *sha256 = node_find(mapping, "sha256");

    if (!check_stored(mapping, error))
        return NULL;
    if (text) {
        const char *name = file ? file->text : pool_printf(pool, "trace at %s", text->place);

        return parse(pool, name, text->text, true, error);
    }

    const struct source *source = source_find(pool, SOURCE_WORKLOAD, file, parent, error);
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
    for (int param = 0; param < trace_param_count(workload->trace); param++)
        if (g_ascii_strcasecmp(trace_param_name(workload->trace, param), name) == 0)
            return param;
    return -1;
}
