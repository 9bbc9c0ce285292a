#include "study/race_report.h"

#include <inttypes.h>

#include "report/figure.h"
#include "report/grid.h"
#include "report/story.h"
#include "util/csv.h"

static void append_count(GString *out, const char *before, int64_t count, const char *noun)
{
    g_autofree char *number = figure_text(UNIT_COUNT, (double)count);

    g_string_append_printf(out, "%s%s %s%s", before, number, noun, count == 1 ? "" : "s");
}

static void append_paragraph(GString *out, const GString *text)
{
    append_wrapped(out, text->str, 0, SCREEN_COLUMNS);
    if (out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
}

static void append_clean(GString *out, const struct finished_run *run, const struct race *race)
{
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_append_printf(out, "Variant '%s': no violation", run->plan->variant);
    append_count(out, " in ", race->tried - race->abandoned, "schedule");
    g_string_append(out, ".\n");
    append_count(text, "The search put ", race->delays, "delay");
    append_count(text, " and ", race->preemptions, "preemption");
    append_count(text, " among ", race->places, "point");
    g_string_append(text, ". That is no proof: other schedules, workloads or machines may break.");
    if (race->steps_searched) {
        append_count(text, " The run is long, so only its first ", race->steps_searched, "step");
        g_string_append_printf(text, " were disturbed; set %s for more, or to 0 for all.",
                               param_table[P_MAX_EVENTS].key);
    }
    append_paragraph(out, text);
}

static void append_search(GString *out, const struct race *race)
{
    if (race->replayed) {
        g_string_append(out, "Found in the given schedule.\n");
        return;
    }
    append_count(out, "Found after ", race->tried, "schedule");
    if (race->holds_left < race->holds_found)
        g_string_append_printf(out, "; shrunk from %d delays and preemptions to %d",
                               race->holds_found, race->holds_left);
    else if (!race->holds_left)
        g_string_append(out, "; it needs no delay or preemption");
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
    if (race->abandoned) {
        append_count(out, "The trace itself went wrong in ", race->abandoned, "other schedule");
        g_string_append_printf(out, ", first with:\n  %s\n", race->why_abandoned);
    }
}

json_t *race_to_json(const struct finished_run *run, const struct race *race, const char *replay)
{
    json_t *object =
        json_pack("{sb sI sI sI sI sI}", "found", race->found, "schedules", (json_int_t)race->tried,
                  "abandoned", (json_int_t)race->abandoned, "points", (json_int_t)race->places,
                  "delays", (json_int_t)race->delays, "preemptions", (json_int_t)race->preemptions);
    json_t *whole = run_to_json(run);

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
    static const char *const columns[] = {"variant",   "status", "kind",  "schedules",
                                          "abandoned", "points", "replay"};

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
    csv_add_number(csv, (double)race->tried);
    csv_add_number(csv, (double)race->abandoned);
    csv_add_number(csv, (double)race->places);
    csv_add_text(csv, race->found ? replay : "");
    csv_end_row(csv);
}
