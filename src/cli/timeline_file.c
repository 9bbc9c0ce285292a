#include "cli/timeline_file.h"

#include "cli/cli.h"
#include "report/figure.h"

static bool write_events(const void *timelines, const struct outlet *outlet, GError **error)
{
    return timelines_write(timelines, outlet, error);
}

bool write_timeline(const char *path, const struct batch *batch, const GPtrArray *timelines,
                    GError **error)
{
    for (size_t i = 0; i < batch->count; i++) {
        ps_t end = timeline_capped_at(timelines->pdata[i]);
        g_autofree char *time = figure_text(UNIT_NS, (double)end / NS);

        if (end != NEVER)
            cli_note("the timeline of '%s' reaches its cap at %s; to see more, use "
                     "--timeline-from or --timeline-events",
                     batch->runs[i].plan->variant, time);
    }
    return cli_stream(path, write_events, timelines, error);
}
