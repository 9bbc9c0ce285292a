/*
 * Threads see run.max_time between two steps, and end the run in good order. One that is inside a
 * long call or a reclaim loop does not, so a watchdog stops the run soon afterwards.
 */
#include "sim/run.h"

enum { GRACE_SHARE = 100 };

static void watch(void *argument)
{
    struct run *run = argument;
    struct engine *engine = &run->machine->engine;

    /* With nothing queued, the run is finished or in a deadlock. */
    if (engine->queue.taken && (!run->over || run->end == SIM_BOUNDED)) {
        window_set(&run->machine->window, false, run->watchdog.now);
        run->end = SIM_BOUNDED;
        run->was_cut_short = true;
        engine_stop(engine);
    }
    engine_park(engine);
    g_assert_not_reached();
}

void start_watchdog(struct run *run)
{
    struct engine *engine = &run->machine->engine;

    if (run->deadline < TIME_LIMIT && engine_add(engine, &run->watchdog, UINT32_MAX, watch, run))
        engine_schedule(engine, &run->watchdog, run->deadline + run->deadline / GRACE_SHARE);
}
