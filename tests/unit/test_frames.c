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
    engine_init(&kernel->machine->engine, false);
    kernel->machine->host_bytes = SIZE_MAX;
    kernel->nodes = arena_new(&kernel->machine->arena, struct pglist_data, 2);
    kernel->nodes[1].id = 1;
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

static void each_node_has_blocks_of_its_own(void **state)
{
    struct kernel *kernel = *state;
    const struct folio *first = frames_alloc(kernel, &kernel->nodes[0], 0);
    const struct folio *second = frames_alloc(kernel, &kernel->nodes[1], 0);

    assert_int_equal(first->pfn, 4);
    assert_int_equal(second->pfn, 8);
    assert_int_equal(second->node, 1);
    assert_int_equal(frames_alloc(kernel, &kernel->nodes[0], 0)->pfn, 5);
}

static void freed_frames_make_a_huge_page_again(void **state)
{
    struct kernel *kernel = *state;
    struct folio *taken[9];

    for (int i = 0; i < 9; i++)
        assert_int_equal((taken[i] = frames_alloc(kernel, kernel->nodes, 0))->pfn, 4 + i);
    for (int i = 0; i < 4; i++)
        frames_free(kernel, taken[i]);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 2)->pfn, 4);
    /* The last frame to come back goes first, and then the fresh ones. */
    frames_free(kernel, taken[6]);
    frames_free(kernel, taken[5]);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 9);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 10);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 13);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 2)->pfn, 16);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 14);
}

static void the_frames_of_a_split_huge_page_are_used_again(void **state)
{
    struct kernel *kernel = *state;

    frames_split(kernel, frames_alloc(kernel, kernel->nodes, 2));
    frames_free(kernel, kernel->frames.folios[6]);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 6);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 8);
    for (int pfn = 4; pfn < 8; pfn++)
        frames_free(kernel, kernel->frames.folios[pfn]);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 2)->pfn, 4);
}

static void a_large_folio_is_aligned_and_has_one_description(void **state)
{
    struct kernel *kernel = *state;

    assert_int_equal(frames_alloc(kernel, kernel->nodes, 0)->pfn, 4);

    struct folio *pair = frames_alloc(kernel, kernel->nodes, 1);

    assert_int_equal(pair->pfn, 8);
    assert_ptr_equal(kernel->frames.folios[8], pair);
    assert_ptr_equal(kernel->frames.folios[9], pair);
    assert_int_equal(frames_alloc(kernel, kernel->nodes, 1)->pfn, 10);
}

static bool overlap(const struct folio *a, const struct folio *b)
{
    return a->pfn < b->pfn + (1U << b->order) && b->pfn < a->pfn + (1U << a->order);
}

static void no_frame_is_lost_or_given_twice(void **state)
{
    enum { MOST_HELD = 40 };
    struct kernel *kernel = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) held = g_ptr_array_new();

    for (int step = 0; step < 20000; step++) {
        int order = g_rand_int_range(random, 0, 6);

        if (held->len && (order > 2 || held->len + 4 > MOST_HELD)) {
            frames_free(kernel, g_ptr_array_steal_index_fast(
                                    held, g_rand_int_range(random, 0, (int)held->len)));
            continue;
        }

        struct folio *folio = frames_alloc(kernel, kernel->nodes, order % 3);
        pfn_t end = folio->pfn + (pfn_t)folio_nr_pages(folio);

        for (guint i = 0; i < held->len; i++)
            assert_false(overlap(folio, held->pdata[i]));
        if (folio->order && g_rand_boolean(random))
            frames_split(kernel, folio);
        for (pfn_t pfn = folio->pfn; pfn < end; pfn += 1U << folio->order)
            g_ptr_array_add(held, kernel->frames.folios[pfn]);
    }
    /* At worst each held folio keeps a block, beside the zero page's and the last partial one. */
    assert_true(kernel->frames.end <= 4 * (MOST_HELD + 2));
}

int main(void)
{
#define WITH_FRAMES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_node_has_blocks_of_its_own, set_up, tear_down),
        WITH_FRAMES(freed_frames_make_a_huge_page_again),
        WITH_FRAMES(the_frames_of_a_split_huge_page_are_used_again),
        WITH_FRAMES(a_large_folio_is_aligned_and_has_one_description),
        WITH_FRAMES(no_frame_is_lost_or_given_twice),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
