/*
 * Processes that were there when the recording began. The root only starts a stand-in for each, and
 * opens and closes the measurement. A stand-in makes its process's memory, starts the threads, and
 * ends them once the measurement is over.
 */
#include <inttypes.h>

#include "import/program/memory.h"

enum { STAND_IN_TID = -1 };

void program_attach(struct program *program, int64_t pid)
{
    if (!program->root) {
        program->has_times = program->was_attached = true;
        thread_exit(program_add_stranger(program, STAND_IN_TID, NO_TIME, NULL), NO_TIME);
        program->process_count--;
        program->stand_in_count++;
    }

    struct recorded_thread *stand_in = start_empty_process(program->root, STAND_IN_TID, NO_TIME);

    program->stand_in_count++;
    stand_in->was_attached = true;
    process_set_pid(stand_in->process, pid);
    stand_in->process->layout->is_known = true;
    replace_thread(&stand_in->process->stand_in, stand_in);
    thread_write(stand_in,
                 "# This thread makes the memory that the process had, and starts its threads.");
}

static void begin_measuring(struct program *program, int64_t time)
{
    program->is_measuring = true;
    program->root->clock = time;
    for (const GList *link = program->processes.head; link; link = link->next) {
        struct recorded_process *process = link->data;

        if (!process->stand_in)
            continue;
        strand_begin(&program->spool, &process->corrections);
        strand_nest(&program->spool, &process->stand_in->strand, &process->corrections);
        thread_follow_now(program->root, process->stand_in);
    }
    thread_write(program->root, "measure_begin");
    for (const GList *link = program->processes.head; link; link = link->next) {
        struct recorded_thread *stand_in = ((struct recorded_process *)link->data)->stand_in;

        if (stand_in)
            thread_follow_now(stand_in, program->root);
    }
}

struct recorded_thread *process_add_attached(struct recorded_process *process, int64_t tid,
                                             int64_t time, int cpu)
{
    struct recorded_thread *stand_in = process->stand_in;
    struct program *program = stand_in->program;

    if (!program->is_measuring)
        begin_measuring(program, time);
    /* On another CPU, it would leave that one in the process's mask. */
    thread_open(stand_in, cpu);

    struct recorded_thread *thread = start_thread(stand_in, process, tid, time);

    thread->was_attached = program->has_cpus = true;
    thread_open(thread, cpu);
    process_note_cpu(process, cpu);
    /* The process is now the real threads'. */
    if (stand_in->process) {
        thread_exit(stand_in, NO_TIME);
        process_set_leader(process, thread);
    }
    return thread;
}

/* The process runs on between the snapshot and the first event, and may release pages meanwhile. */
void process_correct_snapshot(struct recorded_process *process, uint64_t address)
{
    const struct span *span =
        process->corrections.text
            ? layout_find(process->layout, (struct range){address, address + 1})
            : NULL;

    if (!span || !span->is_resident || span->last_use.thread != process->stand_in)
        return;

    struct program *program = process->stand_in->program;
    uint64_t page = program_page(program);
    uint64_t base = layout_mapping(process->layout, span->mapping)->range.start;

    g_string_append_printf(process->corrections.text,
                           "  madvise m[%d] %" PRIu64 "KiB %" PRIu64 "KiB dontneed_locked try\n",
                           span->mapping, (round_down(address, page) - base) / 1024, page / 1024);
    strand_spill(&program->spool, &process->corrections);
}

/* No process is torn down before the measurement ends. */
void program_detach(struct program *program, int64_t time)
{
    g_autoptr(GPtrArray) enders = g_ptr_array_new_with_free_func((GDestroyNotify)thread_unref);

    if (!program->is_measuring)
        return;
    program->is_measuring = false;
    program->now = MAX(program->now, time);
    program->event++;
    thread_follow(program->root, program->last_exit);
    for (struct recorded_process *process; (process = newest_process(program));) {
        process_end_with_log(process,
                             process->stand_in ? process->stand_in : oldest_thread(process), time);
        g_ptr_array_add(enders, event_ref_copy(program->last_exit).thread);
        thread_follow(program->root, program->last_exit);
    }
    thread_write(program->root, "measure_end");
    for (guint i = 0; i < enders->len; i++)
        thread_follow_now(enders->pdata[i], program->root);
}
