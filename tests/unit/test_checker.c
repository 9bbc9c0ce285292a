/* Flushes are left out on purpose, and the checker must say so: what, where, and because of which
 * call. */
#include "simulate.h"

#define HASH "power8-192"

static const char *const machines[] = {"qemu-riscv64-sbi", "qemu-riscv64-ipi", "qemu-arm64",
                                       "qemu-ppc64-radix", "qemu-x86-64",      HASH};

static void assert_caught(const char *omitted, const char *text, enum violation_kind kind,
                          int64_t line, int64_t cause_line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        /* A hashed MMU caches no page table. */
        if (kind == VIOLATION_FREED_TABLE && g_str_equal(machines[i], HASH))
            continue;

        g_autofree char *keys = g_strconcat("kernel.omit_flush=", omitted, NULL);
        g_autoptr(sim_result_t) sound = simulate(machines[i], "", text);
        g_autoptr(sim_result_t) broken = simulate(machines[i], keys, text);

        assert_int_equal(sound->violation_count, 0);
        assert_true(broken->violation_count > 0);
        assert_int_equal(total(broken, "violations"), broken->violation_count);
        assert_string_equal(violation_name(broken->violations[0].kind), violation_name(kind));
        assert_int_equal(broken->violations[0].line, line);
        assert_int_equal(broken->violations[0].cause_line, cause_line);
    }
}

static void munmap_without_a_flush_exposes_a_freed_frame(void **state)
{
    assert_caught("munmap",
                  "mmap a 2 private\ntouch a 0 2 write\nmunmap a 0 1\ntouch a 0 1 read try\n",
                  VIOLATION_FREED_FRAME, 4, 3);
}

static void munmap_without_a_flush_exposes_a_freed_table(void **state)
{
    assert_caught("munmap", "mmap a 2 private\ntouch a 0 2 write\nmunmap a 0 2\n",
                  VIOLATION_FREED_TABLE, 0, 3);
}

static void mprotect_without_a_flush_revokes_too_late(void **state)
{
    assert_caught("mprotect",
                  "mmap a 1 private\ntouch a 0 1 write\nmprotect a 0 1 r\ntouch a 0 1 read\n"
                  "touch a 0 1 write try\n",
                  VIOLATION_LATE_REVOCATION, 5, 3);
}

static void a_loop_of_other_calls_does_not_hide_a_revocation(void **state)
{
    assert_caught("mprotect",
                  "mmap a 1 private\ntouch a 0 1 write\nmprotect a 0 1 r\nmmap b 3 private\n"
                  "repeat 5000 as i\ndontneed b (i % 3) 1\nend\ntouch a 0 1 write try\n",
                  VIOLATION_LATE_REVOCATION, 8, 3);
}

static void reclaim_without_a_flush_exposes_a_freed_frame(void **state)
{
    assert_caught("reclaim",
                  "mmap a 1 shared\ntouch a 0 1 write\npageout a 0 1\ntouch a 0 1 read\n",
                  VIOLATION_FREED_FRAME, 4, 3);
}

static void a_store_to_a_page_on_its_way_to_disk_is_lost(void **state)
{
    g_autoptr(sim_result_t) result =
        simulate("qemu-riscv64-sbi", "kernel.omit_flush=reclaim kernel.swap=async",
                 "mmap a 1 private\ntouch a 0 1 write\npageout a 0 1\ntouch a 0 1 read\n"
                 "touch a 0 1 write\n");

    /* The frame still holds the data, so the read is harmless. */
    assert_int_equal(result->violation_count, 1);
    assert_int_equal(result->violations[0].kind, VIOLATION_LOST_STORE);
    assert_int_equal(result->violations[0].line, 5);
}

static void the_violation_names_the_cpu_that_kept_the_entry(void **state)
{
    g_autoptr(sim_result_t) result =
        simulate("qemu-riscv64-sbi", "kernel.omit_flush=munmap",
                 "mmap a 2 private\nthreads 1 on 2\ntouch a 0 1 write\npost cached\nwait unmapped\n"
                 "touch a 0 1 write try\nend\nwait cached\nmunmap a 0 1\npost unmapped\n");

    assert_int_equal(result->violation_count, 1);
    assert_int_equal(result->violations[0].cpu, 2);
    assert_int_equal(result->violations[0].address, 64 * GIB + GIB / 4);
    assert_true(result->violations[0].write);
}

static void a_stale_entry_is_legal_while_its_flush_is_owed(void **state)
{
    g_autoptr(sim_result_t) result =
        simulate("qemu-riscv64-sbi", "",
                 "mmap a 16 shared\ntouch a 0 16 read\nthreads 1 on 1\nrepeat for 200us\n"
                 "touch a 0 1 read\nend\nend\nsleep 50us\npageout a 0 16\n");

    assert_true(total(result, "tlb.stale_hits") > 0);
    assert_int_equal(result->violation_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(munmap_without_a_flush_exposes_a_freed_frame),
        cmocka_unit_test(munmap_without_a_flush_exposes_a_freed_table),
        cmocka_unit_test(mprotect_without_a_flush_revokes_too_late),
        cmocka_unit_test(a_loop_of_other_calls_does_not_hide_a_revocation),
        cmocka_unit_test(reclaim_without_a_flush_exposes_a_freed_frame),
        cmocka_unit_test(a_store_to_a_page_on_its_way_to_disk_is_lost),
        cmocka_unit_test(the_violation_names_the_cpu_that_kept_the_entry),
        cmocka_unit_test(a_stale_entry_is_legal_while_its_flush_is_owed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
