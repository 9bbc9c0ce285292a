/* What each Linux version does on each architecture, and which settings cannot go together. */
#include <inttypes.h>

#include "schema/schedule.h"
#include "schema/version.h"
#include "util/error.h"

enum { DEFAULT_CPUS = 4 };

/* Features that only some architectures can switch on. */
static const struct feature {
    enum param param;
    int64_t off;
    unsigned architectures;
    const char *reason;
} features[] = {
    {P_BATCHED_UNMAP, false, ON_RISCV | ON_ARM64 | ON_X86,
     "POWER has no batched unmap; use false or auto"},
    {P_MPROTECT_FLUSH, MPROTECT_SINGLE, ON_RADIX,
     "pid and two-pass are policies of POWER radix; use single or auto"},
    {P_KPTI, false, ON_ARM64, "KPTI is modelled on arm64 only; use false or auto"},
    {P_CONTIGUOUS_PTES, false, ON_ARM64, "only arm64 has contiguous PTEs; use false or auto"},
    {P_PAGE_SIZE, 4096, ON_POWER, "only POWER is modelled with other pages; use 4KiB"},
};

static int64_t linux_flush_ceiling(const int64_t *value, const struct linux_version *version)
{
    switch (value[P_ARCH]) {
    case ARCH_RISCV:
        return value[P_CIP_1200] && version->cip_1200_patches_all ? 0
                                                                  : version->riscv_flush_ceiling;
    case ARCH_ARM64:
        return value[P_TLBI_RANGE] ? version->range_tlbi_ceiling : 511;
    default:
        return 33;
    }
}

static void fill(int64_t *value, enum param param, int64_t automatic)
{
    if (value[param] == AUTO)
        value[param] = automatic;
}

static void fill_kernel(int64_t *value, const struct linux_version *version)
{
    bool power = 1U << value[P_ARCH] & ON_POWER;

    fill(value, P_BATCHED_UNMAP, version->batched_unmap);
    fill(value, P_BATCHED_MIGRATION, version->batched_migration);
    fill(value, P_MIGRATION_KEEPS_BITS, version->migration_keeps_bits);
    fill(value, P_BATCHED_MADVISE, version->batched_madvise);
    fill(value, P_RECLAIM_BATCH, version->reclaim_batch);
    fill(value, P_PAGEOUT_AGES, version->pageout_clears_young);
    fill(value, P_FLUSH_CEILING, linux_flush_ceiling(value, version));
    fill(value, P_LOCAL_FLUSH_CEILING, power ? 256 : value[P_FLUSH_CEILING]);
    fill(value, P_RANGED_GATHER, version->ranged_gather);
    fill(value, P_MPROTECT_FLUSH, MPROTECT_SINGLE);
    fill(value, P_KPTI, false);
    fill(value, P_CONTIGUOUS_PTES, version->contiguous_ptes);
    fill(value, P_PER_VMA_LOCK, version->per_vma_lock);
    fill(value, P_LAZY_TLB, version->lazy_tlb_shootdown ? LAZY_SHOOTDOWN : LAZY_REFCOUNT);
}

G_GNUC_PRINTF(4, 5)
static bool refuse(enum param param, enum param *culprit, GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    *culprit = param;
    g_set_error(error, MMUSIM_ERROR, ERROR_INPUT, "%s: %s", param_table[param].key, reason);
    return false;
}

static bool check_clusters(const struct settings *settings, enum param *culprit, GError **error)
{
    static const enum param levels[][2] = {{P_L1_ENTRIES, P_L1_WAYS}, {P_L2_ENTRIES, P_L2_WAYS}};

    for (int kind = 0; kind < MAX(settings->cluster_kinds, 1); kind++) {
        if (settings->clusters[kind].cpus % settings->value[P_SMT] != 0)
            return refuse(P_SMT, culprit, error,
                          "a cluster of %" PRId64 " CPUs does not hold whole cores; use a divisor",
                          settings->clusters[kind].cpus);
        for (size_t level = 0; level < G_N_ELEMENTS(levels); level++) {
            int64_t entries = settings_core_value(settings, kind, levels[level][0]);
            int64_t ways = settings_core_value(settings, kind, levels[level][1]);

            if (ways != 0 && entries % ways != 0)
                return refuse(levels[level][0], culprit, error,
                              "%" PRId64 " entries do not fill sets of %" PRId64
                              " ways; use a multiple, or change %s",
                              entries, ways, param_table[levels[level][1]].key);
        }
    }
    return true;
}

static bool check_machine(const int64_t *value, const struct linux_version *version,
                          enum param *culprit, GError **error)
{
    if (value[P_CPUS] > MAX_CPUS)
        return refuse(P_CPUS, culprit, error, "the clusters hold %" PRId64 " CPUs; list at most %d",
                      value[P_CPUS], MAX_CPUS);
    if (value[P_PAGE_SIZE] != 4096 && value[P_PAGE_SIZE] != 65536)
        return refuse(P_PAGE_SIZE, culprit, error, "use 4KiB or 64KiB");
    if (value[P_FAULT_AROUND] & (value[P_FAULT_AROUND] - 1))
        return refuse(P_FAULT_AROUND, culprit, error, "use a power of two, or 0");
    if (value[P_ARCH] == ARCH_ARM64 &&
        (INT64_C(1) << value[P_ASID_BITS] >> value[P_KPTI]) <= value[P_CPUS] + 1)
        return refuse(P_ASID_BITS, culprit, error,
                      "arm64 needs more ASIDs than its %" PRId64 " CPUs; use more bits",
                      value[P_CPUS]);
    if (value[P_ARCH] == ARCH_RISCV && value[P_REMOTE_FENCE] == FENCE_IPI &&
        !version->fences_by_ipi)
        return refuse(P_REMOTE_FENCE, culprit, error,
                      "Linux 6.1 has no IPI route for remote fences; use sbi, or linux-6.12");
    return true;
}

static bool check_schedule(const struct settings *settings, enum param *culprit, GError **error)
{
    const char *text = settings_text(settings, P_SCHEDULE);
    g_autoptr(GError) fault = NULL;
    g_autoptr(GArray) schedule = text ? schedule_parse(text, &fault) : NULL;

    return !text || schedule || refuse(P_SCHEDULE, culprit, error, "%s", fault->message);
}

bool settings_resolve(struct settings *settings, enum param *culprit, GError **error)
{
    int64_t *value = settings->value;
    struct linux_version version = linux_version(settings);

    fill(value, P_CPUS, settings->cluster_kinds ? settings_listed_cpus(settings) : DEFAULT_CPUS);
    fill_kernel(value, &version);
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        const struct feature *feature = &features[i];

        if (value[feature->param] != feature->off &&
            !(feature->architectures & 1U << value[P_ARCH]))
            return refuse(feature->param, culprit, error, "%s", feature->reason);
    }
    return check_machine(value, &version, culprit, error) &&
           check_clusters(settings, culprit, error) && check_schedule(settings, culprit, error);
}
