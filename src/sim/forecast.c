/*
 * Refuses a run early if it is sure to outgrow the host's memory, in whatever order its threads
 * run. The budget still catches the other runs when they get there.
 */
#include "sim/rehearsal.h"
#include "workload/scout.h"

/* More than a page takes, with its share of a table. */
enum { MOST_BYTES_OF_PAGE = 256 };

static bool is_mmap(const struct action *action)
{
    return action->kind == ACTION_MMAP;
}

/* Spares most runs the rehearsal. */
static bool all_that_is_mapped_fits(const struct thread *self)
{
    uint64_t pages = 0;

    for_each_thread(thread, self->run)
        if (thread->process == self->process && thread->cursor &&
            cursor_may_come_to(thread->cursor, is_mmap))
            return false;
    for_each_vma_in(vma, self->task->mm, 0, UINT64_MAX)
        pages += vma->end - vma->start;
    return pages * MOST_BYTES_OF_PAGE <= self->run->machine->host_bytes;
}

static const struct thread *starter_of(const struct thread *thread)
{
    return thread->parent ? thread->parent : thread->process->parent;
}

/* Whether another thread may release memory before `self` has ended. */
static bool may_release_beside(const struct thread *thread, const struct thread *self)
{
    const struct thread *starter = self;

    while (starter && starter != thread)
        starter = starter_of(starter);
    return thread != self && thread->cursor && !(starter && thread->blocked == BLOCKED_IN_JOIN) &&
           cursor_may_come_to(thread->cursor, may_release);
}

/* No other thread releases anything. What siblings touch adds up if `self` does not either. */
static struct rehearsal rehearse_with_siblings(struct thread *self, unsigned counted)
{
    struct rehearsal rehearsal;

    rehearsal_init(&rehearsal, self->run, counted);
    rehearse(&rehearsal, self, true);
    if (self->parent && !cursor_may_come_to(self->cursor, may_release))
        for_each_thread(thread, self->run)
            if (thread != self && thread->parent == self->parent)
                rehearse(&rehearsal, thread, true);
    rehearsal_finish(&rehearsal);
    return rehearsal;
}

static struct rehearsal rehearse_until_release(struct thread *thread, unsigned counted)
{
    struct rehearsal rehearsal;

    rehearsal_init(&rehearsal, thread->run, counted);
    rehearse(&rehearsal, thread, false);
    rehearsal_finish(&rehearsal);
    return rehearsal;
}

/* Whichever thread is the first to release anything holds all that it has touched by then. */
static struct rehearsal least_need(struct thread *self, unsigned counted)
{
    bool others_release = false;

    for_each_thread(thread, self->run) {
        if (may_release_beside(thread, self)) {
            struct rehearsal other = rehearse_until_release(thread, counted);

            if (other.peak <= self->run->machine->host_bytes)
                return other;
            others_release = true;
        }
    }
    return others_release ? rehearse_until_release(self, counted)
                          : rehearse_with_siblings(self, counted);
}

int64_t forecast_memory(struct context *context)
{
    /* Tables alone come first, since a scout can then pass over most pages of each. */
    static const unsigned passes[] = {HOLDS_TABLE, HOLDS_ALL};
    struct thread *self = thread_of(context);
    int64_t steps = 0;

    if (current(context)->must_stop || all_that_is_mapped_fits(self))
        return 0;
    for (size_t pass = 0; pass < G_N_ELEMENTS(passes); pass++) {
        struct rehearsal need = least_need(self, passes[pass]);

        if (need.peak > context->machine->host_bytes) {
            context->line = need.line_of_peak;
            if (need.name_bytes > need.peak / 2)
                refuse_for_memory(self->run, FEWER_NAMES);
            check_host_memory(context->machine, need.peak);
        }
        steps = MAX(steps, need.steps);
    }
    return steps;
}
