#include "engine/engine.h"

#include "util/hints.h"

/* With more actors than this in the queue, the next one's memory has left the host's cache. */
enum { FEW_ACTORS = 32 };

/* So many lines on each side of an actor are fetched. */
enum { RECORD_LINES = 2 };

void engine_init(struct engine *engine, bool no_run_ahead)
{
    *engine = (struct engine){
        .no_run_ahead = no_run_ahead,
        .running = &engine->host,
        .actors = g_ptr_array_new(),
    };
    queue_init(&engine->queue);
}

void engine_release(struct engine *engine)
{
    for (guint i = 0; i < engine->actors->len; i++)
        fiber_release(&((struct actor *)engine->actors->pdata[i])->fiber);
    g_ptr_array_unref(engine->actors);
    queue_release(&engine->queue);
}

bool engine_add(struct engine *engine, struct actor *actor, uint32_t rank, void (*entry)(void *),
                void *argument)
{
    if (!fiber_init(&actor->fiber, entry, argument, engine->actors->len))
        return false;
    actor->horizon = INT64_MIN;
    actor->rank = rank;
    actor->seat = NO_SEAT;
    g_ptr_array_add(engine->actors, actor);
    return true;
}

static inline void update_horizon(struct engine *engine)
{
    if (likely(!engine->no_run_ahead))
        engine->running->horizon = queue_first_place(&engine->queue).time;
}

void engine_schedule(struct engine *engine, struct actor *actor, ps_t time)
{
    if (time == engine->running->now && actor != engine->running)
        engine->overtaken = engine_present(engine);
    actor->now = time;
    if (actor->seat == NO_SEAT)
        actor->seat = queue_add(&engine->queue, actor, place_of(actor));
    else
        queue_replace(&engine->queue, actor->seat, actor, place_of(actor));
    update_horizon(engine);
}

void engine_cancel(struct engine *engine, struct actor *actor)
{
    if (actor->seat == NO_SEAT)
        return;
    queue_remove(&engine->queue, actor->seat);
    actor->seat = NO_SEAT;
    update_horizon(engine);
}

static inline struct actor *first_actor(const struct engine *engine)
{
    return engine->queue.seated[queue_first_seat(&engine->queue)];
}

static inline void prefetch_actor(const struct actor *actor)
{
    for (int line = -RECORD_LINES; line <= RECORD_LINES; line++)
        __builtin_prefetch((const char *)actor + line * CACHE_LINE);
    fiber_prefetch(&actor->fiber);
}

static PER_PAGE void resume(struct engine *engine, struct actor *next)
{
    struct actor *self = engine->running;

    engine->events++;
    engine->running = next;
    next->seat = NO_SEAT;
    update_horizon(engine);
    if (engine->queue.taken > FEW_ACTORS)
        prefetch_actor(first_actor(engine));
    if (next != self)
        fiber_switch(&self->fiber, &next->fiber);
}

bool engine_is_earliest(const struct engine *engine, const struct actor *actor)
{
    return engine->running == actor && actor->now <= queue_first_place(&engine->queue).time;
}

/* The running actor takes the seat of one that is due before `time`. False if there is none. */
static PER_PAGE bool give_way(struct engine *engine, ps_t time)
{
    struct actor *self = engine->running;
    struct queue_place place = {time, self->rank};

    if (!comes_before(queue_first_place(&engine->queue), place))
        return false;

    struct actor *next = first_actor(engine);

    self->seat = queue_first_seat(&engine->queue);
    queue_replace(&engine->queue, self->seat, self, place);
    resume(engine, next);
    return true;
}

PER_PAGE void engine_yield(struct engine *engine)
{
    give_way(engine, engine->running->now);
}

void engine_park(struct engine *engine)
{
    struct actor *next = &engine->host;

    if (engine->queue.taken) {
        next = first_actor(engine);
        queue_remove(&engine->queue, queue_first_seat(&engine->queue));
    }
    resume(engine, next);
}

void engine_park_until(struct engine *engine, ps_t time)
{
    engine->running->now = time;
    if (!give_way(engine, time))
        engine->events++;
}

void engine_park_behind(struct engine *engine, ps_t time)
{
    give_way(engine, time);
}

struct queue_place engine_present(const struct engine *engine)
{
    struct queue_place running = place_of(engine->running);

    return comes_before(running, engine->overtaken) ? engine->overtaken : running;
}

void engine_run(struct engine *engine)
{
    engine_park(engine);
}

void engine_stop(struct engine *engine)
{
    resume(engine, &engine->host);
    g_assert_not_reached();
}
