/* What a run holds outside its arena counts as part of it, so that one budget covers both. */
#include "sim/run.h"

void charge_memory(struct run *run, size_t bytes, const char *remedy)
{
    struct machine *machine = run->machine;

    if (machine->arena.bytes + bytes > machine->host_bytes)
        machine_fail(machine, ERROR_INPUT,
                     "the trace needs more memory than this host can simulate in %zu MiB; %s, or "
                     "give the process more memory",
                     machine->host_bytes >> 20, remedy);
    machine->arena.bytes += bytes;
}

void refund_memory(struct run *run, size_t bytes)
{
    g_assert(run->machine->arena.bytes >= bytes);
    run->machine->arena.bytes -= bytes;
}
