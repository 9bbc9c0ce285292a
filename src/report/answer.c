#include "report/answer.h"

#include <math.h>

#include "report/figure.h"
#include "study/reach.h"
#include "util/number.h"

#define OPS M_COUNTER(N_OPS)

/* A change that is less than this share of the difference in time does not explain it. */
#define LEAST_SHARE 0.25

struct cause {
    const char *words;
    int metric, second_metric; /* the second is added to the first, unless it is 0 */
};

static const struct cause overheads[] = {
    {"TLB flushes", M_ACTIVITY(ACTIVITY_FLUSH_WAIT), M_ACTIVITY(ACTIVITY_FLUSH_HANDLING)},
    {"waits for locks", M_ACTIVITY(ACTIVITY_LOCK_WAIT), M_WAIT(WAIT_LOCK)},
    {"TLB refills", M_ACTIVITY(ACTIVITY_REFILL)},
    {"page faults", M_ACTIVITY(ACTIVITY_FAULT)},
    {"system calls", M_ACTIVITY(ACTIVITY_SYSCALL)},
    {"reclaim", M_ACTIVITY(ACTIVITY_RECLAIM)},
    {"the scheduler", M_ACTIVITY(ACTIVITY_SCHEDULER)},
    {"the kernel's scanners", M_ACTIVITY(ACTIVITY_SCANNERS)},
    {"the host's other guests", M_ACTIVITY(ACTIVITY_STEAL)},
};

/* It is the last resort: spinning threads make user time follow any change in elapsed time. */
static const struct cause user_code = {"user code", M_ACTIVITY(ACTIVITY_USER)};
static const struct cause elapsed = {"", M_TIME};

/* Runs that did different numbers of operations are compared per operation. */
struct comparison {
    const struct finished_run *first, *other;
    bool per_op;
};

static double time_in(const struct cause *cause, const struct finished_run *run, bool per_op)
{
    const double *metrics = run->result->metrics;
    double time =
        metrics[cause->metric] + (cause->second_metric ? metrics[cause->second_metric] : 0);

    return per_op ? time / metrics[OPS] : time;
}

static double change_in(const struct cause *cause, const struct comparison *comparison)
{
    return time_in(cause, comparison->other, comparison->per_op) -
           time_in(cause, comparison->first, comparison->per_op);
}

/* Times are summed over threads, so a share can pass 1. */
static double share_of(const struct cause *cause, const struct comparison *comparison)
{
    return change_in(cause, comparison) / change_in(&elapsed, comparison);
}

static void describe_run(GString *text, const struct finished_run *run)
{
    const double *metrics = run->result->metrics;
    const struct cause *largest = overheads;

    append_figure(text, "The run takes ", UNIT_NS, metrics[M_TIME]);
    if (metrics[OPS] > 0)
        append_count(text, " for ", metrics[OPS], "operation");
    append_count(text, ", with ", metrics[M_COUNTER(N_SHOOTDOWNS)], "shootdown");
    append_count(text, " and ", metrics[M_COUNTER(N_IPIS)], "IPI");
    if (metrics[M_COUNTER(N_IPI_MEMBARRIER)] > 0)
        append_count(text, ", besides ", metrics[M_COUNTER(N_IPI_MEMBARRIER)], "membarrier IPI");
    g_string_append_c(text, '.');
    for (size_t i = 1; i < G_N_ELEMENTS(overheads); i++)
        if (time_in(&overheads[i], run, false) > time_in(largest, run, false))
            largest = &overheads[i];
    if (time_in(largest, run, false) > 0) {
        g_string_append_printf(text, " Its largest overhead is the time in %s", largest->words);
        append_figure(text, ": ", UNIT_NS, time_in(largest, run, false));
        g_string_append(text, ", summed over all threads.");
    }
}

/* "51.0% less time than", or from twice on "3.2 times as much time as". */
static void append_ratio(GString *text, double value, double reference, bool of_time)
{
    const char *noun = of_time ? "time" : "operations a second";
    const char *less = of_time ? "less" : "fewer";

    if (reference > 0 && value >= 2 * reference) {
        number_append_grouped(text, value / reference, 1);
        g_string_append_printf(text, " times as %s %s as", of_time ? "much" : "many", noun);
        return;
    }

    g_autofree char *percent = figure_percent(fabs(value - reference), reference);

    if (reference > 0)
        g_string_append_printf(text, "%s ", percent);
    g_string_append_printf(text, "%s %s than", value > reference ? "more" : less, noun);
}

/* The cause, other than `except`, that explains the most of the difference; or NULL. */
static const struct cause *largest_cause(const struct comparison *comparison,
                                         const struct cause *except, double least_share)
{
    const struct cause *largest = NULL;

    for (const struct cause *cause = overheads; cause < overheads + G_N_ELEMENTS(overheads);
         cause++) {
        if (cause != except && share_of(cause, comparison) >= least_share) {
            largest = cause;
            least_share = share_of(cause, comparison);
        }
    }
    return largest;
}

static void append_cause(GString *text, const char *before, const struct cause *cause,
                         const struct comparison *comparison)
{
    g_string_append_printf(text, "%s%s", before, cause->words);
    append_figure(text, " (", UNIT_NS, time_in(cause, comparison->other, comparison->per_op));
    append_figure(text, " against ", UNIT_NS,
                  time_in(cause, comparison->first, comparison->per_op));
    g_string_append(text, comparison->per_op ? " an operation)" : ")");
}

/* A close second is named too: a wait for a lock is often a wait for its holder's flush. */
static void append_causes(GString *text, const struct comparison *comparison)
{
    const struct cause *first = largest_cause(comparison, NULL, LEAST_SHARE);

    if (!first && share_of(&user_code, comparison) < LEAST_SHARE)
        return;
    first = first ? first : &user_code;
    append_cause(text, " The largest cause is the time in ", first, comparison);

    const struct cause *second =
        largest_cause(comparison, first, LEAST_SHARE * share_of(first, comparison));

    if (second)
        append_cause(text, ", then in ", second, comparison);
    g_string_append_c(text, '.');
}

static void compare(GString *text, const struct comparison *comparison)
{
    int metric = comparison->per_op ? M_OPS_PER_S : M_TIME;
    double value = comparison->other->result->metrics[metric];
    double reference = comparison->first->result->metrics[metric];

    g_string_append_printf(text, "'%s' %s ", comparison->other->plan->variant,
                           comparison->per_op ? "does" : "takes");
    /* What would print as 0.0% is no difference. */
    if (fabs(value - reference) <= reference * 0.0005) {
        g_string_append_printf(text, "%s as '%s', within 0.1%%.",
                               comparison->per_op ? "as many operations a second" : "as long",
                               comparison->first->plan->variant);
        return;
    }
    append_ratio(text, value, reference, !comparison->per_op);
    g_string_append_printf(text, " '%s'", comparison->first->plan->variant);
    append_figure(text, " (", metric_table[metric].unit, value);
    append_figure(text, " against ", metric_table[metric].unit, reference);
    g_string_append(text, ").");
    append_causes(text, comparison);
}

const char *why_incomparable(const struct finished_run *run, bool per_op)
{
    if (run->result->end == SIM_DEADLOCKED)
        return "deadlocked";
    if (per_op)
        return run->result->metrics[M_OPS_PER_S] > 0 ? NULL : "has no rate of operations";
    return run->result->end == SIM_BOUNDED ? "stopped before its trace ended" : NULL;
}

/* The fastest of the other variants is held against the first. */
static void describe_runs(GString *text, const struct finished_run *runs, size_t count)
{
    const struct finished_run *fastest = runs + 1;
    bool per_op = ops_differ(runs, count);

    for (size_t i = 0; i < count; i++) {
        const char *why = why_incomparable(&runs[i], per_op);

        if (why) {
            g_string_append_printf(text, "The variants' speeds cannot be compared: '%s' %s.",
                                   runs[i].plan->variant, why);
            return;
        }
        if (reach_hides(runs, &runs[i], M_TIME)) {
            g_string_append_printf(text,
                                   "A recording cannot tell whether '%s' is faster than '%s': the "
                                   "times below leave out what their TLB reach changes.",
                                   runs[i].plan->variant, runs->plan->variant);
            return;
        }
    }
    for (size_t i = 2; i < count; i++)
        if (time_in(&elapsed, &runs[i], per_op) < time_in(&elapsed, fastest, per_op))
            fastest = &runs[i];
    if (count > 2)
        g_string_append_printf(text, "As the fastest of the %zu variants after the first, ",
                               count - 1);
    compare(text, &(struct comparison){runs, fastest, per_op});
}

char *answer_text(const struct finished_run *runs, size_t count)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < count; i++)
        if (runs[i].result->metrics[M_VIOLATIONS] > 0)
            g_string_append_printf(text, "Variant '%s' is unsafe. ", runs[i].plan->variant);
    if (count > 1)
        describe_runs(text, runs, count);
    else if (runs->result->end == SIM_DEADLOCKED)
        g_string_append(text, "The run ends in a deadlock.");
    else
        describe_run(text, runs);
    return g_string_free(text, FALSE);
}
