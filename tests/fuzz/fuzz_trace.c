/* The trace language, with the interpreter and the model behind it. */
#include <sys/mman.h>
#include <unistd.h>

#include "simulate.h"
#include "util/output.h"
#include "workload/scratch.h"

static const struct trace_world world = {4, 2, 2, 4096, 1};

/* The description stands in for what a user types, and a bound value must read back as itself. */
static void check_parameters(const struct trace *trace)
{
    int count = trace_param_count(trace), culprit;
    g_autofree int64_t *values = g_new0(int64_t, count), *again = g_new0(int64_t, count);
    g_auto(GStrv) texts = g_new0(char *, count + 1);
    GError *error = NULL;

    if (count == 0)
        return;
    texts[0] = g_strdup(trace_description(trace));
    if (!fuzz_step(trace_bind(trace, &world, (const char **)texts, values, &culprit, &error),
                   &error))
        return;
    g_free(texts[0]);
    for (int param = 0; param < count; param++)
        texts[param] = trace_param_text(trace, param, values[param]);
    g_assert(trace_bind(trace, &world, (const char **)texts, again, &culprit, NULL));
    g_assert(memcmp(values, again, count * sizeof *values) == 0);
}

/* The same trace from a file that is read as it runs. The blocks around its middle become long. */
static struct trace *lengthened(const char *text, size_t size)
{
    enum { PADDING_LINES = 1100, LINE_BYTES = 1000 };
    const char *line_end = memchr(text + size / 2, '\n', size - size / 2);
    size_t half = line_end ? (size_t)(line_end - text) : size;
    g_autofree char *line = g_strnfill(LINE_BYTES, '#');
    g_autoptr(GString) longer = g_string_new_len(text, (gssize)half);
    int file = memfd_create("trace", 0);
    g_autofree char *path = scratch_path(file);
    g_autoptr(GError) error = NULL;

    line[0] = '\n';
    for (int i = 0; i < PADDING_LINES; i++)
        g_string_append_len(longer, line, LINE_BYTES);
    g_string_append_len(longer, text + half, (gssize)(size - half));
    g_assert(output_send(file, path, longer->str, longer->len, NULL));

    struct trace *trace = trace_load(path, &error);

    g_assert_no_error(error);
    g_assert(trace_is_streamed(trace));
    close(file);
    return trace;
}

static void check_streaming(const uint8_t *data, size_t size, const struct sim_result *expected)
{
    g_autoptr(trace_t) trace = lengthened((const char *)data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(sim_result_t) result = fuzz_simulate(trace, size, &error);

    g_assert_no_error(error);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        g_assert(result->metrics[metric] == expected->metrics[metric]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    GError *error = NULL;
    g_autoptr(trace_t) trace = trace_parse("input", size ? (const char *)data : "", size, &error);

    if (!fuzz_step(trace, &error))
        return 0;
    check_parameters(trace);

    g_autoptr(sim_result_t) result = fuzz_simulate(trace, size, &error);

    /* It is slow, so only now and then; and UTF-16 is never read in place. */
    if (fuzz_step(result, &error) && size % 13 == 0 && data[0] < 0xfe)
        check_streaming(data, size, result);
    return 0;
}
