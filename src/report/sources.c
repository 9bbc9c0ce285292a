#include "report/sources.h"

#include <inttypes.h>

#include "report/figure.h"
#include "report/grid.h"
#include "util/units.h"

static char *size_text(const struct shootdown_source *source)
{
    g_autofree char *least = quantity_text((struct quantity){DIMENSION_BYTES, source->least_bytes});
    g_autofree char *most = quantity_text((struct quantity){DIMENSION_BYTES, source->most_bytes});

    if (source->least_bytes != source->most_bytes)
        return g_strconcat(least, "..", most, NULL);
    return g_strdup(source->most_bytes ? most : "-");
}

static char *number_or_dash(int64_t number, const char *suffix)
{
    return number ? g_strdup_printf("%" PRId64 "%s", number, suffix) : g_strdup("-");
}

static char *thread_text(const struct shootdown_source *source)
{
    if (source->thread && source->tid)
        return g_strdup_printf("%s%s(%" PRId64 ")", source->thread_name,
                               *source->thread_name ? " " : "", source->tid);
    if (source->thread && *source->thread_name)
        return g_strdup(source->thread_name);
    return !source->thread && source->line ? g_strdup("several")
                                           : number_or_dash(source->thread, "");
}

static void add_source(struct grid *grid, const char *label, const struct ranking *ranking,
                       const struct shootdown_source *source)
{
    grid_row(grid);
    grid_add(grid, label);
    grid_add(grid, source->call);
    grid_take(grid, thread_text(source));
    grid_take(grid, size_text(source));
    grid_take(grid, number_or_dash(source->line, source->has_other_lines ? "+" : ""));
    grid_take(grid, figure_text(UNIT_COUNT, (double)source->shootdowns));
    grid_take(grid, figure_text(UNIT_NS, (double)source->time / NS));
    grid_take(grid, figure_percent((double)source->time, (double)ranking->total_time));
}

void append_sources(GString *out, const struct finished_run *runs, size_t count, int rows)
{
    static const char *const titles[] = {"Sources", "call",       "thread",          "size",
                                         "line",    "shootdowns", "from other CPUs", "share",
                                         NULL};
    g_autoptr(grid_t) grid = grid_new("llr");
    bool any = false;

    grid_headings(grid, titles);
    for (const struct finished_run *run = runs; run < runs + count; run++) {
        const struct ranking *ranking = &run->result->ranking;

        for (int i = 0; i < MIN(rows, ranking->count); i++) {
            add_source(grid, i == 0 && count > 1 ? run->plan->variant : "", ranking,
                       &ranking->sources[i]);
            any = true;
        }
    }
    if (any)
        grid_append(grid, g_string_append_c(out, '\n'), 0);
}

json_t *sources_to_json(const struct ranking *ranking)
{
    json_t *list = json_array();

    for (int i = 0; i < ranking->count; i++) {
        const struct shootdown_source *source = &ranking->sources[i];

        json_array_append_new(
            list, json_pack("{si ss sI sI sI sb sI sI}", "thread", source->thread, "call",
                            source->call, "least_bytes", (json_int_t)source->least_bytes,
                            "most_bytes", (json_int_t)source->most_bytes, "line",
                            (json_int_t)source->line, "other_lines", source->has_other_lines,
                            "shootdowns", (json_int_t)source->shootdowns, "time_ns",
                            (json_int_t)((source->time + NS / 2) / NS)));
        if (source->thread && (*source->thread_name || source->tid))
            json_object_update_new(json_array_get(list, (size_t)i),
                                   json_pack("{ss sI}", "thread_name", source->thread_name, "tid",
                                             (json_int_t)source->tid));
    }
    return list;
}
