#include "study/calibrate_host.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "native/native.h"
#include "util/error.h"
#include "util/shipped.h"

enum { MIN_PASSES = 3, MAX_PASSES = 1001, TOLERANCE_PCT = 25 };
enum { CALL, PAGES, SPINNERS, REFILL, PROBE_KEYS };

static const char *const probe_keys[PROBE_KEYS] = {"call", "pages", "spinners", "refill"};

struct probe {
    const char *values[PROBE_KEYS];
    GArray *runs; /* of struct native_result */
};

char *host_machine(GError **error)
{
    static const char *const architectures[][2] = {
        {"x86_64", "x86"}, {"aarch64", "arm64"}, {"riscv64", "riscv"}, {"ppc64", "power"}};
    struct trace_world world = native_world(1);
    struct utsname host = {0};

    uname(&host);
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
        if (g_str_has_prefix(host.machine, architectures[i][0]))
            return g_strdup_printf(
                "{name: " HOST_NAME ", description: A host as calibrate measured "
                "it, arch: %s, cpus: %" PRId64 ", smt: %" PRId64 ", socket_cpus: %" PRId64
                ", page_size: %" PRId64 "}",
                architectures[i][1], world.cpus, world.smt, world.socket_cpus, world.page_size);
    set_environment_error(error, "there is no model of %s; name a similar machine with --machine",
                          host.machine);
    return NULL;
}

void host_free_costs(struct calibration_request *request, const struct plan *machine)
{
    static const enum cost costs[] = {
        COST_SYSCALL, COST_FAULT,      COST_VMA_CHANGE,     COST_PTE_PROTECT,
        COST_PTE_ZAP, COST_FLUSH_PAGE, COST_BROADCAST_SLOT,
    };
    bool broadcasts = plan_runs_on(machine, ON_BROADCAST);

    for (size_t i = 0; i < G_N_ELEMENTS(costs); i++)
        request->free[costs[i]] = plan_runs_on(machine, cost_table[costs[i]].architectures);
    request->free[broadcasts ? COST_BROADCAST_LATENCY : COST_FLUSH_ALL] = true;
    request->free[COST_IPI_LATENCY] = !broadcasts && native_world(1).cpus > 1;
}

/* The sizes lie on both sides of every architecture's ceiling. */
static GPtrArray *list_probes(struct pool *pool, bool with_spinner)
{
    static const char *const calls[] = {"mprotect", "munmap", "dontneed"};
    static const char *const shapes[][2] = {{"1", "0"},   {"8", "0"}, {"24", "0"}, {"96", "0"},
                                            {"640", "0"}, {"1", "1"}, {"12", "1"}, {"160", "1"}};
    GPtrArray *probes = pool_list(pool);

    for (size_t call = 0; call < G_N_ELEMENTS(calls); call++) {
        for (int spinners = 0; spinners <= with_spinner; spinners++) {
            for (size_t shape = 0; shape < G_N_ELEMENTS(shapes); shape++) {
                struct probe *probe = pool_make(pool, struct probe);

                *probe = (struct probe){
                    {calls[call], shapes[shape][0], spinners ? "1" : "0", shapes[shape][1]},
                    pool_keep(pool, g_array_new(FALSE, FALSE, sizeof(struct native_result)),
                              (GDestroyNotify)g_array_unref)};
                g_ptr_array_add(probes, probe);
            }
        }
    }
    return probes;
}

static bool run_probe(const struct trace *trace, const struct trace_world *world,
                      struct probe *probe, GError **error)
{
    int count = trace_param_count(trace), culprit;
    g_autofree const char **texts = g_new0(const char *, count);
    g_autofree int64_t *values = g_new0(int64_t, count);
    struct native_result result;

    for (int param = 0; param < count; param++)
        for (int key = 0; key < PROBE_KEYS; key++)
            if (g_str_equal(trace_param_name(trace, param), probe_keys[key]))
                texts[param] = probe->values[key];
    if (!trace_bind(trace, world, texts, values, &culprit, error) ||
        !native_run(trace, world, values, &result, error))
        return false;
    g_array_append_val(probe->runs, result);
    return true;
}

/* Returns whether the median is far above the fastest run. */
static bool append_row(GString *csv, const struct probe *probe)
{
    const struct native_result *runs = (const struct native_result *)(void *)probe->runs->data;
    double median = native_median(runs, (int)probe->runs->len).metrics[M_NS_PER_OP];
    double fastest = median;

    for (guint i = 0; i < probe->runs->len; i++)
        fastest = MIN(fastest, runs[i].metrics[M_NS_PER_OP]);
    g_string_append(csv, HOST_STUDY "," HOST_NAME ",");
    for (int key = 0; key < PROBE_KEYS; key++)
        g_string_append_printf(csv, "%s" WORKLOAD_PREFIX "%s=%s", key ? " " : "", probe_keys[key],
                               probe->values[key]);
    g_string_append(csv, ",,ns_per_op,value,");
    csv_add_number(csv, median);
    g_string_append_printf(csv, "fit,%d\n", TOLERANCE_PCT);
    return median > 2 * fastest;
}

char *host_measure(ps_t duration, void (*progress)(void *data, double share), void *data,
                   bool *noisy, GError **error)
{
    const struct shipped_file *file = shipped_find("workloads", HOST_STUDY);
    g_autoptr(trace_t) trace = trace_parse(file->path, file->text, strlen(file->text), error);
    g_autoptr(pool_t) pool = pool_new();
    struct trace_world world = native_world(1);
    const GPtrArray *probes = list_probes(pool, world.cpus > 1);
    int64_t start = g_get_monotonic_time();
    double share = 0;

    g_assert(trace);
    for (int pass = 0; pass < MIN_PASSES || (share < 1 && pass < MAX_PASSES); pass++) {
        for (guint i = 0; i < probes->len; i++)
            if (!run_probe(trace, &world, probes->pdata[i], error))
                return NULL;
        share = (double)(g_get_monotonic_time() - start) * US / (double)MAX(duration, 1);
        progress(data, MIN(share, 1));
    }

    GString *csv =
        g_string_new("study,machine,set,variant,metric,compare,value,role,tolerance_pct\n");
    guint scattered = 0;

    for (guint i = 0; i < probes->len; i++)
        scattered += append_row(csv, probes->pdata[i]);
    *noisy = scattered > probes->len / 4;
    return g_string_free(csv, FALSE);
}
