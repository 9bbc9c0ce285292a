/* The order in which physical frames are handed out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "kernel/mm/frames.h"

/* Blocks of four frames, of which block 0 is the zero page's. */
static int set_up(void **state)
{
    struct kernel *kernel = g_new(struct kernel, 1);

    *kernel = (struct kernel){g_new0(struct machine, 1), .geometry = {12, 2, 4}};
    arena_init(&kernel->machine->arena);
    kernel->machine->host_bytes = SIZE_MAX;
    frames_init(kernel);
    *state = kernel;
    return 0;
}

static int tear_down(void **state)
{
    struct kernel *kernel = *state;

    frames_release(kernel);
    machine_free(kernel->machine);
    g_free(kernel);
    return 0;
}

static void freed_frames_make_a_huge_page_again(void **state)
{
    struct kernel *kernel = *state;
    struct page *taken[9];

    for (int i = 0; i < 9; i++)
        assert_int_equal((taken[i] = frames_alloc(kernel))->pfn, 4 + i);
    for (int i = 0; i < 4; i++)
        frames_free(kernel, taken[i]);
    assert_int_equal(frames_alloc_block(kernel)->pfn, 4);
    /* The last frame to come back goes first, and then the fresh ones. */
    frames_free(kernel, taken[6]);
    frames_free(kernel, taken[5]);
    assert_int_equal(frames_alloc(kernel)->pfn, 9);
    assert_int_equal(frames_alloc(kernel)->pfn, 10);
    assert_int_equal(frames_alloc(kernel)->pfn, 13);
    assert_int_equal(frames_alloc_block(kernel)->pfn, 16);
    assert_int_equal(frames_alloc(kernel)->pfn, 14);
}

static void the_frames_of_a_split_huge_page_are_used_again(void **state)
{
    struct kernel *kernel = *state;
    struct page *huge = frames_alloc_block(kernel);

    frames_free(kernel, &huge[2]);
    assert_int_equal(frames_alloc(kernel)->pfn, 6);
    assert_int_equal(frames_alloc(kernel)->pfn, 8);
    for (int i = 0; i < 4; i++)
        frames_free(kernel, &huge[i]);
    assert_int_equal(frames_alloc_block(kernel)->pfn, 4);
}

static void no_frame_is_lost_or_given_twice(void **state)
{
    enum { MOST_HELD = 40 };
    struct kernel *kernel = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) held = g_ptr_array_new();

    for (int step = 0; step < 20000; step++) {
        int choice = g_rand_int_range(random, 0, 10), pages = choice ? 1 : 4;

        if (held->len && (choice > 3 || held->len + 4 > MOST_HELD)) {
            frames_free(kernel, g_ptr_array_steal_index_fast(
                                    held, g_rand_int_range(random, 0, (int)held->len)));
            continue;
        }

        struct page *first = choice ? frames_alloc(kernel) : frames_alloc_block(kernel);

        for (int i = 0; i < pages; i++) {
            assert_false(g_ptr_array_find(held, &first[i], NULL));
            g_ptr_array_add(held, &first[i]);
        }
    }
    /* At worst each held frame keeps a block, beside the zero page's and the last partial one. */
    assert_true(kernel->frames.end <= 4 * (MOST_HELD + 2));
}

int main(void)
{
#define WITH_FRAMES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_FRAMES(freed_frames_make_a_huge_page_again),
        WITH_FRAMES(the_frames_of_a_split_huge_page_are_used_again),
        WITH_FRAMES(no_frame_is_lost_or_given_twice),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
