#include "workload/parser.h"

static void param_free(gpointer data)
{
    struct trace_param *param = data;

    g_free(param->name);
    g_free(param->help);
    g_free(param->default_text);
    g_strfreev(param->words);
    g_free(param);
}

static void default_clear(gpointer entry)
{
    g_free(((struct trace_default *)entry)->key);
    g_free(((struct trace_default *)entry)->value);
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    listing_clear(&trace->listing);
    g_free(trace->description);
    code_clear(&trace->code);
    code_clear(&trace->defaults);
    g_hash_table_unref(trace->symbol_by_name);
    g_hash_table_unref(trace->word_by_name);
    g_array_unref(trace->default_keys);
    g_ptr_array_unref(trace->params);
    g_ptr_array_unref(trace->symbols);
    g_ptr_array_unref(trace->words);
    g_free(trace);
}

static struct trace *trace_new(void)
{
    struct trace *trace = g_new0(struct trace, 1);

    code_init(&trace->code);
    code_init(&trace->defaults);
    trace->recording.tlb_misses = MISSES_UNKNOWN;
    trace->params = g_ptr_array_new_with_free_func(param_free);
    trace->default_keys = g_array_new(false, false, sizeof(struct trace_default));
    g_array_set_clear_func(trace->default_keys, default_clear);
    trace->symbols = g_ptr_array_new_with_free_func(g_free);
    trace->words = g_ptr_array_new_with_free_func(g_free);
    trace->symbol_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    trace->word_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return trace;
}

struct trace *trace_parse(const char *name, const char *text, size_t length, GError **error)
{
    g_autoptr(trace_t) trace = trace_new();

    if (!listing_from_bytes(&trace->listing, name, text, length, error) ||
        !parse_trace(trace, error))
        return NULL;
    return g_steal_pointer(&trace);
}

struct trace *trace_load(const char *path, GError **error)
{
    g_autoptr(trace_t) trace = trace_new();

    if (!listing_from_file(&trace->listing, path, error) || !parse_trace(trace, error))
        return NULL;
    return g_steal_pointer(&trace);
}

const char *trace_file_name(const struct trace *trace)
{
    return trace->listing.name;
}

const char *trace_description(const struct trace *trace)
{
    return trace->description ? trace->description : "";
}

const char *trace_word(const struct trace *trace, int32_t word)
{
    g_assert(word >= 0 && (guint)word < trace->words->len);
    return trace->words->pdata[word];
}

const char *const *trace_words(const struct trace *trace, int *count)
{
    *count = (int)trace->words->len;
    return (const char *const *)trace->words->pdata;
}

bool trace_is_random(const struct trace *trace)
{
    return trace->is_random;
}

bool trace_has_windows(const struct trace *trace)
{
    return trace->has_windows;
}

bool trace_has_timed_loops(const struct trace *trace)
{
    return trace->has_timed_loops;
}

bool trace_is_streamed(const struct trace *trace)
{
    return trace->listing.end > LONG_LISTING_BYTES;
}
