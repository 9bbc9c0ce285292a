#include <inttypes.h>
#include <string.h>

#include "hw/mmu.h"
#include "kernel/mm/collapse.h"
#include "kernel/tlb/policy.h"
#include "sim/perturb.h"
#include "sim/tracker.h"
#include "util/host_memory.h"

static void run_release(struct run *run)
{
    for_each_thread(thread, run) {
        g_clear_pointer(&thread->cursor, cursor_free);
        g_clear_pointer(&thread->batch, g_array_unref);
        g_clear_pointer(&thread->sources, g_hash_table_unref);
    }
    for_each_node(node, &run->processes)
        g_hash_table_unref(container_of(node, struct process, link)->regions);
    g_hash_table_unref(run->barriers);
    g_hash_table_unref(run->mutexes);
    g_hash_table_unref(run->pipes);
    g_hash_table_unref(run->files);
    if (run->deadlock)
        g_string_free(run->deadlock, true);
    perturbation_free(run->perturbation);
    g_free(run->tracker);
    g_clear_pointer(&run->pasts, g_ptr_array_unref);
    kernel_free(run->kernel);
    machine_free(run->machine);
}

/* The queue ran dry with threads left: they wait for each other inside the kernel. */
static void end_stuck_run(struct run *run)
{
    ps_t last = 0;

    for_each_node(node, &run->kernel->tasks)
        last = MAX(last, now(&container_of(node, struct task, all_link)->context));
    window_set(&run->machine->window, false, last);
    run->end = SIM_DEADLOCKED;
    if (!run->deadlock)
        describe_waits(run);
}

static struct sim_result *collect(struct run *run)
{
    struct sim_result *result = g_new0(struct sim_result, 1);
    const struct machine *machine = run->machine;

    if (!run->live_threads)
        g_assert(run->was_cut_short || machine->requests_sent == machine->requests_handled);
    else if (!run->was_cut_short)
        end_stuck_run(run);
    result->end = run->end;
    result->events = machine->engine.events;
    result->steps = run->next_check - run->steps_to_check;
    result->rate_error = pace_error(&run->pace, machine->window.offset);
    result->deadlock = run->deadlock ? g_strdup(run->deadlock->str) : NULL;
    result->violation_count = (int)MIN(machine->checker.violation_count, MAX_REPORTED_VIOLATIONS);
    memcpy(result->violations, machine->checker.violations, sizeof(result->violations));
    memcpy(result->consulted, machine->consulted, sizeof(result->consulted));
    memcpy(result->flushes_by_action, run->flushes_by_action, sizeof(result->flushes_by_action));
    result->large_pages = run->kernel->large_pages.fingerprint;
    result->longest_walk = mmu_longest_walk(machine);
    result->ranking = finish_ranking(run);
    if (machine->critical) {
        critical_path_shares(machine->critical, result->critical_shares);
        result->bookings = critical_path_bookings(machine->critical);
    }
    tally(run, result);
    return result;
}

/* A kernel thread such as kswapd has no line, so the newest thread that is at work stands in. */
static int64_t failure_line(struct run *run)
{
    int64_t line = run->machine->failure_line;

    if (line)
        return line;
    for_each_thread(thread, run) {
        if (thread->task && (!line || (!thread->is_bystander && !thread->blocked)))
            line = thread->task->context.line;
    }
    return line;
}

static void perturb_run(struct run *run, struct perturbation *perturbation)
{
    if (run->input->story) {
        run->tracker = tracker_new(run->input->story, run);
        run->machine->observer = tracker_observer(run->tracker);
    } else if (run->input->coverage) {
        run->machine->observer = coverage_observer(run);
    }
    perturbation_attach(perturbation, run);
}

struct sim_result *sim_run(const struct sim_input *input, GError **error)
{
    ps_t max_time = input->settings->value[P_MAX_TIME];
    struct perturbation *perturbation = perturbation_new(input);
    struct settings settings = *input->settings;

    settings.value[P_SYNC_EVERY_COST] |= perturbation != NULL;

    struct machine *machine = machine_new(&settings, input->observer);

    if (input->want_critical_path)
        machine->critical = arena_new(&machine->arena, struct critical_paths, 1);

    struct run run = {
        .input = input,
        .machine = machine,
        .kernel = kernel_boot(machine),
        .barriers = name_table_new(),
        .mutexes = name_table_new(),
        .pipes = name_table_new(),
        .files = name_table_new(),
        .deadline = max_time ? max_time : TIME_LIMIT,
    };
    g_autoptr(GHashTable) large_pages =
        trace_recording(input->trace) ? g_hash_table_new(NULL, NULL) : NULL;
    struct sim_result *result = NULL;

    run.kernel->large_pages.seen = large_pages;
    machine->host_bytes = host_memory_budget();
    list_init(&run.threads);
    list_init(&run.processes);
    if (input->policy)
        policy_start(run.kernel, input->policy);
    if (perturbation)
        perturb_run(&run, perturbation);
    start_main_thread(&run);
    khugepaged_start(run.kernel);
    start_watchdog(&run);
    engine_run(&machine->engine);
    if (run.trace_error)
        g_propagate_error(error, run.trace_error);
    else if (machine->failure)
        g_propagate_prefixed_error(error, g_steal_pointer(&machine->failure), "%s:%" PRId64 ": ",
                                   trace_file_name(input->trace), failure_line(&run));
    else
        result = collect(&run);
    run_release(&run);
    return result;
}

void sim_result_free(struct sim_result *result)
{
    if (!result)
        return;
    g_free(result->deadlock);
    g_free(result->cpus);
    g_free(result);
}
