#include "study/replay.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "util/shipped.h"
#include "workload/scratch.h"

const char *nearest_kernel(const char *release)
{
    g_autofree char *recorded = g_strconcat("linux-", release, NULL);
    const char *nearest = NULL, *oldest = NULL;

    for (const struct shipped_file *file = shipped_files; file->name; file++) {
        /* A distribution's preset has settings of its own. */
        if (!g_str_equal(file->folder, file_ref_folder(FILE_KERNEL)) ||
            !g_str_has_prefix(file->name, "linux-"))
            continue;
        if (!oldest || strverscmp(file->name, oldest) < 0)
            oldest = file->name;
        if (strverscmp(file->name, recorded) <= 0 &&
            (!nearest || strverscmp(file->name, nearest) > 0))
            nearest = file->name;
    }
    return nearest ? nearest : *release ? oldest : DEFAULT_KERNEL;
}

static struct sim_result *replay(const char *trace, const struct recorded_host *host,
                                 GError **error)
{
    static const char *const machines[] = {
        [LOG_ARCH_X86] = "milan",
        [LOG_ARCH_ARM64] = "kunpeng920",
        [LOG_ARCH_RISCV] = "visionfive2",
        [LOG_ARCH_POWER] = "power9",
    };
    int nodes = MAX(host->nodes, 1);
    g_autofree char *machine = g_strdup_printf(
        "{extends: %s, cpus: %d, socket_cpus: %d, smt: 1, page_size: %" PRId64 "}",
        machines[host->arch], host->cpus, (host->cpus + nodes - 1) / nodes, host->page_size);
    const char *const keys[][2] = {{"machine", machine},
                                   {"kernel", nearest_kernel(host->release)},
                                   {"workload", trace},
                                   {"workload.pinned", "true"}};
    g_autoptr(experiment_t) experiment = experiment_load(NULL, error);

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (!experiment || !experiment_set(experiment, keys[i][0], keys[i][1], keys[i][0], error))
            return NULL;

    g_autoptr(plan_t) plan =
        plan_new(experiment, experiment->variants->pdata[0], NO_COMBINATION, error);

    if (!plan)
        return NULL;

    struct sim_input input = plan_input(plan);

    return sim_run(&input, error);
}

struct sim_result *replay_import(struct import *import, const struct recorded_host *host,
                                 GError **error)
{
    int file = scratch_open(error);

    if (file < 0)
        return NULL;

    g_autofree char *path = scratch_path(file);
    struct sim_result *result =
        import_write(import, file, "a temporary file", error) ? replay(path, host, error) : NULL;

    close(file);
    return result;
}
