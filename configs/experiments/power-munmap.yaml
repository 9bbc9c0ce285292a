# After patches 3/7 and 7/7 of the series of power-range-flush, on the same inferred machine. That
# the 30-page munmap keeps its page table is assumed.
description: What one munmap costs on POWER, with and without freeing its page table
machine: power9
kernel: linux-6.12
workload: munmap-loop
# The series ran on Linux 4.14, which had no tlbie fix-ups, and whose munmap took a fifth as long for a
# page as today's. The other experiments of the series extend this one for that.
per_machine:
  power9:
    errata: {tlbie_fixups: false}
    lean_kernel: true
    cost:
      # Assumed. The series puts the barriers of a global flush at 0.26 us, which is no more than the
      # trip to the other socket, and so leaves nothing for the rest of the round trip.
      broadcast_barrier: {value: 54ns, origin: assumed, source: the series of power-munmap}
      broadcast_latency: {value: 1ns, origin: assumed, source: the series of power-munmap}
      broadcast_hop: {value: 1ns, origin: assumed, source: the series of power-munmap}
      syscall: {value: 428cycles, origin: published, source: getpid on linuxppc-dev}
      gather: {value: 582cycles, origin: fitted, source: tools/refit}
      vma_change: {value: 642cycles, origin: fitted, source: tools/refit}
      pte_zap: {value: 24.1cycles, origin: fitted, source: tools/refit}
      page_free: {value: 121cycles, origin: fitted, source: tools/refit}
      table_free: {value: 323cycles, origin: fitted, source: tools/refit}
      lru_page: {value: 31.6cycles, origin: fitted, source: tools/refit}
# group: The cost of memory calls
