/* A trace on a booted kernel, and beside it the simulator's run with that kernel's settings. */
#pragma once

#include "native/boot/boot.h"
#include "study/batch.h"

struct trial {
    /* The caller gives these. The experiment is the trial's own, and has one chosen variant. */
    struct experiment *experiment;
    const struct kernel_files *kernel;
    const char *subject; /* what is run; trials of one subject stand side by side */
    const char *side;    /* its column */

    struct boot_trace boot;
    int repeats;
    struct sim_result *rehearsal;  /* with the settings that were known before the boot */
    struct finished_run simulated; /* it has no result unless the two are compared */
    bool switches_mm;              /* the trace starts or ends processes */
};

/* Refuses what a guest cannot run, by simulating it. */
bool trial_prepare(struct pool *pool, struct trial *trial, const struct boot_options *options,
                   GError **error);

/* Those with one kernel and one machine share a boot. Their plans then have its settings. */
bool trials_boot(struct pool *pool, struct trial *trials, int count,
                 const struct boot_options *options, GError **error);

bool trial_simulate(struct pool *pool, struct trial *trial, GError **error);

struct native_span trial_span(const struct trial *trial, int metric);

/* Whether the metric is a count that the guest has. */
bool trial_has_count(const struct trial *trial, int metric);

/* Whether the guest's count can be held against the simulator's. */
bool trial_compares(const struct trial *trial, int metric);

/* Whether it can, and the simulator's lies outside the span of the repeats. */
bool trial_differs(const struct trial *trial, int metric);

/* The median over the repeats of a counter or of what the plugin adds; CPU -1 is all of them. */
double trial_count(const struct trial *trial, int cpu, int counter);
