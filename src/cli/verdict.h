/* --expect and --tolerance, and the printing of what an expectation or a baseline missed. */
#pragma once

#include "cli/cli.h"
#include "report/baseline.h"

struct verdict {
    char *path, *tolerance; /* the options */
    json_t *saved;          /* NULL without --expect */
    double tolerance_pct;
    int checked; /* expectations */
    GPtrArray *misses;
};

#define VERDICT_OPTIONS(verdict)                                                    \
    OPTION_TEXT("expect", 0, &(verdict)->path, "FILE",                              \
                "Compare with a saved JSON result, and exit 1 if a metric moved"),  \
        OPTION_TEXT("tolerance", 0, &(verdict)->tolerance, "PERCENT",               \
                    "How far times may move under --expect (default: " G_STRINGIFY( \
                        DEFAULT_TOLERANCE_PCT) "); counts may not")

/* Reads what the options name. Call it before anything runs. */
bool verdict_prepare(struct verdict *verdict, GError **error);

/* Compares the runs with the baseline, if there is one. Unless `whole`, it may hold more. */
void verdict_compare(struct verdict *verdict, const json_t *runs, bool whole);

/* Prints the outcome, and returns whether nothing was missed. */
bool verdict_print(const struct verdict *verdict);

void verdict_clear(struct verdict *verdict);

typedef struct verdict verdict_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(verdict_t, verdict_clear)
