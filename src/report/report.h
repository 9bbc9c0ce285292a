/*
 * Finished runs as text, JSON or CSV. Every format takes its names from the table of metrics, and
 * the same runs always give the same bytes.
 */
#pragma once

#include "config/plan_json.h"
#include "study/batch.h"

enum report_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

#define FORMAT_WORDS "text|json|csv"

struct report_options {
    bool full;    /* text: every metric that is not zero, where the default fits a screen */
    bool per_cpu; /* text and CSV: a row for each CPU */
    bool symbols; /* text: CPU time by perf's symbols too */
};

void report_text(GString *out, const struct finished_run *runs, size_t count,
                 const struct report_options *options);
void report_csv(GString *out, const struct finished_run *runs, size_t count,
                const struct report_options *options);

/* One element of a result's "runs". The run must have its rows for each CPU. */
json_t *run_to_json(const struct finished_run *run);

/* The whole result, from an array of such elements. */
void report_json(GString *out, json_t *runs);

/* Its parts, for runs that are not all in memory. A comma goes between two runs. */
void report_json_begin(GString *out);
void report_json_run(GString *out, const json_t *run);
void report_json_end(GString *out, size_t runs);

/*
 * The cells of a run in any CSV: every metric, the cells of `more`, the costs that it assumed, its
 * names and status.
 */
void csv_add_run_columns(GString *csv, const char *more);
void csv_add_run(GString *csv, const struct finished_run *run, const char *more);

/* An array of objects that all have the same keys, which become the header. */
void append_objects_as_csv(GString *out, const json_t *rows);

/* A table of CPU time for each run, as of `perf report --children`. */
void append_symbols(GString *out, const struct finished_run *runs, size_t count);

/* The run's violations and its deadlock, as whole lines; nothing for a clean run. */
void append_findings(GString *out, const struct finished_run *run);

/* How many of the costs that apply to the machine are assumed; `total` may be NULL. */
int plan_assumed_costs(const struct plan *plan, int *total);

/* What a reader must know about the CPUs, the flushes or the run's end. It goes into `notes`. */
void run_add_caveats(const struct finished_run *run, GPtrArray *notes);

/* Says what to raise if the run's window was too short to give a steady rate. */
void run_add_unsettled(const struct finished_run *run, GPtrArray *notes);

/* Adds a line to a list that owns its lines, unless it has it already. */
void notes_add(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends each as a sentence after "Note:". */
void append_notes(GString *out, const GPtrArray *notes, size_t width);
