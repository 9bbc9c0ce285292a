/*
 * The event queue. An actor is a fiber with a clock of its own. It may run ahead of the queue on
 * private work, and must be the earliest before it touches anything shared. Ties go to the lower
 * rank, which is fixed, so the order never depends on how often an actor met the queue.
 */
#pragma once

#include <glib.h>

#include "engine/fiber.h"
#include "engine/queue.h"

struct actor {
    ps_t now;
    ps_t horizon; /* while it runs, it is the earliest as long as its clock is before this */
    uint32_t rank;
    uint32_t seat; /* in the queue, or NO_SEAT */
    struct fiber fiber;
};

static inline struct queue_place place_of(const struct actor *actor)
{
    return (struct queue_place){actor->now, actor->rank};
}

struct engine {
    bool no_run_ahead;
    struct queue queue;
    struct actor *running;
    struct actor host;
    GPtrArray *actors;
    struct queue_place overtaken; /* the latest actor that queued another for its own instant */
    uint64_t events;
};

/* With `no_run_ahead` the horizon stays in the past, so that every check meets the queue. */
void engine_init(struct engine *engine, bool no_run_ahead);
void engine_release(struct engine *engine);

/* The actor's memory must outlive the engine. Fails if the host has no room for its stack. */
bool engine_add(struct engine *engine, struct actor *actor, uint32_t rank, void (*entry)(void *),
                void *argument);

/* Queues an actor for `time`, or moves it there. */
void engine_schedule(struct engine *engine, struct actor *actor, ps_t time);
void engine_cancel(struct engine *engine, struct actor *actor);

/* Whether this actor runs, and none is due before it. */
bool engine_is_earliest(const struct engine *engine, const struct actor *actor);

/* Lets every actor that is earlier than the running one go first. */
void engine_yield(struct engine *engine);

/* Runs the others until the running actor's next event, which it may have queued itself. */
void engine_park(struct engine *engine);

/* The same for a running actor that is not queued, and that is to go on at `time`. */
void engine_park_until(struct engine *engine, ps_t time);

/* That, but its clock stays where it is, for it to catch up. */
void engine_park_behind(struct engine *engine, ps_t time);

/* Everything before this place has had its turn. The running actor must be the earliest. */
struct queue_place engine_present(const struct engine *engine);

/* Returns when the queue is empty or an actor has called engine_stop(). */
void engine_run(struct engine *engine);
G_NORETURN void engine_stop(struct engine *engine);
