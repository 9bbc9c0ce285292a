#include "sim/perturb.h"

#include "sim/tracker.h"

struct perturbation {
    struct perturber perturber;
    GArray *schedule;       /* of run.schedule, if that is what it follows */
    GArray *threads, *cpus; /* the last place of each thread, and of each CPU's handlers */
    struct tracker *tracker;
};

struct perturbation *perturbation_new(const struct sim_input *input)
{
    const char *text = settings_text(input->settings, P_SCHEDULE);

    if (!input->perturber && !text && !input->story)
        return NULL;

    struct perturbation *perturbation = g_new0(struct perturbation, 1);

    perturbation->threads = g_array_new(false, true, sizeof(struct place));
    perturbation->cpus = g_array_new(false, true, sizeof(struct place));
    perturbation->schedule = schedule_parse(text ? text : "", NULL);
    perturbation->perturber =
        input->perturber ? *input->perturber : schedule_perturber(perturbation->schedule);
    return perturbation;
}

void perturbation_free(struct perturbation *perturbation)
{
    if (!perturbation)
        return;
    g_array_unref(perturbation->schedule);
    g_array_unref(perturbation->threads);
    g_array_unref(perturbation->cpus);
    g_free(perturbation);
}

static struct place *last_place(GArray *places, int index)
{
    if ((guint)index >= places->len)
        g_array_set_size(places, index + 1);
    return &g_array_index(places, struct place, index);
}

int64_t steps_begun(struct perturbation *perturbation, int thread)
{
    return last_place(perturbation->threads, thread)->step;
}

static ps_t choose(struct perturbation *perturbation, struct context *context,
                   const struct place *place, int site)
{
    ps_t duration = perturbation->perturber.choose(perturbation->perturber.data, place, site);

    if (duration)
        notify_mark(context, context->cpu->id, is_preemption(place) ? "preempted" : "delayed");
    if (duration && perturbation->tracker)
        tracker_hold(perturbation->tracker, is_preemption(place), duration);
    return duration;
}

static void perturb_meeting(void *data, struct context *context)
{
    struct perturbation *perturbation = data;
    const struct call_tree *calls = context->machine->calls;
    int site = calls->function[context->path] * FUNCTION_COUNT +
               calls->function[calls->parent[context->path]];
    struct place *place = context->thread ? last_place(perturbation->threads, context->thread)
                                          : last_place(perturbation->cpus, context->cpu->id);

    place->thread = context->thread;
    place->cpu = context->thread ? 0 : context->cpu->id;
    place->point++;
    spend_time(context, choose(perturbation, context, place, site));
}

ps_t perturb_step(struct perturbation *perturbation, struct context *context)
{
    struct place *place = last_place(perturbation->threads, context->thread);

    *place = (struct place){.thread = context->thread, .step = place->step + 1};
    return choose(perturbation, context, place, SITE_PREEMPTION);
}

void perturbation_attach(struct perturbation *perturbation, struct run *run)
{
    perturbation->tracker = run->tracker;
    run->perturbation = perturbation;
    run->machine->perturb = perturb_meeting;
    run->machine->perturb_data = perturbation;
}
