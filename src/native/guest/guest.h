/*
 * The program that a booted kernel runs. As process 1 it sets the machine up and starts each run.
 * Executed again, it goes on with the thread of a trace that called exec.
 *
 * Its own memory must cause no fault and no flush that is counted. So a run writes only to one
 * shared heap, which holds its stacks too, and which fork therefore need not write-protect. What
 * remains is done with the CPU hushed, and its faults are subtracted.
 */
#pragma once

#include "native/guest/protocol.h"
#include "native/runner/platform.h"

#define GUEST_PROGRAM "/init"
#define CGROUPS "/sys/fs/cgroup"
#define LRU_GEN_SWITCH "/sys/kernel/mm/lru_gen/enabled"

/* The second half has no bell, even with pages of 64 KiB. */
enum { BELLS_MAPPED = 128 << 10 };

enum { SMALLEST_PAGE = 4096, HEAP_CLASSES = 32, THREAD_BLOCK_BYTES = 8192 };

/* What the C library keeps at the top of a thread's stack. */
struct thread_block {
    char bytes[THREAD_BLOCK_BYTES];
    ptrdiff_t pointer; /* where in those the thread's register points */
};

/* The start of the heap. */
struct guest_run {
    struct board board;
    _Atomic size_t used;
    size_t expected; /* each process maps so much from its start */
    _Atomic uint64_t free_blocks[HEAP_CLASSES];
    struct guest_task *_Atomic tasks;
    struct thread_block thread_block;
    int number; /* of the run, since the boot */
    _Atomic int cgroups;
    int nodes;
    bool is_fair; /* even pinned threads are left to the usual scheduler */
    bool balances_numa;
    int64_t flush_requests[MAX_GUEST_CPUS];
};

#define THE_RUN ((struct guest_run *)GUEST_HEAP)

struct guest_process {
    _Atomic size_t resident; /* bytes of the heap that it has mapped */
    struct worker *resumes;  /* after an exec */
    int64_t faults_before;   /* of that thread */
    int cgroup;
    bool owns_cgroup, is_new;
    sem_t is_ready;
    bool ran_on[MAX_GUEST_CPUS];
};

extern _Thread_local struct guest_process *this_process;

/* talk.c */
void bells_attach(void);
void ring(int bell);
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void lack(enum need need);
void require(bool succeeded, const char *what);

/* Returns whether the kernel has that file, and took the text. */
bool write_text(const char *path, const char *text);

/* heap.c */
void heap_attach(void);
void heap_reset(void);
void heap_expect_tasks(int64_t count);
void heap_catch_up(void);
int64_t thread_faults(void);

/* Puts the folios that this CPU has batched on their LRU lists. */
void drain_lru_batch(void);

/* Unmaps the heap's pages, and makes a system call that does not return. */
_Noreturn void heap_leave(long call, const void *first, const void *second, const void *third);

/* threads.c */
void thread_block_take(struct thread_block *block);
pid_t start_task(struct worker *parent, struct worker *worker, int (*run)(void *worker), int flags);
void set_priority(pid_t id, bool real_time);

/* Puts them to sleep for good, so that none touches the heap once that is unmapped. */
void park_other_threads(void);
void end_tasks_of_process(void);
struct guest_process *process_with_id(pid_t id);

/* processes.c */
_Noreturn void resume_after_exec(void);

/* cgroups.c: process 1 enters a run's, and so the main process does. */
bool enter_cgroup_of_run(void);
void leave_cgroup_of_run(void);

/* setup.c */
void set_up_machine(const struct guest_job *job, struct system *system);
void tune_kernel(const struct guest_job *job, const struct guest_trace *trace);
void renew_machine(const struct guest_job *job, const struct system *system);

/* facts.c */
bool has_multi_gen_lru(void);
void tell_facts(void);
