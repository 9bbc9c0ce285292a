/* Process 1: runs each trace as often as the job says, and tells what was counted. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "native/guest/guest.h"

/* A copy in the heap. */
static void *load_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    require(fstat(file, &status) == 0, "find its work");

    void *bytes = platform_share(NULL, status.st_size);

    require(read(file, bytes, status.st_size) == status.st_size, "read its work");
    close(file);
    return bytes;
}

static const char *const *list_words(const char *text, int count)
{
    const char **words = platform_share(NULL, count * sizeof *words);

    for (int i = 0; i < count; i++, text += strlen(text) + 1)
        words[i] = text;
    return words;
}

/* What the model takes as cached is read in, in folios of one page. */
static int make_file(const struct guest_object *object, bool has_limit)
{
    enum { STEP = 1 << 16 };
    int file = open(object->backing == BACKING_FILE ? "/disk" : "/tmpfs", O_TMPFILE | O_RDWR, 0600);
    int64_t end = has_limit ? object->used_to : object->size;

    require(ftruncate(file, object->size) == 0, "make a file");
    for (int64_t at = has_limit ? object->used_from : object->mapped_from;
         object->backing == BACKING_FILE && at < end; at += STEP)
        require(readahead(file, at, MIN(STEP, end - at)) == 0, "read a file");
    return file;
}

static struct worker *prepare_run(const struct guest_trace *trace, const struct system *system)
{
    struct board *board = &THE_RUN->board;
    const struct guest_object *objects = (const void *)(trace + 1);
    struct bytecode *bytecode = (void *)(objects + trace->object_count);

    board_init(board, system,
               list_words((char *)bytecode + bytecode_bytes(bytecode), trace->word_count));
    board->flush_requests = THE_RUN->flush_requests;
    THE_RUN->balances_numa = trace->numa.delay_ms;
    /*
     * Such runs do not repeat their counts anyway. They need time slices, and the usual limits on
     * dirty pages.
     */
    THE_RUN->is_fair = bytecode->has_timed_loops || trace->has_limit ||
                       trace->khugepaged.sleep_ms || trace->numa.delay_ms;
    for (const struct guest_object *object = objects; object < objects + trace->object_count;
         object++) {
        if (object->backing != BACKING_ANONYMOUS) {
            board_object(board, object->name, 0)->own_file = make_file(object, trace->has_limit);
        } else {
            require(pipe(board_object(board, object->name, 0)->pipe) == 0, "make a pipe");
            THE_RUN->is_fair = true;
        }
    }
    heap_expect_tasks(trace->starts);
    /* The second reference keeps it from heap_free(), which it did not come from. */
    return worker_new_first(board, cursor_start(bytecode_share(bytecode), trace->seed));
}

static void tell_counts(const struct board *board)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        if (counter != N_IPI_FLUSH &&
            (board->counts.known[counter] || board->counts.values[counter]))
            say("count %d -1 %" PRId64, counter, board->counts.values[counter]);
    for (int cpu = 0; cpu < board->system.cpu_count; cpu++)
        if (board->flush_requests[cpu])
            say("count %d %d %" PRId64, N_IPI_FLUSH, cpu, board->flush_requests[cpu]);
    for (int caveat = 0; caveat < CAVEAT_COUNT; caveat++)
        say("caveat %d %" PRId64, caveat, board->caveat_lines[caveat]);
    ring(BELL_REPORT);
    say("ran %" PRId64, board->time_ns);
}

static void run_once(const struct guest_job *job, const struct system *system,
                     const struct thread_block *thread_block, int run)
{
    struct board *board = &THE_RUN->board;
    int first_file = dup(STDIN_FILENO);
    char path[32];

    heap_reset();
    THE_RUN->thread_block = *thread_block;
    THE_RUN->number = run;
    THE_RUN->nodes = job->nodes;
    (void)snprintf(path, sizeof path, "/trace.%d", run / job->repeats);

    const struct guest_trace *trace = load_file(path);

    tune_kernel(job, trace);
    /* A distribution charges every program's memory to a cgroup. */
    require(enter_cgroup_of_run() || !trace->has_limit, "make a cgroup");

    struct worker *first = prepare_run(trace, system);

    renew_machine(job, system);
    platform_start_process(NULL, first);
    while (board_reap(board, -1, 0) > 0)
        continue;
    board_close_all_windows(board);
    tell_counts(board);
    closefrom(first_file);
    leave_cgroup_of_run();
}

int main(void)
{
    static struct guest_process init;
    static struct thread_block thread_block;
    static struct system system;

    if (getpid() != 1)
        resume_after_exec();
    /* Without a console there are no standard files, and no other file may take their numbers. */
    while (open("/", O_RDONLY) < STDERR_FILENO)
        continue;
    mlockall(MCL_CURRENT);
    this_process = &init;
    bells_attach();
    heap_attach();
    heap_reset();

    struct guest_job job = *(struct guest_job *)load_file("/job");

    set_up_machine(&job, &system);
    tell_facts();
    thread_block_take(&thread_block);
    say("ready");
    for (int run = 0; run < job.traces * job.repeats; run++)
        run_once(&job, &system, &thread_block, run);
    for (;;)
        pause();
}
