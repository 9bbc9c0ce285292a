/* --expect with its options, and the printing of what an expectation or a baseline missed. */
#pragma once

#include "cli/cli.h"
#include "report/baseline.h"

struct verdict {
    char *path, **pins, *tolerance; /* the options */
    struct baseline *saved;         /* NULL without --expect */
    double tolerance_pct;
    int checked; /* expectations */
    bool has_compared;
    GPtrArray *misses;
    size_t dropped_misses; /* too many to show */
};

#define VERDICT_OPTIONS(verdict)                                                            \
    OPTION_TEXT("expect", 0, &(verdict)->path, "FILE",                                      \
                "Compare with a saved JSON result, and exit 1 if a metric moved"),          \
        OPTION_LIST("pin", 0, &(verdict)->pins, "METRIC,...",                               \
                    "Compare only these: names, patterns such as 'tlb.*', or " ALL_COUNTS), \
        OPTION_TEXT("tolerance", 0, &(verdict)->tolerance, "PERCENT",                       \
                    "How far times may move under --expect (default: " G_STRINGIFY(         \
                        DEFAULT_TOLERANCE_PCT) "); counts may not")

/* Reads what the options name. Call it before anything runs. */
bool verdict_prepare(struct verdict *verdict, GError **error);

/* Compares a run with the baseline, if there is one. `point` is NULL outside a sweep. */
bool verdict_compare(struct verdict *verdict, const char *variant, const json_t *point,
                     const double *metrics, GError **error);

/* After the last of them, if all were to run: each other run of the baseline is a miss. */
void verdict_require_all(struct verdict *verdict);

/* Both steps, for the runs of a batch. Unless `whole`, the baseline may hold more. */
bool verdict_compare_batch(struct verdict *verdict, const struct batch *batch, bool whole,
                           GError **error);

/* Prints the outcome, and returns whether nothing was missed. */
bool verdict_print(const struct verdict *verdict);

void verdict_clear(struct verdict *verdict);

typedef struct verdict verdict_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(verdict_t, verdict_clear)
