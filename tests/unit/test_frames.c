/* The order in which physical frames are handed out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "kernel/frames.h"

static void freed_frames_make_a_huge_page_again(void **state)
{
    struct machine *machine = g_new0(struct machine, 1);
    struct kernel kernel = {machine, .geometry = {.pmd_shift = 2, .pmd_pages = 4}};
    struct page *taken[9];

    arena_init(&machine->arena);
    machine->host_bytes = SIZE_MAX;
    /* Blocks of four: block 0 is the zero page's, and nine frames need three more. */
    frames_init(&kernel);
    for (int i = 0; i < 9; i++)
        assert_int_equal((taken[i] = frames_alloc(&kernel))->pfn, 4 + i);
    for (int i = 0; i < 4; i++)
        frames_free(&kernel, taken[i]);
    assert_int_equal(frames_alloc_block(&kernel)->pfn, 4);
    /* The last frame to come back goes first, and then the fresh ones. */
    frames_free(&kernel, taken[6]);
    frames_free(&kernel, taken[5]);
    assert_int_equal(frames_alloc(&kernel)->pfn, 9);
    assert_int_equal(frames_alloc(&kernel)->pfn, 10);
    assert_int_equal(frames_alloc(&kernel)->pfn, 13);
    assert_int_equal(frames_alloc_block(&kernel)->pfn, 16);
    assert_int_equal(frames_alloc(&kernel)->pfn, 14);
    frames_release(&kernel);
    machine_free(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(freed_frames_make_a_huge_page_again)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
