/* Schedules: their text, and what they do to a run. */
#include "simulate.h"

#define X86 "qemu-x86-64"

static void text_reads_back(void **state)
{
    g_autoptr(GArray) schedule =
        schedule_parse("T2@17+40us, t3@5.2+1000ns ,cpu1@4+1.5ms,t3@5B2+2us,t3@5m2+3us", NULL);
    g_autofree char *text = schedule_text(schedule);
    g_autoptr(GArray) again = schedule_parse(text, NULL);
    struct perturber perturber = schedule_perturber(again);

    assert_string_equal(text, "t2@17+40us,t3@5.2+1us,cpu1@4+1.5ms,t3@5b2+2us,t3@5m2+3us");
    assert_int_equal(
        perturber.choose(perturber.data, &(struct place){2, 0, 17, 0, HOLD_PREEMPTION}, 0),
        40 * US);
    assert_int_equal(perturber.choose(perturber.data, &(struct place){3, 0, 5, 2}, 0), US);
    assert_int_equal(
        perturber.choose(perturber.data, &(struct place){3, 0, 5, 2, HOLD_BROADCAST}, 0), 2 * US);
    assert_int_equal(perturber.choose(perturber.data, &(struct place){0, 1, 0, 4}, 0), 1500 * US);
    assert_int_equal(perturber.choose(perturber.data, &(struct place){2, 0, 17, 1}, 0), 0);
}

static void bad_text_is_refused(void **state)
{
    static const char *const texts[] = {"t0@1+1us",  "t1@1",       "t1@1+5",
                                        "t1@1+0us",  "t1@1+2s",    "t1@1+1KiB",
                                        "t1@1+1us,", "cpu1@0+1us", "t1@1.+1us",
                                        "\xff",      "t1@1+-1us",  "t1@99999999999999999999+1us"};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(schedule_parse(texts[i], &error));
        assert_non_null(error);
    }
}

/* Step 1 is the first compute and step 2 the second; each meets the queue once, at its end. */
#define TWO_COMPUTES "compute 10us\ncompute 10us\n"

static void a_delay_keeps_the_cpu(void **state)
{
    assert_metrics(simulate_with_costs(X86, "run.schedule=t1@1.1+7us", "", TWO_COMPUTES),
                   "time_ns=27000 cpu.user_ns=27000 sched.switches=0");
}

static void a_preemption_gives_the_cpu_up(void **state)
{
    assert_metrics(simulate_with_costs(X86, "run.schedule=t1@2+7us", "", TWO_COMPUTES),
                   "time_ns=27000 cpu.user_ns=20000 sched.switches=2");
}

static void a_delayed_handler_holds_up_the_sender(void **state)
{
    assert_metrics(
        simulate_with_costs(X86, "run.schedule=cpu1@1+5us", "", "spawn 1 spin\n" MPROTECT_OF(1)),
        "time_ns=5000 ipis=1");
}

static void a_place_that_is_never_reached_changes_nothing(void **state)
{
    const char *trace = THREE_SPINNERS MPROTECT_OF(8);
    g_autoptr(sim_result_t) plain = simulate(X86, "", trace);
    g_autoptr(sim_result_t) held = simulate(X86, "run.schedule=t9@1+1ms", trace);

    assert_memory_equal(plain->metrics, held->metrics, sizeof(plain->metrics));
}

/* Once it runs, a kernel thread is a user like any other: the flush must interrupt it. */
static void a_kernel_thread_adopts_the_address_space(void **state)
{
    assert_metrics(
        simulate(X86, "", "kthreads 1 on 1\ncompute 1ms\nend\ncompute 100us\n" MPROTECT_OF(1)),
        "shootdowns=1 ipis=1");
}

static void a_kernel_thread_may_come_too_late(void **state)
{
    const char *trace = "kthreads 1 on 1\nop\nend\ncompute 100us\nexit\n";

    assert_metrics(simulate(X86, "", trace), "ops=1");
    assert_metrics(simulate(X86, "run.schedule=t2@0.1+1ms", trace), "ops=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_reads_back),
        cmocka_unit_test(bad_text_is_refused),
        cmocka_unit_test(a_delay_keeps_the_cpu),
        cmocka_unit_test(a_preemption_gives_the_cpu_up),
        cmocka_unit_test(a_delayed_handler_holds_up_the_sender),
        cmocka_unit_test(a_place_that_is_never_reached_changes_nothing),
        cmocka_unit_test(a_kernel_thread_adopts_the_address_space),
        cmocka_unit_test(a_kernel_thread_may_come_too_late),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
