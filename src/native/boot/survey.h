/* What a trace will ask of a guest, gathered from its actions before the boot. */
#pragma once

#include "native/boot/kernel_files.h"
#include "native/guest/protocol.h"

struct survey {
    const struct settings *settings;
    int64_t memory;  /* the guest's */
    bool real_pipes; /* post and wait are to use them */
    bool sets_lru;   /* the user has chosen one, which the guest is to take */

    bool runs_khugepaged, balances_numa; /* the user has turned them on */
    int64_t need_lines[NEED_COUNT];      /* the first line that has each need, or 0 */
    int64_t batch_line, starts;
    GHashTable *objects;       /* of struct guest_object */
    int64_t files, file_bytes; /* among those, and mapped before any limit */
    bool has_limit;            /* so far */
    int64_t refused_line;
    const char *refusal; /* what no guest can do there, and the remedy */
};

struct survey *survey_new(struct pool *pool, const struct settings *settings, int64_t memory,
                          bool real_pipes);

/* An action on the region of a file names that file, as its mmap did. */
void survey_note(struct survey *survey, const struct action *action);

static inline bool survey_has_scanners(const struct survey *survey)
{
    return survey->runs_khugepaged || survey->balances_numa;
}

/* Fails if the guest could not run the trace, as far as its files tell. */
bool survey_check(const struct survey *survey, const char *trace, const struct kernel_files *kernel,
                  GError **error);

/* The kernel lacks what a line of the trace needs, or with line 0 what every trace does. */
bool fail_for_need(const struct kernel_files *kernel, enum need need, const char *trace,
                   int64_t line, GError **error);
