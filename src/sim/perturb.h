/*
 * Holds a run up where its perturber says. A thread can be preempted before each step, and any
 * context can be delayed wherever it meets the queue, which is wherever the kernel lets other CPUs
 * act. Such a run never runs ahead of the queue, so every meeting is seen; other runs pay nothing.
 */
#pragma once

#include "sim/run.h"

/* How far a thread, or a CPU's handlers, have come. */
struct passage {
    int64_t step, points[HOLD_KIND_COUNT];
};

/* Returns NULL if the input has neither a perturber nor a run.schedule. */
struct perturbation *perturbation_new(const struct sim_input *input);
void perturbation_free(struct perturbation *perturbation);

/* Call it before the first thread starts. */
void perturbation_attach(struct perturbation *perturbation, struct run *run);

/* The steps that a thread has begun. */
int64_t steps_begun(struct perturbation *perturbation, int thread);
