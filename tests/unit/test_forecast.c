/* The parts of the forecast of memory: the scout, and the account of touched pages. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "kernel/mm/folio.h"
#include "kernel/mm/pgtable.h"
#include "sim/footprint.h"
#include "workload/scout.h"

static const struct trace_world world = {
    .cpus = 4, .smt = 1, .socket_cpus = 4, .page_size = 4096, .seed = 1};

static bool is_op(const struct action *action)
{
    return action->kind == ACTION_OP;
}

static bool is_exit(const struct action *action)
{
    return action->kind == ACTION_EXIT;
}

/* Lines are parted by semicolons. */
static struct trace *parse(const char *lines)
{
    g_autofree char *text = g_strdelimit(g_strdup(lines), ";", '\n');
    g_autoptr(GError) error = NULL;
    struct trace *trace = trace_parse("test.trace", text, strlen(text), &error);

    if (!trace)
        fail_msg("%s: %s", lines, error->message);
    return trace;
}

/* The counts of the actions that a scout gives, for a caller to whom multiples are news. */
static void assert_scouts(const char *lines, int64_t news, const char *expected)
{
    g_autoptr(trace_t) trace = parse(lines);
    g_autoptr(GString) found = g_string_new(NULL);
    struct cursor *cursor = cursor_new(trace, &world, NULL);
    struct scout *scout = scout_new(cursor, is_op);

    for (const struct action *action = scout_next(scout, false); action;
         action = scout_next(scout, action->count % news == 0))
        g_string_append_printf(found, "%s%" PRId64, found->len ? " " : "", action->count);
    assert_string_equal(found->str, expected);
    scout_free(scout);
    cursor_free(cursor);
}

static void a_scout_leaps_over_rounds_without_news(void **state)
{
    assert_scouts("repeat 5 as i;op i + 1;end", 1, "1 2 3 4 5");
    /* After round 2 it passes over one round, after round 4 over three, and so on. */
    assert_scouts("repeat 40 as i;op i + 1;end;op 99", 100, "1 2 3 5 9 17 33 99");
    assert_scouts("let n = 0;repeat 40;let n = n + 2;op n;end;op n + 1", 100,
                  "2 4 6 10 18 34 66 81");
}

static void a_scout_takes_every_round_that_the_next_depends_on(void **state)
{
    assert_scouts("let n = 1;repeat 6;let n = n * 2;op n;end", 100, "2 4 8 16 32 64");
    assert_scouts("let n = 1;repeat 6 as i;if i % 2;let n = n + 1;end;op n;end", 100,
                  "1 2 2 3 3 4");
    assert_scouts("repeat 6 as i;op random(i + 1, i + 1);end", 100, "1 2 3 4 5 6");
    assert_scouts("repeat 6 as i;barrier b i + 1;end", 100, "1 2 3 4 5 6");
}

static void a_scout_ends_where_the_way_is_unknown(void **state)
{
    assert_scouts("op 1;repeat for 1s;op 2;end;op 3", 1, "1 2");
    assert_scouts("op 1;threads 2;op 2;end;op 3", 1, "1");
    assert_scouts("repeat 3 as i;op 6 / (2 - i);end;op 9", 1, "3 6");
}

static void append_random_block(GString *text, GRand *random, int depth)
{
    static const char *const lines[] = {"op 1 + n + i * 1000 + j * 1000000;",
                                        "op 1 + n;",
                                        "let n = n + 3;",
                                        "let n = n + j;",
                                        "let i = i + 1;",
                                        "op random(1, 1000000);",
                                        "op 1 + i * 1000 + j * 1000000;"};

    for (int left = g_rand_int_range(random, 1, 4); left; left--) {
        int choice = g_rand_int_range(random, 0, G_N_ELEMENTS(lines) + (depth < 3 ? 4 : 0));

        if (choice < (int)G_N_ELEMENTS(lines)) {
            g_string_append(text, lines[choice]);
            continue;
        }
        g_string_append(text, (const char *[]){"repeat 12 as i;", "repeat 9 + i % 4 as j;",
                                               "repeat 20;", "if (i + j) % 3;"}[choice % 4]);
        append_random_block(text, random, depth + 1);
        g_string_append(text, "end;");
    }
}

static void a_scout_gives_only_what_its_thread_does(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int passed_over = 0;

    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new("let n = 0;let i = 0;let j = 0;");

        append_random_block(text, random, 0);
        g_string_append(text, "op 1 + n + i * 1000");

        g_autoptr(trace_t) trace = parse(text->str);
        struct cursor *cursor = cursor_new(trace, &world, NULL);

        for (int lead = g_rand_int_range(random, 0, 5); lead; lead--)
            cursor_next(cursor, 0, NULL);

        struct scout *scout = scout_new(cursor, is_op);

        for (const struct action *seen, *done;
             (seen = scout_next(scout, g_rand_int_range(random, 0, 9) == 0));) {
            while ((done = cursor_next(cursor, 0, NULL)) &&
                   (done->line != seen->line || done->count != seen->count))
                passed_over++;
            if (!done)
                fail_msg("%s: line %" PRId64 " never gives %" PRId64, text->str, seen->line,
                         seen->count);
        }
        scout_free(scout);
        cursor_free(cursor);
    }
    assert_true(passed_over > 1000);
}

static bool may_exit_after(const char *lines, int actions)
{
    g_autoptr(trace_t) trace = parse(lines);
    struct cursor *cursor = cursor_new(trace, &world, NULL);

    for (; actions; actions--) {
        const struct action *action = cursor_next(cursor, 0, NULL);

        if (action->kind == ACTION_THREAD) {
            struct cursor *body = action->body;

            cursor_free(cursor);
            cursor = body;
        }
    }

    bool may = cursor_may_come_to(cursor, is_exit);

    cursor_free(cursor);
    return may;
}

static void knows_what_a_thread_may_come_to(void **state)
{
    assert_true(may_exit_after("op;exit", 0));
    assert_true(may_exit_after("exit;op", 1));
    assert_false(may_exit_after("exit;op;op", 2));
    assert_false(may_exit_after("exit;repeat 2;op;end", 2));
    assert_true(may_exit_after("repeat 2;exit;op;op;end", 2));
    assert_true(may_exit_after("threads 1;op;end;exit", 0));
    assert_true(may_exit_after("threads 1;exit;end", 0));
    assert_false(may_exit_after("threads 1;op;end;exit", 1));
}

static void counts_each_page_and_table_once(void **state)
{
    const uint64_t table = sizeof(struct ptdesc), page = sizeof(struct page), slot = 16;
    const unsigned written = HOLDS_TABLE | HOLDS_SLOT | HOLDS_FRAME;
    struct footprint footprint;

    footprint_init(&footprint, (struct geometry){12, 9, 512});
    footprint_add(&footprint, 500, 600, written, UINT64_MAX, UINT64_MAX);
    footprint_add(&footprint, 590, 700, written, UINT64_MAX, UINT64_MAX);
    assert_int_equal(footprint.bytes, 2 * table + 200 * page);
    footprint_remove(&footprint, 0, 510, HOLDS_FRAME);
    assert_int_equal(footprint.bytes, 2 * table + 190 * page);
    assert_int_equal(footprint.slot_bytes, 200 * slot);
    /* The second table still has pages under it. */
    footprint_remove(&footprint, 500, 699, HOLDS_ALL);
    assert_int_equal(footprint.bytes, table + page);
    footprint_add(&footprint, 2000, 2003, HOLDS_ENTRY, UINT64_MAX, UINT64_MAX);
    assert_int_equal(footprint.bytes, table + page + 3 * (table / 512));
    footprint_remove(&footprint, 0, UINT64_C(1) << 35, HOLDS_ALL);
    assert_int_equal(footprint.bytes, 0);
    assert_int_equal(footprint.own_bytes, 0);
    footprint_add(&footprint, 0, UINT64_C(1) << 35, HOLDS_TABLE, 10 * table, UINT64_MAX);
    assert_int_equal(footprint.bytes, 11 * table);
    footprint_add(&footprint, 0, UINT64_C(1) << 35, HOLDS_TABLE, UINT64_MAX, footprint.own_bytes);
    assert_int_equal(footprint.bytes, 12 * table);
    footprint_clear(&footprint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scout_leaps_over_rounds_without_news),
        cmocka_unit_test(a_scout_takes_every_round_that_the_next_depends_on),
        cmocka_unit_test(a_scout_ends_where_the_way_is_unknown),
        cmocka_unit_test(a_scout_gives_only_what_its_thread_does),
        cmocka_unit_test(knows_what_a_thread_may_come_to),
        cmocka_unit_test(counts_each_page_and_table_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
