/*
 * Ranks the sources of shootdowns. A thread gathers its own while it lives, and only the costliest
 * of the run are kept after that, so the memory does not grow with the trace.
 */
#include <string.h>

#include "kernel/interference.h"
#include "kernel/mm/memcontrol.h"
#include "kernel/tlb/policy.h"
#include "sim/run.h"

enum { SOURCE_BYTES = sizeof(struct shootdown_source) + TABLE_ENTRY_OVERHEAD };

static int size_class(int64_t pages)
{
    return pages ? 64 - __builtin_clzll((uint64_t)pages) : 0;
}

/* Each line of a loop is a source. Lines that run once, as in a recording, go by call and size. */
static gpointer key_of(const struct action *action)
{
    enum { SIZE_CLASSES = 64 };
    int64_t by_call = (int64_t)action->kind * SIZE_CLASSES + size_class(action->pages);

    return GSIZE_TO_POINTER(action->repeats ? 2 * action->line + 1 : 2 * by_call);
}

static struct shootdown_source *source_of(struct context *context, const struct action *action)
{
    struct thread *thread = thread_of(context);
    gpointer key = key_of(action);

    if (!thread->sources)
        thread->sources = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    struct shootdown_source *source = g_hash_table_lookup(thread->sources, key);

    if (!source) {
        charge_memory(thread->run, SOURCE_BYTES, "use fewer threads or shorter loop bodies");
        source = g_new(struct shootdown_source, 1);
        *source = (struct shootdown_source){
            .thread = context->thread,
            .call = action->kind == ACTION_MADVISE && action->advice == ADVICE_COLLAPSE
                        ? "collapse"
                        : trace_keyword(action->kind),
            .least_bytes = INT64_MAX,
            .line = action->line,
        };
        g_hash_table_insert(thread->sources, key, source);
    }
    return source;
}

void note_source(struct context *context, const struct action *action)
{
    struct interference interference = current(context)->interference;
    struct flush_tally *tally = &thread_of(context)->run->flushes_by_action[action->kind];

    current(context)->interference = (struct interference){0};
    tally->flushes += interference.flushes;
    tally->sends += interference.shootdowns + interference.lazy_skips;
    if (!interference.shootdowns && !interference.time)
        return;

    struct shootdown_source *source = source_of(context, action);
    int64_t bytes = action->pages << context->machine->geometry.page_shift;

    if (thread_of(context)->name)
        g_strlcpy(source->thread_name, thread_of(context)->name, sizeof source->thread_name);
    source->tid = thread_of(context)->tid;
    source->least_bytes = MIN(source->least_bytes, bytes);
    source->most_bytes = MAX(source->most_bytes, bytes);
    source->shootdowns += interference.shootdowns;
    source->time = MIN(source->time + interference.time, TIME_LIMIT);
    source->has_other_lines |= action->line != source->line;
    if (interference.time > source->worst_time) {
        source->worst_time = interference.time;
        source->line = action->line;
    }
}

/* A total order, since a thread's sources come out of a hash table. */
static bool outranks(const struct shootdown_source *a, const struct shootdown_source *b)
{
    if (a->time != b->time)
        return a->time > b->time;
    if (a->shootdowns != b->shootdowns)
        return a->shootdowns > b->shootdowns;
    if (a->thread != b->thread)
        return a->thread < b->thread;
    if (a->line != b->line)
        return a->line < b->line;
    return a->most_bytes != b->most_bytes ? a->most_bytes > b->most_bytes
                                          : strcmp(a->call, b->call) < 0;
}

/* Moves into `source` what other threads did at its line. Thread 0 then stands for them all. */
static void absorb_same_line(struct ranking *ranking, struct shootdown_source *source)
{
    int kept = 0;

    for (int i = 0; i < ranking->count; i++) {
        const struct shootdown_source *other = &ranking->sources[i];

        if (other->line != source->line || strcmp(other->call, source->call) != 0) {
            ranking->sources[kept++] = *other;
            continue;
        }
        source->thread = other->thread == source->thread ? source->thread : 0;
        source->least_bytes = MIN(source->least_bytes, other->least_bytes);
        source->most_bytes = MAX(source->most_bytes, other->most_bytes);
        source->has_other_lines |= other->has_other_lines;
        source->shootdowns += other->shootdowns;
        source->time = MIN(source->time + other->time, TIME_LIMIT);
        source->worst_time = MAX(source->worst_time, other->worst_time);
    }
    ranking->count = kept;
}

static void rank(struct ranking *ranking, struct shootdown_source source)
{
    ranking->total_time = MIN(ranking->total_time + source.time, TIME_LIMIT);
    absorb_same_line(ranking, &source);

    int place = ranking->count;

    ranking->count = MIN(ranking->count + 1, MAX_RANKED_SOURCES);
    for (; place > 0 && outranks(&source, &ranking->sources[place - 1]); place--)
        if (place < MAX_RANKED_SOURCES)
            ranking->sources[place] = ranking->sources[place - 1];
    if (place < MAX_RANKED_SOURCES)
        ranking->sources[place] = source;
}

static int compare_sources(const void *a, const void *b)
{
    return outranks(b, a) - outranks(a, b);
}

void rank_sources_of(struct thread *thread)
{
    if (!thread->sources)
        return;

    g_autoptr(GList) sources =
        g_list_sort(g_hash_table_get_values(thread->sources), compare_sources);

    for (const GList *item = sources; item; item = item->next)
        rank(&thread->run->ranking, *(struct shootdown_source *)item->data);
    refund_memory(thread->run, (size_t)g_hash_table_size(thread->sources) * SOURCE_BYTES);
    g_clear_pointer(&thread->sources, g_hash_table_unref);
}

static void add_task(struct interference *sum, const struct task *task)
{
    if (task)
        sum_interference(sum, task->interference);
}

static void rank_background(struct run *run, const char *name, struct interference interference)
{
    if (interference.shootdowns || interference.time)
        rank(&run->ranking, (struct shootdown_source){.call = name,
                                                      .shootdowns = interference.shootdowns,
                                                      .time = interference.time});
}

struct ranking finish_ranking(struct run *run)
{
    const struct kernel *kernel = run->kernel;
    struct interference kswapd = {0}, flusher = {0}, khugepaged = {0}, policy = {0};

    for_each_thread(thread, run)
        rank_sources_of(thread);
    for (int socket = 0; socket < run->machine->socket_count; socket++)
        add_task(&kswapd, kernel->nodes[socket].kswapd);
    for_each_memcg_of(memcg, kernel, NULL)
        add_task(&flusher, memcg->wb.flusher);
    add_task(&khugepaged, kernel->khugepaged.task);
    add_task(&policy, kernel->policy ? kernel->policy->worker : NULL);
    rank_background(run, "kswapd", kswapd);
    rank_background(run, "flusher", flusher);
    rank_background(run, "khugepaged", khugepaged);
    rank_background(run, "policy", policy);
    rank_background(run, "numa_balancing", kernel->numa_interference);
    rank_background(run, "host", kernel->host_interference);
    return run->ranking;
}
