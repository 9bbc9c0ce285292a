/* What a run holds outside its arena counts as part of it, so that one budget covers both. */
#include <unistd.h>

#include "sim/run.h"
#include "util/host_memory.h"

enum { THREADS_BETWEEN_CHECKS = 64 };

void charge_memory(struct run *run, size_t bytes, const char *remedy)
{
    check_host_memory(run->machine, bytes, remedy);
    run->machine->arena.bytes += bytes;
}

void refund_memory(struct run *run, size_t bytes)
{
    g_assert(run->machine->arena.bytes >= bytes);
    run->machine->arena.bytes -= bytes;
}

/* Stacks are mostly untouched address space, so they may take far more than the budget. */
void charge_stacks(struct run *run, const struct fiber *fiber)
{
    if (run->live_threads < run->charged_threads + THREADS_BETWEEN_CHECKS)
        return;
    run->charged_threads = run->live_threads;

    size_t page = (size_t)getpagesize(), size = host_memory_size();
    size_t with_guard = (fiber->stack_size + page - 1) / page * page + page;
    size_t stacks = with_guard * (size_t)(run->live_threads + THREADS_BETWEEN_CHECKS);
    size_t left = (size - MIN(stacks, size)) / 3 * 2;

    run->machine->host_bytes = MIN(run->machine->host_bytes, left);
    charge_memory(run, 0, "have fewer threads alive");
}
