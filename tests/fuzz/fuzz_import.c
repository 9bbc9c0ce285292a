/* The importers. Whatever they accept must give a valid trace, which replays without deadlock. */
#include <sys/mman.h>
#include <unistd.h>

#include "import/import.h"
#include "simulate.h"

static GMappedFile *written_trace(struct import *import)
{
    int file = memfd_create("trace", 0);

    g_assert(import_write(import, file, "output", NULL));

    GMappedFile *text = g_mapped_file_new_from_fd(file, false, NULL);

    close(file);
    return text;
}

/*
 * A replay costs many imports. So a trace that was seen before gets none, and the others share an
 * allowance, which starts large enough for the project's corpus or for any one finding.
 */
static bool deserves_replay(GMappedFile *text)
{
    enum { BYTES_FOR_EACH_INPUT = 256 };
    static size_t allowance = 16 << 20;
    static guint seen[1 << 20];
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(text);
    guint hash = g_bytes_hash(bytes), *place = &seen[hash % G_N_ELEMENTS(seen)];

    allowance += BYTES_FOR_EACH_INPUT;
    if (*place == hash || g_bytes_get_size(bytes) > allowance)
        return false;
    *place = hash;
    allowance -= g_bytes_get_size(bytes);
    return true;
}

static void replay(GMappedFile *text, size_t choice)
{
    GError *error = NULL;
    g_autoptr(trace_t) trace = trace_parse("output", g_mapped_file_get_contents(text),
                                           g_mapped_file_get_length(text), &error);

    g_assert_no_error(error);

    g_autoptr(sim_result_t) result = fuzz_simulate(trace, choice, &error);

    /* A log may well ask for more than there is. */
    if (error && !strstr(error->message, "memory") && !strstr(error->message, "no gap"))
        g_assert_no_error(error);
    if (fuzz_step(result, &error))
        g_assert(result->end != SIM_DEADLOCKED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    FILE *log = fmemopen((void *)data, size, "r");
    struct import_options options = {size / 64 % 5, 16 << 10, data[0] % 3, 1000000000,
                                     .keeps_names = size % 2};
    GError *error = NULL;
    g_autoptr(import_t) import = import_read(log, "input", &options, &error);

    (void)fclose(log);
    if (!fuzz_step(import, &error) || import_statistics(import))
        return 0;
    g_free(import_summary(import));

    g_autofree char *flushes = import_flush_summary(import);

    if (flushes)
        return 0;

    g_autoptr(GMappedFile) text = written_trace(import);

    if (deserves_replay(text))
        replay(text, size);
    return 0;
}
