/* The lines at the top of a trace, which only the end of the log settles. */
#include <inttypes.h>

#include "import/summary.h"
#include "schema/settings.h"
#include "util/words.h"

static void append_sizes(GString *out, const char *key, int64_t sizes)
{
    g_string_append(out, key);
    for (; sizes; sizes &= sizes - 1)
        g_string_append_printf(out, "%" PRId64 "KiB%s", (sizes & -sizes) / 1024,
                               sizes & (sizes - 1) ? "+" : "\n");
}

static void append_word(GString *out, const char *key, const char *words, int index)
{
    g_autofree char *word = word_text(words, index);

    g_string_append_printf(out, "default kernel.%s = %s\n", key, word);
}

/* Under a limit the model reads every file from the disk, so one that was not met stays off. */
static void append_limit(GString *out, const struct program *program)
{
    g_string_append_printf(out,
                           "param memory_max = %" PRId64 "KiB  # the limit of its cgroup\n"
                           "param limited = %s  # whether that applies\n"
                           "cgroup_limit limited ? memory_max : 0\n",
                           program->settings.cgroup_limit / 1024,
                           program->evidence.host[HOST_MET_LIMIT] ? "true" : "false");
}

static void append_host(GString *out, const struct program *program)
{
    const struct host_settings *settings = &program->settings;

    if (program->options.host.thp)
        append_word(out, "thp", LOG_THP_WORDS, (int)program->options.host.thp);
    if (!settings->are_known)
        return;
    if (settings->mthp_sizes)
        append_sizes(out, "default kernel.mthp = ", settings->mthp_sizes);
    if (program->evidence.host[HOST_COLLAPSED])
        g_string_append(out, "default kernel.khugepaged = true\n");
    append_word(out, "lru", param_table[P_LRU].words, settings->has_mglru);
    append_word(out, "swap", param_table[P_SWAP].words, settings->swap);
    append_word(out, "numa_balancing", "false|true", settings->balances_numa);
    if (settings->cgroup_limit)
        append_limit(out, program);
}

bool import_write(struct import *import, int descriptor, const char *name, GError **error)
{
    struct program *program = &import->program;
    g_autoptr(GString) heading = g_string_new("# A recorded program.\n");

    append_assumptions(heading, "# Assumed ", program);
    g_string_append_printf(heading, "recorded %" PRId64 "cycles", program->work_cycles);
    if (program->counts_misses)
        g_string_append_printf(heading, " misses %" PRId64, program->tlb_misses);
    append_host(g_string_append_c(heading, '\n'), program);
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
