/* The importers. Whatever they accept must give a valid trace, which replays without deadlock. */
#include <sys/mman.h>
#include <unistd.h>

#include "simulate.h"
#include "workload/import.h"

static struct trace *written_trace(struct import *import)
{
    int file = memfd_create("trace", 0);
    g_autoptr(GError) error = NULL;

    g_assert(import_write(import, file, "output", NULL));

    g_autoptr(GMappedFile) text = g_mapped_file_new_from_fd(file, false, NULL);
    struct trace *trace = trace_parse("output", g_mapped_file_get_contents(text),
                                      g_mapped_file_get_length(text), &error);

    g_assert_no_error(error);
    close(file);
    return trace;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    FILE *log = fmemopen((void *)data, size, "r");
    struct import_options options = {TOUCH_AUTO, 16 << 10, size % 3, 1000000000};
    GError *error = NULL;
    g_autoptr(import_t) import = import_read(log, "input", &options, &error);

    (void)fclose(log);
    if (!fuzz_step(import, &error))
        return 0;
    g_free(import_summary(import));

    g_autoptr(trace_t) trace = written_trace(import);
    g_autoptr(sim_result_t) result = fuzz_simulate(trace, size, &error);

    /* A log may well ask for more than there is. */
    if (error && !strstr(error->message, "memory") && !strstr(error->message, "no gap"))
        g_assert_no_error(error);
    if (fuzz_step(result, &error))
        g_assert(result->end != SIM_DEADLOCKED);
    return 0;
}
