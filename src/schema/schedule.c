#include "schema/schedule.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/error.h"
#include "util/units.h"

#define HOLD_PATTERN                                               \
    "^\\s*(?:t([1-9]\\d{0,8})@(\\d{1,18})(?:([.bm])(\\d{1,18}))?|" \
    "cpu(\\d{1,4})@([1-9]\\d{0,17}))\\+(.+)$"

enum {
    GROUP_THREAD = 1,
    GROUP_STEP,
    GROUP_KIND,
    GROUP_POINT,
    GROUP_CPU,
    GROUP_CPU_POINT,
    GROUP_DURATION
};

/* What stands between the step and the point. */
static const char kind_signs[HOLD_KIND_COUNT] = {
    [HOLD_DELAY] = '.', [HOLD_BROADCAST] = 'b', [HOLD_MIGRATION] = 'm'};

GArray *schedule_new(void)
{
    return g_array_new(false, false, sizeof(struct hold));
}

static int64_t group_number(const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);

    return g_ascii_strtoll(digits, NULL, 10);
}

static struct place matched_place(const GMatchInfo *match)
{
    g_autofree char *sign = g_match_info_fetch(match, GROUP_KIND);
    struct place place = {(int)group_number(match, GROUP_THREAD),
                          (int)group_number(match, GROUP_CPU), group_number(match, GROUP_STEP),
                          group_number(match, GROUP_POINT) + group_number(match, GROUP_CPU_POINT)};

    while (place.thread && kind_signs[place.kind] != g_ascii_tolower(*sign))
        place.kind++;
    if (place.kind == HOLD_DELAY && !place.point)
        place.kind = HOLD_PREEMPTION;
    return place;
}

static bool parse_hold(const GRegex *pattern, const char *text, struct hold *hold, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    struct quantity duration;

    if (!g_regex_match(pattern, text, 0, &match))
        return fail_input(error,
                          "'%s' is not part of a schedule; write tTHREAD@STEP+TIME, "
                          "tTHREAD@STEP.POINT+TIME or cpuCPU@POINT+TIME, as 'mmusim race' does",
                          text);

    g_autofree char *time = g_match_info_fetch(match, GROUP_DURATION);

    if (!quantity_parse(g_strstrip(time), &duration, error))
        return false;
    if (duration.dimension != DIMENSION_DURATION || duration.value <= 0 ||
        duration.value > LONGEST_HOLD)
        return fail_input(error, "'%s' does not end in a time above 0 and up to 1s; add one", text);
    *hold = (struct hold){matched_place(match), duration.value};
    return true;
}

GArray *schedule_parse(const char *text, GError **error)
{
    g_autoptr(GRegex) pattern = g_regex_new(HOLD_PATTERN, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    g_autoptr(GArray) schedule = schedule_new();

    for (char **part = parts; *part; part++) {
        struct hold hold;

        if (!parse_hold(pattern, *part, &hold, error))
            return NULL;
        g_array_append_val(schedule, hold);
    }
    return g_steal_pointer(&schedule);
}

char *schedule_text(const GArray *schedule)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < schedule->len; i++) {
        const struct hold *hold = &g_array_index(schedule, struct hold, i);
        const struct place *place = &hold->place;
        g_autofree char *time =
            quantity_text((struct quantity){DIMENSION_DURATION, hold->duration});

        g_string_append(text, i ? "," : "");
        if (!place->thread)
            g_string_append_printf(text, "cpu%d@%" PRId64, place->cpu, place->point);
        else
            g_string_append_printf(text, "t%d@%" PRId64, place->thread, place->step);
        if (place->thread && place->kind != HOLD_PREEMPTION)
            g_string_append_printf(text, "%c%" PRId64, kind_signs[place->kind], place->point);
        g_string_append_printf(text, "+%s", time);
    }
    return g_string_free(text, false);
}

/* A hold begins with its place, so this compares either. */
static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    const int64_t differences[] = {a->thread - b->thread, a->cpu - b->cpu, a->step - b->step,
                                   a->point - b->point, (int)a->kind - (int)b->kind};

    for (size_t i = 0; i < G_N_ELEMENTS(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

static ps_t follow(void *data, const struct place *place, int site)
{
    const GArray *schedule = data;
    const struct hold *hold =
        schedule->len ? bsearch(place, schedule->data, schedule->len, sizeof(*hold), compare_places)
                      : NULL;

    return hold ? hold->duration : 0;
}

struct perturber schedule_perturber(GArray *schedule)
{
    g_array_sort(schedule, compare_places);
    return (struct perturber){follow, schedule};
}
