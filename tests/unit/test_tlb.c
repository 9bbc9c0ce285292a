/* One core's TLB, by hand and against a plain list that does the same slowly. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "hw/tlb.h"
#include "util/rng.h"

enum { MISS = -1, L1 = 0, L2 = 1 };

struct fixture {
    struct arena arena;
    struct cpumask holders[ASID_BUCKETS];
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = g_new0(struct fixture, 1);

    arena_init(&fixture->arena);
    for (int i = 0; i < ASID_BUCKETS; i++)
        cpumask_init(&fixture->holders[i], &fixture->arena, 1);
    return 0;
}

static int tear_down(void **state)
{
    arena_release(&((struct fixture *)*state)->arena);
    g_free(*state);
    return 0;
}

static struct tlb *new_tlb(void **state, struct tlb_shape shape)
{
    struct fixture *fixture = *state;

    return tlb_new(&fixture->arena, &shape, &(struct geometry){12, 9, 512}, fixture->holders, 0);
}

static int look_up(struct tlb *tlb, int asid, vpn_t page)
{
    struct tlb_entry *entry = tlb_find(tlb, asid, page);

    if (entry)
        return tlb_use(tlb, entry);
    tlb_fill(tlb, asid, page, make_pte((pfn_t)page, PTE_VALID), 1, 0);
    return MISS;
}

static void the_least_recently_used_entry_goes(void **state)
{
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{2, 0}});

    assert_int_equal(look_up(tlb, 1, 10), MISS);
    assert_int_equal(look_up(tlb, 1, 11), MISS);
    assert_int_equal(look_up(tlb, 1, 10), L1);
    assert_int_equal(look_up(tlb, 1, 12), MISS);
    assert_int_equal(look_up(tlb, 1, 10), L1);
    assert_int_equal(look_up(tlb, 1, 11), MISS);
}

static void pages_of_one_set_evict_each_other(void **state)
{
    /* Four sets of two ways: pages 0, 4 and 8 share a set, and page 1 has its own. */
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{1, 8}, {0, 2}});

    look_up(tlb, 1, 1);
    look_up(tlb, 1, 0);
    look_up(tlb, 1, 4);
    look_up(tlb, 1, 8);
    assert_int_equal(look_up(tlb, 1, 1), L2);
    assert_int_equal(look_up(tlb, 1, 4), L2);
    assert_int_equal(look_up(tlb, 1, 0), MISS);
}

static void a_flush_removes_only_what_it_names(void **state)
{
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{64, 0}});
    int twin = 1 + ASID_BUCKETS;
    struct invalidation every_other = invalidate_pages(1, 2, 3, 1);
    struct invalidation in_all_asids = invalidate_pages(ALL_ASIDS, 7, 1, 0);
    struct invalidation first_asid = invalidate_asid(1);

    for (vpn_t page = 0; page < 8; page++) {
        look_up(tlb, 1, page);
        look_up(tlb, twin, page);
    }
    tlb_invalidate(tlb, every_other);
    tlb_invalidate(tlb, in_all_asids);
    for (vpn_t page = 0; page < 8; page++)
        assert_int_equal(tlb_find(tlb, 1, page) != NULL, page < 2 || page == 3 || page == 5);
    tlb_invalidate(tlb, first_asid);
    for (vpn_t page = 0; page < 8; page++) {
        assert_null(tlb_find(tlb, 1, page));
        assert_int_equal(tlb_find(tlb, twin, page) != NULL, page != 7);
    }
}

static void a_huge_entry_covers_its_pages_and_has_its_own_size(void **state)
{
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{4, 0}});
    struct invalidation what = invalidate_pages(1, 1000, 1, 0);

    tlb_fill(tlb, 1, 600, make_pte(2048, PTE_VALID | PTE_HUGE), 1, 0);
    assert_int_equal(tlb_entry_frame(tlb, tlb_find(tlb, 1, 1023), 1023), 2048 + 511);
    assert_null(tlb_find(tlb, 1, 1024));
    what.entries = BASE_ENTRIES;
    tlb_invalidate(tlb, what);
    assert_non_null(tlb_find(tlb, 1, 512));
    what.entries = ALL_ENTRIES;
    tlb_invalidate(tlb, what);
    assert_null(tlb_find(tlb, 1, 512));
}

static void a_leaf_flush_keeps_the_walk_cache(void **state)
{
    const struct fixture *fixture = *state;
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{4, 0}, .walk_entries = 2});
    g_autofree struct page_table *table = g_new0(struct page_table, 1);
    struct invalidation what = invalidate_pages(1, 700, 1, 0);

    tlb_fill_walk(tlb, 1, 512, table, 0);
    tlb_invalidate(tlb, what);
    assert_ptr_equal(tlb_find_walk(tlb, 1, 1023)->table, table);
    assert_int_equal(fixture->holders[1].weight, 1);
    what.walks = WALKS_IN_RANGE;
    tlb_invalidate(tlb, what);
    assert_null(tlb_find_walk(tlb, 1, 1023));
    assert_int_equal(table->cached, 0);
    assert_int_equal(fixture->holders[1].weight, 0);
}

static void pages_in_a_row_age_and_go_like_any_others(void **state)
{
    const struct fixture *fixture = *state;
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{4, 0}});

    /* Six pages in four entries leave 2 to 5, even if a flush then takes two of those. */
    for (vpn_t page = 0; page < 6; page++)
        look_up(tlb, 1, page);
    assert_int_equal(fixture->holders[1].weight, 1);
    tlb_invalidate(tlb, invalidate_asid(2));
    tlb_invalidate(tlb, invalidate_pages(1, 4, 9, 0));
    for (vpn_t page = 0; page < 6; page++)
        assert_int_equal(tlb_find(tlb, 1, page) != NULL, page == 2 || page == 3);

    tlb_invalidate(tlb, invalidate_asid(1));
    for (vpn_t page = 0; page < 3; page++)
        look_up(tlb, 1, page);
    tlb_invalidate(tlb, invalidate_pages(1, 0, 3, 0));
    assert_null(tlb_find(tlb, 1, 1));
    assert_int_equal(fixture->holders[1].weight, 0);

    for (vpn_t page = 0; page < 1001; page++)
        look_up(tlb, 1, page);
    assert_null(tlb_find(tlb, 1, 996));
    for (vpn_t page = 997; page < 1001; page++)
        assert_int_equal(pte_pfn(tlb_find(tlb, 1, page)->pte), page);
}

/* Each set is a queue of asid * 100 + page, the most recent first. */
static bool plain_use(GQueue *set, unsigned ways, int key)
{
    bool found = g_queue_remove(set, GINT_TO_POINTER(key));

    g_queue_push_head(set, GINT_TO_POINTER(key));
    if (set->length > ways)
        g_queue_pop_tail(set);
    return found;
}

static void it_agrees_with_plain_lists(void **state)
{
    enum { L1_WAYS = 5, SETS = 3, WAYS = 4, PAGES = 14 };
    struct tlb *tlb = new_tlb(state, (struct tlb_shape){{L1_WAYS, SETS * WAYS}, {0, WAYS}});
    GQueue sets[SETS + 1] = {0};
    struct rng rng = {7};

    for (int step = 0; step < 50000; step++) {
        /* Spells of one ASID or three, two of them in one bucket; and of pages in order or not. */
        int asid =
            1 + (step / 500 % 2 ? (int)rng_below(&rng, 2) : 0) * (step % 2 ? 1 : ASID_BUCKETS);
        int page = step / 1000 % 2 ? step % PAGES : (int)rng_below(&rng, PAGES);
        int key = asid * 100 + page;

        if (rng_below(&rng, 16)) {
            int expected = plain_use(&sets[SETS], L1_WAYS, key)       ? L1
                           : plain_use(&sets[page % SETS], WAYS, key) ? L2
                                                                      : MISS;

            assert_int_equal(look_up(tlb, asid, (vpn_t)page), expected);
            continue;
        }

        bool whole = rng_below(&rng, 3) == 0;
        int pages = whole ? PAGES : 1 + (int)rng_below(&rng, PAGES);
        int first = whole ? asid * 100 : key;

        tlb_invalidate(tlb, whole ? invalidate_asid(asid)
                                  : invalidate_pages(asid, (vpn_t)page, (uint64_t)pages, 0));
        for (int i = 0; i < pages * (SETS + 1); i++)
            g_queue_remove(&sets[i / pages], GINT_TO_POINTER(first + i % pages));
    }
    for (int i = 0; i <= SETS; i++)
        g_queue_clear(&sets[i]);
}

int main(void)
{
#define WITH_TLB(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_TLB(the_least_recently_used_entry_goes),
        WITH_TLB(pages_of_one_set_evict_each_other),
        WITH_TLB(a_flush_removes_only_what_it_names),
        WITH_TLB(a_huge_entry_covers_its_pages_and_has_its_own_size),
        WITH_TLB(a_leaf_flush_keeps_the_walk_cache),
        WITH_TLB(pages_in_a_row_age_and_go_like_any_others),
        WITH_TLB(it_agrees_with_plain_lists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
