/* The event queue, the fibers under it, and the histogram of durations. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/engine.h"
#include "engine/histogram.h"
#include "util/rng.h"

struct player {
    struct actor actor;
    struct engine *engine;
    GString *log;
    char name;
    ps_t period;
    int turns;
    struct actor *other;
};

static void play(void *argument)
{
    struct player *player = argument;

    for (int turn = 0; turn < player->turns; turn++) {
        g_string_append_printf(player->log, "%c%d ", player->name, (int)player->actor.now);
        player->actor.now += player->period;
        engine_yield(player->engine);
    }
    if (player->name == '!')
        engine_stop(player->engine);
    engine_park(player->engine);
}

static void add_players(struct engine *engine, GString *log, struct player *players, int count)
{
    engine_init(engine, false);
    for (int i = 0; i < count; i++) {
        players[i].engine = engine;
        players[i].log = log;
        assert_true(engine_add(engine, &players[i].actor, (uint32_t)i, play, &players[i]));
    }
    /* Queued in reverse, so that order of arrival cannot pass for rank. */
    for (int i = count - 1; i >= 0; i--)
        engine_schedule(engine, &players[i].actor, 0);
}

static void events_come_by_time_and_then_by_rank(void **state)
{
    struct player players[] = {{.name = 'a', .period = 3, .turns = 3},
                               {.name = 'b', .period = 2, .turns = 4}};
    g_autoptr(GString) log = g_string_new(NULL);
    struct engine engine;

    add_players(&engine, log, players, 2);
    engine_run(&engine);
    assert_string_equal(log->str, "a0 b0 b2 a3 b4 a6 b6 ");
    engine_release(&engine);
}

static void events_can_be_moved_and_cancelled(void **state)
{
    struct player players[] = {
        {.name = 'a', .turns = 1}, {.name = 'b', .turns = 1}, {.name = 'c', .turns = 1}};
    g_autoptr(GString) log = g_string_new(NULL);
    struct engine engine;

    add_players(&engine, log, players, 3);
    engine_schedule(&engine, &players[0].actor, 9);
    engine_schedule(&engine, &players[2].actor, 5);
    engine_cancel(&engine, &players[1].actor);
    assert_int_equal(engine.running->horizon, 5);
    engine_run(&engine);
    assert_string_equal(log->str, "c5 a9 ");
    engine_release(&engine);
}

static void an_actor_can_end_the_run(void **state)
{
    struct player players[] = {{.name = '!', .period = 3, .turns = 1},
                               {.name = 'b', .period = 2, .turns = 100}};
    g_autoptr(GString) log = g_string_new(NULL);
    struct engine engine;

    add_players(&engine, log, players, 2);
    engine_run(&engine);
    assert_string_equal(log->str, "!0 b0 b2 ");
    engine_release(&engine);
}

static void time_never_goes_back_among_many_actors(void **state)
{
    enum { COUNT = 200, TURNS = 20 };
    g_autofree struct player *players = g_new0(struct player, COUNT);
    g_autoptr(GString) log = g_string_new(NULL);
    struct rng rng = {1};
    struct engine engine;
    int64_t last = 0;

    for (int i = 0; i < COUNT; i++)
        players[i] =
            (struct player){.name = '+', .period = (ps_t)rng_below(&rng, 50), .turns = TURNS};
    add_players(&engine, log, players, COUNT);
    engine_run(&engine);

    g_auto(GStrv) times = g_strsplit(g_strchomp(log->str), " ", -1);

    assert_int_equal(g_strv_length(times), COUNT * TURNS);
    for (char **time = times; *time; last = g_ascii_strtoll(*time++, NULL, 10))
        assert_true(g_ascii_strtoll(*time, NULL, 10) >= last);
    engine_release(&engine);
}

static void percentiles_are_within_two_percent(void **state)
{
    g_autofree struct histogram *odd = g_new0(struct histogram, 1);
    g_autofree struct histogram *all = g_new0(struct histogram, 1);

    for (ps_t i = 1; i <= 1000; i++)
        histogram_add(i % 2 ? odd : all, i * US);
    histogram_merge(all, odd);
    assert_int_equal(all->count, 1000);
    assert_int_equal(all->maximum, 1000 * US);
    assert_in_range(histogram_percentile(all, 50), 490 * US, 510 * US);
    assert_in_range(histogram_percentile(all, 99), 970 * US, 1000 * US);
}

static void one_duration_is_every_percentile(void **state)
{
    g_autofree struct histogram *histogram = g_new0(struct histogram, 1);

    histogram_add(histogram, 123456789);
    assert_int_equal(histogram_percentile(histogram, 50), 123456789);
    assert_int_equal(histogram_percentile(histogram, 99), 123456789);
}

static void queue_the_first_for_now(void *argument)
{
    struct player *player = argument;

    engine_schedule(player->engine, player->other, player->actor.now);
    engine_park(player->engine);
}

static void log_the_present(void *argument)
{
    struct player *player = argument;
    struct queue_place present = engine_present(player->engine);

    g_string_append_printf(player->log, "time %d, rank %d", (int)present.time, (int)present.rank);
    engine_park(player->engine);
}

/* Ranks 1 to 4 have had their turn at that instant, though rank 0 runs after them. */
static void the_present_never_goes_back(void **state)
{
    g_autoptr(GString) log = g_string_new(NULL);
    struct engine engine;
    struct player first = {.engine = &engine, .log = log},
                  later = {.engine = &engine, .other = &first.actor};

    engine_init(&engine, false);
    assert_true(engine_add(&engine, &first.actor, 0, log_the_present, &first));
    assert_true(engine_add(&engine, &later.actor, 5, queue_the_first_for_now, &later));
    engine_schedule(&engine, &later.actor, 7);
    engine_run(&engine);
    assert_string_equal(log->str, "time 7, rank 5");
    engine_release(&engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_by_time_and_then_by_rank),
        cmocka_unit_test(events_can_be_moved_and_cancelled),
        cmocka_unit_test(an_actor_can_end_the_run),
        cmocka_unit_test(time_never_goes_back_among_many_actors),
        cmocka_unit_test(the_present_never_goes_back),
        cmocka_unit_test(percentiles_are_within_two_percent),
        cmocka_unit_test(one_duration_is_every_percentile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
