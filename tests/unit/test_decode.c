/* What the plugin takes instructions for. The words are those that GNU as gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "native/plugin/decode.h"

#define KERNEL UINT64_C(0xffffffff80000000)

static int counter_of(const char *architecture, uint64_t address, uint32_t word)
{
    return decoder_for(architecture)->counter(&(struct machine_code){address, 4, .word = word});
}

static enum work work_of(const char *architecture, uint32_t word)
{
    return decoder_for(architecture)->work(&(struct machine_code){KERNEL, 4, .word = word});
}

static void riscv_fences_go_by_their_operands_and_their_place(void **state)
{
    assert_int_equal(counter_of("riscv64", KERNEL, 0x12000073), N_SFENCE_ALL);
    assert_int_equal(counter_of("riscv64", KERNEL, 0x12050073), N_SFENCE_VA);   /* a0 */
    assert_int_equal(counter_of("riscv64", KERNEL, 0x12b00073), N_SFENCE_ASID); /* zero, a1 */
    assert_int_equal(counter_of("riscv64", 0x80000000, 0x12b50073), N_FW_SFENCE_VA_ASID);
    assert_int_equal(counter_of("riscv64", KERNEL, 0x16b50073), N_SINVAL);
    assert_int_equal(counter_of("riscv64", KERNEL, 0x10500073), NOT_COUNTED); /* wfi */
}

static void riscv_work_leaves_out_the_loops_that_clear_and_copy(void **state)
{
    assert_int_equal(work_of("riscv64", 0x06b2bc23), WORK_BULK);   /* sd a1, 120(t0) */
    assert_int_equal(work_of("riscv64", 0x066fbc23), WORK_BULK);   /* sd t1, 120(t6) */
    assert_int_equal(work_of("riscv64", 0x06b13c23), WORK_PLAIN);  /* sd a1, 120(sp) */
    assert_int_equal(work_of("riscv64", 0x00b6352f), WORK_ATOMIC); /* amoadd.d */
    assert_int_equal(work_of("riscv64", 0x1006352f), WORK_PLAIN);  /* lr.d; its sc.d counts */
    assert_int_equal(work_of("riscv64", 0x0330000f), WORK_ATOMIC); /* fence rw, rw */
}

static void arm64_tlbis_without_a_metric_are_still_counted(void **state)
{
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd50883a0), N_TLBI_VALE1IS);
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd5088220), N_TLBI_RVAE1IS);
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd5088740), N_TLBI_LOCAL);    /* aside1 */
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd50883e0), N_OTHER_FLUSHES); /* vaale1is */
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd5089320), N_OTHER_FLUSHES); /* vae1isnxs */
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd5033b9f), N_DSB_ISH);
    assert_int_equal(counter_of("aarch64", KERNEL, 0xd5033a9f), NOT_COUNTED); /* dsb ishst */
}

static void power_and_x86(void **state)
{
    assert_int_equal(counter_of("powerpc64le", KERNEL, 0x7c6b2264), N_TLBIE_RIC2);
    assert_int_equal(counter_of("powerpc64le", KERNEL, 0x7c672224), N_TLBIEL_RIC1);
    assert_int_equal(counter_of("x86_64", KERNEL, 0x38010f), N_INVLPG);      /* (%rax) */
    assert_int_equal(counter_of("x86_64", KERNEL, 0xf8010f), NOT_COUNTED);   /* swapgs */
    assert_int_equal(counter_of("x86_64", KERNEL, 0xd8220f41), N_CR3_WRITE); /* from %r8 */
    assert_int_equal(counter_of("x86_64", KERNEL, 0xe0220f), NOT_COUNTED);   /* to %cr4 */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(riscv_fences_go_by_their_operands_and_their_place),
        cmocka_unit_test(riscv_work_leaves_out_the_loops_that_clear_and_copy),
        cmocka_unit_test(arm64_tlbis_without_a_metric_are_still_counted),
        cmocka_unit_test(power_and_x86),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
