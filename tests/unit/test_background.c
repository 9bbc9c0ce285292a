/* Collapse, the scanners, lockless walkers, hugetlb, membarrier and preempted vCPUs. */
#include "simulate.h"

#define X86 "qemu-x86-64"
#define ARM64 "qemu-arm64"
#define SMALL_PAGES(size)                                                           \
    "mmap a " size " private\nmadvise a 0 " size " nohugepage\ntouch a 0 " size " " \
    "write\nmadvise a 0 " size " hugepage\n"
#define COLLAPSE "measure_begin\nmadvise a 0 4MiB collapse\nmeasure_end\n"

static void assert_refused(const char *keys, const char *text, const char *place, const char *why)
{
    g_autoptr(GError) error = NULL;

    assert_null(try_simulate(X86, keys, text, &error));
    assert_non_null(strstr(error->message, place));
    assert_non_null(strstr(error->message, why));
}

static void a_collapse_interrupts_even_cpus_that_never_ran_the_process(void **state)
{
    assert_metrics(simulate(ARM64, "", SMALL_PAGES("4MiB") COLLAPSE),
                   "vmstat.thp_collapse_alloc=2 ipi.table_sync=6 ipis=6");
    assert_metrics(simulate(ARM64, "kernel.sync_only_walkers=true", SMALL_PAGES("4MiB") COLLAPSE),
                   "vmstat.thp_collapse_alloc=2 ipi.table_sync=0");
    /* With no lockless walker there is nobody to wait for. */
    assert_metrics(simulate("qemu-riscv64-sbi", "kernel=linux-6.1", SMALL_PAGES("4MiB") COLLAPSE),
                   "vmstat.thp_collapse_alloc=2 ipi.table_sync=0");
}

static void a_walking_cpu_still_gets_the_sync(void **state)
{
    assert_metrics(simulate_with_costs(ARM64, "kernel.sync_only_walkers=true", "access=1us",
                                       SMALL_PAGES("2MiB") "mmap b 2MiB private\n"
                                                           "touch b 0 2MiB write\n"
                                                           "threads 1 on 1\nrepeat for 50ms\n"
                                                           "gup b 0 2MiB read\nend\nend\n"
                                                           "sleep 1ms\nmeasure_begin\n"
                                                           "madvise a 0 2MiB collapse\n"
                                                           "measure_end\njoin\n"),
                   "ipi.table_sync=1");
}

static void khugepaged_collapses_a_scan_s_worth_after_each_pause(void **state)
{
#define KHUGEPAGED "kernel.khugepaged=true kernel.khugepaged_sleep=1s"
    assert_metrics(simulate(X86, KHUGEPAGED, SMALL_PAGES("64MiB") "sleep 900ms\n"),
                   "vmstat.thp_collapse_alloc=0");
    assert_metrics(simulate(X86, KHUGEPAGED, SMALL_PAGES("64MiB") "sleep 2500ms\n"),
                   "vmstat.thp_collapse_alloc=16 ipi.table_sync=48");
    assert_metrics(simulate(X86, KHUGEPAGED " kernel.khugepaged_pages=1024",
                            SMALL_PAGES("64MiB") "sleep 2500ms\n"),
                   "vmstat.thp_collapse_alloc=4");
}

/* POWER's last user interrupts the lazy CPUs, and so a scan can come during the teardown. */
static void khugepaged_passes_over_an_address_space_that_is_being_destroyed(void **state)
{
    assert_metrics(simulate("power8-192", "kernel=debian-7.3 kernel.khugepaged_sleep=1ms",
                            "repeat 1000\nprocesses 8\nmmap a 4 private\ntouch a 0 4 write\n"
                            "compute random(1,50)*1us\nend\njoin\nend\n"),
                   "vmstat.thp_collapse_alloc=0");
}

static void khugepaged_fills_only_so_many_empty_entries(void **state)
{
#define TEN_EMPTY SMALL_PAGES("2MiB") "dontneed a 0 10\nsleep 1500ms\n"
    assert_metrics(simulate(X86, KHUGEPAGED " kernel.khugepaged_max_none=10", TEN_EMPTY),
                   "vmstat.thp_collapse_alloc=1");
    assert_metrics(simulate(X86, KHUGEPAGED " kernel.khugepaged_max_none=9", TEN_EMPTY),
                   "vmstat.thp_collapse_alloc=0");
}

/* Two full LRU batches, since a page that still waits in one cannot move. */
static void numa_balancing_moves_pages_to_their_lone_thread(void **state)
{
#define NUMA "kernel.numa_balancing=true machine.socket_cpus=2"
#define USED_FROM(cpu)                                                  \
    "mmap a 62 private\ntouch a 0 62 write\npin " cpu "\nrepeat 1000\n" \
    "touch a 0 62 write\ncompute 10ms\nend\n"
    assert_metrics(simulate(X86, NUMA, USED_FROM("2")),
                   "vmstat.numa_pte_updates=62 vmstat.numa_hint_faults=62 "
                   "vmstat.numa_pages_migrated=62");
    assert_metrics(simulate(X86, NUMA, USED_FROM("1")), "vmstat.numa_pte_updates=0");
    assert_metrics(simulate(X86, "kernel.numa_balancing=true", USED_FROM("2")),
                   "vmstat.numa_pte_updates=0");
}

static void migrate_leaves_pages_that_are_on_the_named_node(void **state)
{
#define SIXTEEN_PAGES "mmap a 16 private\ntouch a 0 16 write\n"
    assert_metrics(simulate(X86, "machine.socket_cpus=2",
                            SIXTEEN_PAGES "migrate a 0 16 node 0\nmigrate a 0 4 node 1\n"
                                          "migrate a 0 10 node 1\n"),
                   "vmstat.pgmigrate_success=10");
    assert_refused("machine.socket_cpus=2", SIXTEEN_PAGES "migrate a 0 16 node 2\n", "test.trace:3",
                   "node");
}

static void gup_takes_the_slow_path_from_the_first_missing_page(void **state)
{
    assert_metrics(simulate(X86, "", SIXTEEN_PAGES "gup a 0 16 write\n"), "gup.slow_pages=0");
    assert_metrics(simulate(X86, "", SIXTEEN_PAGES "dontneed a 10 1\ngup a 0 16 write\n"),
                   "gup.slow_pages=6");
}

static void only_a_whole_aligned_gibibyte_shares_its_table(void **state)
{
#define CHILD_UNMAPS(size)                                                       \
    "mmap h " size " shared hugetlb at 1TiB\ntouch h 0 1 write\nmeasure_begin\n" \
    "processes 1 on 1\ntouch h 0 1 read\nmunmap h 0 " size "\nend\njoin\nmeasure_end\n"
    assert_metrics(simulate(X86, "", CHILD_UNMAPS("1GiB")),
                   "hugetlb.shares=1 hugetlb.unshares=1 ipi.table_sync=3");
    assert_metrics(simulate(X86, "", CHILD_UNMAPS("512MiB")), "hugetlb.shares=0 ipi.table_sync=0");
    assert_metrics(simulate(X86, "", "mmap h 3MiB private hugetlb\ntouch h 0 4MiB write\n"),
                   "vmstat.pgfault=2");
}

static void membarrier_interrupts_only_cpus_that_run_the_process(void **state)
{
    assert_metrics(
        simulate(ARM64, "", "spawn 1 spin\nspawn 2 spin\nspawn 3 sleep\nsleep 1ms\nmembarrier\n"),
        "ipi.membarrier=2 ipis=0");
}

static void only_a_shrinking_break_flushes(void **state)
{
    assert_metrics(simulate(X86, "",
                            "spawn 1 spin\nbrk h 8\ntouch h 0 8 write\nmeasure_begin\nbrk h 16\n"
                            "mincore h 0 16\nread_maps\nbrk h 5\nmeasure_end\n"),
                   "shootdowns=1 ipi.flush=1");
}

static void a_vcpu_gets_its_share_of_the_host(void **state)
{
    struct sim_result *result = simulate_with_costs(
        X86, "machine.guest=true machine.overcommit_pct=300", "", "compute 1s\n");

    /* The last slice may go unpaid. */
    assert_in_range(total(result, "time_ns"), 2980000000, 3020000000);
    assert_int_equal(total(result, "time.steal_ns"), total(result, "time_ns") - 1000000000);
    sim_result_free(result);
}

static void the_paravirtual_flush_spares_each_preempted_vcpu_its_ipi(void **state)
{
#define GUEST "machine.guest=true machine.overcommit_pct=200 kernel.pv_tlb_flush="
#define HUNDRED_FLUSHES                                                                       \
    "mmap a 1 private\nthreads 1 on 1\nrepeat for 1s\ntouch a 0 1 read\ncompute 100us\nend\n" \
    "end\ncompute 10ms\nmeasure_begin\nrepeat 100\ntouch a 0 1 write\nmprotect a 0 1 r\n"     \
    "mprotect a 0 1 rw\ncompute 700us\nend\nmeasure_end\njoin\n"
    struct sim_result *plain = simulate(X86, GUEST "false", HUNDRED_FLUSHES);
    struct sim_result *paravirtual = simulate(X86, GUEST "true", HUNDRED_FLUSHES);

    assert_true(total(plain, "host.held_calls") > 0);
    assert_true(total(paravirtual, "host.deferred_flushes") > 0);
    assert_int_equal(total(paravirtual, "ipi.flush") + total(paravirtual, "host.deferred_flushes"),
                     total(plain, "ipi.flush"));
    assert_metrics(plain, "host.deferred_flushes=0");
    assert_metrics(paravirtual, "violations=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_collapse_interrupts_even_cpus_that_never_ran_the_process),
        cmocka_unit_test(a_walking_cpu_still_gets_the_sync),
        cmocka_unit_test(khugepaged_collapses_a_scan_s_worth_after_each_pause),
        cmocka_unit_test(khugepaged_passes_over_an_address_space_that_is_being_destroyed),
        cmocka_unit_test(khugepaged_fills_only_so_many_empty_entries),
        cmocka_unit_test(numa_balancing_moves_pages_to_their_lone_thread),
        cmocka_unit_test(migrate_leaves_pages_that_are_on_the_named_node),
        cmocka_unit_test(gup_takes_the_slow_path_from_the_first_missing_page),
        cmocka_unit_test(only_a_whole_aligned_gibibyte_shares_its_table),
        cmocka_unit_test(membarrier_interrupts_only_cpus_that_run_the_process),
        cmocka_unit_test(only_a_shrinking_break_flushes),
        cmocka_unit_test(a_vcpu_gets_its_share_of_the_host),
        cmocka_unit_test(the_paravirtual_flush_spares_each_preempted_vcpu_its_ipi),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
