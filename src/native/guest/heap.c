/* The heap that all processes of a run share. It needs no lock, as a thread may die at any time. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "native/guest/guest.h"

enum {
    HEAP_BYTES = GUEST_END - GUEST_HEAP,
    /* Each process maps so much more than is in use, for what the others allocate meanwhile. */
    MARGIN = 128 << 10,
    /* Pages that a run adds to the heap would take places in its CPU's LRU batch. */
    PREALLOCATED = 4 << 20,
    /* Less than one page table maps, so that MADV_DONTNEED frees none. */
    UNMAP_STEP = 1 << 20,
};

_Thread_local struct guest_process *this_process;

struct heap_block {
    _Alignas(16) uint32_t size_class;
    uint32_t next_free; /* an offset in the heap */
};

void heap_attach(void)
{
    int file = open("/heap", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    require((getpid() != 1 || ftruncate(file, HEAP_BYTES) == 0) &&
                mmap(THE_RUN, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                     0) != MAP_FAILED,
            "map its heap");
    close(file);
}

void heap_reset(void)
{
    memset(THE_RUN, 0, MAX(THE_RUN->used, PREALLOCATED));
    THE_RUN->used = roundup(sizeof *THE_RUN, sizeof(struct heap_block));
}

int64_t thread_faults(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* A heap that grows while several processes run lets a few of its faults into the counts. */
void heap_expect_tasks(int64_t count)
{
    enum { TASK_BYTES = 48 << 10, MOST_TASKS = 72 };

    THE_RUN->expected = THE_RUN->used + MIN(count, MOST_TASKS) * TASK_BYTES;
}

void heap_catch_up(void)
{
    size_t resident = this_process->resident, used = MAX(THE_RUN->used, THE_RUN->expected);

    if (used + MARGIN <= resident)
        return;

    size_t wanted = roundup(used, MARGIN) + 2 * MARGIN;
    int64_t faults = thread_faults();
    bool had_priority = sched_getscheduler(0) == SCHED_FIFO;

    if (wanted > HEAP_BYTES)
        board_cannot(&THE_RUN->board, 0, "so many threads and names");
    /* A process that is starting is hushed, and subtracts all of its faults. */
    if (resident) {
        set_priority(0, true);
        ring(BELL_HUSH);
    }
    /* MADV_POPULATE_WRITE would drain the CPU's LRU batch. */
    for (size_t offset = resident; offset < wanted; offset += SMALLEST_PAGE)
        atomic_fetch_or((volatile _Atomic int *)((char *)THE_RUN + offset), 0);
    this_process->resident = wanted;
    if (resident) {
        THE_RUN->board.own_faults += thread_faults() - faults;
        ring(BELL_UNHUSH);
        set_priority(0, had_priority);
    }
}

void *platform_share(struct board *board, size_t bytes)
{
    size_t offset = atomic_fetch_add(&THE_RUN->used, roundup(bytes, sizeof(struct heap_block)));

    heap_catch_up();
    return (char *)THE_RUN + offset;
}

/* A list's upper half counts its changes, so that a block that came back in between is noticed. */
static bool replace_head(_Atomic uint64_t *list, uint64_t *head, uint32_t offset)
{
    return atomic_compare_exchange_weak(list, head, ((*head >> 32) + 1) << 32 | offset);
}

void *heap_alloc(size_t bytes)
{
    uint32_t size_class = 64 - __builtin_clzll(bytes + sizeof(struct heap_block) - 1);
    _Atomic uint64_t *list = &THE_RUN->free_blocks[MIN(size_class, HEAP_CLASSES - 1)];
    struct heap_block *block;

    for (uint64_t head = *list; (uint32_t)head;) {
        heap_catch_up();
        block = (struct heap_block *)((char *)THE_RUN + (uint32_t)head);
        if (replace_head(list, &head, block->next_free))
            return memset(block + 1, 0, bytes);
    }
    block = platform_share(NULL, (size_t)1 << size_class);
    block->size_class = size_class;
    return block + 1;
}

void heap_free(void *memory)
{
    if (!memory)
        return;

    struct heap_block *block = (struct heap_block *)memory - 1;
    _Atomic uint64_t *list = &THE_RUN->free_blocks[block->size_class];
    uint64_t head = *list;

    do
        block->next_free = (uint32_t)head;
    while (!replace_head(list, &head, (uint32_t)((char *)block - (char *)THE_RUN)));
}

void drain_lru_batch(void)
{
    /* No page is there, so it flushes nothing. */
    madvise((char *)GUEST_END - UNMAP_STEP, UNMAP_STEP, MADV_COLD);
}

/* The C library's would use the stack. */
static inline __attribute__((always_inline)) void stackless_call(long call, long a, long b, long c)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(call) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = call, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#elif defined(__riscv)
    register long a7 __asm__("a7") = call, a0 __asm__("a0") = a, a1 __asm__("a1") = b,
                     a2 __asm__("a2") = c;

    __asm__ volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2) : "memory");
#elif defined(__powerpc64__)
    register long r0 __asm__("r0") = call, r3 __asm__("r3") = a, r4 __asm__("r4") = b,
                     r5 __asm__("r5") = c;

    __asm__ volatile("sc"
                     : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5)
                     :
                     : "r6", "r7", "r8", "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
#endif
}

/*
 * Tearing down dirty shared pages takes a flush of its own, which an ordinary program has not. The
 * hush ends in the kernel, where the call drops the address space.
 */
void heap_leave(long call, const void *first, const void *second, const void *third)
{
    long end = GUEST_HEAP + (long)this_process->resident;

    /* The flush that reclaim owes falls to the first call that walks a table, and is the trace's.
     */
    madvise((char *)GUEST_BELLS + BELLS_MAPPED / 2, BELLS_MAPPED / 2, MADV_DONTNEED);
    ring(BELL_HUSH);
#ifdef __riscv
    /* Only here does a flush run on CPUs that have long stopped using the address space. */
    for (int cpu = 0; cpu < MAX_GUEST_CPUS; cpu++)
        if (this_process->ran_on[cpu])
            ring(BELL_HUSH_CPU + cpu);
#endif
    for (long start = GUEST_HEAP; start < end; start += UNMAP_STEP)
        stackless_call(SYS_madvise, start, UNMAP_STEP, MADV_DONTNEED);
    stackless_call(call, (long)first, (long)second, (long)third);
    __builtin_trap();
}
