#include "engine/engine.h"

enum { INITIAL_CAPACITY = 16 };

void engine_init(struct engine *engine, bool no_run_ahead)
{
    *engine = (struct engine){
        .horizon = no_run_ahead ? INT64_MIN : NEVER,
        .no_run_ahead = no_run_ahead,
        .heap = g_new(struct engine_slot, INITIAL_CAPACITY + 1),
        .capacity = INITIAL_CAPACITY,
        .running = &engine->host,
        .actors = g_ptr_array_new(),
    };
}

void engine_release(struct engine *engine)
{
    for (guint i = 0; i < engine->actors->len; i++)
        fiber_release(&((struct actor *)engine->actors->pdata[i])->fiber);
    g_ptr_array_unref(engine->actors);
    g_free(engine->heap);
}

bool engine_add(struct engine *engine, struct actor *actor, uint32_t rank, void (*entry)(void *),
                void *argument)
{
    if (!fiber_init(&actor->fiber, entry, argument, engine->actors->len))
        return false;
    actor->rank = rank;
    actor->position = 0;
    g_ptr_array_add(engine->actors, actor);
    if (engine->actors->len > engine->capacity) {
        engine->capacity *= 2;
        engine->heap = g_renew(struct engine_slot, engine->heap, engine->capacity + 1);
    }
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
    slot.actor->position = position;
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
    actor->now = time;
    settle(engine, actor->position ? actor->position : ++engine->queued,
           (struct engine_slot){time, actor->rank, actor});
    update_horizon(engine);
}

void engine_cancel(struct engine *engine, struct actor *actor)
{
    uint32_t hole = actor->position;

    if (!hole)
        return;
    actor->position = 0;
    if (hole <= --engine->queued)
        settle(engine, hole, engine->heap[engine->queued + 1]);
    update_horizon(engine);
}

static inline void resume(struct engine *engine, struct actor *next)
{
    struct actor *self = engine->running;

    engine->events++;
    if (next == self)
        return;
    engine->running = next;
    fiber_switch(&self->fiber, &next->fiber);
}

void engine_yield(struct engine *engine)
{
    struct actor *self = engine->running;
    struct engine_slot slot = {self->now, self->rank, self};

    if (!engine->queued || earlier(&slot, &engine->heap[1]))
        return;

    struct actor *next = engine->heap[1].actor;

    next->position = 0;
    settle(engine, 1, slot);
    update_horizon(engine);
    resume(engine, next);
}

void engine_park(struct engine *engine)
{
    struct actor *next = engine->queued ? engine->heap[1].actor : &engine->host;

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
