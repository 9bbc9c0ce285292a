/*
 * What a recording cannot say about TLB reach. It has only the accesses that faulted, and the time
 * of its TLB misses is part of its compute lines, so a replay keeps that time whatever the reach.
 */
#pragma once

#include "study/batch.h"

enum { REACH_KEY_COUNT = 8, REACH_COST_COUNT = 2 };

/* What decides how much a replay would lose to TLB misses. It borrows from the experiment. */
struct reach {
    const struct trace_recording *recording; /* if NULL, the rest is not filled in */
    const char *trace_sha256, *machine;
    int64_t hardware[4];          /* enough to know a machine under another name */
    int64_t huge_page_keys[3];    /* what the kernel is asked to do */
    uint64_t large_pages;         /* what it did; see struct sim_result */
    bool has_run, is_as_recorded; /* the second: no key is known to differ from the recorded host */
    double longest_walk_ns, user_ns;
    /* The greater, the less time goes to misses. */
    int64_t keys[REACH_KEY_COUNT][MAX_CLUSTER_KINDS];
    int64_t costs[REACH_COST_COUNT][2]; /* in nanoseconds or in cycles */
};

/* The run may have no result. */
struct reach reach_of(const struct finished_run *run);

struct reach_gap {
    const char *cause; /* "the use of huge pages" or the like; NULL if a replay can compare them */
    bool changes_machine; /* they replay one recording on different machines */
    bool is_bounded;      /* by the misses that the hardware counted */
    double most_ns;       /* that the one with more reach can save beyond what a replay shows */
};

/* If the traces differ, the first is taken to be the one that was not edited. */
struct reach_gap reach_compare(const struct reach *first, const struct reach *other);
struct reach_gap reach_between(const struct finished_run *first, const struct finished_run *other);

/* Whether the gap leaves open how a metric changes from one run to the other. */
bool reach_hides(const struct finished_run *first, const struct finished_run *other, int metric);

/* The same question for any two of many runs. It keeps only those that are unlike the rest. */
struct reach_survey {
    GArray *distinct; /* of struct reach; NULL until the first recording */
    bool has_gap, changes_machine;
};

void reach_survey_add(struct reach_survey *survey, const struct finished_run *run);
void reach_survey_clear(struct reach_survey *survey);
