#include <string.h>

#include "import/program/memory.h"

enum { MAX_TALLIES = 64 };

static int compare_texts(gconstpointer a, gconstpointer b, gpointer data G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

bool program_init(struct program *program, const struct import_options *options, GError **error)
{
    *program = (struct program){
        .options = *options,
        .threads = g_hash_table_new(NULL, NULL),
        .aliases = g_hash_table_new(NULL, NULL),
        .pids = pids_new(),
        .leaderless = g_hash_table_new(NULL, NULL),
        .ended_tids = g_hash_table_new(NULL, NULL),
        .files = files_new(),
        .now = NO_TIME,
        .event = 1,
        .least_gap = INT64_MAX,
        .skipped = g_tree_new_full(compare_texts, NULL, g_free, g_free),
        .guessed = g_tree_new_full(compare_texts, NULL, g_free, g_free),
        .unreplayed = g_tree_new_full(compare_texts, NULL, g_free, g_free),
    };
    return spool_open(&program->spool, error);
}

void program_finish(struct program *program)
{
    program_detach(program, program->now);
    for (struct recorded_process *process; (process = newest_process(program));) {
        if (process->threads.length > 1 && (program->shows_switches || process->shows_victims))
            process_end_with_log(process, oldest_thread(process), program->now);
        else
            process_exit(process, program->now);
    }
    event_ref_set(&program->last_exit, NULL);
    event_ref_set(&program->last_sender, NULL);
    g_clear_pointer(&program->root, thread_unref);
}

void program_clear(struct program *program)
{
    program_finish(program);
    spool_close(&program->spool);
    g_hash_table_unref(program->threads);
    g_hash_table_unref(program->aliases);
    g_tree_unref(program->pids);
    g_hash_table_unref(program->leaderless);
    g_hash_table_unref(program->ended_tids);
    files_free(program->files);
    flushes_clear(&program->flushes);
    g_tree_unref(program->skipped);
    g_tree_unref(program->guessed);
    g_tree_unref(program->unreplayed);
}

static void tally(GTree *counts, const char *what)
{
    int64_t *count = g_tree_lookup(counts, what);

    if (!count && g_tree_nnodes(counts) >= MAX_TALLIES) {
        what = "more kinds";
        count = g_tree_lookup(counts, what);
    }
    if (!count) {
        count = g_new0(int64_t, 1);
        g_tree_insert(counts, g_strdup(what), count);
    }
    ++*count;
}

void program_skip(struct program *program, const char *what)
{
    tally(program->skipped, what);
}

void program_guess(struct program *program, const char *what)
{
    tally(program->guessed, what);
}

const char *program_unreplayed(struct program *program, const char *what)
{
    tally(program->unreplayed, what);
    return what;
}

void program_lose_events(struct program *program)
{
    program->lost_events = true;
    program_skip(program, "gaps where the recorder lost events");
}
