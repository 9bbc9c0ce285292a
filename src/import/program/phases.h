/*
 * Keeps faults on their side of an event that changes what they do, such as a sync of their file.
 * The faults between two such events run in any order.
 */
#pragma once

#include "import/program/program.h"

struct phases *phases_new(void);
struct phases *phases_ref(struct phases *phases);
void phases_unref(struct phases *phases);

/* Each does nothing to NULL. */
void phases_add_fault(struct phases *phases, struct recorded_thread *thread);
void phases_turn(struct phases *phases, struct recorded_thread *thread);
