/* The tree of VMAs, against a plain table of which VMA holds each page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "kernel/mm/mm.h"

enum { PAGES = 300, LONGEST = 9, STEPS = 20000 };

struct space {
    struct mm mm;
    uint64_t made;
    struct vma starting_at[PAGES];
    struct vma *holder[PAGES];
};

static void set_holder(struct space *space, vpn_t start, vpn_t end, struct vma *vma)
{
    for (vpn_t page = start; page < end; page++)
        space->holder[page] = vma;
}

static struct vma *first_from(const struct space *space, vpn_t page)
{
    while (page < PAGES && !space->holder[page])
        page++;
    return page < PAGES ? space->holder[page] : NULL;
}

static void map(struct space *space, vpn_t start, vpn_t end)
{
    struct vma *vma = &space->starting_at[start];

    *vma = (struct vma){.mm = &space->mm, .start = start, .end = end, .serial = ++space->made};
    assert_ptr_equal(vma_tree_insert(vma), first_from(space, start));
    set_holder(space, start, end, vma);
}

static void the_highest_gap_that_fits_is_found(void **state)
{
    g_autofree struct space *space = g_new0(struct space, 1);

    /* Free are 20 to 25, 30 to 32 and all from 40. */
    map(space, 25, 30);
    map(space, 10, 20);
    map(space, 32, 40);
    assert_int_equal(vma_tree_find_gap(space->mm.vma_root, 41, 1), 41);
    assert_int_equal(vma_tree_find_gap(space->mm.vma_root, 41, 2), 32);
    assert_int_equal(vma_tree_find_gap(space->mm.vma_root, 41, 3), 25);
    assert_int_equal(vma_tree_find_gap(space->mm.vma_root, 41, 6), 10);
    assert_int_equal(vma_tree_find_gap(space->mm.vma_root, 31, 2), 25);
    assert_int_equal(vma_tree_find_gap(space->mm.vma_root, 24, 5), 10);
}

static vpn_t scan_for_gap(const struct space *space, vpn_t top, vpn_t pages)
{
    for (vpn_t page = top; page-- > 0 && top - page <= pages;)
        if (space->holder[page])
            top = page;
    return top;
}

static void change_at_random(struct space *space, struct rng *rng)
{
    vpn_t page = rng_below(rng, PAGES);
    struct vma *vma = space->holder[page];
    const struct vma *next = first_from(space, vma ? vma->end : page);
    vpn_t end = page + 1 + rng_below(rng, LONGEST);

    end = MIN(end, next ? next->start : PAGES);
    if (!vma) {
        map(space, page, end);
        return;
    }
    set_holder(space, vma->start, vma->end, NULL);
    if (rng_below(rng, 2)) {
        vma_tree_remove(vma);
    } else {
        vma_set_end(vma, end);
        set_holder(space, vma->start, end, vma);
    }
}

static void searches_agree_with_a_scan(void **state)
{
    g_autofree struct space *space = g_new0(struct space, 1);
    struct rng rng = {1};

    for (int step = 0; step < STEPS; step++) {
        vpn_t page = rng_below(&rng, PAGES);
        vpn_t pages = 1 + rng_below(&rng, LONGEST * 3);

        change_at_random(space, &rng);
        assert_ptr_equal(vma_tree_find(space->mm.vma_root, page), first_from(space, page));
        assert_int_equal(vma_tree_find_gap(space->mm.vma_root, page, pages),
                         scan_for_gap(space, page, pages));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_highest_gap_that_fits_is_found),
        cmocka_unit_test(searches_agree_with_a_scan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
