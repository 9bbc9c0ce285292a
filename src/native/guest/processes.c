/* fork, exec and exit, with the program's own memory kept out of their flushes. */
#include <elf.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "native/guest/guest.h"

/* From the linker. */
extern const Elf64_Ehdr __ehdr_start;
extern char _end[];

static const char *const arguments[] = {GUEST_PROGRAM, NULL};

/*
 * A child would inherit the registration of its parent's restartable sequences, but not their page.
 */
static const char *const environment[] = {"GLIBC_TUNABLES=glibc.pthread.rseq=0", NULL};

static void touch_pages(uint64_t start, uint64_t size)
{
    for (uint64_t at = start; at < start + size; at = (at | (SMALLEST_PAGE - 1)) + 1)
        (void)*(const volatile char *)at;
}

static void touch_image(void)
{
    const Elf64_Phdr *segment = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);

    for (int i = 0; i < __ehdr_start.e_phnum; i++, segment++)
        if (segment->p_type == PT_LOAD)
            touch_pages(segment->p_vaddr, segment->p_memsz);
    touch_pages(GUEST_BELLS, BELL_COUNT * BELL_BYTES);
}

/* The process is hushed. It takes every fault that its own memory could cause, and then runs. */
static _Noreturn void settle_in(struct worker *worker)
{
    ring(BELL_HUSH);
    this_process->resident = 0;
    heap_catch_up();
    touch_image();
    worker_be_alone(worker);
    worker->board->own_faults += thread_faults() - this_process->faults_before;
    ring(BELL_UNHUSH);
    platform_pin(worker, &worker->origin);
    if (this_process->is_new) {
        this_process->is_new = false;
        sem_post(&this_process->is_ready);
        /* On one CPU, the parent goes on first. */
        sched_yield();
    }
    worker_run_process(worker);
}

/* As in the simulator, the kernel's own placement starts at a boundary of all page tables. */
static void fill_top_of_address_space(void)
{
    enum { FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };
    char *top = mmap(NULL, 1, PROT_NONE, FLAGS, -1, 0);
    size_t excess = (uintptr_t)top % (UINT64_C(1) << 40);

    require(mmap(top - excess, excess, PROT_NONE, FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED,
            "reserve addresses");
}

/* NUMA balancing passes over a mapping that has a policy of its own. */
static void spare_program_from_scans(void)
{
    char *maps = system_read("/proc/self/maps");

    for (char *line = maps; *line; line = strchr(line, '\n') + 1) {
        uint64_t start = strtoull(line, &line, 16);

        syscall(SYS_mbind, start, strtoull(line + 1, NULL, 16) - start, MPOL_LOCAL, NULL, 0, 0);
    }
    heap_free(maps);
}

void resume_after_exec(void)
{
    mlockall(MCL_CURRENT);
    bells_attach();
    heap_attach();
    madvise(NULL, INT64_MAX / 2, MADV_DONTFORK);
    this_process = process_with_id(getpid());

    struct worker *worker = this_process->resumes;
    struct space *space = &worker->process->space;

    space->start = (char *)FIRST_ANCHOR;
    space->room = INT64_MAX;
    fill_top_of_address_space();
    worker_begin_program(worker);
    if (THE_RUN->balances_numa)
        spare_program_from_scans();
    memory_catch_faults();
    drain_lru_batch();
    settle_in(worker);
}

/* It has its parent's address space, as after vfork. */
static int vforked_main(void *worker)
{
    this_process->resumes = worker;
    execve(GUEST_PROGRAM, (char **)arguments, (char **)environment);
    require(false, "execute its program again");
    return 1;
}

/* The parent's stack and the C library's heap are never inherited, since it writes to them. */
static void advise_on_program(int advice)
{
    madvise((void *)GUEST_IMAGE, _end - (char *)GUEST_IMAGE, advice);
    madvise((void *)GUEST_BELLS, GUEST_END - GUEST_BELLS, advice);
}

static int forked_main(void *worker)
{
    advise_on_program(MADV_DONTFORK);
    settle_in(worker);
}

static pid_t fork_with_program(struct worker *parent, struct worker *child)
{
    sem_take(&parent->process->lock);
    child->process->space = space_copy(&parent->process->space);
    child->process->uses_keys = parent->process->uses_keys;
    advise_on_program(MADV_DOFORK);

    pid_t id = start_task(parent, child, forked_main, SIGCHLD);

    advise_on_program(MADV_DONTFORK);
    sem_post(&parent->process->lock);
    return id;
}

/* The parent waits, so that no window opens between the child's faults and their subtraction. */
pid_t platform_start_process(struct worker *parent, struct worker *child)
{
    struct board *board = child->board;
    struct guest_process *process = platform_share(board, sizeof *process);

    if (parent)
        child->process = heap_alloc(sizeof *child->process);
    child->process->platform = process;
    process->is_new = true;
    process->cgroup = this_process->cgroup;
    sem_init(&process->is_ready, true, 0);

    pid_t id = !parent || child->origin.empty
                   ? start_task(parent, child, vforked_main, CLONE_VM | SIGCHLD)
                   : fork_with_program(parent, child);

    /* A child that died on the way, as for lack of memory, fails the run. */
    while (sem_clockwait(&process->is_ready, CLOCK_MONOTONIC,
                         &(struct timespec){platform_clock_ns() / (SECOND / NS) + 2}) != 0)
        board_reap(board, id, WNOHANG);
    return id;
}

static void prepare_to_leave(const struct worker *worker)
{
    if (worker->process->thread_count > 1)
        park_other_threads();
    set_priority(0, true);
}

void platform_exec(struct worker *worker, int64_t line)
{
    prepare_to_leave(worker);
    this_process->resumes = worker;
    this_process->faults_before = thread_faults();
    heap_leave(SYS_execve, GUEST_PROGRAM, arguments, environment);
}

void platform_exit(struct worker *worker)
{
    prepare_to_leave(worker);
    if (worker->process->thread_count == 1) {
        space_forget_regions(&worker->process->space);
        heap_free(worker->process);
        worker_free(worker);
    }
    end_tasks_of_process();
    heap_leave(SYS_exit_group, NULL, NULL, NULL);
}
