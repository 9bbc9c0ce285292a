#include "engine/engine.h"

/* With more actors than this in the queue, the next one's memory has left the host's cache. */
enum { FEW_ACTORS = 128, CACHE_LINE = 64, STACK_LINES_FETCHED = 8 };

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
        .horizon = no_run_ahead ? INT64_MIN : NEVER,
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

/* Fills the hole at `position` with `slot`, moving up or down as the order needs. */
static void settle(struct engine *engine, uint32_t position, struct engine_slot slot)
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
}

static inline void update_horizon(struct engine *engine)
{
    if (!engine->no_run_ahead)
        engine->horizon = engine->queued ? engine->heap[1].time : NEVER;
}

void engine_schedule(struct engine *engine, struct actor *actor, ps_t time)
{
    uint32_t position = engine->positions[actor->number];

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

/* The stack of the actor after the next, and the records of the two that may follow it. */
static void prefetch_successors(const struct engine *engine)
{
    const struct actor *soon = engine->actors[engine->heap[1].number];

    for (int line = 0; line < STACK_LINES_FETCHED; line++)
        __builtin_prefetch(soon->fiber.frame + line * CACHE_LINE);
    for (uint32_t position = 2; position <= 3; position++) {
        const char *record = (const char *)engine->actors[engine->heap[position].number];

        for (int line = -2; line < 2; line++)
            __builtin_prefetch(record + line * CACHE_LINE);
    }
}

static inline void resume(struct engine *engine, struct actor *next)
{
    struct actor *self = engine->running;

    engine->events++;
    if (next == self)
        return;
    if (engine->queued > FEW_ACTORS)
        prefetch_successors(engine);
    engine->running = next;
    fiber_switch(&self->fiber, &next->fiber);
}

void engine_yield(struct engine *engine)
{
    struct actor *self = engine->running;
    struct engine_slot slot = {self->now, self->rank, self->number};

    if (!engine->queued || earlier(&slot, &engine->heap[1]))
        return;

    struct actor *next = engine->actors[engine->heap[1].number];

    engine->positions[next->number] = 0;
    settle(engine, 1, slot);
    update_horizon(engine);
    resume(engine, next);
}

void engine_park(struct engine *engine)
{
    struct actor *next = engine->queued ? engine->actors[engine->heap[1].number] : &engine->host;

    if (engine->queued)
        engine_cancel(engine, next);
    resume(engine, next);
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
