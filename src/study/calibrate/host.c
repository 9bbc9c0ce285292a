#include "study/calibrate/host.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "native/native.h"
#include "util/error.h"
#include "util/shipped.h"

enum { MIN_REPEATS = 3, MAX_REPEATS = 1001, TOLERANCE_PCT = 25 };

struct probe {
    const char *study; /* the experiment, and its workload */
    const struct trace *trace;
    char **keys;  /* each name is followed by its value */
    GArray *runs; /* of struct native_result */
};

static bool host_is_guest(void)
{
    g_autofree char *cpus = NULL;

    return g_file_get_contents("/proc/cpuinfo", &cpus, NULL, NULL) && strstr(cpus, " hypervisor");
}

static int64_t host_cache_size(void)
{
    long size = MAX(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE));

    return size > 0 ? size : param_table[P_CACHE_SIZE].initial;
}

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
                ", page_size: %" PRId64 ", cache_size: %" PRId64 ", guest: %s}",
                architectures[i][1], world.cpus, world.smt, world.socket_cpus, world.page_size,
                host_cache_size(), host_is_guest() ? "true" : "false");
    set_environment_error(error, "there is no model of %s; name a similar machine with --machine",
                          host.machine);
    return NULL;
}

static void add_probe(struct pool *pool, GPtrArray *probes, const char *workload, const char *keys)
{
    const struct shipped_file *file = shipped_find("workloads", workload);
    struct trace *trace = trace_parse(file->path, file->text, strlen(file->text), NULL);
    struct probe *probe = pool_make(pool, struct probe);

    g_assert(trace);
    *probe =
        (struct probe){workload, pool_keep(pool, trace, (GDestroyNotify)trace_free),
                       pool_keep(pool, g_strsplit_set(keys, " =", -1), (GDestroyNotify)g_strfreev),
                       pool_keep(pool, g_array_new(FALSE, FALSE, sizeof(struct native_result)),
                                 (GDestroyNotify)g_array_unref)};
    g_ptr_array_add(probes, probe);
}

/* The sizes lie on both sides of every architecture's ceiling. */
static GPtrArray *list_probes(struct pool *pool, bool with_spinner)
{
    static const char *const calls[] = {"mprotect", "munmap", "dontneed"};
    static const int shapes[][2] = {{1, 0},   {8, 0}, {24, 0}, {96, 0},
                                    {640, 0}, {1, 1}, {12, 1}, {160, 1}};
    static const char *const others[][2] = {
        {"region-call", "call=fill size=64MiB"},    {"region-call", "call=fill size=64MiB huge=1"},
        {"region-call", "call=munmap size=64MiB"},  {"region-call", "call=fork size=64MiB"},
        {"region-call", "call=fork size=64KiB"},    {"region-call", "call=refault size=8MiB"},
        {"context-switch", "pairs=1 duration=5ms"},
    };
    GPtrArray *probes = pool_list(pool);

    for (size_t call = 0; call < G_N_ELEMENTS(calls); call++)
        for (int spinners = 0; spinners <= with_spinner; spinners++)
            for (size_t shape = 0; shape < G_N_ELEMENTS(shapes); shape++)
                add_probe(pool, probes, HOST_STUDY,
                          pool_printf(pool, "call=%s pages=%d spinners=%d refill=%d", calls[call],
                                      shapes[shape][0], spinners, shapes[shape][1]));
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        add_probe(pool, probes, others[i][0], others[i][1]);
    return probes;
}

static bool run_probe(const struct trace_world *world, struct probe *probe, GError **error)
{
    const struct trace *trace = probe->trace;
    int count = trace_param_count(trace), culprit;
    g_autofree const char **texts = g_new0(const char *, count);
    g_autofree int64_t *values = g_new0(int64_t, count);
    struct native_result result;

    for (int param = 0; param < count; param++)
        for (char **key = probe->keys; *key; key += 2)
            if (g_str_equal(trace_param_name(trace, param), *key))
                texts[param] = key[1];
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
    struct native_span time = native_span(runs, (int)probe->runs->len, M_NS_PER_OP);

    /* Without huge pages the host ran another workload than the simulator would. */
    if (runs->caveat_lines[CAVEAT_NO_HUGE_PAGES] || time.median <= 0)
        return false;
    g_string_append_printf(csv, "%s," HOST_NAME ",", probe->study);
    for (char **key = probe->keys; *key; key += 2)
        g_string_append_printf(csv, "%s" WORKLOAD_PREFIX "%s=%s", key == probe->keys ? "" : " ",
                               key[0], key[1]);
    g_string_append(csv, ",,ns_per_op,value,");
    /* The other probes are so long that a busy host interrupts most of their runs. */
    csv_add_number(csv, g_str_equal(probe->study, HOST_STUDY) ? time.median : time.least);
    g_string_append_printf(csv, "fit,%d\n", TOLERANCE_PCT);
    return time.median > 2 * time.least;
}

char *host_measure(ps_t duration, void (*progress)(void *data, double share), void *data,
                   bool *noisy, GError **error)
{
    g_autoptr(pool_t) pool = pool_new();
    struct trace_world world = native_world(1);
    const GPtrArray *probes = list_probes(pool, world.cpus > 1);
    int64_t start = g_get_monotonic_time();
    double share = 0;

    for (int repeat = 0; repeat < MIN_REPEATS || (share < 1 && repeat < MAX_REPEATS); repeat++) {
        for (guint i = 0; i < probes->len; i++)
            if (!run_probe(&world, probes->pdata[i], error))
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
