/* The trace language, with the interpreter and the model behind it. */
#include "simulate.h"

/* The description stands in for what a user types, and a bound value must read back as itself. */
static void check_parameters(const struct trace *trace)
{
    static const struct trace_world world = {4, 2, 2, 4096, 1};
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    GError *error = NULL;
    g_autoptr(trace_t) trace = trace_parse("input", size ? (const char *)data : "", size, &error);

    if (!fuzz_step(trace, &error))
        return 0;
    check_parameters(trace);

    g_autoptr(sim_result_t) result = fuzz_simulate(trace, size, &error);

    fuzz_step(result, &error);
    return 0;
}
