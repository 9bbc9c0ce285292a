#include "engine/engine.h"

/* With more actors than this in the queue, the next one's memory has left the host's cache. */
enum { FEW_ACTORS = 128 };

/* At these depths of the heap, the lines on each side of an actor are fetched, and its stack. */
enum { RECORD_DEPTH = 5, RECORD_LINES = 2, STACK_DEPTH = 3 };

static void make_room(struct engine *engine)
{
    engine->capacity = 2 * engine->capacity + 16;
    engine->heap = g_renew(struct engine_slot, engine->heap, engine->capacity + 1);
    engine->actors = g_renew(struct actor *, engine->actors, engine->capacity + 1);
    engine->positions = g_renew(uint32_t, engine->positions, engine->capacity + 1);
}

void engine_init(struct engine *engine, bool no_run_ahead)
{
    *engine = (struct engine){
        .no_run_ahead = no_run_ahead,
        .running = &engine->host,
    };
}

void engine_release(struct engine *engine)
{
    for (uint32_t number = 1; number <= engine->actor_count; number++)
        fiber_release(&engine->actors[number]->fiber);
    g_free(engine->actors);
    g_free(engine->positions);
    g_free(engine->heap);
}

bool engine_add(struct engine *engine, struct actor *actor, uint32_t rank, void (*entry)(void *),
                void *argument)
{
    if (!fiber_init(&actor->fiber, entry, argument, engine->actor_count))
        return false;
    if (engine->actor_count == engine->capacity)
        make_room(engine);
    actor->horizon = INT64_MIN;
    actor->rank = rank;
    actor->number = ++engine->actor_count;
    engine->actors[actor->number] = actor;
    engine->positions[actor->number] = 0;
    return true;
}

/* Without branches: which child is earlier is a coin toss for the predictor. */
static inline bool earlier(const struct engine_slot *a, const struct engine_slot *b)
{
    return a->time < b->time + (a->rank < b->rank);
}

static inline void place(struct engine *engine, uint32_t position, struct engine_slot slot)
{
    engine->heap[position] = slot;
    engine->positions[slot.number] = position;
}

/* Fills the hole at `position` with `slot`, moving up or down as the order needs. Returns where. */
static uint32_t settle(struct engine *engine, uint32_t position, struct engine_slot slot)
{
    struct engine_slot *heap = engine->heap;

    while (position > 1 && earlier(&slot, &heap[position / 2])) {
        place(engine, position, heap[position / 2]);
        position /= 2;
    }
    for (uint32_t child = position * 2; child <= engine->queued; child = position * 2) {
        child += child < engine->queued && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &slot))
            break;
        place(engine, position, heap[child]);
        position = child;
    }
    place(engine, position, slot);
    return position;
}

static inline void update_horizon(struct engine *engine)
{
    if (!engine->no_run_ahead)
        engine->running->horizon = engine->queued ? engine->heap[1].time : NEVER;
}

void engine_schedule(struct engine *engine, struct actor *actor, ps_t time)
{
    uint32_t position = engine->positions[actor->number];

    if (time == engine->running->now && actor != engine->running)
        engine->overtaken = engine_present(engine);
    actor->now = time;
    settle(engine, position ? position : ++engine->queued,
           (struct engine_slot){time, actor->rank, actor->number});
    update_horizon(engine);
}

void engine_cancel(struct engine *engine, struct actor *actor)
{
    uint32_t hole = engine->positions[actor->number];

    if (!hole)
        return;
    engine->positions[actor->number] = 0;
    if (hole <= --engine->queued)
        settle(engine, hole, engine->heap[engine->queued + 1]);
    update_horizon(engine);
}

/* The actor at `depth` on the way from the top down to `position`. */
static const struct actor *actor_above(const struct engine *engine, uint32_t position, int depth)
{
    return engine->actors[engine->heap[position >> (g_bit_storage(position) - 1 - depth)].number];
}

/*
 * A slot has sunk from the top to `position`, and each actor on that way has risen a level. Depth
 * tells how soon they will run: one gets its record fetched, and one that is nearer its stack.
 */
static void prefetch_risen(const struct engine *engine, uint32_t position)
{
    const char *record = (const char *)actor_above(engine, position, RECORD_DEPTH);

    for (int line = -RECORD_LINES; line <= RECORD_LINES; line++)
        __builtin_prefetch(record + line * CACHE_LINE);
    fiber_prefetch(&actor_above(engine, position, STACK_DEPTH)->fiber);
}

/* Takes the earliest actor out of the queue, and puts `slot` in. */
static struct actor *replace_first(struct engine *engine, struct engine_slot slot)
{
    uint32_t number = engine->heap[1].number;
    uint32_t position = settle(engine, 1, slot);

    engine->positions[number] = 0;
    if (engine->queued > FEW_ACTORS && position >> RECORD_DEPTH)
        prefetch_risen(engine, position);
    return engine->actors[number];
}

static inline void resume(struct engine *engine, struct actor *next)
{
    struct actor *self = engine->running;

    engine->events++;
    engine->running = next;
    update_horizon(engine);
    if (next != self)
        fiber_switch(&self->fiber, &next->fiber);
}

bool engine_is_earliest(const struct engine *engine, const struct actor *actor)
{
    return engine->running == actor && (!engine->queued || actor->now <= engine->heap[1].time);
}

void engine_yield(struct engine *engine)
{
    struct actor *self = engine->running;
    struct engine_slot slot = {self->now, self->rank, self->number};

    if (engine->queued && !earlier(&slot, &engine->heap[1]))
        resume(engine, replace_first(engine, slot));
}

void engine_park(struct engine *engine)
{
    struct actor *next = &engine->host;

    if (engine->queued)
        next = replace_first(engine, engine->heap[engine->queued--]);
    resume(engine, next);
}

void engine_park_behind(struct engine *engine, ps_t time)
{
    const struct actor *self = engine->running;
    struct engine_slot slot = {time, self->rank, self->number};

    if (engine->queued && !earlier(&slot, &engine->heap[1]))
        resume(engine, replace_first(engine, slot));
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
