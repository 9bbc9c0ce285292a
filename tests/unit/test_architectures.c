/* arm64, POWER and x86, with times and counts worked out by hand. */
#include "simulate.h"

#define ARM64 "qemu-arm64"
#define POWER "qemu-ppc64-radix"
#define X86 "qemu-x86-64"

#define STEADY_PAGEOUT                                                              \
    "mmap a 256 shared\ntouch a 0 256 write\npageout a 0 256\ntouch a 0 256 read\n" \
    "measure_begin\npageout a 0 256\nmeasure_end\n"

static void arm64_batching_keeps_the_tlbis_and_cuts_the_waits(void **state)
{
    const char *costs = "broadcast_latency=100ns";

    assert_metrics(simulate_with_costs(ARM64, "kernel.batched_unmap=false", costs, STEADY_PAGEOUT),
                   "tlbi.vale1is=256 dsb.ish=256 time_ns=25600");
    /* Eight batches of 31, one of 8, and the ASID flush that the last pageout left owing. */
    assert_metrics(simulate_with_costs(ARM64, "kernel.batched_unmap=true", costs, STEADY_PAGEOUT),
                   "tlbi.vale1is=256 tlbi.aside1is=1 dsb.ish=10 time_ns=1000");
}

/* The window is another process's 1 ms of work on CPU 3, while this one flushes 10 pages 20 times.
 */
#define BESIDE_AN_MPROTECT_LOOP                                                       \
    "processes 1 on 3\nexec\nmeasure_begin\npost go\ncompute 1ms\nmeasure_end\nend\n" \
    "spawn 1 spin\nmmap a 10 private\ntouch a 0 10 write\nwait go\n"                  \
    "repeat 10\nmprotect a 0 10 r\nmprotect a 0 10 rw\nend\n"

static void a_stranger_pays_for_broadcasts_but_not_for_ipis(void **state)
{
    const char *costs = "broadcast_slot=50ns broadcast_stall=20ns ipi_handle=500ns flush_page=50ns";
    g_autoptr(sim_result_t) arm64 = simulate_with_costs(ARM64, "", costs, BESIDE_AN_MPROTECT_LOOP);
    g_autoptr(sim_result_t) x86 = simulate_with_costs(X86, "", costs, BESIDE_AN_MPROTECT_LOOP);

    assert_int_equal(total(arm64, "time_ns"), 1000000 + 200 * 20);
    assert_int_equal(on_cpu(arm64, 3, "time.flush_handling_ns"), 200 * 20);
    assert_int_equal(total(x86, "time_ns"), 1000000);
    assert_int_equal(on_cpu(x86, 1, "ipis"), 20);
    assert_int_equal(on_cpu(x86, 3, "ipis"), 0);
}

static void independent_processes_queue_on_the_fabric(void **state)
{
    /* Each needs 10 slots of 50 ns, and the third waits for the other two. */
    assert_metrics(
        simulate_with_costs(ARM64, "", "broadcast_slot=50ns",
                            "processes 3 on process\nmmap a 10 private\ntouch a 0 10 write\n"
                            "barrier go 3\nmeasure_begin\nmprotect a 0 10 r\nmeasure_end\n"
                            "barrier done 3\nend\n"),
        "time_ns=1500 time.flush_wait_ns=3000");
}

static void the_fabric_is_slower_on_a_larger_machine(void **state)
{
    const char *costs = "broadcast_latency=100ns broadcast_hop=30ns line_remote=500ns";

    assert_metrics(simulate_with_costs(ARM64, "", costs, MPROTECT_OF(1)), "time_ns=100");
    /* Eight clusters are three doublings. */
    assert_metrics(simulate_with_costs(ARM64, "machine.cpus=32", costs, MPROTECT_OF(1)),
                   "time_ns=190");
    assert_metrics(
        simulate_with_costs(ARM64, "machine.cpus=32 machine.socket_cpus=16", costs, MPROTECT_OF(1)),
        "time_ns=690");
    /* A busy CPU on the other socket adds that socket's own 190 ns. */
    assert_metrics(simulate_with_costs(ARM64, "machine.cpus=32 machine.socket_cpus=16", costs,
                                       "spawn 16 spin\n" MPROTECT_OF(1)),
                   "time_ns=880");
}

/* It reads a page every 10 ns, and the page goes between two of its reads. */
static int64_t stale_hits_on(int cpu, const char *keys)
{
    g_autofree char *text = g_strdup_printf(
        "mmap a 1 private\ntouch a 0 1 write\nthreads 1 on %d\nrepeat 900\ntouch a 0 1 read\nend\n"
        "end\ncompute 5005ns\ndontneed a 0 1\njoin\n",
        cpu);
    g_autoptr(sim_result_t) result = simulate_with_costs(
        ARM64, keys, "access=10ns broadcast_latency=200ns broadcast_hop=100ns line_remote=400ns",
        text);

    assert_int_equal(total(result, "violations"), 0);
    return total(result, "tlb.stale_hits");
}

static void a_broadcast_reaches_each_cpu_at_its_own_time(void **state)
{
    /* Half of 200 ns in the cluster, and of three more hops beyond it. */
    assert_int_equal(stale_hits_on(1, "machine.cpus=32"), 10);
    assert_int_equal(stale_hits_on(4, "machine.cpus=32"), 25);
    /* The link between the sockets adds half of 400 ns. */
    assert_int_equal(stale_hits_on(16, "machine.cpus=32 machine.socket_cpus=16"), 45);
}

static void kpti_and_the_erratum_add_tlbis(void **state)
{
    assert_metrics(simulate(ARM64, "kernel.kpti=true", MPROTECT_OF(8)),
                   "tlbi.vale1is=16 dsb.ish=1");
    assert_metrics(simulate(ARM64, "machine.errata.repeat_tlbi=true", MPROTECT_OF(8)),
                   "tlbi.vale1is=9 dsb.ish=2");
}

/* A read fault maps shared memory writable but clean, and the window is the first store. */
#define FIRST_STORES_ON(cpu)                                                    \
    "threads 1 on " #cpu "\nmmap a 4 shared\ntouch a 0 4 read\nmeasure_begin\n" \
    "touch a 0 4 write\nmeasure_end\nend\n"

static void only_the_cores_with_the_erratum_fault_to_set_dirty_bits(void **state)
{
    assert_metrics(simulate("snapdragon888", "", FIRST_STORES_ON(3)), "vmstat.pgfault=4");
    assert_metrics(simulate("snapdragon888", "", FIRST_STORES_ON(4)), "vmstat.pgfault=0");
    assert_metrics(
        simulate("snapdragon888", "machine.errata.software_dirty=true", FIRST_STORES_ON(4)),
        "vmstat.pgfault=4");
}

static void sixteen_contiguous_ptes_share_an_entry(void **state)
{
    const char *text = "mmap a 512 private huge\ntouch a 0 512 write\nmunmap a 496 16\n"
                       "measure_begin\ntouch a 0 64 read\nmeasure_end\n";

    assert_metrics(simulate(ARM64, "", text), "tlb.misses=4");
    assert_metrics(simulate(ARM64, "kernel.contiguous_ptes=false", text), "tlb.misses=64");
}

static void software_dirty_bits_take_a_fault(void **state)
{
    const char *text =
        "mmap a 4 shared\ntouch a 0 4 read\nmeasure_begin\ntouch a 0 4 write\nmeasure_end\n";

    assert_metrics(simulate(ARM64, "", text), "vmstat.pgfault=4 tlbi.vale1is=4");
    assert_metrics(simulate("qemu-arm64-range", "", text), "vmstat.pgfault=0 fences=0");
}

static void each_cluster_has_its_own_clock_and_tlb(void **state)
{
    const char *clusters =
        "machine.tlb.l2_entries=0 machine.clusters=[{\"cpus\":2,\"clock\":\"1GHz\","
        "\"core_cost_pct\":200,\"tlb\":{\"l1_entries\":4}},{\"cpus\":2}]";
#define WORK                                                                         \
    "mmap a 8 private\ntouch a 0 8 write\nmeasure_begin\ntouch a 0 8 read\ncompute " \
    "1000cycles\nmeasure_end\n"

    assert_metrics(simulate_with_costs(ARM64, clusters, "", "pin 1\n" WORK),
                   "time_ns=2000 tlb.misses=8");
    assert_metrics(simulate_with_costs(ARM64, clusters, "", "pin 2\n" WORK),
                   "time_ns=500 tlb.misses=0");
}

#define NO_FIXUPS "machine.errata.tlbie_fixups=false "
#define POWER_COSTS "pte_protect=185ns broadcast_slot=370ns broadcast_barrier=260ns"

static void on_power_30_global_pages_cost_more_than_34(void **state)
{
    /* 30 * (185 + 370) + 260, against 34 * 185 + 370 + 260. */
    assert_metrics(
        simulate_with_costs(POWER, NO_FIXUPS, POWER_COSTS, THREE_SPINNERS MPROTECT_OF(30)),
        "tlbie.ric0=30 time_ns=16910");
    assert_metrics(
        simulate_with_costs(POWER, NO_FIXUPS, POWER_COSTS, THREE_SPINNERS MPROTECT_OF(34)),
        "tlbie.ric0=1 time_ns=6920");
}

/* The window is a second thread's pass over its 20 pages, after this one's mprotect. */
#define READER_AFTER(call)                                                                       \
    "mmap a 40 private\ntouch a 0 40 write\nmmap b 20 private\nthreads 1 on 1\ntouch b 0 20 "    \
    "write\n"                                                                                    \
    "post ready\nwait go\nmeasure_begin\ntouch b 0 20 read\nmeasure_end\nend\nwait ready\n" call \
    "\npost go\n"

static void a_pid_flush_makes_the_other_threads_refill(void **state)
{
    assert_metrics(
        simulate_with_costs(POWER, "", "walk_step=25ns", READER_AFTER("mprotect a 0 33 r")),
        "tlb.misses=0 time.refill_ns=0");
    /* The walk cache stays, so each miss is one step. */
    assert_metrics(
        simulate_with_costs(POWER, "", "walk_step=25ns", READER_AFTER("mprotect a 0 34 r")),
        "tlb.misses=20 time.refill_ns=500");
}

static void power_has_three_mprotect_policies(void **state)
{
    const char *text = "spawn 1 spin\nmmap a 32 private\ntouch a 0 2 write\nmeasure_begin\n"
                       "mprotect a 0 32 r\nmprotect a 0 32 rw\nmeasure_end\n";

    /* A 2 MiB range of 64 KiB pages. The older two flush all of it, and upgrades too. */
    assert_metrics(simulate("qemu-ppc64-radix-64k", NO_FIXUPS "kernel.mprotect_flush=pid", text),
                   "tlbie.ric0=2 tlbsync=2");
    assert_metrics(
        simulate("qemu-ppc64-radix-64k", NO_FIXUPS "kernel.mprotect_flush=two-pass", text),
        "tlbie.ric0=66 tlbsync=2 tlbie.ric1=0");
    assert_metrics(simulate("qemu-ppc64-radix-64k", NO_FIXUPS, text), "tlbie.ric0=2 tlbsync=1");
}

static void a_cpu_that_kept_a_freed_address_space_loads_the_next(void **state)
{
    /* At some delay the worker joins during the trim, and its CPU then misses the last drop. */
    for (int delay = 0; delay <= 2000; delay += 100) {
        g_autofree char *trace = g_strdup_printf(
            "processes 1 on 0\nmmap a 4 private\ntouch a 0 4 write\n"
            "threads 2 on thread + 1\ntouch a 0 4 read\nend\njoin\ncompute 20us\n"
            "kthreads 1 on 1\ncompute 30us\nend\ncompute %dns\ndontneed a 0 1\njoin\nend\njoin\n"
            "measure_begin\nprocesses 1 on 1\nmmap b 4 private\ntouch b 0 4 write\nend\n"
            "join\nmeasure_end\n",
            delay);

        assert_metrics(simulate(POWER,
                                "kernel.lazy_tlb=shootdown kernel.guards.trim_own_bit_only=false",
                                trace),
                       "sched.mm_switches=1");
    }
}

static void smt_threads_share_a_tlb(void **state)
{
    const char *text = "mmap a 8 private\ntouch a 0 8 write\npin 1\nmeasure_begin\ntouch a 0 8 "
                       "read\nmeasure_end\n";

    assert_metrics(simulate(POWER, "machine.smt=2", text), "tlb.misses=0");
    assert_metrics(simulate(POWER, "", text), "tlb.misses=8");
}

static void pcids_keep_entries_across_a_switch(void **state)
{
    const char *text = "processes 1 on 0\npost back\nwait go\npost back\nwait go\nend\nwait back\n"
                       "mmap a 8 private\ntouch a 0 8 write\nmeasure_begin\npost go\nwait back\n"
                       "touch a 0 8 read\nmeasure_end\npost go\n";

    assert_metrics(simulate(X86, "machine.pcid=true", text),
                   "cr3_write=2 cr3_flush=0 tlb.misses=0");
    assert_metrics(simulate(X86, "machine.pcid=false", text),
                   "cr3_write=2 cr3_flush=2 tlb.misses=8");
}

static void a_lazy_x86_cpu_is_skipped_and_catches_up(void **state)
{
    assert_metrics(
        simulate(X86, "",
                 "mmap a 4 private\nthreads 1 on 1\ntouch a 0 4 write\nwait go\npost done\nend\n"
                 "sleep 1ms\nmeasure_begin\nmprotect a 0 1 r\npost go\nwait done\nmeasure_end\n"),
        "ipis=0 shootdowns=0 invlpg=1 cr3_flush=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm64_batching_keeps_the_tlbis_and_cuts_the_waits),
        cmocka_unit_test(a_stranger_pays_for_broadcasts_but_not_for_ipis),
        cmocka_unit_test(independent_processes_queue_on_the_fabric),
        cmocka_unit_test(the_fabric_is_slower_on_a_larger_machine),
        cmocka_unit_test(a_broadcast_reaches_each_cpu_at_its_own_time),
        cmocka_unit_test(kpti_and_the_erratum_add_tlbis),
        cmocka_unit_test(only_the_cores_with_the_erratum_fault_to_set_dirty_bits),
        cmocka_unit_test(sixteen_contiguous_ptes_share_an_entry),
        cmocka_unit_test(software_dirty_bits_take_a_fault),
        cmocka_unit_test(each_cluster_has_its_own_clock_and_tlb),
        cmocka_unit_test(on_power_30_global_pages_cost_more_than_34),
        cmocka_unit_test(a_pid_flush_makes_the_other_threads_refill),
        cmocka_unit_test(power_has_three_mprotect_policies),
        cmocka_unit_test(a_cpu_that_kept_a_freed_address_space_loads_the_next),
        cmocka_unit_test(smt_threads_share_a_tlb),
        cmocka_unit_test(pcids_keep_entries_across_a_switch),
        cmocka_unit_test(a_lazy_x86_cpu_is_skipped_and_catches_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
