/* The scheduler, cache lines, locks and lazy TLB, with times and counts worked out by hand. */
#include "simulate.h"

#define MACHINE "qemu-riscv64-ipi"

static void more_threads_than_cpus_take_turns(void **state)
{
    /* Two threads of 8 ms on one CPU, in slices of 3 ms: five changes, and one from and to main. */
    assert_metrics(simulate_with_costs(MACHINE, "", "", "threads 2 on 0\ncompute 8ms\nend\n"),
                   "time_ns=16000000 sched.switches=7 cpu.idle_ns=48000000");
}

static void unpinned_threads_spread_and_idle_cpus_pull(void **state)
{
    assert_metrics(simulate_with_costs(MACHINE, "", "", "threads 8\ncompute 1ms\nend\n"),
                   "time_ns=2000000 cpu.idle_ns=0");
    assert_metrics(simulate_with_costs(MACHINE, "", "", "pin 2\npin 1\npin 1\n"),
                   "sched.migrations=2");
}

static void a_sleeping_thread_frees_its_cpu(void **state)
{
    assert_metrics(
        simulate_with_costs(MACHINE, "", "", "threads 1 on 0\ncompute 1ms\nend\nsleep 2ms\n"),
        "time_ns=2000000 time.user_ns=1000000");
}

#define ROUND_TRIP                                                                          \
    "threads 1 on 1\nwait ping\npost pong\nwait ping\nend\nsleep 1ms\nmeasure_begin\npost " \
    "ping\nwait pong\n"                                                                     \
    "measure_end\npost ping\n"

static void waking_an_idle_cpu_takes_an_interrupt(void **state)
{
    const char *costs = "wakeup=100ns ipi_send=10ns ipi_latency=200ns idle_exit=1us guest_exit=2us";

    assert_metrics(simulate_with_costs(MACHINE, "", costs, ROUND_TRIP),
                   "time_ns=2620 ipi.wakeup=2 ipis=0");
    /* A guest leaves for its hypervisor at both ends of both. */
    assert_metrics(simulate_with_costs(MACHINE, "machine.guest=true", costs, ROUND_TRIP),
                   "time_ns=10620");
}

static void busy_smt_siblings_slow_each_other(void **state)
{
    const char *keys = "machine.smt=2 machine.smt_slowdown_pct=60";

    assert_metrics(simulate_with_costs(MACHINE, keys, "", "spawn 1 spin\ncompute 2000cycles\n"),
                   "time_ns=1600");
    assert_metrics(
        simulate_with_costs(MACHINE, keys, "",
                            "spawn 1 sleep\nmeasure_begin\ncompute 2000cycles\nmeasure_end\n"),
        "time_ns=1000");
    assert_metrics(simulate_with_costs(MACHINE, keys, "", "spawn 2 spin\ncompute 2000cycles\n"),
                   "time_ns=1000");
}

static void a_line_costs_its_distance(void **state)
{
    static const int times[][2] = {{0, 0}, {1, 5}, {2, 30}, {4, 90}, {8, 200}};

    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        /* CPU 0 last wrote mmap_lock; an madvise of untouched memory needs no other line. */
        g_autofree char *text = g_strdup_printf(
            "mmap a 1 private\npin %d\nmeasure_begin\ndontneed a 0 1\nmeasure_end\n", times[i][0]);
        g_autoptr(sim_result_t) result = simulate_with_costs(
            MACHINE, "machine.cpus=16 machine.smt=2 machine.socket_cpus=8",
            "line_smt=5ns line_cluster=30ns line_socket=90ns line_remote=200ns", text);

        assert_int_equal(total(result, "time.lock_wait_ns"), times[i][1]);
    }
}

/* CPU 1 holds mmap_lock to write for 100 us, in an mprotect of `a`; 10 us in, CPU 0 does something.
 */
#define DURING_MPROTECT(action)                                                               \
    "mmap a 2 private\nmmap b 2 private\ntouch a 0 1 write\ntouch b 0 1 write\nthreads 1 on " \
    "1\nmprotect a 0 2 r\nend\n"                                                              \
    "compute 10us\nmeasure_begin\n" action "\nmeasure_end\n"

static void a_vma_lock_lets_a_fault_pass_a_writer(void **state)
{
    const char *costs = "pte_protect=100us";

    assert_metrics(
        simulate_with_costs(MACHINE, "kernel.per_vma_lock=false", costs,
                            DURING_MPROTECT("touch b 1 1 write")),
        "time_ns=90000 lock.mmap.wait_ns=90000 time.lock_sleep_ns=90000 lock.mmap.contended=1");
    assert_metrics(simulate_with_costs(MACHINE, "", costs, DURING_MPROTECT("touch b 1 1 write")),
                   "time_ns=0 vmstat.vma_lock_success=1");
    assert_metrics(simulate_with_costs(MACHINE, "", costs, DURING_MPROTECT("touch a 1 1 read")),
                   "time_ns=90000 vmstat.vma_lock_abort=1 vmstat.vma_lock_success=0");
}

static void a_first_private_page_needs_mmap_lock(void **state)
{
    assert_metrics(simulate_with_costs(MACHINE, "", "pte_protect=100us",
                                       "mmap c 1 private\n" DURING_MPROTECT("touch c 0 1 write")),
                   "time_ns=90000 vmstat.vma_lock_retry=1 vmstat.pgfault=1");
}

static void a_writer_spins_on_a_running_writer(void **state)
{
    assert_metrics(
        simulate_with_costs(MACHINE, "", "pte_protect=100us", DURING_MPROTECT("mmap c 1 private")),
        "time.lock_wait_ns=90000 time.lock_sleep_ns=0");
}

#define DURING_MUNMAP(action)                                                                    \
    "mmap a 1 private\nmmap b 1 private\ntouch a 0 1 write\nthreads 1 on 1\nmunmap a 0 1\nend\n" \
    "compute 10us\nmeasure_begin\n" action "\nmeasure_end\n"

static void munmap_downgrades_before_it_unmaps(void **state)
{
    assert_metrics(simulate_with_costs(MACHINE, "kernel.per_vma_lock=false", "pte_zap=100us",
                                       DURING_MUNMAP("touch b 0 1 write")),
                   "time_ns=0");
    /* A writer spins on one reader for 10.5 us, then sleeps. */
    assert_metrics(
        simulate_with_costs(MACHINE, "", "pte_zap=100us", DURING_MUNMAP("mmap c 1 private")),
        "time_ns=90000 time.lock_wait_ns=10500 time.lock_sleep_ns=79500");
}

static void handoff_ends_the_starving_of_a_reader(void **state)
{
    /* Two spinning writers pass the lock between them for 50 ms; the reader gets it after 4. */
    g_autoptr(sim_result_t) result = simulate_with_costs(
        MACHINE, "kernel.per_vma_lock=false", "pte_protect=100us",
        "mmap b 1 private\nthreads 2 on thread + 1\nmmap a[thread] 1 private\ntouch a[thread] 0 1 "
        "write\n"
        "barrier go 3\nrepeat for 50ms\nmprotect a[thread] 0 1 r\nmprotect a[thread] 0 1 "
        "rw\nend\nend\n"
        "barrier go 3\nsleep 1ms\nmeasure_begin\ntouch b 0 1 write\nmeasure_end\n");

    assert_in_range(total(result, "stall.fault.max_ns"), 4000000, 4300000);
}

static void overlapping_gathers_flush_everything(void **state)
{
    const char *text =
        "threads 2 on thread\nmmap a[thread] 1 private\ntouch a[thread] 0 1 write\n"
        "barrier go 2\ncompute thread * 10us\nmeasure_begin\ndontneed a[thread] 0 1\n"
        "measure_end\nend\n";

    /* Each flushes its page on both harts; the first to finish sees the other and flushes the ASID.
     */
    assert_metrics(simulate_with_costs(MACHINE, "", "pte_zap=100us", text),
                   "gather.nested=1 sfence.va_asid=4 sfence.asid=2");
    assert_metrics(simulate_with_costs(MACHINE, "", "pte_zap=1us", text),
                   "gather.nested=0 sfence.asid=0");
}

static void a_page_table_lock_is_fair_and_counted(void **state)
{
    /* Three faults of 1 us each on one table wait 0, 1 and 2 us. */
    assert_metrics(
        simulate_with_costs(
            MACHINE, "", "pte_map=1us",
            "mmap a 4 private\ntouch a 3 1 write\nthreads 3 on thread\nbarrier go 3\n"
            "measure_begin\ntouch a thread 1 write\nmeasure_end\nbarrier done 3\nend\n"),
        "lock.page_table.taken=3 lock.page_table.contended=2 lock.page_table.wait_ns=3000 "
        "lock.page_table.hold_ns=3000 stall.fault.count=3 stall.fault.max_ns=3000");
}

static void the_last_drop_shoots_down_lazy_cpus(void **state)
{
    /* The child leaves CPUs 1 and 2 idle with its address space, and exits on CPU 3. */
    const char *text = "processes 1 on 1\npin 2\npin 3\nend\njoin\n";

    assert_metrics(simulate(MACHINE, "kernel.lazy_tlb=refcount", text), "ipi.lazy=0");
    assert_metrics(simulate(MACHINE, "kernel.lazy_tlb=shootdown", text), "ipi.lazy=2");
    assert_metrics(simulate("qemu-arm64", "kernel.lazy_tlb=shootdown", text), "ipi.lazy=2 ipis=2");
}

static void a_deadlock_says_who_waits_for_whom(void **state)
{
    /* The spinners share a CPU, so the event queue alone would never run dry. */
    g_autoptr(sim_result_t) result =
        simulate(MACHINE, "",
                 "spawn 3 spin\nspawn 3 spin\nthreads 1 on 1\nwait reply\nend\nthreads 1 on "
                 "2\nbarrier b 2\nend\njoin\n");

    assert_int_equal(result->end, SIM_DEADLOCKED);
    assert_string_equal(
        result->deadlock,
        "thread 1, on CPU 0 at test.trace:9, waits for thread 4 and 1 more to end\n"
        "thread 4, on CPU 1 at test.trace:4, waits for a post to reply\n"
        "thread 5, on CPU 2 at test.trace:7, waits at barrier b, which has 1 of its 2 threads\n");
}

static void a_run_can_be_bounded(void **state)
{
    const char *text = "threads 2\nrepeat for 1000s\ncompute 3us\nop\nend\nend\n";

    assert_metrics(simulate_with_costs(MACHINE, "run.max_time=10us", "", text),
                   "time_ns=10000 ops=6");
    assert_metrics(simulate(MACHINE, "run.max_events=5", "repeat 100\nop\nend\n"), "ops=5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_threads_than_cpus_take_turns),
        cmocka_unit_test(unpinned_threads_spread_and_idle_cpus_pull),
        cmocka_unit_test(a_sleeping_thread_frees_its_cpu),
        cmocka_unit_test(waking_an_idle_cpu_takes_an_interrupt),
        cmocka_unit_test(busy_smt_siblings_slow_each_other),
        cmocka_unit_test(a_line_costs_its_distance),
        cmocka_unit_test(a_vma_lock_lets_a_fault_pass_a_writer),
        cmocka_unit_test(a_first_private_page_needs_mmap_lock),
        cmocka_unit_test(a_writer_spins_on_a_running_writer),
        cmocka_unit_test(munmap_downgrades_before_it_unmaps),
        cmocka_unit_test(handoff_ends_the_starving_of_a_reader),
        cmocka_unit_test(overlapping_gathers_flush_everything),
        cmocka_unit_test(a_page_table_lock_is_fair_and_counted),
        cmocka_unit_test(the_last_drop_shoots_down_lazy_cpus),
        cmocka_unit_test(a_deadlock_says_who_waits_for_whom),
        cmocka_unit_test(a_run_can_be_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
