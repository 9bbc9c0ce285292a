/*
 * A scout runs ahead of a thread, and gives actions that the thread is sure to come to, in order.
 * It ends where the way depends on time, at the start of a thread, and at an error.
 */
#pragma once

#include "workload/trace.h"

/* It may be asked about a line whose expressions are not evaluated yet. */
typedef bool action_test(const struct action *action);

/* False only if neither the thread, from its present action on, nor one that it starts, can. */
bool cursor_may_come_to(const struct cursor *cursor, action_test *test);

/* It may pass over rounds of a loop that has only `skippable` actions. */
struct scout *scout_new(const struct cursor *cursor, action_test *skippable);
void scout_free(struct scout *scout);

/*
 * NULL at its end, after which it may only be freed.
 * `was_news` says whether the action before told the caller anything. After so many rounds without
 * news the scout passes over as many again, so news that comes regularly is not lost.
 */
const struct action *scout_next(struct scout *scout, bool was_news);
