#include "cli/verdict.h"

#include "util/units.h"

enum { MISSES_SHOWN = 100 };

static bool parse_tolerance(struct verdict *verdict, GError **error)
{
    g_autofree char *text = g_strdup(verdict->tolerance);
    struct quantity thousandths;

    if (!verdict->path)
        return fail_input(error, "--tolerance applies to --expect FILE; add that, or drop it");
    if (g_str_has_suffix(text, "%"))
        text[strlen(text) - 1] = '\0';
    if (!quantity_parse_fixed(text, 3, &thousandths, NULL) ||
        thousandths.dimension != DIMENSION_NONE || thousandths.value < 0)
        return fail_input(error, "--tolerance: '%s' is not a percentage; write it like 2.5",
                          verdict->tolerance);
    verdict->tolerance_pct = (double)thousandths.value / 1000;
    return true;
}

bool verdict_prepare(struct verdict *verdict, GError **error)
{
    verdict->misses = g_ptr_array_new_with_free_func(g_free);
    verdict->tolerance_pct = DEFAULT_TOLERANCE_PCT;
    if (verdict->tolerance && !parse_tolerance(verdict, error))
        return false;
    if (!verdict->path)
        return !verdict->pins ||
               fail_input(error, "--pin applies to --expect FILE; add that, or drop it");
    verdict->saved =
        baseline_read(text_reader_open(verdict->path, error), verdict->tolerance_pct, error);

    g_autofree char *pins = verdict->pins ? g_strjoinv(",", verdict->pins) : NULL;

    if (verdict->saved && pins && !baseline_pin(verdict->saved, pins, error)) {
        g_prefix_error(error, "--pin: ");
        return false;
    }
    return verdict->saved != NULL;
}

bool verdict_compare(struct verdict *verdict, const char *variant, const json_t *point,
                     const double *metrics, GError **error)
{
    if (verdict->saved &&
        !baseline_compare(verdict->saved, variant, point, metrics, verdict->misses, error))
        return false;
    verdict->has_compared = true;
    if (verdict->misses->len > MISSES_SHOWN) {
        verdict->dropped_misses += verdict->misses->len - MISSES_SHOWN;
        g_ptr_array_set_size(verdict->misses, MISSES_SHOWN);
    }
    return true;
}

void verdict_require_all(struct verdict *verdict)
{
    if (verdict->saved)
        baseline_add_unmatched(verdict->saved, verdict->misses);
}

bool verdict_compare_batch(struct verdict *verdict, const struct batch *batch, bool whole,
                           GError **error)
{
    for (const struct finished_run *run = batch->runs; run < batch->runs + batch->count; run++)
        if (!verdict_compare(verdict, run->plan->variant, NULL, run->result->metrics, error))
            return false;
    if (whole)
        verdict_require_all(verdict);
    return true;
}

bool verdict_print(const struct verdict *verdict)
{
    size_t misses = verdict->misses->len + verdict->dropped_misses;

    for (guint i = 0; i < MIN(misses, MISSES_SHOWN); i++)
        cli_note("MISS %s", (const char *)verdict->misses->pdata[i]);
    if (misses > MISSES_SHOWN)
        cli_note("and %zu more misses", misses - MISSES_SHOWN);
    if (misses == 0 && verdict->checked > 0)
        cli_note("%d expectation%s met", verdict->checked, verdict->checked > 1 ? "s" : "");
    if (misses > 0 && verdict->saved && baseline_has_older_model(verdict->saved))
        cli_note(
            "%s is from an older revision of the model, whose counts and times have since been "
            "corrected (see the changelog); to save it again, run the same command with "
            "--format json -o FILE in place of --expect",
            verdict->path);
    if (misses == 0 && verdict->saved && !verdict->has_compared)
        cli_note("nothing has run, so nothing was compared with %s", verdict->path);
    else if (misses == 0 && verdict->pins)
        cli_note("the result matches %s in the pinned metrics (%d)", verdict->path,
                 baseline_metric_count(verdict->saved));
    else if (misses == 0 && verdict->saved)
        cli_note("the result matches %s", verdict->path);
    return misses == 0;
}

void verdict_clear(struct verdict *verdict)
{
    if (verdict->saved)
        baseline_free(verdict->saved);
    if (verdict->misses)
        g_ptr_array_unref(verdict->misses);
}
