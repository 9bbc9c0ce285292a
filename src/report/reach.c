#include "report/reach.h"

#include "report/figure.h"
#include "report/report.h"

#define HOLDS_NO_MISSES \
    "a recording has only the accesses that faulted, so its TLB misses are not replayed"
#define REMEDY                                                                                 \
    "Record the program once under each setting and compare the two traces, or write a trace " \
    "with its accesses, which 'mmusim measure' can time"
#define CARRIED_ALONG \
    "the time that the recorded machine lost to TLB misses is carried unchanged to the others"

static void append_bound(GString *text, const struct finished_run *first, double most_ns)
{
    g_autofree char *time = figure_rough(UNIT_NS, most_ns);
    g_autofree char *whole = figure_rough(UNIT_NS, first->result->metrics[M_USER_TIME]);

    g_string_append_printf(text,
                           "by the TLB misses that the recorded machine counted, more reach can "
                           "save at most %s of the %s of user time in '%s'",
                           time, whole, first->plan->variant);
}

char *reach_explanation(const struct finished_run *first, const struct finished_run *other)
{
    const struct reach_gap gap = reach_between(first, other);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "'%s' and '%s' differ in TLB reach (%s), and " HOLDS_NO_MISSES,
                    first->plan->variant, other->plan->variant, gap.cause);
    if (gap.is_bounded)
        append_bound(g_string_append(text, "; "), first, gap.most_ns);
    return g_string_free(g_string_append(text, ". " REMEDY), FALSE);
}

void reach_add_caveats(const struct finished_run *first, const struct finished_run *other,
                       GPtrArray *notes)
{
    const struct reach_gap gap = reach_between(first, other);
    g_autoptr(GString) bound = g_string_new(NULL);

    if (gap.changes_machine)
        notes_add(notes, CARRIED_ALONG);
    if (gap.is_bounded && !reach_hides(first, other, M_TIME)) {
        append_bound(bound, first, gap.most_ns);
        notes_add(notes, "%s, which is small beside the change to '%s'", bound->str,
                  other->plan->variant);
    }
}

const char *reach_survey_warning(const struct reach_survey *survey)
{
    if (survey->has_gap)
        return "the sweep cannot tell how time and TLB misses change between points that differ in "
               "TLB reach: " HOLDS_NO_MISSES ". " REMEDY;
    return survey->changes_machine ? CARRIED_ALONG : NULL;
}
