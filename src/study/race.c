#include "study/race.h"

#include "study/race_trial.h"
#include "util/error.h"
#include "util/parallel.h"

enum { ROUND_SCHEDULES = 256, FEWEST_RUNS = 10, MOST_SHRINKING_RUNS = 1000 };

/* A longer run may fill a timeline before its violation. */
enum { LONG_RUN_PLACES = 100000 };

/* What a search or a shrinking passes by default: some seconds' worth. */
#define PLACE_BUDGET INT64_C(50000000)

/* Unless the plan has a bound of its own. Many short schedules find more than a few long ones. */
enum { SEARCHED_STEPS = 100000 };

struct search {
    const struct plan *plan;
    const struct race_options *options;
    struct race *race;
    struct census census;
    int64_t planned;
    struct trial round[ROUND_SCHEDULES];
};

static int64_t affordable_runs(const struct census *census, int64_t most)
{
    return CLAMP(PLACE_BUDGET / MAX(census->total, 1), FEWEST_RUNS, most);
}

/*
 * A trace that goes wrong only under some schedules has a race of its own, and the search goes on.
 */
static bool ends_search(const struct trial *trial)
{
    return trial_broke(trial) || (trial->error && trial->error->code != ERROR_INPUT);
}

static void account(struct race *race, const struct trial *trial)
{
    race->tried++;
    race->places += trial->places;
    for (guint i = 0; i < trial->schedule->len; i++) {
        if (is_preemption(&g_array_index(trial->schedule, struct hold, i).place))
            race->preemptions++;
        else
            race->delays++;
    }
    if (trial->error && race->abandoned++ == 0)
        race->why_abandoned = g_strdup(trial->error->message);
}

static bool explore_one(void *data, size_t index)
{
    struct search *search = data;

    trial_explore(search->plan, &search->census, search->race->tried + (int64_t)index,
                  &search->round[index]);
    return !ends_search(&search->round[index]);
}

/* Moves the trial that ends the search, if there is one, to `last`. */
static void explore_round(struct search *search, struct trial *last)
{
    const struct race_options *options = search->options;
    size_t count = (size_t)MIN(search->planned - search->race->tried,
                               MIN(ROUND_SCHEDULES, 2 * search->race->tried + options->jobs + 8));

    parallel_run(&(struct parallel_work){count, options->jobs, explore_one, NULL, search});
    for (struct trial *trial = search->round; trial < search->round + count; trial++) {
        if (!ends_search(last)) {
            account(search->race, trial);
            if (ends_search(trial)) {
                trial_clear(last);
                *last = *trial;
                *trial = (struct trial){0};
            }
        }
        trial_clear(trial);
    }
    if (options->progress)
        options->progress(options->progress_data, search->race->tried, search->planned);
}

static bool tell_story(const struct plan *plan, struct story *story, GError **error)
{
    struct sim_input input = plan_input(plan);

    story->clues = g_array_new(false, false, sizeof(struct clue));
    input.story = story;

    g_autoptr(sim_result_t) result = sim_run(&input, error);

    return result != NULL;
}

static bool conclude(struct search *search, struct plan *plan, struct trial *trial, GError **error)
{
    struct race *race = search->race;

    race->found = true;
    race->holds_found = (int)trial->schedule->len;
    if (!race->replayed) {
        trial_shrink(plan, trial, affordable_runs(&search->census, MOST_SHRINKING_RUNS));

        g_autofree char *text = schedule_text(trial->schedule);

        plan->settings.value[P_SEED] = trial->seed;
        plan->settings.value[P_SCHEDULE] = text_value(text);
    }
    race->holds_left = (int)trial->schedule->len;
    race->story.violation = trial->violation;
    if (trial->outcome == OUTCOME_DEADLOCK)
        return true;
    if (search->census.total > LONG_RUN_PLACES)
        race->timeline_from = MAX(trial->violation.time - MS, 0) / US * US;
    return tell_story(plan, &race->story, error);
}

/* Bounds the plan if its run is long. That run must then be clean to its end, undisturbed. */
static void survey(struct search *search, struct plan *plan, struct trial *first)
{
    int64_t *bound = &plan->settings.value[P_MAX_EVENTS];
    bool may_cut = !search->race->replayed && !plan->param_changes[P_MAX_EVENTS] &&
                   !plan->param_changes[P_MAX_TIME];

    if (may_cut)
        *bound = SEARCHED_STEPS;
    trial_survey(plan, &search->census, first);
    if (!may_cut)
        return;
    *bound = 0;
    if (first->bounded && first->outcome == OUTCOME_CLEAN) {
        trial_clear(first);
        trial_plain(plan, first);
        first->places = search->census.total;
        first->bounded = first->outcome == OUTCOME_CLEAN;
    }
    if (first->bounded)
        *bound = search->race->steps_searched = SEARCHED_STEPS;
}

bool race_search(struct plan *plan, const struct race_options *options, struct race *race,
                 GError **error)
{
    g_autofree struct search *search = g_new0(struct search, 1);
    struct trial last;
    bool worked = true;

    *race = (struct race){.replayed = settings_text(&plan->settings, P_SCHEDULE) != NULL};
    search->plan = plan;
    search->options = options;
    search->race = race;
    survey(search, plan, &last);
    account(race, &last);
    search->planned = options->schedules ? options->schedules
                                         : affordable_runs(&search->census, DEFAULT_SCHEDULES);
    while (last.outcome == OUTCOME_CLEAN && !race->replayed && race->tried < search->planned)
        explore_round(search, &last);
    if (last.error) {
        g_propagate_error(error, g_steal_pointer(&last.error));
        worked = false;
    } else if (trial_broke(&last)) {
        worked = conclude(search, plan, &last, error);
    }
    if (race->steps_searched && !race->found)
        plan->settings.value[P_MAX_EVENTS] = 0;
    trial_clear(&last);
    return worked;
}

void race_clear(struct race *race)
{
    g_clear_pointer(&race->why_abandoned, g_free);
    g_clear_pointer(&race->story.clues, g_array_unref);
}
