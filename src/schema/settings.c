#include "schema/settings.h"

const struct param_info param_table[PARAM_COUNT] = {
#define PARAM(id, key, type, ...) {key, TYPE_##type, __VA_ARGS__},
#include "schema/params.def"
#undef PARAM
};

const struct cost_info cost_table[COST_COUNT] = {
#define COST(id, name, scope, ...) {name, SCOPE_##scope, __VA_ARGS__},
#include "schema/costs.def"
#undef COST
};

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    for (int param = 0; param < PARAM_COUNT; param++)
        settings->value[param] = param_table[param].initial;
    for (int kind = 0; kind < MAX_CLUSTER_KINDS; kind++) {
        settings->clusters[kind].repeat = 1;
        for (int i = 0; i < CORE_PARAM_COUNT; i++)
            settings->clusters[kind].core[i] = AUTO;
    }
}

int64_t settings_listed_cpus(const struct settings *settings)
{
    int64_t cpus = 0;

    for (int kind = 0; kind < settings->cluster_kinds; kind++)
        cpus += settings->clusters[kind].cpus * settings->clusters[kind].repeat;
    return cpus;
}

int64_t settings_huge_page_size(const struct settings *settings)
{
    int64_t page = settings->value[P_PAGE_SIZE];

    /* An arm64 table fills a page. POWER's shrinks instead. */
    return settings->value[P_ARCH] == ARCH_ARM64 ? page / 8 * page : INT64_C(2) << 20;
}

int64_t settings_core_value(const struct settings *settings, int kind, enum param param)
{
    int64_t own = settings->clusters[kind].core[param - FIRST_CORE_PARAM];

    return own == AUTO ? settings->value[param] : own;
}
