/*
 * Random traces on every machine and kernel. None may give a violation or a deadlock, every request
 * must be handled, and meeting the queue at every cost must not change one number.
 *
 * A seed decides the trace, the machine and the settings. PROPERTY_SEEDS=FIRST-LAST in the
 * environment chooses other seeds, and an argument names one test.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "random_trace.h"
#include "simulate.h"

#include "util/shipped.h"

enum {
    DEFAULT_SEEDS = 500,
    SYNCED_SHARE = 4, /* one seed in so many also runs synchronised, which takes longer */
};

static uint64_t first_seed, last_seed = DEFAULT_SEEDS - 1;

#define for_each_seed(seed) for (uint64_t(seed) = first_seed; (seed) <= last_seed; (seed)++)

/* What a seed has drawn so far. */
struct trial {
    struct rng rng;
    const char *machine;
    GString *keys;
    char *text;
};

static void trial_clear(struct trial *trial)
{
    g_string_free(trial->keys, true);
    g_free(trial->text);
}

typedef struct trial trial_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trial_t, trial_clear)

static const char *shipped_machine(uint64_t number)
{
    g_autoptr(GPtrArray) machines = g_ptr_array_new();

    for (const struct shipped_file *file = shipped_files; file->name; file++)
        if (strcmp(file->folder, "configs/machines") == 0)
            g_ptr_array_add(machines, (void *)file->name);
    return machines->pdata[number % machines->len];
}

/* `keys` holds choices. Without a machine, the seeds take the shipped ones in turn. */
static struct trial draw(uint64_t seed, struct shape shape, const char *machine, const char *keys)
{
    struct trial trial = {{seed},
                          machine ? machine : shipped_machine(seed),
                          g_string_new("kernel.guards.cow_during_zap=on "
                                       "kernel.guards.delayed_rmap=on "
                                       "kernel.guards.pending_after_split=on ")};

    trial.text = random_trace(&trial.rng, shape);
    g_string_append_printf(trial.keys, "seed=%" PRIu64 " ", seed);
    append_choice(trial.keys, &trial.rng, keys, 0);
    return trial;
}

/* The trial that is running, as a trace that says how to run it again. */
static char *culprit;

static void show_culprit(int signal_number)
{
    if (culprit && write(STDERR_FILENO, culprit, strlen(culprit)) < 0)
        _exit(EXIT_FAILURE);
}

#define fail_trial(...)        \
    do {                       \
        show_culprit(0);       \
        fail_msg(__VA_ARGS__); \
    } while (0)

/* The two refusals that a random draw can earn. */
static void assert_refusal_is_expected(const GError *error)
{
    if (!strstr(error->message, "6.1 has no IPI route") &&
        !strstr(error->message, "a collapse of shared memory is not modelled"))
        fail_trial("%s", error->message);
}

static struct sim_result *run_soundly(const struct settings *settings, const struct trace *trace)
{
    g_autoptr(GError) error = NULL;
    struct sim_result *result =
        sim_run(&(struct sim_input){settings, trace, .want_cpus = true}, &error);

    if (!result)
        assert_refusal_is_expected(error);
    else if (result->end != SIM_FINISHED)
        fail_trial("%s", result->deadlock ? result->deadlock : "it did not finish");
    else if (result->violation_count)
        fail_trial("%s at line %d", violation_name(result->violations[0].kind),
                   (int)result->violations[0].line);
    /* A window can open between the two ends of a request. */
    else if (total(result, "requests.sent") != total(result, "requests.handled") &&
             !trace_has_windows(trace))
        fail_trial("%s", "some requests were not handled");
    return result;
}

static void assert_same_when_synced(const struct sim_result *result, struct settings *settings,
                                    const struct trace *trace)
{
    settings->value[P_SYNC_EVERY_COST] = true;

    g_autoptr(sim_result_t) synced = run_soundly(settings, trace);

    assert_non_null(synced);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (result->metrics[metric] != synced->metrics[metric])
            fail_trial("%s is %.0f, but %.0f when synchronised", metric_table[metric].name,
                       result->metrics[metric], synced->metrics[metric]);
    for (int cpu = 0; cpu < result->cpu_count; cpu++)
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            if (result->cpus[cpu][metric] != synced->cpus[cpu][metric])
                fail_trial("%s of CPU %d differs when synchronised", metric_table[metric].name,
                           cpu);
}

/* Returns the result, or NULL if the trial was refused. */
static struct sim_result *check(struct trial *trial)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(experiment_t) experiment = try_experiment(trial->machine, trial->keys->str, &error);
    g_autoptr(plan_t) plan = experiment ? try_plan(experiment, &error) : NULL;
    g_autoptr(trace_t) trace =
        plan ? trace_parse("test.trace", trial->text, strlen(trial->text), &error) : NULL;

    g_free(culprit);
    culprit = g_strdup_printf("%s# machine=%s %s\n", trial->text, trial->machine, trial->keys->str);
    if (!trace) {
        assert_refusal_is_expected(error);
        return NULL;
    }

    struct sim_result *result = run_soundly(&plan->settings, trace);

    if (result && rng_below(&trial->rng, SYNCED_SHARE) == 0)
        assert_same_when_synced(result, &plan->settings, trace);
    return result;
}

/* Fails if the seeds never reached what a test is about, unless they were too few to expect it. */
static void assert_reached(bool was_reached, const char *what)
{
    if (!was_reached && last_seed - first_seed + 1 >= DEFAULT_SEEDS)
        fail_msg("too few seeds reached %s", what);
}

static void on_every_machine_and_kernel(struct shape shape)
{
    uint64_t runs = 0;

    for_each_seed(seed) {
        g_auto(trial_t) trial =
            draw(seed, shape, NULL,
                 "kernel=linux-{6.1|6.12|7.3} machine.cpus={2|4|9|70} "
                 "kernel.lazy_tlb={refcount|shootdown} kernel.lru={classic|mglru} "
                 "kernel.readahead={0|128KiB|128KiB|8MiB} kernel.swap=");

        append_choice(trial.keys, &trial.rng, shape.limited ? "sync|async" : "none|sync|sync|async",
                      0);

        g_autoptr(sim_result_t) result = check(&trial);

        runs += result && total(result, "vmstat.pgfault") > 0;
    }
    assert_reached(2 * runs > last_seed - first_seed, "a fault");
}

static void one_thread(void **state)
{
    on_every_machine_and_kernel((struct shape){.processes = 1, .threads = 1, .steps = 50});
}

static void racing_threads(void **state)
{
    on_every_machine_and_kernel((struct shape){1, .threads = 4, .steps = 20, .pinned = true});
}

static void processes_under_memory_pressure(void **state)
{
    on_every_machine_and_kernel((struct shape){3, .threads = 2, .steps = 10, .limited = true});
}

static void readers_that_make_no_events(void **state)
{
    on_every_machine_and_kernel((struct shape){1, .threads = 1, .steps = 8, .readers = 5});
}

static void scanners_walkers_and_hosts(void **state)
{
    static const char *const machines[] = {
        "qemu-x86-64",      "qemu-arm64",       "qemu-arm64-range", "qemu-riscv64-sbi",
        "qemu-riscv64-ipi", "qemu-ppc64-radix", "rk3399",           "milan"};
    static const char *const sums[] = {"vmstat.numa_pages_migrated", "vmstat.thp_collapse_alloc",
                                       "hugetlb.unshares", "host.deferred_flushes",
                                       "ipi.membarrier"};
    int64_t seen[G_N_ELEMENTS(sums)] = {0};

    for_each_seed(seed) {
        g_auto(trial_t) trial = draw(
            seed,
            (struct shape){2, 3, 14, .pinned = seed % 3, .limited = seed % 5 == 0, .unasked = true},
            machines[seed % G_N_ELEMENTS(machines)],
            "kernel={linux-6.1|debian-6.12|debian-7.3|linux-7.3 kernel.mthp=64KiB "
            "kernel.thp=never} "
            "machine.cpus=4 machine.socket_cpus=2 kernel.lru={classic|mglru} "
            "kernel.sync_only_walkers={true|false} kernel.khugepaged=true "
            "kernel.khugepaged_sleep={5ms|100ms} kernel.numa_balancing=true "
            "kernel.numa_scan_delay=1ms kernel.numa_scan_period_min=1ms "
            "kernel.numa_scan_period_max=1ms kernel.numa_scan_size={2MiB|16MiB|256MiB} "
            "{|machine.guest=true machine.overcommit_pct=250}");
        g_autoptr(sim_result_t) result = check(&trial);

        for (size_t i = 0; result && i < G_N_ELEMENTS(sums); i++)
            seen[i] += total(result, sums[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        assert_reached(seen[i] > 0, sums[i]);
}

/* The experiment keeps the key only if it goes with those that it has. */
static bool add_if_legal(struct experiment *experiment, const char *key, const char *value)
{
    guint before = experiment->overrides->len;
    g_autoptr(plan_t) plan =
        experiment_set(experiment, key, value, "test", NULL) ? try_plan(experiment, NULL) : NULL;

    if (!plan)
        g_ptr_array_set_size(experiment->overrides, (int)before);
    return plan != NULL;
}

/* Returns how many it drew. */
static uint64_t draw_legal_settings(struct trial *trial)
{
    g_autoptr(experiment_t) experiment = try_experiment(trial->machine, trial->keys->str, NULL);
    uint64_t drawn = 0;

    for (int param = 0; param < PARAM_COUNT; param++) {
        if (!may_be_drawn(param) || rng_below(&trial->rng, 4))
            continue;

        g_autofree char *value = random_value(&trial->rng, &param_table[param]);

        /* Without any swappiness, a limit kills the process. */
        if ((param != P_SWAPPINESS || *value != '0') &&
            add_if_legal(experiment, param_table[param].key, value)) {
            g_string_append_printf(trial->keys, " %s=%s", param_table[param].key, value);
            drawn++;
        }
    }
    return drawn;
}

static void random_legal_settings(void **state)
{
    static const struct shape shapes[] = {
        {1, .threads = 6, .steps = 12},
        {3, .threads = 2, .steps = 10, .limited = true},
        {2, .threads = 2, .steps = 8, .readers = 3},
        {2, .threads = 2, .steps = 14, .unasked = true},
        {1, .threads = 3, .steps = 14, .pinned = true, .limited = true, .unasked = true},
    };
    uint64_t drawn = 0;

    for_each_seed(seed) {
        g_auto(trial_t) trial = draw(
            seed, shapes[seed % G_N_ELEMENTS(shapes)], shipped_machine(seed / G_N_ELEMENTS(shapes)),
            "kernel=linux-{7.3|7.3|6.12|6.1} machine.cpus={2|4|8|8|72} kernel.swap={sync|async}");

        drawn += draw_legal_settings(&trial);
        sim_result_free(check(&trial));
    }
    assert_reached(drawn > 5 * (last_seed - first_seed), "five keys");
}

/* Twenty threads of ten processes share two CPUs and, where tags roll over, at most seven tags. */
static void oversubscription_and_asid_rollover(void **state)
{
    static const struct {
        const char *machine, *keys;
        bool rolls_over;
    } cases[] = {
        {"qemu-riscv64-sbi", "machine.asid_bits=3 machine.sbi.queue_depth=1", true},
        {"qemu-riscv64-ipi", "machine.asid_bits=3 machine.svvptc=on machine.svinval=on", true},
        {"qemu-riscv64-ipi", "machine.asid_bits=0 machine.smt=2", false},
        {"qemu-arm64", "machine.asid_bits=3 machine.errata.repeat_tlbi=on", true},
        {"qemu-arm64-range", "machine.asid_bits=4 kernel.kpti=on kernel.batched_madvise=on", true},
        {"qemu-ppc64-radix", "kernel.trim_interval=3 kernel.mprotect_flush=two-pass", false},
        {"qemu-ppc64-radix-64k", "kernel.trim_interval=5 kernel.mprotect_flush=pid", false},
        {"qemu-x86-64", "machine.pcid=on machine.smt=2 kernel.thp=always", false},
    };
    int64_t rollovers[G_N_ELEMENTS(cases)] = {0};

    for_each_seed(seed) {
        size_t i = seed % G_N_ELEMENTS(cases);
        g_auto(trial_t) trial = draw(seed, (struct shape){10, 2, 3, .limited = seed % 3 == 0},
                                     cases[i].machine, "machine.cpus=2 kernel.time_slice=20us ");

        g_string_append(trial.keys, cases[i].keys);

        g_autoptr(sim_result_t) result = check(&trial);

        assert_true(total(result, "sched.mm_switches") >= 10);
        rollovers[i] += total(result, "asid.rollovers");
        assert_true(cases[i].rolls_over || !rollovers[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_reached(rollovers[i] || !cases[i].rolls_over, cases[i].keys);
}

/* Each case names a metric that shows that its feature took part. */
static void large_folios_and_hardware_features(void **state)
{
    static const struct {
        const char *machine, *keys, *evidence;
    } cases[] = {
        {"qemu-arm64", "kernel=linux-6.12 kernel.mthp=16KiB+64KiB", "mthp.fault_alloc"},
        {"qemu-arm64-range", "kernel.mthp=16KiB+64KiB", "mthp.fault_alloc"},
        {"qemu-arm64-range", "kernel.mthp=64KiB machine.bbml3=on", "mthp.fault_alloc"},
        {"qemu-arm64", "kernel.mthp=64KiB machine.spurious_faults=on", "tlb.spurious_faults"},
        {"qemu-arm64-16k", "kernel.mthp=64KiB+2MiB machine.spurious_faults=on", "tlbi.vale1"},
        {"qemu-arm64-64k", "kernel.mthp=256KiB+2MiB", "mthp.fault_alloc"},
        {"qemu-riscv64-sbi", "kernel.mthp=32KiB machine.smt=2 machine.sbi.queue_depth=1",
         "mthp.fault_alloc"},
        {"qemu-riscv64-svinval", "kernel.mthp=64KiB machine.spurious_faults=on", "sinval.va_asid"},
        {"qemu-ppc64-radix", "kernel.mthp=16KiB machine.spurious_faults=on", "mthp.fault_alloc"},
        {"qemu-x86-64", "kernel=linux-6.12 kernel.mthp=16KiB+128KiB", "mthp.fault_alloc"},
        {"qemu-x86-64", "machine.pcid=on machine.invlpgb=on kernel.global_asid_cpus=2", "invlpgb"},
        {"qemu-x86-64",
         "machine.pcid=on machine.invlpgb=on kernel.global_asid_cpus=1 kernel.mthp=64KiB "
         "machine.spurious_faults=on kernel.time_slice=20us",
         "tlbsync"},
    };
    static const struct shape shapes[] = {
        {1, .threads = 4, .steps = 30, .pinned = true},
        {3, .threads = 2, .steps = 10, .limited = true},
    };
    int64_t evidence[G_N_ELEMENTS(cases)] = {0};

    for_each_seed(seed) {
        size_t i = seed % G_N_ELEMENTS(cases);
        g_auto(trial_t) trial = draw(seed, shapes[seed % 5 == 0], cases[i].machine,
                                     "kernel=linux-7.3 machine.cpus=4 kernel.swap={sync|async} ");

        g_string_append(trial.keys, cases[i].keys);

        g_autoptr(sim_result_t) result = check(&trial);

        evidence[i] += total(result, cases[i].evidence);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_reached(evidence[i] > 0, cases[i].evidence);
}

static void choose_seeds(const char *range)
{
    g_auto(GStrv) ends = g_strsplit(range, "-", 2);

    if (g_strv_length(ends) < 2 ||
        !g_ascii_string_to_unsigned(ends[0], 10, 0, INT32_MAX, &first_seed, NULL) ||
        !g_ascii_string_to_unsigned(ends[1], 10, first_seed, INT32_MAX, &last_seed, NULL))
        g_error("PROPERTY_SEEDS must be a range, such as 0-9999");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread),
        cmocka_unit_test(racing_threads),
        cmocka_unit_test(processes_under_memory_pressure),
        cmocka_unit_test(readers_that_make_no_events),
        cmocka_unit_test(scanners_walkers_and_hosts),
        cmocka_unit_test(random_legal_settings),
        cmocka_unit_test(oversubscription_and_asid_rollover),
        cmocka_unit_test(large_folios_and_hardware_features),
    };

    if (g_getenv("PROPERTY_SEEDS"))
        choose_seeds(g_getenv("PROPERTY_SEEDS"));
    (void)signal(SIGABRT, show_culprit);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
