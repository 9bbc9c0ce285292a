/* The lines at the top of a trace, which only the end of the log settles. */
#include <inttypes.h>

#include "import/summary.h"

bool import_write(struct import *import, int descriptor, const char *name, GError **error)
{
    struct program *program = &import->program;
    g_autoptr(GString) heading = g_string_new("# A recorded program.\n");

    append_assumptions(heading, "# Assumed ", program);
    g_string_append_printf(heading, "param pinned = %s  # whether threads are pinned\n",
                           program->options.placement == THREADS_ANY ? "false" : "true");
    if (program->wrote_gap)
        g_string_append(heading, "param gap = 10us  # the work before each call\n");
    g_string_append(heading, "pin pinned ? 0 : any\n");
    if (program->awaited_threads > 0)
        g_string_append_printf(heading, "repeat %" PRId64 "\n  spawn any %s\nend\n",
                               program->awaited_threads,
                               program->options.silence == SILENCE_SLEEPS ? "sleep" : "spin");
    return spool_copy(&program->spool, heading->str, descriptor, name, error);
}

struct recorded_host import_host(const struct import *import)
{
    const struct program *program = &import->program;
    struct recorded_host host = program->options.host;

    host.arch = host.arch ? host.arch : LOG_ARCH_X86;
    host.page_size = (int64_t)program_page(program);
    host.cpus = MAX(host.cpus ? host.cpus : 2, program->cpu_count);
    return host;
}
