description: IBM POWER9, radix MMU, 64 KiB pages; 2 sockets of 18 cores with 4 threads
arch: power
clock: 3.8GHz
smt: 4
clusters: [{cpus: 8, repeat: 18}]
socket_cpus: 72
page_size: 64KiB
# The 128 sets are from Linux. The ways and the L1 are assumed.
tlb: {l1_entries: 64, l2_entries: 1024, l2_ways: 8}
pid_flush_sets: 128
# The published times are from before the fix-ups, and fit only without them.
errata: {tlbie_fixups: false}
cost:
  syscall: {value: 428cycles, origin: published, source: getpid on linuxppc-dev}
  # The fit rows do not determine the pair of barriers, so it is held at 0.26 us. The global pair
  # reaches that with the round trip: 200 ns between the sockets, and 6 ns within them.
  local_barrier: 260ns
  broadcast_barrier: 54ns
  broadcast_latency: 1ns
  broadcast_hop: 1ns
  vma_visit: {value: 2409cycles, origin: fitted, source: hardware.csv}
  pte_protect: {value: 706.2cycles, origin: fitted, source: hardware.csv}
  pte_zap: {value: 44.21cycles, origin: fitted, source: hardware.csv}
  flush_page: {value: 46.17cycles, origin: fitted, source: hardware.csv}
  broadcast_slot: {value: 370.8ns, origin: fitted, source: hardware.csv}
