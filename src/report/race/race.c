#include "report/race/race.h"

#include <inttypes.h>

#include "config/value.h"
#include "report/figure.h"
#include "report/grid.h"
#include "report/race/coverage.h"
#include "report/race/story.h"
#include "util/csv.h"

/* Says exactly which schedules were enumerated. */
static void append_exhaustion(GString *text, const struct plan *plan, const struct race *race)
{
    bool suite = race->suite.cases > 0;

    if (!suite && !race->exhaustive)
        return;
    append_count(text, " It enumerated ", suite ? race->suite.exhausted : race->exhausted,
                 "schedule");
    if (suite)
        append_count(text, " of the ", race->suite.cases_with_windows, "racing case");
    g_string_append_printf(text,
                           ". For this seed, that rules out every schedule with %s of %" PRId64
                           " us (a migration: 1 us) %s. More holds, "
                           "other lengths and other seeds were only sampled.",
                           race->exhaustive ? "up to two holds" : "one hold", RULED_HOLD / US,
                           suite || trace_has_windows(plan->workload->trace)
                               ? "within the measurement windows"
                               : "anywhere in the trace");
}

static void append_number(GString *text, const char *before, int64_t number)
{
    g_autofree char *figure = figure_text(UNIT_COUNT, (double)number);

    g_string_append_printf(text, "%s%s", before, figure);
}

static void append_reach(GString *text, const struct race *race)
{
    static const char *const states[] = {
        [ABSENT_IDLE] = "an idle CPU", [ABSENT_OTHER] = "a CPU in another process"};
    const struct coverage *coverage = &race->effort.coverage;

    append_number(text, " Counted in flushes of one address space, its longest history was ",
                  coverage->longest_history);
    append_number(text, ", and a CPU's longest absence ", coverage->longest_absence);
    g_string_append_c(text, '.');
    for (int state = 0; state < ABSENT_STATE_COUNT; state++) {
        if (race->suite.swept[state]) {
            append_number(text, " It tried every absence up to ", race->suite.swept[state]);
            g_string_append_printf(text, " for %s.", states[state]);
        }
    }
}

static void append_clean(GString *out, const struct finished_run *run, const struct race *race)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const int64_t *holds = race->effort.holds;

    g_string_append_printf(out, "Variant '%s': no violation", run->plan->variant);
    append_count(out, " in ", race->effort.tried - race->effort.abandoned, "schedule");
    g_string_append(out, ".\n");
    if (race->suite.cases) {
        append_count(text, "The search ran ", race->suite.cases, "case");
        append_number(text, " of the built-in suite, ", race->suite.histories);
        g_string_append_printf(
            text, " histories that it steered by coverage, and then the workload '%s'. ",
            run->plan->names[PART_WORKLOAD]);
    }
    append_count(text, race->suite.cases ? "It put " : "The search put ", holds[HOLD_DELAY],
                 "delay");
    append_count(text, ", ", holds[HOLD_PREEMPTION], "preemption");
    append_count(text, ", ", holds[HOLD_BROADCAST], "held broadcast");
    append_count(text, " and ", holds[HOLD_MIGRATION], "migration");
    append_count(text, " among ", race->effort.places, "point");
    g_string_append_c(text, '.');
    append_exhaustion(text, run->plan, race);
    append_reach(text, race);
    g_string_append(text, " That is no proof: other schedules, workloads or machines may break.");
    if (race->steps_searched) {
        append_count(text, " The run is long, so only its first ", race->steps_searched, "step");
        g_string_append_printf(text, " were disturbed; set %s for more, or to 0 for all.",
                               param_table[P_MAX_EVENTS].key);
    }
    append_paragraph(out, text->str, SCREEN_COLUMNS);
    coverage_append_text(out, &race->effort.coverage, run->plan);
}

static void append_search(GString *out, const struct race *race)
{
    if (race->replayed) {
        g_string_append(out, "Found in the given schedule.\n");
        return;
    }
    append_count(out, race->known_race ? "Found among " : "Found after ", race->effort.tried,
                 "schedule");
    if (race->holds_left < race->holds_found)
        g_string_append_printf(out, "; shrunk from %d delays and preemptions to %d",
                               race->holds_found, race->holds_left);
    else if (!race->holds_left)
        g_string_append(out, "; it needs no hold");
    g_string_append(out, ".\n");
}

static void append_violation(GString *out, const struct finished_run *run, const struct race *race)
{
    enum violation_kind kind = race->story.violation.kind;
    g_autoptr(json_t) rows = story_to_json(&race->story);

    g_string_append_printf(out, "UNSAFE: variant '%s' has a %s violation:\n%s.\n",
                           run->plan->variant, violation_name(kind), violation_meaning(kind));
    append_search(out, race);
    g_string_append_c(out, '\n');
    append_story(out, rows);
    g_string_append_printf(out, "\nLines are those of %s. ", run->plan->workload->file);
}

static void append_known_races(GString *out, const struct plan *plan, const struct race *race)
{
    g_autofree char *version = value_text(&param_table[P_VERSION], plan->settings.value[P_VERSION]);

    for (enum param guard = 0; guard < PARAM_COUNT; guard++) {
        int64_t met = race->effort.known_races[guard];

        if (!plan->linux_lacks[guard] || (!met && !race->suite.cases))
            continue;

        g_autoptr(GString) text = g_string_new(NULL);

        g_string_printf(text, "Known race of Linux %s itself: it lacks %s", version,
                        param_table[guard].key);
        append_count(text, ", and ", met, "schedule");
        if (race->known_race == guard)
            g_string_append(text, " met that race. The violation above is one of them; no schedule "
                                  "broke in another way.");
        else
            g_string_append_printf(
                text,
                " met that race. It is no part of the verdict above; --set %s=false makes it so.",
                param_table[guard].key);
        append_paragraph(g_string_append_c(out, '\n'), text->str, SCREEN_COLUMNS);
    }
}

void race_append_text(GString *out, const struct finished_run *run, const struct race *race,
                      const char *replay)
{
    if (!race->found) {
        append_clean(out, run, race);
    } else if (race->story.clues) {
        append_violation(out, run, race);
    } else {
        append_findings(out, run);
        append_search(out, race);
    }
    if (race->found)
        g_string_append_printf(out, "To replay it, with a timeline:\n  %s\n", replay);
    if (race->effort.abandoned) {
        append_count(out, "The trace itself went wrong in ", race->effort.abandoned,
                     "other schedule");
        g_string_append_printf(out, ", first with:\n  %s\n", race->effort.why_abandoned);
    }
    append_known_races(out, run->plan, race);
}

json_t *race_to_json(const struct finished_run *run, const struct race *race, const char *replay)
{
    json_t *object = json_pack(
        "{sb sI sI sI sI sI}", "found", race->found, "schedules", (json_int_t)race->effort.tried,
        "abandoned", (json_int_t)race->effort.abandoned, "points", (json_int_t)race->effort.places,
        "delays", (json_int_t)race->effort.holds[HOLD_DELAY], "preemptions",
        (json_int_t)race->effort.holds[HOLD_PREEMPTION]);
    json_t *whole = run_to_json(run), *known = json_object();

    for (enum param guard = 0; guard < PARAM_COUNT; guard++)
        if (run->plan->linux_lacks[guard])
            json_object_set_new(known, param_table[guard].key,
                                json_integer(race->effort.known_races[guard]));
    json_object_set_new(object, "known_races", known);
    if (race->known_race)
        json_object_set_new(object, "known_race", json_string(param_table[race->known_race].key));
    json_object_set_new(object, "held_broadcasts",
                        json_integer(race->effort.holds[HOLD_BROADCAST]));
    json_object_set_new(object, "migrations", json_integer(race->effort.holds[HOLD_MIGRATION]));
    json_object_set_new(object, "suite_cases", json_integer(race->suite.cases));
    json_object_set_new(object, "histories", json_integer(race->suite.histories));
    json_object_set_new(object, "longest_history",
                        json_integer(race->effort.coverage.longest_history));
    json_object_set_new(object, "longest_absence",
                        json_integer(race->effort.coverage.longest_absence));
    json_object_set_new(object, "enumerated",
                        json_integer(race->suite.exhausted + race->exhausted));
    json_object_set_new(object, "coverage", coverage_to_json(&race->effort.coverage, run->plan));
    if (race->found)
        json_object_set_new(object, "replay", json_text(replay));
    if (race->steps_searched)
        json_object_set_new(object, "steps_searched", json_integer(race->steps_searched));
    if (race->story.clues)
        json_object_set_new(object, "story", story_to_json(&race->story));
    json_object_set_new(whole, "race", object);
    return whole;
}

void race_add_csv_columns(GString *csv)
{
    static const char *const columns[] = {"variant",   "status", "kind",   "schedules",
                                          "abandoned", "points", "replay", "known_races"};

    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        csv_add_text(csv, columns[i]);
    csv_end_row(csv);
}

void race_add_csv_row(GString *csv, const struct finished_run *run, const struct race *race,
                      const char *replay)
{
    csv_add_text(csv, run->plan->variant);
    csv_add_text(csv, run_status(run->result));
    csv_add_text(csv, race->story.clues ? violation_name(race->story.violation.kind) : "");
    csv_add_number(csv, (double)race->effort.tried);
    csv_add_number(csv, (double)race->effort.abandoned);
    csv_add_number(csv, (double)race->effort.places);
    csv_add_text(csv, race->found ? replay : "");

    g_autoptr(GString) known = g_string_new(NULL);

    for (enum param guard = 0; guard < PARAM_COUNT; guard++)
        if (race->effort.known_races[guard])
            g_string_append_printf(known, "%s%s", known->len ? " " : "", param_table[guard].key);
    csv_add_text(csv, known->str);
    csv_end_row(csv);
}
