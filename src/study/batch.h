/* The chosen variants of an experiment, run side by side. All are checked before the first runs. */
#pragma once

#include "report/report.h"
#include "report/timeline.h"

struct batch_options {
    int jobs; /* 0 for one on each processor */
    bool want_cpus;
    const struct timeline_window *timeline; /* NULL for none */
    /* Optional; called on the caller's thread with the share done, or -1, and the time reached. */
    void (*progress)(void *data, double share, ps_t time);
    void *progress_data;
};

struct batch {
    size_t count;
    struct run *runs;
    GPtrArray *timelines; /* one for each run, if they were asked for */
};

/* If runs fail, the error is that of the first. The experiment must outlive the batch. */
struct batch *batch_run(const struct experiment *experiment, const struct batch_options *options,
                        GError **error);
void batch_free(struct batch *batch);

typedef struct batch batch_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(batch_t, batch_free)
